// mcu: atmega2560
// A function's address can be the constant of any instruction.
#include <stdint.h>
#include <stdlib.h>
typedef char Handler(void);
char first(void) { return 1; }
char second(void) { return 2; }
Handler *volatile chosen = second;
volatile uintptr_t ones = 0xffff, zeros;
int main(void) {
  if (chosen == first || chosen != second) abort();
  uintptr_t address = (uintptr_t)chosen;
  if ((ones & (uintptr_t)second) != address || (zeros | (uintptr_t)second) != address) abort();
  if (zeros - (uintptr_t)second != -address || zeros + (uintptr_t)second != address) abort();
  return 0;
}
