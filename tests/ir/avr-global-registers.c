// options: -Os -S
register char flags __asm__("r3");
void set(char x) { flags = x; }
