// mcu: atmega1284p
// Sums, products and quotients have the bits of avr-libc's, for edge values and for random ones.
#include <stdint.h>
#include <stdlib.h>
#ifndef ROUNDS
#define ROUNDS 1500
#endif
#ifndef SEED
#define SEED 1
#endif
typedef union { uint32_t bits; float number; } word;
float library_add(float, float) __asm__("__addsf3"), library_subtract(float, float) __asm__("__subsf3");
float library_multiply(float, float) __asm__("__mulsf3"), library_divide(float, float) __asm__("__divsf3");

static void same(float ours, float theirs) {
  if ((word){.number = ours}.bits != (word){.number = theirs}.bits) abort();
}

__attribute__((noinline)) static void check(uint32_t left, uint32_t right) {
  volatile float a = (word){left}.number, b = (word){right}.number;
  same(a - b, library_subtract(a, b));
  same(a / b, library_divide(a, b));
  // A compiler may swap these operands, which decides the bits of a NaN from two.
  if (a == a || b == b) same(a + b, library_add(a, b)), same(a * b, library_multiply(a, b));
}

static uint32_t next(void) {
  static uint32_t state = SEED;
  return state ^= state << 13, state ^= state >> 17, state ^= state << 5;
}

// Runs of zeros and of ones make ties, and carries through all bytes.
static uint32_t fraction(void) {
  uint32_t bits = next();
  uint8_t kind = next();
  if (kind & 1) bits <<= kind >> 3;
  return (kind & 2 ? ~bits : bits) & 0x7fffff;
}

int main(void) {
  static const uint8_t exponents[] = {0, 1, 31, 32, 63, 64, 127, 189, 190, 191, 253, 254, 255};
  for (uint8_t i = 0; i < sizeof exponents; i++)
    for (uint8_t j = 0; j < sizeof exponents; j++)
      for (uint8_t ends = 0; ends < 4; ends++)
        check((uint32_t)exponents[i] << 23 | (ends & 1 ? 0x7fffff : 0), (uint32_t)exponents[j] << 23 | (ends & 2 ? 0x7fffff : 0));
  for (uint32_t round = 0; round < ROUNDS; round++) {
    uint32_t bits = next(), left = (bits & 0xff800000) | fraction();
    uint8_t near = (uint8_t)(bits >> 23) + (bits & 0x100 ? bits & 63 : (bits & 3) + 30) - 32;
    uint32_t right = (bits << 19 & 0x80000000) | (uint32_t)(bits & 0x600 ? near : (uint8_t)bits) << 23;
    check(left, right | (bits & 0x6000 ? fraction() : (left ^ (bits & 7)) & 0x7fffff));
  }
  return 0;
}
