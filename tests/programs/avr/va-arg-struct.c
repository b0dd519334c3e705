// mcu: atmega2560
// A struct among variable arguments lies on the stack itself, above a return address of three bytes.
#include <stdarg.h>
#include <stdlib.h>
struct odd { char tag; long value; unsigned bits : 12, more : 12; };
__attribute__((noinline)) long sum(char count, ...) {
  va_list list;
  va_start(list, count);
  long total = 0;
  while (count--) {
    struct odd one = va_arg(list, struct odd);
    total += one.tag + one.value + one.more + va_arg(list, int);
  }
  va_end(list);
  return total;
}
int main(void) {
  if (sum(2, (struct odd){1, 70000, 5, 2000}, 30, (struct odd){2, -5, 6, 100}, 400) != 72528) abort();
  return 0;
}
