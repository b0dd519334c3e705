// mcu: atmega1284p
// flags: -DF_CPU=16000000UL
// Counts and immediate operands stay constants: in the arms of an `if`, and through a small function.
#include <avr/io.h>
#include <stdlib.h>
#include <util/delay.h>
volatile unsigned char slow = 1, count;
#ifdef __OPTIMIZE__
static void pulse(unsigned char bit, double time) {
  __asm__ volatile("sbi %0, %1" : : "I"(_SFR_IO_ADDR(GPIOR0)), "I"(bit) : "memory");
  count += 3, count += 5, count += 7;
  _delay_us(time);
}
#else
#define pulse(bit, time) (GPIOR0 |= 1 << bit, _delay_us(time))
#endif
int main(void) {
  unsigned before = TCNT1;
  if (slow) _delay_us(100), count += 1; else _delay_us(1), count += 2;
  pulse(1, 10), pulse(3, 20), pulse(6, 30);
  if ((unsigned)(TCNT1 - before) < 160 * 16 - 20 || GPIOR0 != 0x4a) abort();
  return 0;
}
