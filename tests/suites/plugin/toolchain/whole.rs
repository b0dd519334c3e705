//! What a link with `-flto` makes of the whole program.

use rstest::rstest;

use super::Project;

/// Sends the byte that `answer` gives.
const MAIN: &str = "#include <avr/io.h>\n#include <avr/pgmspace.h>\nstatic char answer(void);
int main(void) {
  char text[] = {answer(), '\\n'};
  UCSR0B = 8;
  for (int i = 0; i < 2; i++) { while (!(UCSR0A & 32)) {} UDR0 = text[i]; }
  __asm__(\"cli \\n sleep\");
}\n";

/// Checks that the answer of `source` is `@`, and gives the image's symbols and code.
#[track_caller]
fn listing(name: &str, source: &str) -> String {
    let project = Project::new(&[(name, &(MAIN.to_owned() + source))]);
    let standard = if name.ends_with(".cpp") { "-std=gnu++11" } else { "" };
    let text =
        project.shell(&format!("$CC -Os -flto {standard} {name} -o a.elf; avr-objdump -Cdt a.elf")).success();
    assert!(project.simulate().contains('@'), "{text}");
    text
}

#[rstest]
#[case::plain("", "{1, 64}", "", true)]
#[case::blank("", "{-1, -1}", "+ 65", false)]
#[case::a_page("__attribute__((aligned(128)))", "{1, 64}", "", false)]
#[case::beside_spm("", "{1, 64}", "+ ({ if (GPIOR0) __asm__(\"spm\"); 0; })", false)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_read_of_progmem_folds_unless_the_flash_may_change(
    #[case] attribute: &str,
    #[case] contents: &str,
    #[case] more: &str,
    #[case] folds: bool,
) {
    let source = format!(
        "const char table[] PROGMEM {attribute} = {contents};
        static char at(char index) {{ return pgm_read_byte(table + index); }}
        static char answer(void) {{ return at(1) {more}; }}"
    );
    assert_eq!(!listing("a.c", &source).contains("\tlpm"), folds);
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn the_table_of_a_switch_that_starts_above_zero_takes_no_ram() {
    let source = "__attribute__((noinline)) static int pick(unsigned char n) {
          switch (n) { case 1: return 700; case 2: return 64; case 3: return 5; case 4: return 999; case 5: return 1; }
          __builtin_unreachable();
        }
        static char answer(void) { return pick(GPIOR0 + 2) + pick(GPIOR0 + 4) / 1000; }";
    let text = listing("a.c", source);
    assert!(text.lines().any(|line| line.contains("switch.table") && line.contains(".text")), "{text}");
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_virtual_function_of_one_class_is_called_directly() {
    let source = "struct Base { virtual char get() = 0; };
        struct Only : Base { char get() override { return GPIOR0 + 64; } } only;
        Base *volatile base = &only;
        extern \"C\" void __cxa_pure_virtual() {}
        static char answer(void) { return base->get(); }";
    let text = listing("a.cpp", source);
    assert!(!text.contains("icall") && !text.contains("Only::get"), "{text}");
}

#[rstest]
#[case::set_once("", true)]
#[case::set_again("if (!GPIOR0) port.data = &GPIOR2, GPIOR1 = 1;", false)]
#[case::within_reach_of_an_index("((volatile char *)&port)[GPIOR0] = 0x4b, GPIOR1 = 1;", false)]
#[case::with_its_address_known("static auto *volatile at = &port; at->data = &GPIOR2, GPIOR1 = 1;", false)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_field_that_only_its_constructor_sets_is_a_constant(#[case] change: &str, #[case] folds: bool) {
    let source = format!(
        "struct Port {{ volatile uint8_t *data; char buffer[40]; Port(volatile uint8_t *at) : data(at) {{}} }} port(&GPIOR1);
        __attribute__((noinline)) static char get(uint8_t i) {{ return *port.data + port.buffer[i]++; }}
        static char answer(void) {{ GPIOR1 = GPIOR2 = 64; {change} return get(GPIOR0); }}"
    );
    assert_eq!(
        listing("a.cpp", &source).lines().any(|line| line.contains("\tin\t") && line.contains("0x2a")),
        folds
    );
}

#[rstest]
#[case("-ffat-lto-objects", "b.o")]
#[case("-fno-use-linker-plugin", "b.a")]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn fat_objects_have_sections_and_are_still_optimised_as_a_whole(#[case] option: &str, #[case] input: &str) {
    let first = MAIN.to_owned() + "char other(void); static char answer(void) { return other(); }";
    let second =
        "const char note[] __attribute__((section(\".notes\"))) = \"hello\"; char other(void) { return 64; }";
    let project = Project::new(&[("a.c", &first), ("b.c", second)]);
    let script = format!(
        "$CC -Os -flto {option} -c a.c b.c; avr-gcc-ar rcs b.a b.o; $CC -Os -flto {option} a.o {input} -o a.elf
        avr-objcopy -j .notes -O binary b.o notes; cat notes; avr-nm a.elf"
    );
    let text = project.shell(&script).success();
    assert!(text.starts_with("hello") && !text.contains("other"), "{text}");
    assert!(project.simulate().contains('@'));
}

const TABLES: &str = "#include <stdint.h>
    volatile uint8_t input;
    uint16_t crc(uint16_t sum, uint8_t byte) {
      sum ^= byte;
      for (uint8_t bit = 0; bit < 8; bit++) sum = sum & 1 ? sum >> 1 ^ 0xa001 : sum >> 1;
      return sum;
    }
    static char answer(void) {
      volatile char local[] = \"0123456789ab\";
      return crc(input, 1) == 0xc0c1 ? local[input + 10] - 33 : 0;
    }";

#[rstest]
#[case("", true)]
#[case("-mmcu=atmega2560 -flto", true)]
#[case("-mmcu=atmega2560 -flto -Wl,--section-start=.text=0x3e000", false)]
#[case("-mmcu=atmega2560", false)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn made_up_tables_go_to_flash_where_lpm_is_sure_to_reach_them(#[case] flags: &str, #[case] moves: bool) {
    let project = Project::new(&[("a.c", &(MAIN.to_owned() + TABLES))]);
    let compiler = if flags.is_empty() { "$CC" } else { "avr-gcc" };
    let script = format!("{compiler} -O2 {flags} a.c -o a.elf; avr-objdump -dt a.elf");
    let text = project.shell(&script).success();
    assert_eq!(text.contains("\tlpm\t"), moves, "{text}");
    assert!(!text.lines().any(|line| line.contains("crctable") && line.contains(".data")), "{text}");
    assert!(!flags.is_empty() || project.simulate().contains('@'));
}

#[rstest]
#[case::constructors_of_the_last_file_first("", "", "21")]
#[case::a_jump_to_main_runs_none_again("if (!GPIOR1++) __asm__(\"jmp main\");", "", "21")]
#[case::a_wrapped_function("order = order * 10 + digit();", "-Wl,--wrap=digit", "214")]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn starts_and_links_as_separate_files_do(#[case] body: &str, #[case] option: &str, #[case] printed: &str) {
    let file = |digit: u8| {
        format!(
            "extern int order; struct T{digit} {{ T{digit}() {{ order = order * 10 + {digit} + GPIOR0; }} }} t{digit};"
        )
    };
    let main = format!(
        "#include <stdlib.h>\nint order; extern \"C\" int digit(); int main() {{ {body} char text[8] = \"=\"; itoa(order, text + 1, 10); UCSR0B = 8;
        for (char *at = text; *at; at++) {{ UDR0 = *at; while (!(UCSR0A & 32)) {{}} }}
        UDR0 = '\\n'; __asm__(\"cli\\nsleep\"); }}"
    );
    let digits = "int digit(void) { return 3; } int __real_digit(void) __attribute__((weak));
        int __wrap_digit(void) { return __real_digit() + 1; }";
    let project =
        Project::new(&[("a.cpp", &file(1)), ("b.cpp", &file(2)), ("main.cpp", &main), ("digit.c", digits)]);
    project
        .shell(&format!("$CC -Os -flto -include avr/io.h a.cpp b.cpp main.cpp digit.c {option} -o a.elf"))
        .success();
    assert!(project.simulate().contains(&format!("={printed}.")), "{}", project.simulate());
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn start_up_code_with_nothing_to_do_is_dropped() {
    let source = "#include <stdlib.h>\nvolatile char flag; long unused(void) { return random(); }
        int main(void) { return flag + USES; }";
    let project = Project::new(&[("a.c", source)]);
    let routines = |uses: &str| {
        let build = format!("$CC -Os -flto -Wl,--gc-sections '-DUSES={uses}' a.c");
        project.shell(&format!("{build}; avr-objdump -d a.out")).success()
    };
    let (clears, copies) = ("X+, r1", "lpm\tr0, Z+");
    assert!(routines("0").contains(clears) && !routines("0").contains(copies));
    assert!(routines("unused()").contains(clears) && routines("unused()").contains(copies));
}

/// The sizes are on both sides of each bound. `random` adds data that the program's own object does not show.
#[rstest]
#[case("atmega328p", 1, 1, "")]
#[case("atmega328p", 252, 250, "-DLIBRARY")]
#[case("atmega328p", 254, 253, "-DLIBRARY")]
#[case("atmega328p", 256, 257, "")]
#[case("atmega328p", 600, 256, "-mrelax")]
#[case("atmega328p", 3, 700, "-Wl,-Tbss=0x800400")]
#[case("atmega2560", 300, 5, "-DFAR")]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn start_up_code_fills_just_the_variables(
    #[case] device: &str,
    #[case] data: u16,
    #[case] zeros: u16,
    #[case] options: &str,
) {
    let source = r#"#include <avr/io.h>
        #include <stdlib.h>
        volatile char data[DATA] = {[0 ... DATA - 1] = 7}, zeros[ZEROS];
        volatile char after __attribute__((section(".noinit")));
        #ifdef FAR
        __asm__(".section .progmem.far \n .skip 70000 \n .text");
        #endif
        __attribute__((naked, section(".init3"))) void soil(void) {
          for (volatile char *byte = (char *)RAMSTART; byte < (char *)RAMSTART + 1700; byte++) *byte = 9;
        }
        int main(void) {
          char verdict = after == 9 ? 'y' : 'n';
          for (int i = 0; i < DATA; i++) if (data[i] != 7) verdict = 'd';
          for (int i = 0; i < ZEROS; i++) if (zeros[i]) verdict = 'z';
        #ifdef LIBRARY
          if (random() != 16807) verdict = 'r';
        #endif
          UCSR0B = 8, UDR0 = '=';
          while (!(UCSR0A & 32)) {}
          UDR0 = verdict;
          while (!(UCSR0A & 32)) {}
          UDR0 = '\n';
          __asm__("sleep");
        }"#;
    let project = Project::new(&[("a.c", source)]);
    project
        .shell(&format!(
            "avr-gcc -mmcu={device} -Os -flto -DDATA={data} -DZEROS={zeros} {options} a.c -o a.elf"
        ))
        .success();
    let log = mi_tests::board::simavr(device, &project.0.path().join("a.elf"), 10).unwrap();
    assert!(log.contains("=y"), "{log}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn the_smallest_level_is_no_larger_where_rotation_pays() {
    let source = "volatile unsigned long clock; __attribute__((noinline)) static unsigned long now(void) { return clock; }
        int main(void) {
          unsigned long left = 1000, start = now();
          while (left > 0) while (left > 0 && now() - start >= 1000) left--, start += 1000;
        }";
    let project = Project::new(&[("a.c", source)]);
    let flash = |level: &str| -> u32 {
        let size = project.shell(&format!("$CC {level} -flto a.c; avr-size a.out | tail -1")).success();
        size.split_whitespace().next().unwrap().parse().unwrap()
    };
    assert!(flash("-Oz") <= flash("-Os"));
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_long_chain_of_calls_is_inlined_in_pieces() {
    let link = |n: u32| format!("static int f{n}(int x) {{ v = x; return f{}(x + {n}) ^ v; }}\n", n - 1);
    let chain: String = (1..200).map(link).collect();
    let source = format!(
        "volatile int v; static int f0(int x) {{ return x; }}\n{chain}int main(void) {{ return f199(v); }}"
    );
    let pieces =
        Project::new(&[("a.c", &source)]).shell("$CC -Os -c a.c; avr-nm a.o | grep -c ' t f'").success();
    assert!((3..10).contains(&pieces.trim().parse().unwrap()), "{pieces}");
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn an_inline_function_needs_no_other_definition(#[values("-O1", "-Os", "-Oz -flto")] options: &str) {
    let source =
        "volatile char v; inline char step(char by) { for (char i = 0; i < by; i++) v += 2; return v; }
        static char answer(void) { step(GPIOR0 + 10); step(GPIOR0 + 12); return step(GPIOR0 + 10); }";
    let project = Project::new(&[("a.c", &(MAIN.to_owned() + source))]);
    project.shell(&format!("$CC -std=gnu99 {options} a.c -o a.elf")).success();
    assert!(project.simulate().contains('@'));
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_helper_that_tests_a_constant_bit_is_inlined() {
    let source =
        "static char bit(unsigned char byte, int n) { return (byte & 1 << (n - 1)) >> (n - 1) != 0; }
        #define BITS(n) bit(GPIOR0, n) + bit(GPIOR1, n + 1) + bit(GPIOR0, n + 2) + bit(GPIOR1, n + 3)
        static char answer(void) { return BITS(1) + BITS(5) + BITS(2) + BITS(4) + 64; }";
    assert!(!listing("a.c", source).contains("<bit>"));
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn cxx_gets_the_inline_forms_of_the_library() {
    let source = "#if !defined __GNUC_STDC_INLINE__ || defined __GNUC_GNU_INLINE__\n#error\n#endif\n#include <stdlib.h>
        static char answer(void) { char text[8]; return itoa(GPIOR0, text, 10)[0] + 16; }";
    assert!(!listing("a.cpp", source).contains("<itoa>\n"));
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn the_first_level_makes_small_code() {
    let source = "#if defined __OPTIMIZE_SIZE__ != SMALL\n#error\n#endif
        volatile long v; static void f(void) { v = v * 3 + 1; } void g(void) { for (int i = 0; i < 4; i++) f(); f(); }";
    Project::new(&[("a.c", source)])
        .shell("$CC -O1 -DSMALL=0 -S a.c -o 1.s; $CC -Os -DSMALL=1 -S a.c -o s.s; cmp 1.s s.s")
        .success();
}

#[rstest]
#[case::once("", false)]
#[case::in_a_loop("for (char i = GPIOR2; i--;)", true)]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn speed_buys_inlining_only_near_a_loop(#[case] repeat: &str, #[case] is_inlined: bool) {
    let source = format!(
        "#include <avr/io.h>
        static void send(char c) {{ UDR0 = c; UDR0 = c + 1; UDR0 = c ^ 5; UDR0 = c * 2; UDR0 = c - 7; }}
        __attribute__((noinline)) static void greet(void) {{ {} }}
        int main(void) {{ {repeat} greet(); }}",
        "send(PINB);".repeat(8)
    );
    let symbols = Project::new(&[("a.c", &source)]).shell("$CC -O2 -flto a.c; avr-nm a.out").success();
    assert_eq!(!symbols.contains(" send"), is_inlined);
}
