// options: -Os -S
unsigned char highest(unsigned x) { return 15 - __builtin_clz(x); }
unsigned char ones(unsigned long x) { return __builtin_popcountl(x); }
