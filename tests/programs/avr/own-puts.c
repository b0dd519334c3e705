// mcu: atmega1284p
// A program's own `puts` also gets the empty line.
#include <stdlib.h>

volatile char lines;

__attribute__((noinline)) int puts(const char *text) { return lines++ + *text; }

int main(void) {
  puts("");
  if (lines != 1) abort();
  return 0;
}
