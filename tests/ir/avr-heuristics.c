// options: -Os -S
extern char count, ring[8];
extern volatile char in;
__attribute__((signal)) void __vector_1(void) { if (count) ring[1] = in; else ring[2] = 1; ring[3] = count; }
