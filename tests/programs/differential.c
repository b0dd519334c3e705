// Functions for the checker to mutate, and with -DMAIN a program that prints a hash of all that they do.
typedef unsigned u32;

u32 branches(u32 a, u32 b, u32 *p);
void sums(u32 *restrict to, const short *from, int count);
float weights(float a, float b, const float *p);
void clamp(short *restrict to, const short *from, int count);

#ifndef MAIN
u32 branches(u32 a, u32 b, u32 *p) {
  if (a > b + 300) p[1] = a ^ (b >> 3);
  p[2] += a < 77 ? b : a * 5;
  p[3] = (unsigned char)p[0] - (short)b;
  return a & 1 ? p[4] + p[5] : (a << (b & 7)) + 0x12345;
}

void sums(u32 *restrict to, const short *from, int count) {
  for (int i = 0; i < count; i++) to[i] += from[i] * 3 + 1;
}

float weights(float a, float b, const float *p) { return a > b ? a * p[0] - b : p[1] / (b + 2.5f); }

void clamp(short *restrict to, const short *from, int count) {
  for (int i = 0; i < count; i++)
    if (from[i] > 100) to[i] = from[i] >> 2;
}
#else
static u32 state = 1, hash, words[80];
static short halves[160];

static u32 next(void) {
  state = state * 1664525 + 1013904223;
  return state >> (state >> 27);
}

// Not inlined, since vectors may have to be switched on first.
__attribute__((noinline)) static void run(void) {
  for (int round = 0; round < 300; round++) {
    for (int i = 0; i < 80; i++) words[i] = next(), halves[i] = next(), halves[80 + i] = next();
    float floats[] = {(int)next() % 999, (int)next() % 999, (int)next() % 99, (int)next() % 99};
    union { float real; u32 bits; } weight = {weights(floats[2], floats[3], floats)};
    hash = hash * 31 + weight.bits + branches(next(), next(), words);
    sums(words + 8, halves, round % 72 - 2);
    clamp(halves + 80, halves, round % 72 - 2);
    for (int i = 0; i < 80; i++) hash = hash * 31 + words[i] + halves[80 + i];
  }
}

#if __ARM_FEATURE_MVE
// Only QEMU's whole boards have MVE, so this runs bare and prints by semihosting.
static void host(long operation, const void *argument) {
  register long r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void _start(void) {
  *(volatile long *)0xE000ED88 |= 15 << 20; // CPACR: FPU and MVE
  *(volatile long *)0xE000ED14 |= 1 << 19;  // CCR: low-overhead branches
  __asm__ volatile("dsb\n isb" ::: "memory");
  run();
  for (int i = 0; i < 4; i++) host(3, (char *)&hash + i);
  host(0x18, (void *)0x20026);
}

__attribute__((section(".vectors"), used)) const void *const vectors[] = {(void *)0x21400000, _start};
#else
static void system_call(long x86, long arm, long aarch64, long a, long b, long c) {
#if __x86_64__
  __asm__ volatile("syscall" : "+a"(x86) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
#elif __aarch64__
  register long x8 __asm__("x8") = aarch64, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
#else
  register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
  __asm__ volatile("push {r7}; mov r7, %3; svc 0; pop {r7}" : "+r"(r0) : "r"(r1), "r"(r2), "r"(arm) : "memory");
#endif
}

#if __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
  run();
  system_call(1, 4, 64, 1, (long)&hash, sizeof hash);
  system_call(60, 1, 93, 0, 0, 0);
}
#endif
#endif
