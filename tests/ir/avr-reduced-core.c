// options: -mmcu=attiny10 -Os -S
char count;
void step(void) { count++; }
