//! avr-gdb on a program that runs in simavr.

use super::Project;

const SOURCE: &str = r#"struct point { int x; long y; const char *name; } origin = {3, 70000, "home"};
volatile int out;
__attribute__((noinline)) long scale(struct point *p, int factor, long bias) {
  volatile char buffer[10];
  for (char i = 0; i < 10; i++) buffer[i] = i + 'a';
  long product = p->y * factor;
  out = product;
  out = buffer[3];
  return product + bias;
}
__attribute__((noinline)) int middle(int n) {
  int twice = n * 2 + out;
  return scale(&origin, twice, 100000 + out) + twice + n;
}
int main(void) {
  origin.y += out;
  out = middle(out + 21) + origin.x++ + *origin.name++;
  for (;;) {}
}
"#;

/// Each function has so many registers to save that they share a prologue. Their frames are of each kind.
const SHARED: &str = r#"volatile long out; volatile int n = 3, m = 40;
#define KEEP long a = out, b = out, c = out, d = out;
#define USE out = a; out = b; out = c; out = d;
__attribute__((noinline)) void leaf(int x) {
  out = x + m;
}
__attribute__((noinline)) void many(int first, ...) { KEEP leaf(first); USE }
__attribute__((noinline)) void plain(int depth) { KEEP int kept = depth * 3; many(depth, a, b); USE out = kept; }
__attribute__((noinline)) void small(int depth) { KEEP volatile char room[9]; room[n] = 1; plain(depth + room[n]); USE }
__attribute__((noinline)) void large(int depth) { KEEP volatile char room[300]; room[n] = 1; small(depth + room[n]); USE }
int main(void) {
  large(n + m++ - 40);
  for (;;) {}
}
"#;

/// Asserts that gdb prints all that is `wanted` for `commands`.
#[track_caller]
fn assert_shows(source: &str, device: &str, options: &str, commands: &[&str], wanted: &[&str]) {
    let commands: String = commands.iter().map(|command| format!(" -ex '{command}'")).collect();
    let script = format!(
        "avr-gcc -mmcu={device} {options} -g a.c -o a.elf; avr-nm a.elf
         timeout 60 simavr -g -m {device} -f 16000000 a.elf > simavr.log 2>&1 &
         avr-gdb -batch -ex 'target remote localhost:1234' {commands} a.elf || true
         kill $!; wait"
    );
    let log = Project::new(&[("a.c", source)]).shell(&script).success();
    for text in wanted {
        assert!(log.contains(text), "{options} lacks `{text}`:\n{log}");
    }
}

/// One test for all, as simavr has only one port for the debugger.
#[test]
#[ignore = "needs LLVM 22, avr-gcc, avr-gdb and simavr"]
fn stops_at_a_line_and_shows_calls_and_variables() {
    let commands = [
        "break a.c:7",
        "continue",
        "backtrace",
        "print origin.y",
        "print *origin.name",
        "info locals",
        "up",
        "info locals",
    ];
    let wanted = [
        "bias=100000) at a.c:7",
        "in middle (n=21) at a.c:13",
        "in main () at a.c:17",
        "= 70000",
        "104 'h'",
        "buffer = \"abcdefghij\"",
        "product = 2940000",
        "twice = 42",
    ];
    for level in ["-O0", "-Og", "-Os", "-O2 -flto -mrelax"] {
        assert_shows(SOURCE, "atmega2560", level, &commands, &wanted);
    }

    let commands =
        ["break leaf", "continue", "backtrace", "frame function plain", "info locals", "print n", "print m"];
    let wanted = [
        "__save_registers",
        "in many (",
        "in plain (",
        "in small (",
        "in large (",
        "in main () at a.c:12",
        "kept = 15",
        "$1 = 3",
        "$2 = 41",
    ];
    for (device, level) in [("atmega2560", "-Oz"), ("atmega328p", "-Os -flto -mrelax")] {
        assert_shows(SHARED, device, level, &commands, &wanted);
    }
}
