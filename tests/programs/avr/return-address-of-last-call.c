// mcu: atmega328p
// A function that reads its return address finds its own caller, even as the last thing that that one calls.
#include <stdlib.h>

__attribute__((noinline)) static void *origin(void) { return __builtin_return_address(0); }
__attribute__((noinline)) void *wrapper(void) { return origin(); }
void *(*volatile through)(void) = wrapper;

int main(void) {
  void *first = through();
  if (through() != first) abort();
}
