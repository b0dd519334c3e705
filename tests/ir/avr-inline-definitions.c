// options: -Os -c
volatile char port;
inline void send(char byte) { port = byte; }
void f(void) { send(1); }
