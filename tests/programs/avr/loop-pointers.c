// mcu: atmega1284p
// Indices that become pointers: wide, shifted, falling, behind the pointer, and one that wraps.
#include <stdlib.h>
#define APART __attribute__((noinline))
int a[300], b[40];
APART long dot(long shift, long n) {
  long sum = 0;
  for (long i = 0; i < n; i++) sum += a[i + shift] * b[i];
  return sum;
}
APART void add_up(int *at, int *end) {
  for (; at != end; at++) at[0] += at[-1] - at[-2];
}
APART int last_above(int limit, unsigned long n) {
  while (n--)
    if (a[n] > limit) break;
  return n;
}
APART long wrapped(unsigned char i, unsigned char end) {
  long sum = 0;
  for (; i != end; i++) sum += a[i];
  return sum;
}
int main(void) {
  static volatile int two = 2;
  for (int i = 0; i < 300; i++) a[i] = i % 100;
  for (int i = 0; i < 40; i++) b[i] = two;
  if (dot(two + 3, two + 8) != 190 || dot(two, two - 2) != 0) abort();
  if (last_above(two + 95, two + 148) != 99 || last_above(two + 100, two) != -1) abort();
  if (wrapped(two + 252, two) != 54 + 55 + 0 + 1) abort();
  add_up(a + two, a + two + 3);
  if (a[1] != 1 || a[2] != 3 || a[3] != 5 || a[4] != 6 || a[5] != 5) abort();
  return 0;
}
