// A timer interrupt with wide arithmetic and a call strikes while main() has its registers full.
// Neither result depends on when it strikes.
#include <stdint.h>
#include <stdio.h>

enum { TICKS = 20 };
static volatile uint8_t ticks;
static volatile uint32_t state = 1;

__attribute__((noinline)) static uint32_t stir(uint32_t x) { return (x ^ x >> 7) * 2654435761u + 1; }

static inline void tick(void) {
  if (ticks < TICKS) state = stir(state) + ticks++;
}

#if __AVR__
#include <avr/interrupt.h>
ISR(TIMER0_OVF_vect) { tick(); }
static void start_timer(void) { TIMSK0 = _BV(TOIE0), TCCR0B = _BV(CS01); }
#elif __arm__
__attribute__((interrupt)) void systick(void) { tick(); }
static void start_timer(void) {
  volatile uint32_t *timer = (volatile uint32_t *)0xE000E010;
  timer[1] = 20000, timer[0] = 7;
}
#else
#include <signal.h>
#include <sys/time.h>
static void alarmed(int number) { tick(); }
static void start_timer(void) {
  signal(SIGALRM, alarmed);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
}
#endif

static volatile uint32_t seed = 5;

__attribute__((noinline)) static uint32_t work(void) {
  uint32_t a = seed, b = seed + 1, c = seed + 2, d = seed + 3;
  for (int i = 0; i < 50; i++) a += b * c, b ^= d << 3, c -= a >> 5, d += a ^ c;
  return a ^ b ^ c ^ d;
}

int main(void) {
  uint32_t undisturbed = work();
  int wrong = 0;
  start_timer();
  while (ticks < TICKS) wrong += work() != undisturbed;
  printf("%lx %lx %d\n", (unsigned long)undisturbed, (unsigned long)state, wrong);
  return 0;
}
