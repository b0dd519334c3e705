// options: -O2 -S
long totals[4];
int samples[20];
void add(unsigned char row) { for (unsigned char i = 0; i < 20; i++) totals[row] += samples[i]; }
