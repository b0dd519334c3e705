// options: -Os -S
unsigned long turn(unsigned long x) { return x << 9 | x >> 23; }
