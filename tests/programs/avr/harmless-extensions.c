// mcu: atmega1284p
// flags: -fno-optimize-sibling-calls
// link: -mrelax
// A prefetch does nothing, a byte order that nothing sees changes nothing, and the linker makes no jump of a call.
#include <stdlib.h>
struct __attribute__((scalar_storage_order("big-endian"))) wire { int wide; char narrow; };
struct __attribute__((scalar_storage_order("little-endian"))) plain { int wide; } plain = {0x1234};
struct wire wire = {.narrow = 7};
__attribute__((noinline)) static void *whence(void) { return __builtin_return_address(0); }
__attribute__((noinline)) static void *caller(void) { __asm__ volatile(""); return whence(); }
int main(void) {
  struct wire local;
  local.wide = wire.narrow;
  __builtin_prefetch(&wire, 1, 2);
  if (local.wide != 7 || *(volatile char *)&plain != 0x34) abort();
#ifdef __AVR_DEVICE_NAME__
  void *volatile first = caller();
  if (first != caller()) abort();
#endif
  return 0;
}
