// options: -Os -S
void mark(unsigned char phase);
void count(void) { for (unsigned tick = 3; tick < 1000; tick++) mark(tick % 10); }
