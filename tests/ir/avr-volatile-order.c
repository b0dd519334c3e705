// options: -Os -S
void put(volatile long *p, long x) { *p = x; }
long get(void) { return *(volatile long *)0x420; }
struct timer { int count, top; };
void load(volatile struct timer *timer, const struct timer *from) { *timer = *from; }
