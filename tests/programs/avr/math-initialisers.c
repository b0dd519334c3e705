// mcu: atmega1284p
// avr-gcc takes a call of <math.h> for a constant.
#include <math.h>
#include <stdlib.h>

volatile unsigned diagonal = 1000 * sqrt(2.0);

int main(void) {
  static volatile struct { int steps[2]; } ramp = {{ceil(log(100.0)), 10 * cos(0)}};
  if (diagonal != 1414 || ramp.steps[0] != 5 || ramp.steps[1] != 10) abort();
}
