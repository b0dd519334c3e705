// mcu: atmega1284p
// Operands of four and eight bytes have registers in a row, and a register variable has its own.
#include <avr/pgmspace.h>
#include <stdint.h>
#include <stdlib.h>
const uint32_t longs[] PROGMEM = {1, 0x89abcdef};
const float half PROGMEM = 0.5f;
volatile uint8_t one = 1;
int main(void) {
  if (pgm_read_dword(&longs[one]) != 0x89abcdef || pgm_read_float(&half) != 0.5f) abort();
  if (pgm_read_byte_far(pgm_get_far_address(longs) + 7) != 0x89) abort();
  uint64_t wide = 0x0102030405060708 * one;
  __asm__("mov %r0+7, %r0+0" : "+r"(wide));
  if (wide != 0x0802030405060708) abort();
  register uint32_t pinned __asm__("r20") = 0x11223344 * one;
  uint8_t top;
  __asm__("mov %0, r23\n\tinc r21" : "=r"(top), "+r"(pinned));
  if (top != 0x11 || pinned != 0x11223444) abort();
  uint8_t bytes[3] = {4, 5, 6}, got;
  __asm__("ldd %0, %1\n\tinc %0\n\tstd %1, %0" : "=&r"(got), "+Q"(bytes[one]));
  __asm__("subi %0, %1" : "+d"(got) : "rM"(2));
  if (got != 4 || bytes[1] != 6) abort();
  union { const uint8_t *pointer; uint16_t word; } at = {(const uint8_t *)&longs[one]};
  __asm__("lpm %0, Z+" : "=r"(got), "=z"(at.pointer) : "1"(at));
  if (got != 0xef || at.word != (uint16_t)longs + 5) abort();
  return 0;
}
