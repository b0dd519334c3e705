// mcu: atmega1284p
// More pointers are a constant away from one than registers hold, and each is used again far from its sum.
#include <avr/pgmspace.h>
#include <stdlib.h>
#define TEN(f, n) f(n) f(n + 1) f(n + 2) f(n + 3) f(n + 4) f(n + 5) f(n + 6) f(n + 7) f(n + 8) f(n + 9)
#define EACH(f) TEN(f, 0) TEN(f, 10) TEN(f, 20) TEN(f, 30)
#define ENTRY(n) [100 * (n) + 7] = n + 1,
const uint8_t table[4000] PROGMEM = {EACH(ENTRY)};
uint8_t bytes[4000];
volatile uint8_t on = 1, total;
#define COPY(n) if (on) ((volatile uint8_t *)bytes)[at + 100 * (n)] += pgm_read_byte(table + at + 100 * (n));
#define FIRST(n) total += pgm_read_byte(table + at + 100 * (n)) + ((volatile uint8_t *)bytes)[at + 100 * (n)];
__attribute__((noinline)) void copy(uint16_t at) { EACH(FIRST) EACH(COPY) EACH(COPY) }
int main(void) {
  copy(6 + on);
  for (uint16_t at = 0; at < 4000; at++)
    if (bytes[at] != (at % 100 == 7 ? 2 * (at / 100 + 1) : 0)) abort();
  if (total != 820 % 256) abort();
  return 0;
}
