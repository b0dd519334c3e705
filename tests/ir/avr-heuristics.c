// options: -Os -S
extern char count, other;
extern volatile char in;
__attribute__((signal)) void __vector_1(void) { if (in) count = 3; else other = count; in = count; }
