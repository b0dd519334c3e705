#include <avr/io.h>
#include <stdlib.h>

int __real_main(void);
int __wrap_main(void) {
  if (GPIOR0 != 1) abort();
  return __real_main();
}
