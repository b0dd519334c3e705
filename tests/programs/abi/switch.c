#include <stdio.h>
volatile int g;
__attribute__((noinline)) int f(int x, int y) {
  switch (x) {
  case 0:
    g = 1;
    return y + 1;
  case 1:
    g = y;
    return y * 7;
  case 2:
    return g ^ y;
  case 3:
    g += 3;
    return 9;
  case 4:
    return y << 3;
  case 5:
    g--;
    return y - g;
  case 7:
    return g * y;
  }
  return -1;
}
__attribute__((noinline)) int cg(int x) {
#if __AVR__ // LLVM fills a table of labels with byte addresses, which `ijmp` cannot take.
  if (x % 3 == 1) goto b;
  if (x % 3 == 2) goto c;
#else
  static void *t[] = {&&a, &&b, &&c};
  goto *t[x % 3];
#endif
a:
  g++;
b:
  g += 2;
c:
  return g;
}
int main(void) {
  unsigned h = 0;
  for (int i = 0; i < 10; i++)
    h = (h * 3 + f(i, i + g) + cg(i)) & 0xfff;
  printf("%u\n", h);
  return 0;
}
