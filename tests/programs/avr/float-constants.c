// mcu: atmega1284p
// A comparison with a constant, and a product with a power of two, give what the library gives for a variable.
#include <stdint.h>
#include <stdlib.h>
typedef union { uint32_t bits; float number; } word;
float library_multiply(float, float) __asm__("__mulsf3");
#define SAME(test, constant) if ((x test (constant)) != (x test variable)) abort();
#define CHECK(constant) do { \
    volatile float variable = constant; \
    SAME(==, constant) SAME(!=, constant) SAME(<, constant) SAME(<=, constant) SAME(>, constant) SAME(>=, constant) \
    if (x == x && (word){.number = x * (constant)}.bits != (word){.number = library_multiply(x, variable)}.bits) abort(); \
  } while (0)
__attribute__((noinline)) static void check(float x) {
  CHECK(0.0f); CHECK(-0.0f); CHECK(2.5f); CHECK(-2.5f); CHECK(0.25f); CHECK(-8.0f);
  CHECK(0x1p63f); CHECK(0x1p64f); CHECK(-0x1p-63f); CHECK(0x1p-64f);
}
int main(void) {
  static const uint16_t edges[] = {0, 0x80, 0x1f80, 0x2000, 0x3e80, 0x4020, 0x4100, 0x5f00, 0x5f80, 0x7f00, 0x7f80};
  for (uint8_t i = 0; i < sizeof edges / 2; i++)
    for (int8_t near = -1; near < 2; near++)
      for (uint8_t sign = 0; sign < 2; sign++)
        check((word){((uint32_t)edges[i] << 16) + near ^ (uint32_t)sign << 31}.number);
  return 0;
}
