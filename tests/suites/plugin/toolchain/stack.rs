//! The bound on the stack.

use std::fs;

use mi_tests::call_graph;
use rstest::rstest;

use super::Project;

/// Paints the free RAM, runs `checksum` and a handler on top of it, and sends how much was used.
const GAUGE: &str = r#"#include <avr/interrupt.h>
#include <stdlib.h>
extern char __heap_start;
unsigned long checksum(void);
volatile unsigned long sum;
__attribute__((constructor)) static void start(void) { sum = 1; }
ISR(TIMER0_OVF_vect) { sum += sum / 7; }
int main(void) {
  static char digits[8];
  for (volatile char *at = &__heap_start; at < (char *)SP; at++) *at = 0x5a;
  TIMSK0 = TCCR0B = 1; sei();
  sum = checksum();
  cli();
  volatile char *at = &__heap_start;
  while (*at == 0x5a) at++;
  utoa(RAMEND + 1 - (unsigned)at, digits + 1, 10);
  UCSR0B = 8, digits[0] = '=';
  for (char *next = digits; next < digits + 8; next++) {
    while (!(UCSR0A & 32)) {}
    UDR0 = *next ? *next : '\n';
  }
  __asm__("sleep");
}
"#;

fn number_after(text: &str, start: &str) -> u32 {
    let rest = text.split_once(start).unwrap_or_else(|| panic!("{text}")).1;
    rest.split(|letter: char| !letter.is_ascii_digit()).next().unwrap().parse().unwrap()
}

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn the_bound_holds_and_is_close(
    #[values(1, 2, 3)] seed: u64,
    #[values("-O2 -flto", "-Oz -flto", "-Os")] level: &str,
) {
    let project = Project::new(&[("gauge.c", GAUGE), ("graph.c", &call_graph::generate(seed))]);
    let report =
        project.shell(&format!("$CC {level} gauge.c graph.c --print-memory-usage -o a.elf")).success();
    let (bound, peak) = (number_after(&report, "Stack: at most "), number_after(&project.simulate(), "="));
    assert!(peak <= bound && bound <= peak + peak / 2 + 30, "{peak} bytes were used\n{report}");
}

#[rstest]
#[case(
    "volatile char n; int f(char a) { return a ? f(a - 1) * f(n) : 1; } int main(void) { return f(n); }",
    "recurs"
)]
#[case::through_a_helper(
    r#"__asm__("__helper: rjmp f \n .global f \n f: rcall __helper \n rcall __helper \n rcall __helper \n ret");
    void f(void); int main(void) { f(); return 1; }"#,
    "`f` is recursive"
)]
#[case::in_a_routine_that_is_walked_through(
    "volatile char n; int __f(char a) { return a ? __f(a - 1) * __f(n) / __f(a - 2) : 1; }
    int main(void) { return __f(n); }",
    "`__f` is recursive"
)]
#[case("int (*volatile f)(void); int main(void) { return f() + 1; }", "pointer")]
#[case("volatile int n; int main(void) { volatile char a[n]; return a[0]; }", "stack pointer")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn says_why_there_is_no_bound(#[case] source: &str, #[case] reason: &str) {
    let report = Project::new(&[("a.c", source)]).shell("$CC -Os -flto a.c --print-memory-usage").success();
    assert!(report.contains("Stack: at least") && report.contains(reason), "{report}");
}

#[rstest]
#[case(400, false)]
#[case(600, true)]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn warns_of_an_overflow_with_the_chain_of_calls(#[case] bytes: u32, #[case] overflows: bool) {
    let source = "volatile char table[1500];\n\
        __attribute__((noinline)) void deep(void) { volatile char buffer[BYTES]; buffer[table[0]] = 1; }\n\
        int main(void) { for (;;) deep(); }\n";
    let outcome = Project::new(&[("a.c", source)]).shell(&format!("$CC -Os -flto -DBYTES={bytes} a.c"));
    assert_eq!(
        outcome.err.contains("warning: the stack") && outcome.err.contains("main > deep"),
        overflows,
        "{}",
        outcome.err
    );
    outcome.success();
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn stack_usage_counts_shared_prologues() {
    let function = |name: &str| {
        format!(
            "long {name}(long a, long b, long c) {{ volatile char x[20]; g(x); return g(x) + a + b + c; }}\n"
        )
    };
    let project = Project::new(&[(
        "a.c",
        &["long g(volatile char *);\n".to_owned(), function("a"), function("b"), function("c")].concat(),
    )]);
    project.shell("$CC -Oz -fstack-usage -c a.c").success();
    let usage = fs::read_to_string(project.0.path().join("a.su")).unwrap();
    assert!(number_after(&usage, ":a\t") >= 20 + 12, "{usage}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn the_bound_follows_each_entry_of_a_jump_table() {
    let cases: String =
        (0..20).map(|n| format!("case {n}: port = {n}, port = {}; break;\n", 3 * n)).collect();
    let source = format!(
        "volatile char port; __attribute__((noinline)) static void deep(void) {{ volatile char room[100]; room[port] = 1; }}
        int main(void) {{ switch (port) {{ {cases} case 20: deep(); }} return port; }}"
    );
    let outcome = Project::new(&[("a.c", &source)])
        .shell("$CC -O2 -flto --print-memory-usage a.c; avr-objdump -d a.out");
    let report = format!("{}{}", outcome.out, outcome.err);
    assert!(
        report.contains("ijmp") && report.contains("at most 10") && report.contains("main > deep"),
        "{report}"
    );
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn gathered_variables_are_listed_by_their_own_names() {
    let source = "volatile int a, b; volatile long c; int main(void) { for (;;) a += b, c += a, b = c; }";
    let report = Project::new(&[("a.c", source)]).shell("$CC -Os -flto --print-memory-usage a.c").success();
    assert!(report.contains("static data\n      4 c\n      2 "), "{report}");
}
