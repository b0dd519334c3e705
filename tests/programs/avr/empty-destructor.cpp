// mcu: atmega1284p
// flags: -std=gnu++17 -fno-rtti
// A destructor that only calls its base's is in the class's table. avr-gcc declares `std::align_val_t` itself.
#include <stdlib.h>

int destroyed;
struct Base { virtual ~Base(); };
struct Derived : Base { ~Derived() override; };
Base::~Base() { destroyed++; }
Derived::~Derived() {}
void operator delete(void *) noexcept {}
void operator delete(void *, unsigned) noexcept {}
void operator delete(void *, std::align_val_t) noexcept {}

int main() {
  Derived object;
  Base *volatile base = &object;
  base->~Base();
  if (destroyed != 1) abort();
}
