// options: -Os -S
void pause(void) { __builtin_avr_delay_cycles(30); }
