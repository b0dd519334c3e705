// mcu: atmega1284p
// A naked function with C in it finds its parameters in their registers, and `flatten` does not inline it.
#include <stdlib.h>

volatile long sum;

__attribute__((naked)) void add(char small, long large) {
  sum = small + large;
  __asm__ volatile("ret");
}

__attribute__((flatten)) int main(void) {
  add(3, 0x10000);
  exit(sum != 0x10003);
}
