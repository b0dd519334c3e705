// mcu: atmega1284p
// A fill or a copy of a known size reaches all of its bytes, and no others.
#include <stdlib.h>
#include <string.h>
unsigned char from[1100], to[1100];
volatile unsigned char fill = 7;
__attribute__((noinline)) static void check(unsigned size, int is_copy) {
  for (unsigned i = 0; i < sizeof to; to[i++] = 0)
    if (to[i] != (i < 3 || i >= 3 + size ? 0 : is_copy ? from[i - 2] : fill)) abort();
}
#define BOTH(size) memset(to + 3, fill, size), check(size, 0), memcpy(to + 3, from + 1, size), check(size, 1)
int main(void) {
  for (unsigned i = 0; i < sizeof from; i++) from[i] = i % 251 + 1;
  BOTH(9), BOTH(12), BOTH(255), BOTH(256), BOTH(257), BOTH(1024), BOTH(1027), BOTH(1030);
  return 0;
}
