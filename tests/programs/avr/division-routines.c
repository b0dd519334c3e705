// mcu: atmega1284p
// A quotient and a remainder of any size, by their definition.
#include <stdint.h>
#include <stdlib.h>
static uint32_t seed = 1;
static uint32_t pick(void) {
  static const uint32_t edges[] = {0, 1, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, 0x10000, 0xffffff, 0x80000000, -1};
  seed = seed * 1664525 + 1013904223;
  return seed >> 30 ? seed * seed >> (seed >> 20 & 31) : edges[(seed >> 16 & 15) % 11];
}
#define CHECK(type, wide, a, b) do { \
    volatile type x = a, y = b, q = x / y, r = x % y; \
    if ((wide)q * y + r != x || (r < 0 ? -(wide)r : r) >= (y < 0 ? -(wide)y : y) || r && (r < 0) != (x < 0)) abort(); \
  } while (0)
int main(void) {
  for (int round = 0; round < 1500; round++) {
    uint32_t a = pick(), b = pick();
    if (b) CHECK(uint32_t, uint64_t, a, b);
    if (b && b != -1) CHECK(int32_t, int64_t, a, b);
    if ((uint16_t)b) CHECK(uint16_t, uint32_t, a, b);
    if ((uint16_t)b && (int16_t)b != -1) CHECK(int16_t, int32_t, a, b);
  }
  return 0;
}
