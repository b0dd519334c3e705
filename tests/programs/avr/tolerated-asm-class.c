// mcu: atmega1284p
// dialect: gcc
// Wrong, but avr-gcc prefers the upper registers and so tolerates it: `ldi` and `sbiw` on an operand of class `r`.
#include <stdint.h>
#include <stdlib.h>

volatile uint8_t seed = 1;
__attribute__((noinline)) void pause(void) { __asm__ volatile("" ::: "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r30", "r31"); }

int main(void) {
  uint8_t bit = seed, a = seed, b = seed;
  uint16_t count = seed + 300;
  for (uint8_t i = 0; i < seed; i++) {
    pause();
    __asm__ volatile("add %2, %0\n ldi %0, 8\n sbiw %1, 1\n andi %3, 2" : "+r"(bit), "+r"(count), "+r"(a), "+r"(b));
    pause();
  }
  if (bit != 8 || count != 300 || a != 2 || b != 0) abort();
}
