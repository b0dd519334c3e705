// mcu: atmega1284p
// A division by zero does not trap, so firmware may test the divisor afterwards.
#include <stdlib.h>

volatile unsigned period, turns = 600, shown;

__attribute__((noinline)) void show(unsigned value) { shown = value; }

int main(void) {
  unsigned time = period, rate = turns / time;
  if (time == 0) show(7);
  else show(rate);
  if (shown != 7) abort();
  return 0;
}
