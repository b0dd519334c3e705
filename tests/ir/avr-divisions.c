// options: -O2 -S
unsigned tenth(unsigned x) { return x / 10; }
