// mcu: atmega1284p
// A test of a variable that was never set goes one way or the other, and the code after it runs.
#include <stdint.h>
#include <stdlib.h>

volatile uint8_t ready;
uint8_t calls, done;

__attribute__((noinline)) void redraw(void) { calls++; }
static void fetch(int from, int *value) { if (from) *value = ready; }

__attribute__((noinline)) void direct(void) {
  int last;
  if (last == 5) redraw();
  done += 1;
}

__attribute__((noinline)) void through_a_callee(void) {
  int value;
  fetch(0, &value);
  if (value == 5) redraw();
  done += 10;
}

int main(void) {
  direct();
  through_a_callee();
  if (done != 11) abort();
  return 0;
}
