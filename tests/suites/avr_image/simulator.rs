//! The simulator gives the right results on every kind of core.

use avr_image::simulator::{self, Action, End, Limits};
use mi_tests::call_graph;
use rstest::rstest;

use crate::Program;

const LIMITS: Limits = Limits { events: 100, instructions: 20_000_000 };

#[rstest]
#[ignore = "needs avr-gcc"]
fn computes_on_every_core(
    #[values(
        "attiny40",
        "at90s8515",
        "attiny85",
        "atmega328p",
        "atmega2560",
        "atxmega32a4u",
        "atxmega128a1u"
    )]
    device: &str,
) {
    let source = "volatile unsigned long seed = 1; unsigned char digits[] = {3, 1, 4, 1, 5};
        __attribute__((noinline)) unsigned long next(unsigned long x, char n) { return n ? next(x * 69069 + digits[n % 5], n - 1) ^ x >> 7 : x; }
        unsigned long (*volatile call)(unsigned long, char) = next;
        int main(void) { return call(seed, 6) % 30011; }";
    fn next(x: u32, n: usize) -> u32 {
        if n == 0 {
            x
        } else {
            next(x.wrapping_mul(69069).wrapping_add([3, 1, 4, 1, 5][n % 5]), n - 1) ^ x >> 7
        }
    }
    let trace = simulator::run(&Program::build(device, "", source).image(), 1, LIMITS);
    assert_eq!(trace.end, End::Exit((next(1, 6) % 30011) as i16));
}

#[test]
#[ignore = "needs avr-gcc and simavr"]
fn agrees_with_simavr() {
    let main = "int main(void) { unsigned long sum = checksum(); UCSR0B = 8;
        for (char n = 0; n < 9; n++, sum >>= 4) { while (!(UCSR0A & 32)) {} UDR0 = n < 8 ? 'g' + (sum & 15) : '\\n'; }
        __asm__(\"sleep\"); }";
    for seed in 1..=3 {
        let program = Program::build("atmega328p", "-std=gnu11", &(call_graph::generate(seed) + main));
        let events = simulator::run(&program.image(), 1, Limits { events: 1000, ..LIMITS }).events;
        let sent = events.iter().filter_map(|event| {
            if let Action::Write(0xc6, byte) = event.action { Some(char::from(byte)) } else { None }
        });
        let (sent, log) = (
            sent.take(8).collect::<String>(),
            mi_tests::board::simavr("atmega328p", &program.path, 10).unwrap(),
        );
        assert!(sent.len() == 8 && log.contains(&sent), "{sent} is not in {log}");
    }
}

#[test]
#[ignore = "needs avr-gcc"]
fn a_delay_takes_its_cycles_and_no_time() {
    let program = Program::build(
        "atmega328p",
        "",
        "int main(void) { PORTB = 1; __builtin_avr_delay_cycles(100000000); PORTB = 0; }",
    );
    let events = simulator::run(&program.image(), 1, Limits { instructions: 100, ..LIMITS }).events;
    assert_eq!(events[1].cycles - events[0].cycles, 100_000_001);
}

#[rstest]
#[case::a_wait(
    "volatile char n; ISR(INT0_vect) { n++; } int main(void) { sei(); while (n < 9) {} cli(); return n; }",
    End::Exit(9)
)]
#[case::a_wait_without_interrupts(
    "volatile char n; ISR(INT0_vect) { n++; } int main(void) { while (n < 9) {} }",
    End::Halt
)]
#[case::a_null_pointer("void (*volatile f)(void); int main(void) { f(); }", End::Restart)]
#[case::no_instruction("int main(void) { __asm__(\".word 0x9519\"); }", End::IllegalInstruction)]
#[case::endless_output("int main(void) { for (;;) PORTB++; }", End::EnoughEvents)]
#[ignore = "needs avr-gcc"]
fn says_why_a_run_is_over(#[case] source: &str, #[case] end: End) {
    assert_eq!(simulator::run(&Program::build("atmega328p", "", source).image(), 1, LIMITS).end, end);
}
