// mcu: atmega1284p
// A global register variable keeps its value through code that needs every other register.
#include <stdint.h>
#include <stdlib.h>

register uint8_t command __asm__("r17");
register uint16_t address __asm__("r14");
volatile long inputs[4] = {3, 5, 7, 11};

__attribute__((noinline)) long step(long x) { return command++, address += 256, x + 1; }

int main(void) {
  command = 1, address = 2;
  long a = inputs[0], b = inputs[1], c = inputs[2], d = inputs[3];
  long sum = step(a);
  sum += step(b) + c;
  if (sum + step(c) * d + a + b != 113 || command != 4 || address != 770) abort();
}
