//! The bound on the stack holds, or says that it is none.

use avr_image::stack::Bound;
use rstest::rstest;

use crate::Program;

const DEEP: &str = "#define DEEP(size) do { volatile char bytes[size]; bytes[size - 1] = 1; } while (0)
    __attribute__((noinline)) void small(void) { GPIOR1 = 1; }
    __attribute__((noinline)) void large(void) { DEEP(150); }\n";

fn bound(device: &str, source: &str) -> Bound {
    Bound::of(&Program::build(device, "", &format!("{DEEP}{source}")).image())
}

#[rstest]
#[case::one_of_two_callees(
    r#"int main(void) { __asm__("ldi r30, lo8(gs(small)) \n ldi r31, hi8(gs(small)) \n sbis 0, 0 \n rjmp 1f \n"
        "ldi r30, lo8(gs(large)) \n ldi r31, hi8(gs(large)) \n 1: ijmp"); }"#,
    "jumps through a pointer"
)]
#[case::one_of_two_sizes(
    r#"int main(void) { __asm__("ldi r24, 2 \n sbic 0, 0 \n ldi r24, 100 \n in r28, 0x3d \n sub r28, r24 \n out 0x3d, r28"); for (;;) {} }"#,
    "moves the stack pointer"
)]
#[case::another_stack("int main(void) { SP = 0x200; for (;;) small(); }", "moves the stack pointer")]
#[case::a_pushed_address(
    r#"int main(void) { __asm__("ldi r24, lo8(gs(large)) \n push r24 \n ldi r24, hi8(gs(large)) \n push r24 \n ret"); }"#,
    "returns to an address"
)]
#[case::a_write_of_sreg(
    "ISR(INT0_vect) { SREG |= 0x80; small(); } int main(void) {}",
    "`__vector_1` enables interrupts"
)]
#[case::sreg_through_a_pointer(
    r#"ISR(INT0_vect) { __asm__("ldi r30, 0x5f \n ldi r31, 0 \n st Z, r24" ::: "r30", "r31"); } int main(void) {}"#,
    "enables interrupts"
)]
#[case::a_lone_reti(
    r#"__attribute__((naked)) void unblock(void) { reti(); } ISR(INT0_vect) { unblock(); small(); } int main(void) {}"#,
    "enables interrupts"
)]
#[case::a_local_reti(
    r#"ISR(INT0_vect) { __asm__("rcall 1f \n rjmp 2f \n 1: reti \n 2:"); } int main(void) {}"#,
    "enables interrupts"
)]
#[case::r17_is_not_zero(
    r#"int main(void) { __asm__("in r28, 0x3d \n in r29, 0x3e \n subi r28, 1 \n sbc r29, r17 \n out 0x3e, r29 \n out 0x3d, r28"); for (;;) {} }"#,
    "moves the stack pointer"
)]
#[ignore = "needs avr-gcc"]
fn doubts_what_it_cannot_follow(#[case] source: &str, #[case] reason: &str) {
    let bound = bound("atmega328p", source);
    assert!(bound.doubt.as_ref().is_some_and(|doubt| doubt.contains(reason)), "{bound}");
}

#[rstest]
#[case::a_frame("atmega328p", "int main(void) { large(); for (;;) {} }", 156)]
#[case::three_byte_addresses("atmega2560", "int main(void) { large(); for (;;) {} }", 158)]
#[case::a_restored_sreg(
    "atmega328p",
    r#"ISR(INT0_vect, ISR_NAKED) { __asm__("push r16 \n in r16, 0x3f \n cli \n call large \n out 0x3f, r16 \n pop r16 \n reti"); }
    int main(void) { for (;;) {} }"#,
    2 + 2 + 1 + 154
)]
#[case::three_levels(
    "atxmega32a4u",
    r#"#define HANDLER(n) ISR(_VECTOR(n), ISR_NAKED) { __asm__("call large \n reti"); }
    HANDLER(2) HANDLER(3) HANDLER(4) HANDLER(5) int main(void) { for (;;) {} }"#,
    2 + 3 * 156
)]
#[ignore = "needs avr-gcc"]
fn counts_exactly(#[case] device: &str, #[case] source: &str, #[case] bytes: i32) {
    let bound = bound(device, source);
    assert_eq!((bound.bytes(), &bound.doubt), (bytes, &None), "{bound}");
}

#[test]
#[ignore = "needs avr-gcc"]
fn the_reduced_core_has_its_zero_in_r17() {
    let source = "int main(void) { volatile char bytes[100]; for (;;) bytes[PINA] = 1; }";
    let bound = Bound::of(&Program::build("attiny40", "", source).image());
    assert!(bound.doubt.is_none() && (102..=106).contains(&bound.bytes()), "{bound}");
}

#[test]
#[ignore = "needs avr-gcc"]
fn lists_the_variables_in_ram_by_size() {
    let source = "char kept[40] EEMEM; volatile char flag = 1, queue[30] __asm__(\"_ZN4uart5queueE\");
        int main(void) { static volatile long ticks; return ticks; }";
    let variables = Program::build("atmega328p", "", source).image().variables_by_size();
    assert_eq!(variables, [(30, "uart::queue".into()), (4, "ticks".into()), (1, "flag".into())]);
}
