// options: -Os -c
#include <stdarg.h>
long sum(char count, ...) {
  va_list list;
  va_start(list, count);
  long total = 0;
  while (count--) total += va_arg(list, long);
  va_end(list);
  return total;
}
