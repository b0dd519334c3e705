// mcu: atmega1284p
// A switch on a word heeds its upper byte, and a table that is made of one is read from where it is.
#include <stdlib.h>
volatile int offset;
__attribute__((noinline)) int sparse(int n) {
  switch (n) {
  case 1: case 2: case 3: return offset + 10;
  case 7: return offset * 3;
  case 200: offset++;
  case 255: return 4;
  default: return -1;
  }
}
__attribute__((noinline)) int dense(unsigned char n) {
  switch (n) {
  case 0: return 700;
  case 1: return 13;
  case 2: return -5;
  case 3: return 88;
  case 4: return 1234;
  default: return 0;
  }
}
int main(void) {
  if (sparse(offset + 3) != 10 || sparse(offset + 4) != -1 || sparse(offset + 0x101) != -1 || sparse(offset - 1) != -1) abort();
  if (sparse(offset + 200) != 4 || sparse(offset + 6) != 3 || dense(offset + 3) != 1234 || dense(offset + 1) != -5) abort();
  return 0;
}
