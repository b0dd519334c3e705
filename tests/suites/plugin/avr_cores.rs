//! What differs between cores, and what a device's registers need, on our own simulator.

use std::fs;

use avr_image::Image;
use avr_image::simulator::{self, Action, End, Limits, Trace};
use mi_tests::firmware::Compiler;
use mi_tests::{llvm, run};
use rstest::rstest;

use crate::{Library, scratch};

/// Runs `source`, as clang builds it with the plug-in. Each function gets `attributes`.
fn trace_with(device: &str, level: &str, attributes: &str, source: &str) -> Trace {
    let (folder, library) = (scratch(), Library::Shipped.path());
    fs::write(folder.path().join("a.c"), format!("#include <avr/interrupt.h>\n{source}")).unwrap();
    let mut clang = Compiler::Plugin(library.as_ref()).command(device);
    let ir = run(clang.current_dir(&folder).args([level, "-w", "-S", "-emit-llvm", "a.c", "-o", "-"]), "")
        .success();
    let ir = ir.replace("\"target-cpu\"=", &format!("{attributes} \"target-cpu\"="));
    let mut llc = llvm("llc");
    llc.current_dir(&folder).args([
        "-load",
        &library,
        &format!("-mcpu={device}"),
        "-filetype=obj",
        "-o",
        "a.o",
    ]);
    run(llc.args((level == "-O0").then_some(level)), &ir).success();
    run(Compiler::Gcc.command(device).current_dir(&folder).args(["a.o", "-o", "a.elf"]), "").success();
    let image = Image::read(&fs::read(folder.path().join("a.elf")).unwrap()).unwrap();
    simulator::run(&image, 1, Limits { events: 200, instructions: 1_000_000 })
}

fn trace(device: &str, level: &str, source: &str) -> Trace {
    trace_with(device, level, "", source)
}

#[rstest]
#[case::a_frame_across_a_page(
    "attiny40",
    "__attribute__((noinline)) void fill(volatile char *bytes) { bytes[99] = 5 + SPH; }
    int main(void) { volatile char bytes[100]; fill(bytes); return bytes[99]; }"
)]
#[case::a_variable_beyond_lds(
    "attiny40",
    "volatile char history[200]; int main(void) { history[190] = 2; *(volatile char *)0x120 = 3; return history[190] + *(volatile char *)0x120; }"
)]
#[case::a_constant_in_mapped_flash(
    "attiny10",
    "volatile char two = 2; const volatile char three = 3; int main(void) { return two + three; }"
)]
#[case::no_eind(
    "atxmega32a4u",
    "int five(void) { return 5; } int (*volatile f)(void) = five; int main(void) { return f(); }"
)]
#[case::banks_in_a_handler(
    "atxmega128a1u",
    r#"volatile char ticks = 3, *volatile at = &ticks;
    ISR(TCC0_OVF_vect) { volatile char local[8]; local[1] = ticks + 1; *at = local[1] + 1; }
    int main(void) {
        char banks = 1;
        __asm__ volatile(".irp port, 0x38, 0x39, 0x3a, 0x3b \n out \\port, %0 \n .endr \n sei \n sleep \n cli \n"
            ".irp port, 0x38, 0x39, 0x3a, 0x3b \n in r0, \\port \n and %0, r0 \n out \\port, r1 \n .endr" : "+r"(banks));
        return ticks * banks;
    }"#
)]
#[case::assembly_changes_its_input(
    "atmega328p",
    r#"__attribute__((noinline)) static void wait(int rounds) { __asm__ volatile("1: sbiw %0, 1 \n brne 1b" :: "w"(rounds)); }
    volatile int five = 5; char bytes[] = {1, 0};
    int main(void) {
        int rounds = five; char *at = bytes + rounds - 5, first;
        wait(rounds);
        __asm__ volatile("1: dec %A0 \n brne 1b" :: "r"(rounds));
        __asm__ volatile("ld %0, %a1+" : "=&r"(first) : "e"(at));
        return rounds * first * *at;
    }"#
)]
#[case::a_named_label_in_a_loop(
    "atmega328p",
    r#"int main(void) { char sum = 2; for (char i = 0; i < 3; i++) __asm__ volatile("rjmp head \n head: inc %0" : "+r"(sum)); return sum; }"#
)]
#[case::a_callee_of_a_naked_function(
    "atmega328p",
    r#"volatile long v[6]; volatile char which;
    __attribute__((noinline)) static void busy(void) { long a = v[0], b = v[1], c = v[2], d = v[3], e = v[4]; v[5] = a; v[4] = b; v[3] = c; v[2] = d; v[1] = e; }
    static void framed(void) { volatile char bytes[4]; bytes[which] = 1; }
    __attribute__((naked, noinline)) void entry(void) { busy(); framed(); __asm__ volatile("ret"); }
    int main(void) {
        char kept;
        __asm__ volatile("ldi r16, 2 \n ldi r17, 3 \n call entry \n add r16, r17 \n mov %0, r16" : "=r"(kept) :: "r16", "r17");
        return kept;
    }"#
)]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn returns_five(#[case] device: &str, #[case] source: &str, #[values("-O0", "-O2", "-Oz")] level: &str) {
    assert_eq!(trace(device, level, source).end, End::Exit(5));
}

#[rstest]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn fixed_registers_keep_their_variables(#[values("-O0", "-O2", "-Oz")] level: &str) {
    let busy = |name: &str| {
        format!(
            r#"__attribute__((noinline)) void {name}(void) {{
                long a = v[0], b = v[1], c = v[2], d = v[3], e = v[4], f = v[5];
                __asm__ volatile("inc r3"); v[5] = a; v[4] = b; v[3] = c; v[2] = d; v[1] = e; v[0] = f; }}"#
        )
    };
    let main = r#"ISR(INT0_vect) { one(); __asm__ volatile("inc r16"); }
        int main(void) {
            register char count __asm__("r3") = 0, ticks __asm__("r16") = 0;
            __asm__ volatile("" :: "r"(count), "r"(ticks));
            one(); two(); three(); sei();
            do __asm__ volatile("" : "=r"(ticks)); while (!ticks);
            cli();
            __asm__ volatile("" : "=r"(count), "=r"(ticks));
            return 10 * count + ticks;
        }"#;
    let source = format!("volatile long v[6];\n{}{main}", ["one", "two", "three"].map(busy).concat());
    assert_eq!(
        trace_with("atmega328p", level, r#""avr-fixed-registers"="3,16""#, &source).end,
        End::Exit(41)
    );
}

#[rstest]
#[case("atmega328p", "R(long) = R(long) >> 8 & 255;", "r0 r1 r2 r3 w0 w1 w2 w3")]
#[case("atmega328p", "R(long long) = (char)R(float);", "r0 r1 r2 r3 w0 w1 w2 w3 w4 w5 w6 w7")]
#[case("atmega328p", "none = R(long long) >> 48;", "r0 r1 r2 r3 r4 r5 r6 r7")]
#[case("atxmega32a4u", "R(long) = __builtin_bswap32(R(long));", "r0 r1 r2 r3 w0 w1 w2 w3")]
#[case("atmega328p", "R(int) = (char)R(int);", "r0 r1 w1 w0")]
#[case("atxmega32a4u", "R(int) = (char)R(int);", "r0 r1 w0 w1")]
#[case("atmega328p", "volatile int *at = &R(int) + none; do *at++ = 1; while (--two);", "w1 w0 w3 w2")]
#[case("atmega328p", "volatile int *at = &R(int) + two; do none += *--at; while (--two);", "r2 r3 r0 r1")]
#[case("atxmega32a4u", "volatile int *at = &R(int) + two; do *--at = 1; while (--two);", "w2 w3 w0 w1")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn bytes_go_in_avr_gccs_order(
    #[case] device: &str,
    #[case] work: &str,
    #[case] order: &str,
    #[values("-O0", "-Os")] level: &str,
) {
    let source = format!(
        "#define R(type) (*(volatile type *)0x80)\nvolatile char none, two = 2; int main(void) {{ {work} }}"
    );
    let spell = |action: Action| match action {
        Action::Read(address, _) => format!("r{}", address - 0x80),
        Action::Write(address, _) => format!("w{}", address - 0x80),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        trace(device, level, &source)
            .events
            .iter()
            .map(|event| spell(event.action))
            .collect::<Vec<_>>()
            .join(" "),
        order
    );
}

#[rstest]
#[case::computed("char bits = (v[0] & 8 ? 32 : 0) | (v[1] & 7) | 64; WDTCSR = 0x18; WDTCSR = bits;")]
#[case::computed_inside("char period = v[0]; WDTCSR = 0x18; WDTCSR = (period >> 3 & 3) + 5 ^ period;")]
#[case::spilled(
    "volatile char far[70]; char bits = far[v[0] & 1];
    __asm__ volatile(\"\" ::: \"r2\", \"r3\", \"r4\", \"r5\", \"r6\", \"r7\", \"r8\", \"r9\", \"r10\", \"r11\", \"r12\", \"r13\", \"r14\", \"r15\",
        \"r16\", \"r17\", \"r18\", \"r19\", \"r20\", \"r21\", \"r22\", \"r23\", \"r24\", \"r25\", \"r26\", \"r27\", \"r30\", \"r31\");
    WDTCSR = 0x18; WDTCSR = bits ^ 3;"
)]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_protected_write_is_in_time(#[case] work: &str, #[values("-O2", "-Oz")] level: &str) {
    let events =
        trace("atmega328p", level, &format!("volatile char v[2]; int main(void) {{ {work} }}")).events;
    assert!(events.len() == 2 && events[1].cycles - events[0].cycles <= 4, "{events:?}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn outlined_bits_stay_single_instructions() {
    let pulse = "PORTB |= 1; PORTD &= ~4; PORTB &= ~1; PORTD |= 4; DDRB |= 2;";
    let source = format!("volatile char v; int main(void) {{ {pulse} v = 1; {pulse} v++; {pulse} v = 3; }}");
    let events = trace("atmega328p", "-Oz", &source).events;
    assert!(events.len() == 30 && events.iter().all(|event| event.is_indivisible), "{events:?}");
}
