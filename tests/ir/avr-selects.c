// options: -Os -S
char choose(long long a, long long b, char x, char y) { return a < b ? x : y; }
