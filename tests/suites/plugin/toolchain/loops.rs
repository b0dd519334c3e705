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
