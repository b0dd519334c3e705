// mcu: atmega1284p
// In avr-gcc's C, a bit-field that is wider than an `int` has a type of its own width, in which sums wrap round.
#include <stdint.h>
#include <stdlib.h>

volatile struct { uint32_t start : 24, end : 24; int32_t level : 20; uint32_t narrow : 9; uint64_t wide : 40; } sample = {
    0xfffff0, 5, -1, 0x1ff, 0xffffffffff};

int main(void) {
  if (sample.end - sample.start != 21 || sample.start + 16 != 0 || sample.start + sample.narrow != 0x1ef) abort();
  if ((uint32_t)(sample.start << 8) != 0xfff000 || (uint32_t)~sample.end != 0xfffffa || (uint32_t)-sample.end != 0xfffffb) abort();
  if (sample.start != -16 || (uint32_t)(sample.end + sample.level - 5) != 0xffffff) abort();
  if (sample.start + 16L != 0x1000000 || (uint32_t)sample.start << 8 != 0xfffff000) abort();
  if ((uint64_t)(sample.wide + 1) != 0 || sample.level * 2 != -2) abort();
  return 0;
}
