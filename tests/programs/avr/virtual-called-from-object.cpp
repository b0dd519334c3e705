// mcu: atmega1284p
// dialect: gcc
// An object that is not bitcode may call a virtual function although it has no C++ symbol, as does
// `extern "C" int log_to(Sink *s) { return s->put(41); }`. The function stays in the table of its class.
#include <stdlib.h>
struct Sink { virtual int put(int) = 0; };
struct Uart : Sink { int put(int c) override { return c + 1; } } uart;
extern "C" int log_to(Sink *);
extern "C" void __cxa_pure_virtual() { abort(); }
int main() {
  if (log_to(&uart) != 42) abort();
  return 0;
}
