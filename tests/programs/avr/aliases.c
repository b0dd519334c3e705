// mcu: atmega1284p
// An alias of a function can be called, directly and through a pointer. Its address counts words.
#include <stdlib.h>
volatile int count;
void first(void) { count += 1; }
void second(void) { count += 10; }
void strong(void) __attribute__((alias("second")));
void weak(void) __attribute__((weak, alias("second")));
void (*volatile pointers[])(void) = {strong, weak};
int main(void) {
  first(), strong(), weak(), pointers[0](), pointers[1]();
  void (*volatile local)(void) = weak;
  local();
  if (count != 51 || local != second) abort();
  volatile unsigned word = (unsigned)second, next = (unsigned)second + 3;
  if (next - word != 3 || word + 2 - (unsigned)second != 2) abort();
  return 0;
}
