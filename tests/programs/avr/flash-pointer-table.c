// mcu: atmega1284p
// A table of pointers into __flash holds byte addresses, unlike a table of functions.
#include <stdlib.h>
const __flash char padding[7] = "filler", word[] = "ab";
const __flash char *const __flash words[] = {padding, word + 1};
volatile char one = 1;
int main(void) {
  if (*words[one] != 'b' || words[one - 1][2] != 'l') abort();
  return 0;
}
