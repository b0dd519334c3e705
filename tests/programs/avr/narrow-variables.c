// mcu: atmega1284p
// A field is only read as one byte if nothing ever makes it larger.
#include <stdlib.h>
#include <string.h>
#define OUT __attribute__((noinline))
volatile unsigned char one = 1;
static struct { int small, starts_large, stored_large, counted, copied, negative; } s = {.starts_large = 0x104};
OUT static void step(void) {
  s.small = s.small == 200 ? 3 : one ? 200 : s.small;
  if (!one) s.starts_large = 7;
  s.stored_large = one ? 0x100 : 5;
  s.counted += 100;
  s.negative = one ? -1 : 2;
  s.copied = s.small;
  memset((char *)&s.copied + 1, one, 1);
}
OUT static long total(void) { return 0L + s.small + s.starts_large + s.stored_large + s.counted + s.copied + s.negative; }
int main(void) {
  for (char round = 3 * one; round; round--) step();
  if (total() != 200 + 0x104 + 0x100 + 300 + 0x100 + 200 - 1) abort();
  return 0;
}
