// mcu: atmega1284p
// Shifts of vectors, a 64-bit comparison in a select, and differences of labels.
#include <stdlib.h>
typedef short Pair __attribute__((vector_size(4)));
volatile Pair counts = {1, 4};
volatile long long limit = -0x1000000000000001LL;
volatile char pick = 1;
__attribute__((noinline)) int choose(long long a, int x, int y) { return a >= -0x1000000000000000LL ? x : y; }
int main(void) {
  Pair shifted = (Pair){2, 2} << counts;
  if (shifted[0] != 4 || shifted[1] != 32) abort();
  if (choose(limit, 1, 2) != 2 || choose(limit + 1, 1, 2) != 1) abort();
  static const int distances[] = {&&wrong - &&wrong, &&right - &&wrong};
  goto *(&&wrong + distances[pick]);
wrong:
  abort();
right:
  return 0;
}
