// options: -O2 -S
void take(unsigned);
void down(unsigned n) { for (;; n -= 2) { take(n - 1); if (n < 4) break; } }
