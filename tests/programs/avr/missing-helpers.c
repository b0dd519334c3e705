// mcu: atmega1284p
// What LLVM would call a helper for that neither libgcc nor avr-libc has.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
volatile int32_t big = 65536, minus = -32768;
volatile int64_t huge = INT64_MIN / 2;
volatile double x = 2.75;
uint32_t counter = 0xffff;
uint8_t lock;
int main(void) {
  int32_t product;
  int64_t wide;
  if (__builtin_mul_overflow(big, minus, &product) || product != INT32_MIN || !__builtin_mul_overflow(big, -minus, &product)) abort();
  if (__builtin_mul_overflow(huge, 2, &wide) || wide != INT64_MIN || !__builtin_mul_overflow(huge, -2, &wide)) abort();
  if (__atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST) != 0xffff || __atomic_load_n(&counter, __ATOMIC_SEQ_CST) != 0x10000) abort();
  if (!__sync_bool_compare_and_swap(&lock, 0, 5) || __sync_bool_compare_and_swap(&lock, 0, 6) || __sync_lock_test_and_set(&lock, 7) != 5) abort();
  if (floor(x) != 2 || __builtin_fmin(x, 1) != 1 || fabs(pow(2, x) - 6.7272) > 0.001) abort();
  return 0;
}
