// options: -Os -S
extern volatile char out;
__attribute__((noinline)) static void put(void) { out = 1; }
void run(void) { put(); }
