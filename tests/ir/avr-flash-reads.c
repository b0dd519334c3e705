// options: -Os -S
char get(const char *p) { char c; __asm__("lpm %0, Z" : "=r"(c) : "z"(p)); return c; }
