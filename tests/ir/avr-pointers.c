// options: -Os -S
void add(int *to, const int *from) { for (int i = 0; i < 50; i++) to[i] += from[i]; }
