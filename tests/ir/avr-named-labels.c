// options: -Os -S
void wait(void) { __asm__ volatile("again: dec r1\n brne again"); }
