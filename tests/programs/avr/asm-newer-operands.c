// mcu: atmega1284p
// dialect: gcc
// Operands of assembly that LLVM lacks.
#include <stdint.h>
#include <stdlib.h>

volatile uint8_t small = 0x12, large = 0x34;
uint8_t named = 7;

int main(void) {
  uint8_t byte = small, below, loaded, bit = 0;
  int above;
  __asm__("swap r20" : "+{r20}"(byte));
  __asm__("com %0" : "+r"((uint8_t)byte));
  __asm__("cp %1, %2" : "=@cclo"(below) : "r"(small), "r"(large));
  __asm__("cp %1, %2" : "=@ccsh"(above) : "r"(small), "r"(large));
  __asm__("lds %0, %1" : "=r"(loaded) : "s"(&named) : "memory");
  __asm__("sbrc %T1%T2\n inc %0" : "+r"(bit) : "r"(large << 8), "n"(13));
  if (byte != 0xde || below != 1 || above != 0 || loaded != 7 || bit != 1) abort();

  uint32_t words[3] = {0x01020304, small, 0x05060708};
  __asm__("ldd %0, %D1\n ldd __tmp_reg__, %A2\n add %0, __tmp_reg__\n ldd __tmp_reg__, %B3\n add %0, __tmp_reg__"
          : "=&r"(byte) : "Q"(words[0]), "Q"(words[1]), "Q"(words[2]));
  if (byte != 0x1a) abort();

  uint8_t a = small, b = large, c = 1;
  __asm__("ldd %0, %1\n ldd __tmp_reg__, %2\n add %0, __tmp_reg__\n ldd __tmp_reg__, %3\n add %0, __tmp_reg__\n ld __tmp_reg__, Z\n add %0, __tmp_reg__"
          : "=&r"(byte) : "Q"(a), "Q"(b), "Q"(c), "z"(&named), "x"(words) : "memory");
  if (byte != 0x4e) abort();
}
