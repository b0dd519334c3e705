//! Constants stay in flash and unread bytes go, unless the program can tell.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rstest::rstest;

use super::Project;

/// `say` and `stdout` send to the UART. Only a constant with `MARK` in it is looked for in RAM.
const PRELUDE: &str = r#"#include <avr/io.h>
#include <avr/pgmspace.h>
#include <stdio.h>
#include <string.h>
#define OUT __attribute__((noinline))
static int put(char c, FILE *) { while (!(UCSR0A & 32)) {} UDR0 = c; return 0; }
OUT static void say(const char *text) { while (*text) put(*text++, 0); }
volatile uint8_t zero, one = 1;
char buffer[24] = "ram";
static FILE uart;
static void run();
int main() {
  UCSR0B = 8;
  uart.put = put, uart.flags = _FDEV_SETUP_WRITE, stdout = &uart;
  put('<', 0), run(), put('>', 0), put('\n', 0);
  __asm__("cli \n sleep");
}
"#;

/// What the program prints, which is what avr-gcc's build prints, and the initial bytes of its RAM.
#[track_caller]
pub fn build(device: &str, options: &str, source: &str) -> (Project, String) {
    let project = Project::new(&[
        ("a.cpp", &(PRELUDE.to_owned() + source)),
        (
            "b.c",
            "#include <stdio.h>\nint puts(const char *text) { while (*text) putchar(*text++ | 32); return 0; }",
        ),
    ]);
    project.shell(&format!("PATH=$REAL_PATH avr-gcc -mmcu={device} -Os -c b.c")).success();
    let printed = |path: &str| {
        project
            .shell(&format!(
                "PATH={path} avr-g++ -mmcu={device} -std=gnu++11 -w -flto a.cpp {options} -o a.elf"
            ))
            .success();
        let log = mi_tests::board::simavr(device, &project.0.path().join("a.elf"), 10).unwrap();
        log[log.find('<').unwrap()..log.rfind('>').unwrap()].to_owned()
    };
    assert_eq!(printed("$REAL_PATH"), printed("$PATH"));
    let data = project.shell("avr-objcopy -O binary -j .data a.elf data; tr -cd A-Z < data").success();
    (project, data)
}

#[rstest]
#[case::a_string(r#"static void run() { say("MARK"); }"#)]
#[case::beside_ram(r#"static void run() { say("MARK, and more"); say(buffer); }"#)]
#[case::chosen(r#"static void run() { say(one ? "MARK" : "other"); }"#)]
#[case::null(r#"OUT static void maybe(const char *p) { if (p) say(p); } static void run() { maybe(one ? 0 : "x"); maybe("MARK, and more"); maybe(buffer); }"#)]
#[case::returned(r#"OUT static const char *name(uint8_t i) { return i ? "MARK" : "none"; } static void run() { say(name(one)); }"#)]
#[case::names(r#"const char *const NAMES[] = {"first", "MARK", "third"}; static void run() { printf("%d%% %5s|%s", one, NAMES[one], buffer); }"#)]
#[case::records(
    r#"const struct Row { int code; const char *name; } ROWS[] = {{7, "first"}, {9, "MARK"}, {0, 0}};
    static void run() { for (const Row *row = ROWS + zero; row->name; row++) say(row->name), put('0' + row->code, 0); }"#
)]
#[case::compared(r#"static void run() { put('0' + !strcmp("MARK", buffer) + !strncmp(buffer, "ram and MARK", 2 + one), 0); }"#)]
#[case::copied(r#"OUT static void set(const char *p) { strcpy(buffer + strlen(p) % 2, p); } static void run() { char b[] = "stack"; set(b); say(buffer); set("MARK and more"); say(buffer); }"#)]
#[case::a_tight_loop(
    r#"OUT static char sum(const char *p, uint8_t n) { char s = 0; while (n--) s += *p++; return s & 15 | 64; }
    static void run() { put(sum("MARK and more", one + 8), 0); put(sum(buffer, one + 2), 0); }"#
)]
#[case::a_difference(r#"OUT static int length(const char *p) { const char *q = p; while (*q) put(*q++, 0); return q - p; } static void run() { put('0' + length("MARK" + zero), 0); }"#)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_constant_stays_in_flash(#[case] source: &str, #[values("atmega328p", "atmega2560")] device: &str) {
    assert!(!build(device, "-Os", source).1.contains("MARK"));
}

#[rstest]
#[case::stored("-Os", r#"const char *volatile kept; static void run() { kept = "MARK"; say(kept); }"#)]
#[case::in_a_variable(
    "-Os",
    r#"const char *names[] = {"MARK", "b"}; static void run() { names[one] = buffer; say(names[zero]); }"#
)]
#[case::as_a_number("-Os", r#"static void run() { say((const char *)((unsigned)"MARK" ^ zero)); }"#)]
#[case::punned("-Os", r#"const char *const NAMES[] = {"a", "MARK"}; static void run() { unsigned n; memcpy(&n, NAMES + one, 2); say((const char *)(n ^ zero)); }"#)]
#[case::from_progmem("-Os", r#"const char *const NAMES[] PROGMEM = {"a", "MARK"}; static void run() { say((const char *)pgm_read_word(NAMES + one)); }"#)]
#[case::through_a_pointer(
    "-Os",
    r#"void (*volatile action)(const char *) = say; static void run() { action("MARK"); }"#
)]
#[case::assembly(
    "-Os",
    r#"static void run() { char c; __asm__("ld %0, %a1" : "=r"(c) : "e"("MARK") : "memory"); put(c, 0); }"#
)]
#[case::no_twin("-Os", r#"static void run() { say(strchr("xMARK", 'L' + one)); }"#)]
#[case::its_own_puts("-Os b.o", r#"static void run() { puts("MARK"); }"#)]
#[case::a_renamed_puts("-Os -Wl,--defsym=puts=shout", r#"extern "C" __attribute__((used)) int shout(const char *p) { say(p); return 0; } static void run() { puts("MARK"); }"#)]
#[case::beside_spm("-Os", r#"static void run() { if (zero) __asm__("spm"); say("MARK"); }"#)]
#[case::a_hot_table("-O2", r#"const char TABLE[] = "MARK"; static void run() { put(TABLE[one], 0); }"#)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_constant_whose_place_shows_stays_in_ram(#[case] options: &str, #[case] source: &str) {
    assert!(build("atmega328p", options, source).1.contains("MARK"));
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn pointers_to_flash_and_to_ram_never_compare_equal() {
    let source = r#"const char TEXT[] = "MARK and more";
        OUT static bool same(const char *a, const char *b) { return a == b; }
        static void run() { uint8_t n = same(TEXT + zero, TEXT); for (unsigned at = 1; at < 0x900; at++) n += same(TEXT + one, (char *)(at + zero)); put('0' + !n, 0); say(TEXT); }"#;
    build("atmega328p", "-Os", source);
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_hot_table_moves_once_ram_is_full() {
    let source =
        "const char TABLE[3000] = {1, 2, [2999] = 3}; volatile int at; int main(void) { return TABLE[at]; }";
    Project::new(&[("a.c", source)]).shell("$CC -O2 -flto a.c").success();
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn the_report_says_what_keeps_a_constant() {
    let (project, _) =
        build("atmega328p", "-Os", r#"const char *volatile kept; static void run() { kept = "MARK"; }"#);
    let report = project.shell("$CC -std=gnu++11 -Os -flto --print-memory-usage a.cpp").err;
    assert!(report.contains("\"MARK\" (5 bytes) stays in RAM: its address is stored, in main"), "{report}");
}

/// The size of the symbol `name`, and whether it is in RAM.
fn symbol(project: &Project, name: &str) -> (u32, bool) {
    let line = project.shell(&format!("avr-nm -SC -td a.elf | grep ' {name}$'")).success();
    let numbers: Vec<u32> = line.split(' ').take(2).map(|number| number.parse().unwrap()).collect();
    (numbers[1], numbers[0] >= 0x80_0000)
}

#[rstest]
#[case::plain("struct B : A { char f() { return 'b'; } };", false)]
#[case::a_virtual_base("struct B : virtual A { char f() { return 'b' + n; } };", true)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn tables_of_virtual_functions_stay_in_flash(#[case] class: &str, #[case] is_in_ram: bool) {
    let source = format!(
        "struct A {{ char n; virtual char f() {{ return 'a'; }} }}; {class} A a; B b; A *volatile all[] = {{&a, &b}};
        char (A::*volatile member)() = &A::f;
        static void run() {{ put(all[zero]->f(), 0); put(all[one]->f(), 0); put((all[one]->*member)(), 0); }}"
    );
    assert_eq!(symbol(&build("atmega328p", "-Os", &source).0, "vtable for B").1, is_in_ram);
}

#[rstest]
#[case::only_written("port.in[port.head] = one, port.head = port.head + 1 & 7;", 9)]
#[case::an_index_that_reaches_on("port.head = 8 * one + 1, port.in[port.head] = 'y';", 17)]
#[case::read_as_bytes("port.in[one] = 'x', put(((char *)&port)[one + 5], 0);", 21)]
#[case::its_address_stored("static auto *volatile at = &port; at->in[1] = 1;", 21)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn an_object_loses_what_nothing_reads(#[case] body: &str, #[case] size: u32) {
    let source = format!(
        "struct {{ long spare; volatile uint8_t head; char in[8], out[8]; }} port;
        OUT static void fill() {{ port.out[one & 7] = 'o'; port.head = 0; {body} }}
        static void run() {{ fill(); put(port.out[one & 7] ? 'k' : '?', 0); }}"
    );
    assert_eq!(symbol(&build("atmega328p", "-Os", &source).0, "port").0, size);
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and avr-gdb"]
fn the_debugger_finds_what_has_moved() {
    let source = "const char NAME[] = \"in flash\"; volatile char at; struct { long spare; char list[4]; } port = {1, \"abc\"};
        int main(void) { port.list[at & 3] = NAME[at]; return port.list[at & 1]; }";
    let script = "$CC -Os -g -flto a.c -o a.elf; avr-gdb -batch -ex 'print NAME' -ex 'print port' a.elf";
    let log = Project::new(&[("a.c", source)]).shell(script).success();
    assert!(log.contains("\"in flash\"") && log.contains("spare = <optimized out>, list = \"abc\""), "{log}");
}

/// Whether the image has avr-libc's `vfprintf`.
fn has_vfprintf(options: &str, body: &str) -> bool {
    let (project, _) = build(
        "atmega328p",
        &format!("-Os -Wl,--gc-sections {options}"),
        &format!("static void run() {{ {body} }}"),
    );
    project.shell("avr-nm a.elf").success().contains(" vfprintf\n")
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_cut_printf_prints_what_avr_libcs_does(#[values(2, 5, 12, 100)] count: usize) {
    let numbers =
        select(vec![0i64, 1, -1, 9, 10, 255, -32768, 32767, 65535, 1_000_000, -2_147_483_648, 0xdead_beef]);
    let flags = proptest::sample::subsequence(vec!["-", "+", " ", "#", "0"], 0..4);
    let field =
        (select(b"diuoxXpcsS".to_vec()), flags, select(vec!["", "", "1", "3", "12"]), any::<bool>(), numbers);
    let mut body = String::new();
    let fields = proptest::collection::vec(field, count..count + 1)
        .new_tree(&mut TestRunner::deterministic())
        .unwrap()
        .current();
    for (index, (conversion, mut flags, width, is_long, number)) in fields.into_iter().enumerate() {
        let conversion = char::from(conversion);
        flags.retain(|&flag| {
            let takers = match flag {
                "-" => return true,
                "0" => "diuoxXp",
                "#" => "xX",
                _ => "di",
            };
            takers.contains(conversion)
        });
        let (modifier, argument) = match conversion {
            'c' => ("", "'@' + one".to_owned()),
            's' => (if is_long { ".2" } else { "" }, "buffer".to_owned()),
            'S' => (if is_long { ".0" } else { "" }, "PSTR(\"flash\")".to_owned()),
            'p' => ("", format!("(char *)(int){number} + zero")),
            _ => (
                if is_long {
                    ["l", ".10l", ".3l"][index % 3]
                } else {
                    ["", "h", ".1", ".4hh", ""][index % 5]
                },
                format!("({}){number} + zero", if is_long { "long" } else { "int" }),
            ),
        };
        let format = format!("\"[%{}{width}{modifier}{conversion}]%%\"", flags.concat());
        body += &match index % 4 {
            0 => format!("put('0' + printf({format}, {argument}), 0); put('\\n', 0);"),
            1 => format!("fprintf_P(stdout, PSTR({format}), {argument});"),
            2 => format!("{{ char text[20]; sprintf(text, {format}, {argument}); say(text); }}"),
            _ => format!(
                "{{ char text[8] = \"old\"; put('0' + snprintf(text, zero + {}, {format}, {argument}), 0); say(text); }}",
                index % 7
            ),
        };
    }
    assert!(!has_vfprintf("", &body));
}

#[rstest]
#[case::an_unknown_format("", r#"strcpy(buffer, "%d"); printf(buffer + zero, one);"#)]
#[case::a_rare_conversion("", r#"printf("%#o", one);"#)]
#[case::its_address("", r#"static int (*volatile print)(const char *, ...) = printf; print("%d", one);"#)]
#[case::the_users_choice("-Wl,-u,vfprintf -lprintf_min", r#"printf("%4d", one);"#)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn avr_libcs_printf_stays(#[case] options: &str, #[case] body: &str) {
    assert!(has_vfprintf(options, body));
}

#[rstest]
#[case::avr_libcs("", false)]
#[case::the_users("b.o", true)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn puts_is_cut_with_printf(#[case] options: &str, #[case] has_puts: bool) {
    let source = r#"static int fussy(char c, FILE *) { return c == 'm' ? 1 : put(c, 0); }
        static void run() {
          uart.put = fussy;
          put('0' + printf("%d mm", one), 0), put('1' + puts(buffer), 0), put('1' + puts_P(PSTR("Flash")), 0);
          uart.flags = _FDEV_SETUP_READ;
          put('1' + printf("%d", one), 0), put('1' + puts_P(PSTR("closed")), 0);
        }"#;
    let (project, _) = build("atmega328p", &format!("-Os -Wl,--gc-sections {options}"), source);
    assert_eq!(project.shell("avr-nm a.elf").success().contains(" puts\n"), has_puts);
}

#[rstest]
#[case::of_the_library(
    r#"printf("%d ", one), printf("%u ", zero), printf("%lx ", 70000L * one), printf("%ld", -9L * one);"#,
    "printf"
)]
#[case::its_own("put('0' + add(1, one), 0), put('0' + add(1, 5), 0), put('0' + add(2, one, 2), 0);", "add")]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn variadic_calls_share_their_pushes(#[case] body: &str, #[case] helper: &str) {
    let source = format!(
        "OUT static int add(int count, ...) {{
          va_list all; va_start(all, count); int sum = 0; while (count--) sum += va_arg(all, int); return sum; }}
        static void run() {{ {body} }}"
    );
    let symbols = build("atmega328p", "-Os", &source).0.shell("avr-nm a.elf").success();
    assert!(symbols.lines().any(|line| line.contains(helper) && line.contains(".shared")), "{symbols}");
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_variadic_function_that_reads_its_return_address_sees_its_caller() {
    let source = "OUT static void *from(int, ...) { return __builtin_return_address(0); }
        static void run() { put('0' + (from(1, one) == from(2, zero)), 0); }";
    assert!(!build("atmega328p", "-Os", source).0.shell("avr-nm a.elf").success().contains(".shared"));
}

#[rstest]
#[case::no_caller_reads_it("", false)]
#[case::one_reads_it("put(second, 0);", true)]
#[case::one_hands_it_on("say(&second);", true)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_result_goes_if_no_caller_reads_it(#[case] end: &str, #[case] is_kept: bool) {
    let source = format!(
        "OUT static void find(char *a, char *b) {{ *a = '0' + one; *b = zero * 0x5b; }}
        static void run() {{ char a, first, second; find(&a, &first); put(a, 0); find(&a, &second); put(a, 0); {end} }}"
    );
    let code = build("atmega328p", "-Os", &source).0.shell("avr-objdump -d a.elf").success();
    assert_eq!(code.contains("0x5B"), is_kept);
}

#[rstest]
#[case::no_interrupts("", "", false)]
#[case::a_handler("ISR(INT0_vect) {}", "", true)]
#[case::a_handler_in_assembly(r#"__asm__(".global __vector_1 \n __vector_1: reti");"#, "", true)]
#[case::a_vector_from_the_linker(
    r#"extern "C" __attribute__((used, naked)) void quick() { reti(); }"#,
    "-Wl,--defsym=__vector_1=quick",
    true
)]
#[case::enabled_for_a_boot_loader("__attribute__((constructor)) static void on() { sei(); }", "", true)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_frame_holds_interrupts_off_unless_there_are_none(
    #[case] more: &str,
    #[case] options: &str,
    #[case] is_guarded: bool,
) {
    let source = format!(
        "#include <avr/interrupt.h>\n {more}
        extern \"C\" OUT void framed() {{ volatile char text[40]; text[one] = 'k'; put(text[1], 0); }}
        static void run() {{ framed(); }}"
    );
    let (project, _) = build("atmega328p", &format!("-O2 {options}"), &source);
    assert_eq!(
        project.shell("avr-objdump -d a.elf | sed -n '/<framed>:/,/ret/p'").success().contains("cli"),
        is_guarded
    );
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_short_initialiser_of_a_local_takes_no_ram(
    #[values("-Os -fno-lto", "-O2 -fno-lto", "-Os")] options: &str,
) {
    let source = r#"OUT static void shift(char *text) { text[0] += one; say(text); }
        static void run() { struct { char text[7]; } word = {"MARKED"}; shift(word.text); }"#;
    let (_, ram) = build("atmega328p", options, source);
    assert!(!ram.contains("MARK"), "{ram}");
}
