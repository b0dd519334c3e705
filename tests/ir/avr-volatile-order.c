// options: -Os -S
void put(volatile long *p, long x) { *p = x; }
