// Much that an outliner and shared prologues can take, beside all that they must not disturb.
#include <avr/io.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>

#define KEEP __attribute__((noinline))

static volatile uint32_t sink;
static volatile uint8_t seed = 3;
static jmp_buf way_back;

KEEP uint32_t step(uint32_t value) { return sink = value * 5 + seed; }

#define ROUND(a, b) a = (a ^ b >> 3) + step(b << 2), b ^= a >> 5
#define MIXER(name, bytes)                                                                                   \
  KEEP uint32_t name(uint32_t a, uint32_t b) {                                                               \
    volatile uint8_t frame[bytes];                                                                           \
    frame[0] = a, frame[bytes - 1] = b;                                                                      \
    ROUND(a, b), ROUND(b, a), ROUND(a, b);                                                                   \
    return a + b + frame[0] + frame[bytes - 1];                                                              \
  }

MIXER(small_frame, 2)
MIXER(middle_frame, 100)
MIXER(edge_frame, 240)
MIXER(large_frame, 300)
MIXER(never_called, 7)

KEEP uint32_t no_frame(uint32_t a, uint16_t b) { return step(a) + step(b) + a + b; }

KEEP uint16_t recursive(uint8_t depth, uint32_t a) { return depth ? recursive(depth - 1, step(a)) ^ a : a; }

// Another definition could win, so calls must not count on the distance to this one.
KEEP __attribute__((weak)) uint8_t replaceable(void) { return seed; }

KEEP void leave(uint8_t code) {
  small_frame(code, 1);
  longjmp(way_back, code);
}

KEEP uint8_t jumps_back(void) {
  volatile uint8_t count = 0;
#define ATTEMPT(code)                                                                                        \
  if (count++, sink = 1, !setjmp(way_back)) leave(code);
  ATTEMPT(1) ATTEMPT(2) ATTEMPT(3) ATTEMPT(4)
  return count;
}

// Timer 0 interrupts all of the above. The second handler gives the first something to share.
static volatile uint8_t ticks;
#define HANDLER(vector)                                                                                      \
  __attribute__((signal, used)) void vector(void) { ticks += replaceable(), ticks ^= ticks >> 3; }
HANDLER(TIMER0_OVF_vect)
HANDLER(TIMER2_OVF_vect)

int main(void) {
  TCCR0B = 2, TIMSK0 = 1;
  printf("%lu\n", small_frame(1, 2));
  printf("%lu\n", middle_frame(3, 4));
  printf("%lu\n", edge_frame(5, 6));
  printf("%lu\n", large_frame(7, 8));
  printf("%lu\n", no_frame(9, 10));
  printf("%u %u\n", recursive(5, 11), jumps_back());
  return 0;
}
