// mcu: atmega1284p
// Constructors with a priority run too, the lowest first.
#include <stdlib.h>
volatile int trail;
__attribute__((constructor)) static void last(void) { trail = trail * 10 + 3; }
__attribute__((constructor(300))) static void second(void) { trail = trail * 10 + 2; }
__attribute__((constructor(200))) static void first(void) { trail = trail * 10 + 1; }
int main(void) {
  if (trail != 123) abort();
  return 0;
}
