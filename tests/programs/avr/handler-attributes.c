// mcu: atmega1284p
// A handler may give its vectors as numbers, and `noblock` lets others interrupt it.
#include <avr/interrupt.h>
#include <stdlib.h>

volatile char ticks, was_open;

__attribute__((signal(TIMER0_OVF_vect_num, TIMER0_COMPA_vect_num))) static void tick(void) {
  ticks++, TIMSK0 = ticks == 1 ? _BV(OCIE0A) : 0;
}
__attribute__((signal(TIMER2_OVF_vect_num), noblock)) static void slow(void) { TIMSK2 = 0, was_open = 1 + (SREG >> 7); }

int main(void) {
  OCR0A = 100, TIMSK0 = TIMSK2 = 1, TCCR0B = TCCR2B = 1;
  sei();
  while (ticks < 2 || !was_open) {}
  if (was_open != 2) abort();
}
