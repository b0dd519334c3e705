// mcu: atmega1284p
// Each operation with a constant gives what it gives with the same number in a variable.
#include <stdint.h>
#include <stdlib.h>
volatile uint8_t count;
volatile uint32_t other;
#define SHIFTS(n) count = n; \
  if (u << n != u << count || u >> n != u >> count || s >> n != s >> count) abort(); \
  if ((uint16_t)(u >> n) != (uint16_t)(u >> count) || (int8_t)(s >> n) != (int8_t)(s >> count)) abort(); \
  if ((u << n | u >> (32 - n)) != (u << count | u >> (32 - count))) abort(); \
  if ((uint32_t)h << n != (uint32_t)h << count || (int16_t)h >> n % 16 != (int16_t)h >> count % 16) abort();
#define DIVIDES(n) other = n; \
  if (u / n != u / other || u % n != u % other || s / n != s / (int32_t)other || s % n != s % (int32_t)other) abort(); \
  if (h / (uint16_t)n != h / (uint16_t)other || (int16_t)h % (int16_t)n != (int16_t)h % (int16_t)other) abort();
#define MULTIPLIES(a, b) other = (uint32_t)(b); if ((uint32_t)(a) * (uint32_t)(b) != opaque((uint32_t)(a)) * other) abort();
static uint32_t opaque(uint32_t value) { volatile uint32_t copy = value; return copy; }
__attribute__((noinline)) void check(uint32_t u, int32_t s, uint16_t h) {
  SHIFTS(1) SHIFTS(3) SHIFTS(4) SHIFTS(5) SHIFTS(6) SHIFTS(11) SHIFTS(13) SHIFTS(14) SHIFTS(20) SHIFTS(27) SHIFTS(31)
  DIVIDES(2) DIVIDES(3) DIVIDES(7) DIVIDES(8) DIVIDES(10) DIVIDES(1000)
  MULTIPLIES(h, (uint16_t)s) MULTIPLIES((int16_t)h, (int16_t)s) MULTIPLIES((int16_t)h, (uint16_t)s)
  MULTIPLIES(h, u) MULTIPLIES((int16_t)h, u) MULTIPLIES((uint8_t)h, u) MULTIPLIES((int16_t)h, -300)
  if ((int64_t)s * (int32_t)u != (int64_t)s * (volatile int64_t){(int32_t)u}) abort();
}
int main(void) {
  uint32_t seed = 0x80000000;
  for (uint8_t round = 0; round < 24; round++, seed = seed * 1664525 + 1013904223) check(seed, round & 1 ? ~seed : seed, seed >> 16);
  return 0;
}
