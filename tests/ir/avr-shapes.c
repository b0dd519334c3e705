// options: -Os -S
typedef int pair __attribute__((vector_size(4)));
void shift(pair *p, pair *n) { *p <<= *n; }
