// mcu: atmega1284p
// flags: -fno-exceptions -fno-rtti
// Virtual calls with one target and with several: plain, through a second base, and through a member pointer.
#include <stdlib.h>
extern "C" void __cxa_pure_virtual() { abort(); }
struct Sink {
  virtual int put(int) = 0;
  virtual int twice(int n) { return put(n) + put(n); }
  virtual int unused() { return -1; }
};
struct Named {
  virtual int name() { return 1; }
  virtual int age() { return 2; }
};
struct Port : Sink, Named {
  int total = 0;
  int put(int n) override { return total += n; }
  int name() override { return total + 100; }
};
Port port;
Named plain;
Sink *volatile sink = &port;
Named *volatile named[] = {&plain, &port};
int (Named::*volatile member)() = &Named::age;
int main() {
  if (sink->twice(5) != 15 || named[0]->name() != 1 || named[1]->name() != 110) abort();
  if ((named[1]->*member)() != 2) abort();
  return 0;
}
