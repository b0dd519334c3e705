//! Random loops and moves of bits compute what avr-gcc's builds of them do.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rstest::rstest;

use super::memory::build;

/// Prints `sum` after each of `count` random statements, which each get a function.
fn compare(level: &str, count: usize, statement: impl Strategy<Value = String>) {
    let statements = proptest::collection::vec(statement, count)
        .new_tree(&mut TestRunner::deterministic())
        .unwrap()
        .current();
    let mut source = String::from(
        "static char bytes[700]; volatile uint32_t seed = 0x9e3779b9;
        OUT static void show(uint32_t sum) { put('a' + sum % 23, 0), put('a' + sum % 19, 0), put('\\n', 0); }\n",
    );
    for (index, statement) in statements.iter().enumerate() {
        source +=
            &format!("OUT static void case{index}() {{ uint32_t sum = seed; {statement} show(sum); }}\n");
    }
    let calls: String = (0..count).map(|index| format!("case{index}(), seed = seed * 69069 + 1;")).collect();
    build("atmega1284p", level, &format!("{source} static void run() {{ {calls} }}"));
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_loop_ends_after_the_same_round(#[values("-Os", "-O2")] level: &str) {
    let rounds = select(vec![1u32, 2, 3, 4, 5, 16, 17, 63, 64, 65, 128, 129, 255, 256, 257, 300]);
    let parts = (
        select(vec!["uint16_t", "int", "uint32_t"]),
        rounds,
        select(vec![1u32, 1, 2, 4, 5, 16, 64]),
        0..3u32,
        0..10,
    );
    let statement = parts.prop_map(|(ty, rounds, step, start, shape)| {
        let (end, work) = (start + rounds * step, "sum += sum >> 3 ^ one;");
        match shape {
            0 => format!("for ({ty} i = {start}; i < {end}; i += {step}) {work}"),
            1 => format!("for ({ty} i = {start}; i != {end}; i += {step}) {{ {work} sum += i; }}"),
            2 => format!("for ({ty} i = {start}, n = {start} + {}; i != n; i++) {work}", if rounds < 256 { "(uint8_t)sum" } else { "(sum & 511)" }),
            3 => format!("for ({ty} i = {end}; i > {start}; i -= {step}) {{ {work} if (sum % 1024 == 7) break; }}"),
            4 => format!("for (char *p = bytes + zero, *e = p + {}; p != e; p += {step}) sum += (*p += one);", rounds.min(640 / step) * step),
            5 => format!("for ({ty} i = 0; i < {}; i++) sum += (bytes[{start} + i * {step}] += one);", rounds.min(640 / step)),
            6 => format!("for ({ty} i = {start}; i < {end}; i += {step}) sum += 77;"),
            7 => format!("for ({ty} i = 0; i < {rounds}; i++) {{ if (bytes[i] == (char)sum) break; sum -= 3; }}"),
            8 => format!("{{ char spare[9], *p = sum & 1 ? spare : bytes; for ({ty} i = 0; i < 9; i++) *p++ = sum; sum += bytes[3]; }}"),
            _ => format!(
                "{{ long all[{0}]; for ({ty} i = 0; i < {0}; i++) all[i] = sum + i * one; for (uint8_t i = one; i < {0}; i += 2) sum ^= all[i]; }}",
                rounds.min(70) + 1
            ),
        }
    });
    compare(level, 70, statement);
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_bit_lands_in_the_same_place(#[values("-Os", "-O2")] level: &str) {
    let widths = || select(vec![8u32, 16, 32]);
    let parts = (widths(), widths(), select(vec!["|", "^", "+", "-"]), 0..32u32, 0..32u32, 0..8);
    let statement = parts.prop_map(|(wide, other, operator, from, to, shape)| {
        let (from, to, one) = (from % other, to % wide, format!("(uint{wide}_t)1"));
        let term = match shape {
            0 => format!("(uint{wide}_t)(y >> {from} & 1) << {to}"),
            1 => format!("y & (uint32_t)1 << {from} ? {one} << {to} : 0"),
            2 => format!("y < (uint8_t)x ? 0 : {one} << {to}"),
            3 => format!("-(uint{wide}_t)(y > x)"),
            4 => "1 << (y & 7)".to_owned(),
            5 => "0x80 >> (y & 7)".to_owned(),
            6 => format!("(uint16_t)((uint16_t)y << {})", 5 + from % 3),
            _ => "(uint8_t)x >> (y & 15)".to_owned(),
        };
        format!("for (char i = 0; i < 9 * one; i++) {{ uint{wide}_t x = sum; uint{other}_t y = seed >> i; sum = sum * 3 + (x {operator} ({term})); }}")
    });
    compare(level, 70, statement);
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn wide_idioms_give_the_same_number(#[values("-Os", "-O2")] level: &str) {
    let bounds = select(vec![0i64, 1, 127, 255, 256, 0x3ff, 0x7fff, 0xffff, 0x7fff_ffff, -1, -256, -257]);
    let parts = (select(vec![8u32, 16, 32, 64, 64]), 0..64u32, bounds, 0..17);
    let statement = parts.prop_map(|(width, count, bound, shape)| {
        let (count, signed) = (1 + count % (width - 1), format!("(int{width}_t)"));
        let (rest, suffix) = (width - count, ["", "", "l", "ll"][width.ilog2() as usize - 3]);
        let term = match shape {
            0 => format!("x << {count}"),
            1 => format!("x >> {count}"),
            2 => format!("{signed}x >> {count}"),
            3 | 4 => format!("x << {count} | y >> {rest}"),
            5 => format!("x << {count} | x >> {rest}"),
            6 => format!("x ? __builtin_clz{suffix}(x) : {width}"),
            7 => format!("x ? __builtin_ctz{suffix}(x) : {width}"),
            8 => format!("__builtin_popcount{suffix}(x)"),
            9 => format!("{signed}x < 0 ? -x : x"),
            10 => "x >= y ? x - y : x".to_owned(),
            11 => format!("y + (x & 4 ? {count} : -1)"),
            12 => format!("{signed}x < {signed}{bound} ? {signed}x : {signed}{bound}"),
            13 => format!("(x >> (y & {}) & 1) != 0", width - 1),
            14 => format!("({{ for (int8_t k = {count} - 9; k < (int8_t)x; k++) bytes[k + 9] ^= k; bytes[(uint8_t)y]; }})"),
            15 => "({ int n = (int8_t)x * one; for (int k = 0; k < n; k++) bytes[k] += k; bytes[y & 63]; })".to_owned(),
            _ => format!("x > (uint{width}_t){bound} ? x : (uint{width}_t){bound}"),
        };
        format!(
            "for (char i = 0; i < 12 * one; i++) {{
               uint64_t mixed = (uint64_t)seed * sum;
               uint{width}_t x = i & 1 ? {bound}LL + i / 2 - 2 : mixed >> 3 * i, y = mixed * 77, z = {term};
               sum = sum * 3 + (uint32_t)z + (uint32_t)((uint64_t)z >> 32); }}"
        )
    });
    compare(level, 110, statement);
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn values_that_only_pass_through_a_long_function_leave_its_loop_the_registers() {
    let each = |text: fn(usize) -> String| (0..40).map(text).collect::<String>();
    let (reads, writes) =
        (each(|n| format!("char v{n} = port;")), each(|n| format!("port = v{n}; other = 0;")));
    let filler = "port ^= 1;".repeat(600);
    let source = format!(
        "volatile char port, other; volatile unsigned long wide;
        __attribute__((OS_task)) void run(void) {{ {reads} {filler} unsigned long x = wide, y = wide; char n = port;
          do {{ __asm__(\"; round\"); x += y; y += x >> 8; }} while (--n);
          __asm__(\"; done\"); wide = x; {filler} {writes} }}"
    );
    let code = super::Project::new(&[("a.c", &source)]).shell("$CC -Os -S a.c -o -").success();
    let round = &code[code.find("; round").unwrap()..code.find("; done").unwrap()];
    assert!(round.contains("adc") && !round.contains("Y+"), "{round}");
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_row_of_writes_to_one_register_can_be_longer_than_there_are_registers() {
    let each = |text: fn(usize) -> String| (0..40).map(text).collect::<String>();
    let (reads, writes) = (each(|n| format!("char v{n} = one + {n};")), each(|n| format!("GPIOR1 = v{n};")));
    build("atmega328p", "-Os", &format!("static void run() {{ {reads} {writes} put('0' + GPIOR1, 0); }}"));
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_shift_by_a_variable_goes_round_without_a_jump() {
    let source = "volatile char flag; volatile unsigned bits;
        unsigned next(unsigned char count) { if (!count) return flag; return bits >> (count - 1) & 1; }";
    let code = super::Project::new(&[("a.c", source)]).shell("$CC -Os -S a.c -o -").success();
    assert!(code.contains("brpl") && !code.contains("brmi"), "{code}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn two_pointers_that_take_turns_each_keep_a_register() {
    let source = "struct pixel { char r, g, b; };
        void add(struct pixel *to, struct pixel *from) { to->r += from->r, to->g += from->g, to->b += from->b; }";
    let code = super::Project::new(&[("a.c", source)]).shell("$CC -Os -S a.c -o -").success();
    assert_eq!(code.matches("\tmov").count(), 2, "{code}");
}

#[rstest]
#[case::a_negation("long f(long x) { return -x; }", 8)]
#[case::a_wrap("char f(unsigned char i, unsigned char n) { return ++i >= n ? i - n : i; }", 5)]
#[case::a_wide_shift("long long f(long long x) { return x << 1; }", 9)]
#[case::a_carried_bit("unsigned long f(unsigned long x, unsigned long y) { return x << 1 | y >> 31; }", 6)]
#[case::a_bit_of_a_long("_Bool f(unsigned long x, unsigned char n) { return x >> n & 1; }", 11)]
#[case::a_signed_bound("void f(char *p, char v, int n) { for (int i = 0; i < n; i++) p[i] = v + i; }", 12)]
#[case::a_choice_of_ports(
    "#include <avr/io.h>\nvoid f(char c, char v) { if (c) OCR0A = v; else OCR0B = v; }",
    6
)]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn an_idiom_takes_few_instructions(#[case] source: &str, #[case] most: usize) {
    let code = super::Project::new(&[("a.c", source)]).shell("$CC -Os -S a.c -o -").success();
    let is_instruction =
        |line: &&str| line.strip_prefix('\t').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    assert!(code.lines().filter(is_instruction).count() <= most, "{code}");
}
