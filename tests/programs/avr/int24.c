// mcu: atmega1284p
// dialect: gcc
// `__int24` takes three bytes, in memory, in registers, on the stack and in assembly.
#include <stdarg.h>
#include <stdlib.h>

volatile __uint24 phase = 0xfffff0;
volatile __int24 step = -0x123456;
__int24 from_gcc(long long, long long, __int24, __int24, char);

__attribute__((noinline)) long second(int count, ...) {
  va_list list;
  va_start(list, count);
  va_arg(list, __int24);
  return va_arg(list, __int24);
}

int main(void) {
  phase += 0x20;
  if (sizeof phase != 3 || phase != 0x10 || step / 2 != -0x91a2b || (long)step * 2 != -0x2468ac) abort();
  if (from_gcc(1, 2, step, 0x10000, 3) != -0x113450 || second(2, step, (__int24)0x654321) != 0x654321) abort();
  __uint24 word = phase;
  __asm__("inc %C0" : "+r"(word));
  if (word != 0x10010) abort();
}
