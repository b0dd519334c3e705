// options: -Os -S
void put(volatile long *p, long x) { *p = x; }
long get(void) { return *(volatile long *)0x420; }
