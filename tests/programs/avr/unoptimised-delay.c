// mcu: atmega1284p
// Firmware turns the optimiser off for a function to keep its empty loop.
#include <avr/io.h>
#include <stdlib.h>

__attribute__((optimize("O0"))) void by_attribute(void) { for (int i = 0; i < 100; i++) {} }
#pragma GCC push_options
#pragma GCC optimize("O0")
void by_pragma(void) { for (int i = 0; i < 100; i++) {} }
#pragma GCC pop_options

int main(void) {
  TCCR1B = 1;
  by_attribute();
  unsigned first = TCNT1;
  by_pragma();
  if (first < 1000 || TCNT1 - first < 1000) abort();
}
