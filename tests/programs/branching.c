// Functions whose branches selection rearranges. Each is defined for all arguments below 65536.
#include <stdbool.h>
#include <stdint.h>

#define SLOW(x) ((x) * (x) ^ (x) >> 3)

unsigned sparse(unsigned a, unsigned b) {
  switch (a & 31) {
  case 1: case 9: case 12: return SLOW(b);
  case 4: return b - a;
  case 20: case 21: case 22: return SLOW(a + b);
  case 30: b ^= a; // falls through
  default: return b + 7;
  }
}

unsigned dense(unsigned a, unsigned b) {
  switch (a & 7) {
  case 0: return b + 1;
  case 1: return b << 2;
  case 2: return SLOW(b);
  case 3: return b ^ a;
  case 4: return b - a;
  case 5: case 6: return a | b;
  case 7: return ~b;
  }
  __builtin_unreachable();
}

unsigned either(unsigned a, unsigned b) {
  int32_t distance = (int32_t)(a & 0xffff) - (int32_t)(b & 0xffff);
  if (distance > 0 && (b & 3) != 1 || a < 9000)
    for (unsigned i = 0; i <= (a & 3); i++) b = SLOW(b) + i;
  return b;
}

unsigned toggles(unsigned a, unsigned b) {
  bool is_on = a > b;
  for (uint8_t i = 0; i != (uint8_t)(a & 15); i++) {
    if (is_on) b = SLOW(b);
    is_on = !is_on ^ (b & 4) != 0;
  }
  return b + is_on;
}
