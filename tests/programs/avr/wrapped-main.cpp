// mcu: atmega1284p
// link: -Wl,--wrap=main
// Constructors have run before `main` is called, so a wrapper of `main` finds the objects ready.
#include <avr/io.h>

struct Device { Device() { GPIOR0 = 1; } } device;
int main() { return 0; }
