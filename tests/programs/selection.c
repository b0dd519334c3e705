// What instruction selection turns into something that looks quite different. Each function is proved on each target.
#include <stdarg.h>
#include <stdint.h>

void put(const char *text);
void mark(int which);

uint8_t load_ordered(uint8_t *p) { return __atomic_load_n(p, __ATOMIC_SEQ_CST) + __atomic_load_n(p, __ATOMIC_RELAXED); }
unsigned load_widened(uint8_t *p) { return __atomic_load_n(p, __ATOMIC_ACQUIRE) + 300u; }
void store_ordered(uint8_t *p, uint8_t v) { __atomic_store_n(p, v, __ATOMIC_SEQ_CST); }
void publish(int *data, uint8_t *flag) { *data = 7; __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }
uint8_t take_away(uint8_t *p, uint8_t v) { return __atomic_fetch_sub(p, v, __ATOMIC_ACQ_REL); }
void keep_bits(uint8_t *p, uint8_t v) { __atomic_fetch_and(p, v, __ATOMIC_RELEASE); }
uint8_t swap(uint8_t *p, uint8_t v) { return __atomic_exchange_n(p, v, __ATOMIC_ACQUIRE); }
void fences(int *p) { p[0] = 1; __atomic_thread_fence(__ATOMIC_SEQ_CST); p[1] = 2; __atomic_thread_fence(__ATOMIC_ACQUIRE); }
void greet(void) { put("hello"); put("again"); }
int digit(int a, int b) { return a % b; }
uint32_t share(uint32_t a, uint32_t b) { return a / b; }
void order(double a, double b) { if (a < b) mark(1); }
void other(double a, double b) { if (a != b) mark(2); }
double blend(double a, double b, int *p) { double c = a * b; *p = 1; return (a - b) / c; }
void visit(void (**handlers)(int)) { handlers[1](5); }

int assemble(int a, int b) { __asm__ volatile("; %0 %1 %2" : "+r"(a) : "r"(b), "i"(5) : "memory"); return a - b; }
int second(int count, ...) { va_list list; va_start(list, count); count += va_arg(list, int); va_end(list); return count; }
void vput(int count, va_list *list);
void hand_on(int count, ...) { va_list list; va_start(list, count); vput(count, &list); va_end(list); }
uint8_t get(void);
int widened(void) { return get() + 300; }
void when(const _Bool *flag, int a) { if (*flag && a != 9) mark(a); }
struct triple { uint16_t a, b, c; };
long distance(struct triple *from, struct triple *to) { return to - from; }
void *malloc(__SIZE_TYPE__) __attribute__((malloc));
int *duplicate(const int *p) { int *q = malloc(2 * sizeof *q); q[0] = p[1]; q[1] = p[0]; return q; }
void clear(char *p) { __builtin_memset(p, 0, 7); }
static const int32_t primes[3] = {2, 3, 5};
void copy_primes(int32_t *p) { __builtin_memcpy(p, primes, sizeof primes); }
uint32_t ticks(volatile uint32_t *counter) { return *counter; }

#ifdef __AVR__
#define SREG (*(volatile uint8_t *)0x5f)
void guarded(volatile uint8_t *p) { uint8_t saved = SREG; __asm__ volatile("cli" ::: "memory"); *p |= 4; SREG = saved; }
__attribute__((signal)) void __vector_1(void) { *(volatile uint8_t *)0x200 += 3; }
uint16_t from_flash(const __flash uint16_t *p) { return p[1]; }
uint8_t scale(uint8_t a) { return a * 0.75f; }
#endif

#ifdef __aarch64__
#include <arm_neon.h>
uint8x16_t look_up(uint8x16x2_t table, uint8x16_t at) { return vqtbl2q_u8(table, at); }
int16x4_t average(int16x4_t a, int16x4_t b) { return vqmovn_s32(vmull_s16(vrhadd_s16(a, b), vabd_s16(a, b))); }
#endif

#ifdef __arm__
struct record { int words[20]; };
int field(int at, struct record r, int more) { return r.words[at] + more; }
#endif

#if __ARM_FEATURE_FP16_SCALAR_ARITHMETIC
_Float16 halves(_Float16 a, _Float16 b, _Float16 *p) { p[1] = a * p[2]; return a < b ? a - b : b / (_Float16)3; }
float from_half(_Float16 a, int i) { return a + (_Float16)i; }
#endif

#ifndef __x86_64__
int interpret(const uint8_t *code) {
  static void *const steps[] = {&&add, &&triple, &&end};
  int x = 0;
  goto *steps[*code++];
  add: x += 41; goto *steps[*code++];
  triple: x *= 3; goto *steps[*code++];
  end: return x;
}
#endif

int leap(int x) { __asm__ goto("/* %0 %l1 %l2 */" :: "r"(x) :: near, far); return 1; near: return 22; far: return x; }

#ifdef __x86_64__
struct large { long words[4]; };
long by_value(struct large a) { return a.words[2]; }
long takes_large(struct large a);
long pass_large(struct large *p) { return takes_large(*p) + 1; }
#endif

#ifndef __AVR__
int replace(int *p, int old, int new) { return __atomic_compare_exchange_n(p, &old, new, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED); }
float mean(float sum, unsigned count) { return sum / count; }
float down(float x) { return __builtin_floorf(x); }
int64_t ratio(int64_t a, int64_t b) { return a / b; }
void rows(unsigned count) { for (; count; count--) { char row[count]; put(row); } }
void aligned(unsigned count) { put(__builtin_alloca_with_align(count, 512)); }

long many(long, long, long, long, long, long, long, long, long, long);
long forward(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  return many(b, a, c, d, e, f, g, h, i, j ^ 77);
}

void choose(int kind, const int *p) {
  switch (kind) {
  case 10: if (p[0] > 0) mark(1); break;
  case 200: if (p[1] > 1) put(0); break;
  case 3000: if (p[2] > 2) mark(p[3]); break;
  case 40000: if (p[4] > 3) mark(4), mark(5); break;
  case 500000: if (p[5] > 4) mark(kind), put(0); break;
  }
}
#endif

#ifdef __ARM_FEATURE_DSP
#include <arm_acle.h>
int filter(int a, int b, int sum) { return __ssat(__smlad(__qadd16(a, b), b, sum), 16); }
struct span { int start, end, step; };
int reach(struct span a, struct span b) { return b.end - a.start + b.step; }
int clamp(int a) { return __usat(a, 7); }
#endif

#ifdef __ARM_FEATURE_MVE
#include <arm_mve.h>
int64_t dot(int16x8_t a, int16x8_t b, int64_t sum, unsigned n) { return vmlaldavaq_p(sum, a, b, vctp16q(n)); }
int32_t power(int8x16_t a) { return vmladavq(a, a); }
int8_t peak(int8x16_t a, uint8x16_t b, unsigned n) { return vmaxvq((uint8_t)0, vmaxaq_m(b, a, vctp8q(n))); }
uint32x4_t indices(unsigned start) { return vidupq_n_u32(start, 2); }
int32x4_t pick(const int32_t *p, uint32x4_t at) { return vldrwq_gather_shifted_offset(p, at); }
int32x4_t smaller(int32x4_t a, int32x4_t b, unsigned n) { return vminq_m(a, a, b, vctp32q(n)); }
int32x4_t shifted(int32x4_t a, int count) { return vqshlq_r(vshlq_r(a, count), 3); }
int16x8_t narrow(int16x8_t low, int32x4_t a) { return vqmovntq(vqrshrnbq(low, a, 5), a); }
float32x4_t turn(float32x4_t a, float32x4_t b) { return vcmlaq_rot90(vcmulq(a, b), a, b); }
int32x4_t walk(uint32x4_t *at, unsigned n) { return vldrwq_gather_base_wb_z_s32(at, 8, vctp32q(n)); }
void spread(int32_t *p, uint32x4_t at, int32x4_t a) { vstrwq_scatter_shifted_offset(p, at, a); }
int16x8_t pairs(const int16_t *p) { int16x8x2_t v = vld2q(p); return v.val[0] - v.val[1]; }
int8x16_t quads(const int8_t *p) { int8x16x4_t v = vld4q(p); return v.val[0] - v.val[1] + (v.val[2] ^ v.val[3]); }
void zip(int32_t *p, int32x4_t a, int32x4_t b) { vst2q(p, ((int32x4x2_t){{a, b}})); }
#endif
