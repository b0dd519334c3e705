// mcu: atmega1284p
// Wide products equal sums of shifted factors, and the 32-bit routine keeps what avr-gcc's code expects.
#include <stdint.h>
#include <stdlib.h>
static uint32_t state = 1;
static uint64_t pick(void) {
  uint64_t bits = 0;
  for (uint8_t i = 0; i < 8; i++) {
    state ^= state << 13, state ^= state >> 17, state ^= state << 5;
    bits = bits << 8 | (state & 0x300 ? (uint8_t)state : state & 0x400 ? 0xff : 0);
  }
  return bits;
}
__attribute__((noinline)) static uint32_t times32(uint32_t a, uint32_t b) { return a * b; }
__attribute__((noinline)) static uint64_t times64(uint64_t a, uint64_t b) { return a * b; }
// avr-gcc's build of this keeps values in r18 to r21 and in Z across the call.
uint32_t cube_plus(uint32_t a, uint32_t b, uint16_t c);
int main(void) {
  for (int round = 0; round < 150; round++) {
    volatile uint64_t a = round ? pick() : -1, b = round ? pick() : -1;
    uint64_t sum = 0;
    for (uint64_t left = a, right = b; right; left += left, right >>= 1)
      if (right & 1) sum += left;
    if (times64(a, b) != sum || times32(a, b) != (uint32_t)sum) abort();
    if (cube_plus(a, b, round) != times32(times32(sum, b), b) + round) abort();
  }
  return 0;
}
