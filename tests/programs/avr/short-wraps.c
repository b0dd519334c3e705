// mcu: atmega1284p
// avr-gcc steps a `short` as an unsigned number, so this loop ends.
short count = 32000;
int steps;

int main(void) {
  for (; count >= 0; count++) steps++;
  return steps != 768;
}
