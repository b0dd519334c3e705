// mcu: atmega1284p
// dialect: gcc
// Since avr-gcc 10 a `long double` has 64 bits, and functions of its own.
#include <math.h>
#include <stdlib.h>

volatile long double x = 1048576.75L;

int main(void) {
  if (sizeof x != __SIZEOF_LONG_DOUBLE__ || !(x > 2) || x < 2 || x == 2 || !(x >= x)) abort();
#if __SIZEOF_LONG_DOUBLE__ == 8
  if (floorl(x) != 1048576 || fmodl(x, 2) != 0.75L || sqrtl(x - 0.75L) != 1024) abort();
#endif
  if (floor((double)x) != 1048576 || sqrt((double)x - 0.75) != 1024) abort();
}
