// mcu: atmega1284p
// Undefined, but avr-gcc tolerates it: a `bool` from blank EEPROM, a shift that inlining takes past the width, and a
// function that lacks its `return`.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

volatile uint8_t blank = 0xfe, calls;
bool enabled;

static inline unsigned place(unsigned value, uint8_t bytes) { return value << 8 * bytes; }
#pragma GCC diagnostic ignored "-Wreturn-type"
__attribute__((noinline)) int begin() { calls = 1; }
__attribute__((noinline)) void load() { *(volatile uint8_t *)&enabled = blank; }

int main() {
  load();
  if (!enabled) abort();
  if ((place(blank, 1) | place(blank, 2)) != 0xfe00) abort();
  begin();
  if (calls != 1) abort();
}
