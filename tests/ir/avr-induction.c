// options: -Os -S
long sum(const int *a, const int *b, unsigned char n) { long s = 0; for (int i = 0; i < n; i++) s += a[i] + b[i] + a[i + 1]; return s; }
extern long grid[5][20];
void clear(void) { for (int row = 0; row < 5; row++) for (int i = 0; i < 20; i += 2) grid[row][i] = row; }
