// options: -O2 -S
void spread(char *p, unsigned char i) { for (long n = 0; n < 100; n++) p[n * 2] = n + i; }
unsigned mask(unsigned char n) { return (n & 7) * 3 >> 1; }
