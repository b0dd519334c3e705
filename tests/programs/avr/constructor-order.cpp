// mcu: atmega1284p
// As with avr-gcc, a file's objects are made first. Its constructor functions follow, from the last one up.
#include <stdlib.h>
volatile int trail;
struct Step {
  Step(int digit) { trail = trail * 10 + digit; }
};
__attribute__((constructor)) static void fourth() { trail = trail * 10 + 4; }
static Step first(1);
__attribute__((constructor)) static void third() { trail = trail * 10 + 3; }
static Step second(2);
int main() {
  if (trail != 1234) abort();
  return 0;
}
