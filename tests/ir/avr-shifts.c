// options: -Os -S
unsigned long down(unsigned long x) { return x >> 15; }
