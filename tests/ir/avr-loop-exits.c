// options: -Os -S
extern volatile char port;
extern long table[60];
void repeat(void) { for (int i = 0; i < 200; i++) port = 1; }
void clear(void) { for (int i = 0; i < 60; i++) table[i] = port; }
