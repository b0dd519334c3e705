// mcu: atmega1284p
// A dense switch reaches each case with its values intact, and the default from holes and from both sides.
#include <stdint.h>
#include <stdlib.h>
volatile uint8_t seen;
#define CASE(n) case BASE + n: seen = n; sum += key * 2 + n + other; break;
#define SWITCH(name, type) \
  __attribute__((noinline)) static long name(type key, int other) { \
    long sum = 0; \
    for (uint8_t round = 0; round < 2; round++, other++) \
      switch (key) { \
        CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) CASE(13) CASE(14) CASE(15) \
      case BASE + 5: seen = 5, sum -= 3; \
      case BASE + 11: seen ^= 64, sum -= other; continue; \
      default: sum += key; \
      } \
    return sum; \
  }
#define BASE 240
SWITCH(by_byte, uint8_t) SWITCH(by_word, int) SWITCH(by_long, long)

static long expected(long key, int other) {
  volatile long n = key - BASE;
  if (n < 0 || n > 15 || n == 12) return 2 * key;
  return n == 5 ? -7 - 2 * other : n == 11 ? -1 - 2 * other : 2 * (key * 2 + n + other) + 1;
}

int main(void) {
  for (int key = -300; key < 600; key++) {
    if (by_byte(key, key / 2) != expected((uint8_t)key, key / 2)) abort();
    if (by_word(key, key / 4) != expected(key, key / 4)) abort();
    long far = key + (key & 1 ? 0x10000 : 0);
    if (by_long(far, key / 8) != expected(far, key / 8)) abort();
  }
  return 0;
}
