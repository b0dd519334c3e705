// options: -Os -S
extern volatile unsigned char port;
unsigned char show(unsigned char i) { port = i++; return i; }
