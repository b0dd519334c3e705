// mcu: atmega1284p
// A float that does not fit a narrow integer wraps round, be it a constant or not. A static variable starts at the limit.
#include <stdint.h>
#include <stdlib.h>

volatile float one = 1;
volatile uint16_t result;

static inline uint8_t duty(float share) { return share * 200; }

int main(void) {
  static volatile uint8_t first = 300.0;
  if (first != 255) abort();
  result = (uint16_t)(16e6 / 8 / 10);
  if (result != 200000 % 65536) abort();
  result = duty(1.5);
  if (result != 44 || duty(1.5 * one) != 44) abort();
  result = duty(-0.25);
  if (result != 206 || duty(-0.25 * one) != 206) abort();
  return 0;
}
