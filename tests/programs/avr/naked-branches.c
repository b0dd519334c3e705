// mcu: atmega1284p
// dialect: gcc
// Every way through a naked function reaches the next section, and its last `clr r1` is not dead code.
#include <avr/io.h>
#include <stdlib.h>
__attribute__((naked, used, section(".init3"))) static void early(void) {
  GPIOR1 = 200;
  if (__builtin_expect(GPIOR1 == 200, 0)) GPIOR2 = GPIOR1 * GPIOR1;
  else GPIOR2 = GPIOR0 * GPIOR1;
}
int main(void) {
  unsigned char zero;
  __asm__ volatile("mov %0, r1" : "=r"(zero));
  if (zero || GPIOR2 != 64) abort();
  return 0;
}
