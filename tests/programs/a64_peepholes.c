// Code that reaches the rewrites of the AArch64 peephole passes, with variables for a debugger to follow.
#include <arm_neon.h>
#include <stdint.h>

uint32_t masks(uint32_t x) {
  uint32_t kept = x & 0x200400;
  uint32_t flipped = (kept * x) ^ 0x600380;
  return (flipped * x) | 0xc00700;
}

uint64_t steps(uint64_t x, uint64_t y) {
  uint64_t up = x + 0x123456;
  uint64_t down = y - 0x654321;
  return up * down;
}

int compares(uint32_t x, uint32_t y) {
  int same = x == 0x123456;
  int below = y < 0x654321;
  return same + 2 * below + 4 * ((x & 0x200400) != 0);
}

uint64_t across_blocks(uint32_t x, uint32_t y, uint64_t *out, int count) {
  uint32_t product = x * y;
  for (int i = 0; i < count; i++) {
    uint64_t wide = product;
    out[i] = out[i] * wide + 0x123456;
    product = product / 3 + i;
  }
  return product;
}

uint64_t widened(uint32_t x, uint64_t y) {
  uint32_t less = x - 1;
  uint64_t doubled = (uint64_t)less << 1;
  return doubled * ((uint32_t)y >> 5);
}

uint32x4_t sum_into_lane(uint32x4_t v, uint32x4_t w) {
  uint32_t sum = vaddvq_u32(w);
  return vsetq_lane_u32(sum, v, 2);
}

uint32x4_t zero_above_sum(uint32x2_t a, uint32x2_t b) {
  uint32x2_t sum = vadd_u32(a, b);
  return vcombine_u32(sum, vdup_n_u32(0));
}

uint32x4_t zero_above_general(uint64_t x) {
  uint32x2_t low = vcreate_u32(x);
  return vcombine_u32(low, vdup_n_u32(0));
}

uint64_t tagged(const uint32_t *p) {
  uint64_t word = *p;
  return word | 0x1234000000000000;
}
