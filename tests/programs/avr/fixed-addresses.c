// mcu: atmega1284p
// `io`, `io_low` and `address` name a register, and take no RAM. They make it volatile.
#include <avr/io.h>
#include <stdlib.h>

volatile uint8_t flags __attribute__((io_low(0x3e)));
extern uint8_t spare __attribute__((io(0x4a)));
static volatile uint16_t compare __attribute__((address(0x88)));

int main(void) {
  flags |= 4, spare = 9, compare = 0x21;
  GPIOR1++;
  if (spare-- != 10) abort();
  if (GPIOR0 != 4 || GPIOR1 != 9 || &compare != &OCR1A) abort();
}
