// options: -Os -S
void restart(void) { goto *(void *)0; }
