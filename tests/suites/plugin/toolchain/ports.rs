//! One bit of a port changes with one instruction.

use rstest::rstest;

use super::Project;

const PRELUDE: &str = "#include <avr/io.h>
struct bits { uint8_t b0 : 1, b1 : 1, b2 : 1, rest : 5; };
struct port { struct bits in, direction, out; };
struct flat { unsigned in : 8, d0 : 1, d1 : 1, directions : 6, out : 8; };
static inline void put(volatile uint8_t *port, uint8_t mask, uint8_t on) { if (on) *port |= mask; else *port &= ~mask; }
static inline uint8_t get(void) { return PORTB; }
static inline void set(uint8_t value) { PORTB = value; }
";

#[rstest]
#[case::arms("if (x) PORTB |= 1; else PORTB &= ~1;", 2)]
#[case::cases("switch (x) { case 0: PORTB |= 1; break; case 1: PORTB |= 2; break; default: PORTB |= 8; }", 3)]
#[case::old_macros("if (x) _SFR_BYTE(PORTB) |= 1; else _SFR_BYTE(PORTB) &= ~1;", 2)]
#[case::by_number(
    "if (x) _SFR_IO8(_SFR_IO_ADDR(PORTB) - 1) |= 1; else _SFR_IO8(_SFR_IO_ADDR(PORTB) - 1) &= ~1;",
    2
)]
#[case::neighbour("if (x) *(&PORTB - 1) |= 1; else *(&PORTB - 1) &= ~1;", 2)]
#[case::from_a_table(
    "static volatile uint8_t *const t[] = {&DDRB, &PORTB}; if (x) *t[1] |= 1; else *t[1] &= ~1;",
    2
)]
#[case::helper("put(&PORTB, 4, x); put(&DDRB, 2, x & 1);", 4)]
#[case::accessors("if (x) set(get() | 1); else set(get() & ~1);", 2)]
#[case::temporary("uint8_t t = PORTB; t |= 16; PORTB = t;", 1)]
#[case::masked("PORTB = (PORTB & ~4) | (x & 1) << 2;", 2)]
#[case::field("((volatile struct port *)&PINB)->out.b2 = x >> 7;", 2)]
#[case::inverted("((volatile struct port *)&PINB)->out.b1 = 3 + (x & 1);", 2)]
#[case::wide_type("((volatile struct flat *)&PINB)->d1 = 1;", 1)]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn has_sbi_and_cbi_alone(
    #[case] body: &str,
    #[case] count: usize,
    #[values("-O1", "-O2", "-Os", "-Oz")] level: &str,
) {
    let project = Project::new(&[("a.c", &format!("{PRELUDE}void f(uint8_t x) {{ {body} }}"))]);
    let text = project.shell(&format!("$CC {level} -S a.c -o -")).success();
    let uses = |names: &[&str]| {
        text.lines().filter(|line| names.contains(&line.split_whitespace().next().unwrap_or(""))).count()
    };
    assert_eq!((uses(&["sbi", "cbi"]), uses(&["in", "out", "ld", "st", "lds", "sts"])), (count, 0), "{text}");
}

#[rstest]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn no_branch_comes_between_the_writes_of_a_timed_sequence(
    #[values("-O2", "-Os")] level: &str,
    #[values("GPIOR1", "_SFR_BYTE(GPIOR1)")] register: &str,
) {
    let source = "#include <avr/io.h>
        static inline void divide(uint8_t by) { CCP = 0xd8; CLKPR = by; }
        void slow(void), fast(void);
        void f(uint8_t x) { if (x < 9) divide(2), slow(); else divide(1), fast(); }";
    let text = Project::new(&[("a.c", source)])
        .shell(&format!("$CC '-DCCP={register}' {level} -S a.c -o -"))
        .success();
    assert_eq!(text.lines().filter(|line| line.contains("out\t42")).count(), 2, "{text}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_handler_that_only_tests_and_sets_bits_saves_nothing() {
    let source = "#include <avr/interrupt.h>\nISR(INT0_vect) { if (PIND & 4) PORTB |= 2; else PORTB &= ~2; }";
    let text = Project::new(&[("a.c", source)]).shell("$CC -Os -S a.c -o -").success();
    assert!(text.contains("reti") && !text.contains("push"), "{text}");
}

#[rstest]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_bit_may_come_from_another_port(#[values("-Os", "-O2")] level: &str) {
    let source = "#include <avr/io.h>
        struct pins { uint8_t b0 : 1, rest : 7; };
        volatile uint16_t shared;
        void f(void) { uint32_t a = PINB; uint16_t b = shared; ((volatile struct pins *)&PORTD)->b0 = (a & b) ^ (b - a); }";
    let text = Project::new(&[("a.c", source)]).shell(&format!("$CC {level} -S a.c -o -")).success();
    assert!(text.contains("sbi\t11") && text.contains("cbi\t11") && !text.contains("out\t"), "{text}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_chain_of_assignments_reads_no_register() {
    let source = "#include <avr/io.h>\nvoid f(uint8_t x) { TIFR0 = TIFR1 = (TIFR2 = x); }";
    let text = Project::new(&[("a.cpp", source)]).shell("$CC -Os -S a.cpp -o -").success();
    assert!(
        text.contains("out\t23, r24\n\tout\t22, r24\n\tout\t21, r24") && !text.contains("\tin\t"),
        "{text}"
    );
}
