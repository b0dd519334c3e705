// options: -Os -S
void clear(char *p) { __builtin_memset(p, 0, 20); }
