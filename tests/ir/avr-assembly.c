// options: -Os -S
long step(long x) { __asm__("inc %D0" : "+r"(x)); return x; }
