// options: -O2 -S
unsigned divide(unsigned a, unsigned b) { return a / b; }
