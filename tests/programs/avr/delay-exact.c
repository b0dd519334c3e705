// mcu: atmega1284p
// A delay takes just the cycles that it names, at each width of its counter.
#include <avr/interrupt.h>
#include <stdlib.h>
extern void __builtin_avr_delay_cycles(unsigned long);
// The timer is read in assembly, so that no code of the compiler's is counted.
#define STAMP(to) __asm__ volatile("lds r24, 0x84\n\tlds r25, 0x85\n\tsts " #to ", r24\n\tsts " #to "+1, r25" : : : "r24", "r25", "memory")
#define TRY(n) STAMP(before); __builtin_avr_delay_cycles(n); STAMP(after); if (after - before != (unsigned)(n + 8)) abort();
unsigned before, after;
int main(void) {
  cli();
  TRY(0) TRY(1) TRY(2) TRY(6) TRY(7) TRY(8) TRY(768) TRY(770) TRY(771) TRY(1000) TRY(262145) TRY(262149) TRY(300001)
  return 0;
}
