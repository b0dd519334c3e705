// mcu: atmega1284p
// A global register variable keeps its value through code that needs every other register.
#include <stdint.h>
#include <stdlib.h>

register uint8_t command __asm__("r17");
register union { uint16_t word; uint8_t bytes[2]; } address __asm__("r14");
volatile long inputs[4] = {3, 5, 7, 11};

__attribute__((noinline)) long step(x) register long x; { return command++, address.bytes[1]++, x + 1; }

int main(void) {
  command = 1, address.word = 2;
  long a = inputs[0], b = inputs[1], c = inputs[2], d = inputs[3];
  long sum = step(a);
  sum += step(b) + c;
  if (sum + step(c) * d + a + b != 113 || command != 4 || address.word != 770) abort();
}
