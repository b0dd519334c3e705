/* avr-gcc's built-in functions, which every source file sees. */
#ifdef __cplusplus
extern "C" {
#endif
#define __MI_BUILTIN static __inline__ __attribute__((__always_inline__, __nodebug__, __unused__))

__MI_BUILTIN void __builtin_avr_nop(void) { __asm__ __volatile__("nop"); }
__MI_BUILTIN void __builtin_avr_sei(void) { __asm__ __volatile__("sei" : : : "memory"); }
__MI_BUILTIN void __builtin_avr_cli(void) { __asm__ __volatile__("cli" : : : "memory"); }
__MI_BUILTIN void __builtin_avr_wdr(void) { __asm__ __volatile__("wdr" : : : "memory"); }
__MI_BUILTIN void __builtin_avr_sleep(void) { __asm__ __volatile__("sleep" : : : "memory"); }
__MI_BUILTIN unsigned char __builtin_avr_swap(unsigned char __a) { return __builtin_rotateleft8(__a, 4); }

__MI_BUILTIN unsigned __builtin_avr_fmul(unsigned char __a, unsigned char __b) { return (unsigned)__a * __b << 1; }
__MI_BUILTIN int __builtin_avr_fmuls(char __a, char __b) { return (int)((unsigned)((signed char)__a * (signed char)__b) << 1); }
__MI_BUILTIN int __builtin_avr_fmulsu(char __a, unsigned char __b) { return (int)((unsigned)((signed char)__a * __b) << 1); }

/* Nibble N of the map names the source of bit N, or is 15 to keep that bit. */
#define __MI_SOURCE(__n) (__map >> 4 * __n & 15)
#define __MI_BIT(__n) ((__MI_SOURCE(__n) == 15 ? __rest >> __n : __bits >> __MI_SOURCE(__n)) & 1) << __n
__MI_BUILTIN unsigned char __builtin_avr_insert_bits(unsigned long __map, unsigned char __bits, unsigned char __rest) {
  return (unsigned char)(__MI_BIT(0) | __MI_BIT(1) | __MI_BIT(2) | __MI_BIT(3) | __MI_BIT(4) | __MI_BIT(5) | __MI_BIT(6) | __MI_BIT(7));
}

/* The pass avr-delays writes these out, once their counts are constants. */
void __builtin_avr_delay_cycles(unsigned long) __attribute__((__nothrow__));
void __builtin_avr_nops(unsigned long) __attribute__((__nothrow__));

#undef __MI_BIT
#undef __MI_SOURCE
#undef __MI_BUILTIN
#ifdef __cplusplus
}
#endif

/* Tells the pass avr-library that `floor` is not the same function as `floorf`. */
#if __SIZEOF_DOUBLE__ == 8
__asm__("; double has 64 bits");
#endif
