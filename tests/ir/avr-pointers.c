// options: -O2 -S
long sum(const int *a, const int *b, unsigned char n) { long s = 0; for (int i = 0; i < n; i++) s += a[i] + b[i] + a[i + 1]; return s; }
