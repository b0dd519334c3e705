// mcu: atmega1284p
// A test of what lies past the end of a table goes one way or the other, and the code after it runs.
#include <stdlib.h>

static const int keys[] = {1, 2, 3};
char calls, done;

__attribute__((noinline)) void found(void) { calls++; }

__attribute__((noinline)) void in_a_table(void) {
  int count = sizeof keys / sizeof *keys;
  if (keys[count] == 77) found();
  done += 1;
}

__attribute__((noinline)) void in_a_string(void) {
  const char *name = "ab";
  if (name[5] == 77) found();
  done += 10;
}

int main(void) {
  in_a_table();
  in_a_string();
  if (done != 11) abort();
  return 0;
}
