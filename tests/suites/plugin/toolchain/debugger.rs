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

/// One test for all levels, as simavr has only one port for the debugger.
#[test]
#[ignore = "needs LLVM 22, avr-gcc, avr-gdb and simavr"]
fn stops_at_a_line_and_shows_calls_and_variables() {
    for level in ["-O0", "-Og", "-Os", "-O2 -flto -mrelax"] {
        let script = format!(
            "avr-gcc -mmcu=atmega2560 {level} -g a.c -o a.elf
             timeout 60 simavr -g -m atmega2560 -f 16000000 a.elf > simavr.log 2>&1 &
             avr-gdb -batch -ex 'target remote localhost:1234' -ex 'break a.c:7' -ex continue -ex backtrace \
               -ex 'print origin.y' -ex 'print *origin.name' -ex 'info locals' -ex up -ex 'info locals' a.elf || true
             kill $!; wait"
        );
        let log = Project::new(&[("a.c", SOURCE)]).shell(&script).success();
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
        wanted.iter().for_each(|text| assert!(log.contains(text), "{level} lacks `{text}`:\n{log}"));
    }
}
