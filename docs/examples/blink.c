// Blinks the LED of an Arduino Uno.
#include <avr/io.h>
#include <util/delay.h>

int main(void) {
  DDRB |= _BV(PB5);
  for (;;) {
    PINB = _BV(PB5);
    _delay_ms(500);
  }
}
