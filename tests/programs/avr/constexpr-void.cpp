// mcu: atmega1284p
// flags: -std=gnu++11
// Mozzi's FixMath has such a function, which C++11 does not allow and gcc takes.
#include <stdlib.h>

template <int Bits> struct Fixed {
  static constexpr void check() { static_assert(Bits < 8, "too wide"); }
  static constexpr void *nowhere = nullptr;
  static constexpr int bits() { return Bits; }
};

int main() {
  static_assert(Fixed<3>::bits() == 3 && !Fixed<3>::nowhere, "");
  Fixed<3>::check();
  if (Fixed<5>::bits() != 5) abort();
}
