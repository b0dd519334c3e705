// mcu: atmega2560
// __builtin_return_address(0) is the word address after the call.
#include <stdint.h>
#include <stdlib.h>
__attribute__((noinline)) uintptr_t whence(void) { return (uintptr_t)__builtin_return_address(0); }
__attribute__((noinline)) uintptr_t caller(void) { return whence() + 1; }
int main(void) {
  uintptr_t distance = caller() - 1 - (uintptr_t)caller;
  if (distance < 1 || distance > 12) abort();
  return 0;
}
