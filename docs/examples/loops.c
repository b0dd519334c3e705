// clang-22 --target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -Os -fno-ident -S -emit-llvm loops.c -o - |
//   llc-22 -simplify-mir -stop-before=arm-mve-vpt-opts -o loops.mir
void scale(int *restrict out, const int *in, int gain, int count) {
  for (int i = 0; i < count; i++) out[i] = in[i] * gain;
}

int peak(const short *samples, int count) {
  int highest = 0;
#pragma clang loop vectorize(disable)
  for (int i = 0; i < count; i++) highest = samples[i] > highest ? samples[i] : highest;
  return highest;
}
