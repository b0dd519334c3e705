// options: -Os -S
int is_nan(float x) { return x != x; }
