// mcu: atmega1284p
// A class with a copy constructor is passed as the address of its copy, so it can point to itself.
#include <stdlib.h>
struct Anchored {
  Anchored *self = this;
  Anchored() {}
  Anchored(const Anchored &) {}
};
__attribute__((noinline)) bool holds(Anchored copy) { return copy.self == &copy; }
int main() {
  Anchored one;
  if (!holds(one)) abort();
  return 0;
}
