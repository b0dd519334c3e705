// options: -Os -S
unsigned char move(unsigned char x, unsigned char y) { return x | (y >> 5 & 1) << 2; }
int count(int n, char a, char b) { return n + (a == b); }
unsigned char wrap(unsigned char i, unsigned char n) { return i >= n ? i - n : i; }
