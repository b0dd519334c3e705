// options: -Os -S
int printf(const char *, ...);
void both(const char *format, int a, int b) { printf(format, a); printf(format, b); }
