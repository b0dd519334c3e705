// options: -O2 -S
volatile unsigned limit;
void wait(void) { for (unsigned char i = 0; i < limit; i++) __asm__ volatile("nop"); }
