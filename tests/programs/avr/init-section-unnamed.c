// mcu: atmega1284p
// Nothing names the function that stops the watchdog, and avr-gcc 16 keeps it all the same.
#include <stdlib.h>

__attribute__((section(".noinit"))) volatile char first, second;

__attribute__((naked, section(".init3"))) static void early(void) { first = 3; }
__attribute__((naked, section(".init5"))) void later(void) { second = 5; }

int main(void) {
  if (first != 3 || second != 5) abort();
}
