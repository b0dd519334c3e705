// Hardware loops and vector predicates of each kind that arm-mve-vpt-opts rewrites.
#include <arm_mve.h>

void notify(void);

// A tail-predicated loop, in which a select follows the VCTP.
void larger(int32_t *restrict out, const int32_t *a, const int32_t *b, int n) {
  for (; n > 0; n -= 4, out += 4, a += 4, b += 4) {
    mve_pred16_t active = vctp32q(n);
    int32x4_t x = vld1q_z(a, active), y = vld1q_z(b, active);
    vst1q_p(out, vpselq(x, y, vcmpgtq(x, y)), active);
  }
}

// Nested loops, of which the inner one gets LR.
void correlate(int32_t *restrict out, const int16_t *signal, const int16_t *taps, int n, int length) {
  for (int i = 0; i < n; i++) {
    int32_t sum = 0;
    for (int j = 0; j < length; j++) sum += signal[i + j] * taps[j];
    out[i] = sum;
  }
}

// A while loop, and one with a call between its guard and its body.
void twice(int32_t *data, unsigned rounds) {
  for (; rounds; rounds--, data += 4) vst1q(data, vshlq_n(vld1q(data), 1));
}

void twice_after_call(int32_t *data, unsigned rounds) {
  if (!rounds) return;
  notify();
  do vst1q(data, vshlq_n(vld1q(data), 1)), data += 4;
  while (--rounds);
}

// A constant mask and its complement.
int32x4_t halves(int32x4_t a, int32x4_t b) {
  a = vaddq_m(a, a, b, 0x00ff);
  a = vmulq_m(a, a, b, 0xff00);
  return vsubq_m(a, a, b, 0x00ff);
}

// A compare and its opposite, read in turn.
int32x4_t either_side(int32x4_t a, int32x4_t b, int32x4_t c) {
  mve_pred16_t above = vcmpgeq(a, b), below = vcmpltq(a, b);
  c = vaddq_m(c, c, a, above);
  c = vmulq_m(c, c, b, below);
  return vsubq_m(c, c, b, above);
}
