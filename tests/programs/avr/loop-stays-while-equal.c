// mcu: atmega1284p
// flags: -O1
// LLVM tests a loop of two rounds by `i == 0`, on which it stays. Other levels unroll it.
#include <stdlib.h>
volatile unsigned char rounds, one = 1;
volatile unsigned long seen;
__attribute__((noinline)) static void twice(void) {
  for (unsigned long i = 0; i <= 1; i++) seen = i, rounds++;
}
__attribute__((noinline)) static void while_equal(unsigned char bound) {
  unsigned i = 1;
  do rounds++; while (i++ == bound);
}
int main(void) {
  twice();
  if (rounds != 2 || seen != 1) abort();
  while_equal(one);
  if (rounds != 4) abort();
  while_equal(one + 4);
  if (rounds != 5) abort();
  return 0;
}
