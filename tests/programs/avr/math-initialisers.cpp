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
constexpr double scale(double x) { return pow(x / 255, 2.2); }
template <int Top> constexpr uint8_t shade(int i) { return i ? Top * scale(i) + 0.5 : 0; }
constexpr uint8_t shades[] PROGMEM = {shade<255>(0), shade<255>(128), shade<255>(200), shade<100>(200)};
static_assert(shades[0] == 0 && shades[1] == 56 && shades[2] == 149 && shades[3] == 59, "");
constexpr double roots(int n) { return n ? sqrt(n * n) + roots(n - 1) : 0; }
const double total = roots(3);
volatile int one = 1;

int main() {
  static const uint16_t sines[] PROGMEM = {0, uint16_t(1000 * sin(1.0))};
  if (pgm_read_word(curve + one - 1) != 55 || pgm_read_word(curve + one) != 8 || pgm_read_word(sines + one) != 841) abort();
  if (pgm_read_word(ports + one) != (uint16_t)&PORTC || int(100 * Filter::gain) != 271) abort();
  if (shade<255>(128 * one) != 56 || total != 6) abort();
}
