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

__attribute__((noinline)) void in_a_struct(void) {
  struct { int first, second; } pair;
  fetch(1, &pair.first);
  if (pair.second == 5) redraw();
  done += 100;
}

int main(void) {
  direct();
  through_a_callee();
  in_a_struct();
  if (done != 111) abort();
  return 0;
}
