// mcu: atmega1284p
// flags: -std=gnu++17
// avr-gcc works these out while it compiles. Start-up code could not store them in flash.
#include <avr/io.h>
#include <avr/pgmspace.h>
#include <math.h>
#include <stdlib.h>

const uint16_t curve[] PROGMEM = {uint16_t(255 * pow(0.5, 2.2)), uint16_t(lround(7.7))};
extern volatile uint8_t *const ports[] PROGMEM = {&PORTB, &PORTC};
constexpr double root = sqrt(2.0);
static_assert(root > 1.41 && root < 1.42, "");
struct Filter { static constexpr double gain = exp(1.0); };
volatile int one = 1;

int main() {
  static const uint16_t sines[] PROGMEM = {0, uint16_t(1000 * sin(1.0))};
  if (pgm_read_word(curve + one - 1) != 55 || pgm_read_word(curve + one) != 8 || pgm_read_word(sines + one) != 841) abort();
  if (pgm_read_word(ports + one) != (uint16_t)&PORTC || int(100 * Filter::gain) != 271) abort();
}
