// options: -Os -S
#define PORT (*(volatile char *)0x25)
void put(char on) { PORT = PORT & ~1 | on & 1; }
