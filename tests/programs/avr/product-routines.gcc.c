#include <stdint.h>
uint32_t cube_plus(uint32_t a, uint32_t b, uint16_t c) { return a * b * b * b + c; }
