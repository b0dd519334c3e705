// options: -Os -S
int shift(_Bool *on, int x, int n) { return *on ? x << n : 0; }
unsigned char duty(float share) { return share; }
