// mcu: atmega1284p
// Assembly can have Y and r0, although the function's frame and its own code need them.
#include <stdlib.h>
char bytes[2] = {7, 9};
int main(void) {
  volatile char local = 3;
  char *at = bytes, got;
  __asm__ volatile("ld %0, Y+\n\tadd %0, %2" : "=&r"(got), "+y"(at) : "t"((char)(local + 1)) : "memory");
  if (got != 11 || at != bytes + 1 || local != 3) abort();
  return 0;
}
