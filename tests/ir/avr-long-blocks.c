// options: -Os -S
#define TEN(x) x x x x x x x x x x
void pulse(void) { TEN(TEN(TEN(*(volatile char *)0x25 = 1; *(volatile char *)0x25 = 0;))) }
