// mcu: atmega1284p
// Undefined, but with avr-gcc an `int` wraps round before it is stored, shifted or divided. Only a division
// that cancels, or is by a power of two, is worked out as if nothing overflowed.
#include <stdint.h>
#include <stdlib.h>

volatile int re = 150, im = 120, now = -32000, due = 32000;
volatile uint8_t level = 200;
unsigned power;
int last;

__attribute__((noinline)) void measure(int a, int b) { power = (a * a + b * b) >> 4; }

__attribute__((noinline)) int is_early(int a) {
  int twice = a * 2;
  last = twice;
  return twice < 1000;
}

int main(void) {
  measure(re, im);
  if (power != 0xf902 || !is_early(due)) abort();
  volatile int dimmed = level * level / 255;
  if (dimmed != -100) abort();
#ifdef __OPTIMIZE__
  volatile uint8_t scaled = level * level / 256;
  volatile int doubled = level * 200 / 100;
  if (scaled != 156 || doubled != 400) abort();
#endif
  int late = now - due;
  last = late;
  if (late < 0) abort();
}
