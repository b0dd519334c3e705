/* avr-gcc's built-in functions, which every source file sees.
   In a preprocessed one clang expands no macro, so `dialect.rs` spells the word in capitals out. */
#if defined __cplusplus && __cplusplus >= 201103L
/* As in g++. avr-libc's inline forms of `itoa` and its kin depend on it. */
#undef __GNUC_GNU_INLINE__
#define __GNUC_STDC_INLINE__ 1
#endif

#ifdef __cplusplus
extern "C" {
#endif

BUILTIN void __builtin_avr_nop(void) { __asm__ __volatile__("nop"); }
BUILTIN void __builtin_avr_sei(void) { __asm__ __volatile__("sei" : : : "memory"); }
BUILTIN void __builtin_avr_cli(void) { __asm__ __volatile__("cli" : : : "memory"); }
BUILTIN void __builtin_avr_wdr(void) { __asm__ __volatile__("wdr" : : : "memory"); }
BUILTIN void __builtin_avr_sleep(void) { __asm__ __volatile__("sleep" : : : "memory"); }
BUILTIN unsigned char __builtin_avr_swap(unsigned char __a) { return __builtin_rotateleft8(__a, 4); }

BUILTIN unsigned __builtin_avr_fmul(unsigned char __a, unsigned char __b) { return (unsigned)__a * __b << 1; }
BUILTIN int __builtin_avr_fmuls(char __a, char __b) { return (int)((unsigned)((signed char)__a * (signed char)__b) << 1); }
BUILTIN int __builtin_avr_fmulsu(char __a, unsigned char __b) { return (int)((unsigned)((signed char)__a * __b) << 1); }

/* Nibble N of the map names the source of bit N, or is 15 to keep that bit. */
BUILTIN unsigned __mi_bit(unsigned long __map, unsigned __bits, unsigned __rest, unsigned __n) {
  unsigned __from = __map >> 4 * __n & 15;
  return ((__from == 15 ? __rest >> __n : __bits >> __from) & 1) << __n;
}
BUILTIN unsigned char __builtin_avr_insert_bits(unsigned long __m, unsigned char __b, unsigned char __r) {
  return (unsigned char)(__mi_bit(__m, __b, __r, 0) | __mi_bit(__m, __b, __r, 1) | __mi_bit(__m, __b, __r, 2) | __mi_bit(__m, __b, __r, 3) |
                         __mi_bit(__m, __b, __r, 4) | __mi_bit(__m, __b, __r, 5) | __mi_bit(__m, __b, __r, 6) | __mi_bit(__m, __b, __r, 7));
}

BUILTIN unsigned char __builtin_avr_mask1(unsigned char __m, unsigned char __n) { return __builtin_rotateleft8(__m, __n); }

/* Named address spaces are for C alone. The pass avr-far-pointers has their numbers too. */
#ifndef __cplusplus
#define __flashx __attribute__((__address_space__(24)))
#define __memx __attribute__((__address_space__(25)))
BUILTIN signed char __builtin_avr_flash_segment(const __attribute__((__address_space__(25))) void *__p) {
  return (unsigned long)__p >> 23 ? -1 : (signed char)((unsigned long)__p >> 16);
}
#endif

void __builtin_exit(int) __asm__("exit") __attribute__((__noreturn__));

/* The pass avr-delays writes these out, once their counts are constants. */
void __builtin_avr_delay_cycles(unsigned long) __attribute__((__nothrow__));
void __builtin_avr_nops(unsigned long) __attribute__((__nothrow__));

#ifdef __cplusplus
}
#endif

#ifdef __cpp_aligned_new
namespace std { enum class align_val_t : decltype(sizeof 0); }
#endif

/* Tells the pass avr-library that `floor` is not the same function as `floorf`. */
#if __SIZEOF_DOUBLE__ == 8
__asm__("; double has 64 bits");
#endif
#if defined __WITH_DOUBLE_COMPARISON__ && __WITH_DOUBLE_COMPARISON__ == 3
__asm__("; doubles compare three ways");
#endif
