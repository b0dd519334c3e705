// options: -Os -S
extern volatile char out;
__attribute__((naked)) void put(char x) { out = x; }
