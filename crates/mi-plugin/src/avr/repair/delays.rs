//! `_delay_ms(1)` calls `__builtin_avr_delay_cycles(16000)`, which no library has.

use target_avr::Device;

use crate::bridge::ir::{Builder, Module, Value};

/// Each function, with the code for a count.
const BUILTINS: [(&str, Code); 2] = [("__builtin_avr_delay_cycles", delay), ("__builtin_avr_nops", nops)];
type Code = fn(u64) -> (String, usize);

fn calls_of<'m>(module: &'m Module<'_>, builtin: &str) -> Vec<Value<'m>> {
    // avr-libc declares it for C++ too, where it may get a mangled name.
    [module.calls_of(builtin), module.calls_of(&format!("_Z{}{builtin}m", builtin.len()))].concat()
}

/// Keeps the optimiser from making one call of `if (slow) _delay_us(10); else _delay_us(1);`.
pub fn keep_apart(module: &mut Module<'_>, _: Device<'_>) {
    let calls = BUILTINS.iter().flat_map(|(builtin, _)| calls_of(module, builtin));
    for call in calls {
        call.set_attribute("nomerge", "");
    }
}

/// Whether `inst` is a delay whose count is not known yet.
pub fn lacks_constant(inst: Value<'_>) -> bool {
    inst.callee().is_some_and(|callee| BUILTINS.iter().any(|(builtin, _)| callee.name().contains(builtin)))
        && !inst.arguments().into_iter().all(Value::is_constant)
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for (builtin, code) in BUILTINS {
        for call in calls_of(module, builtin) {
            match call.arguments().first().and_then(|count| count.unsigned()).map(code) {
                Some((text, counters)) if !text.is_empty() => {
                    let constraints = "=&d,".repeat(counters) + "~{memory}";
                    Builder::before(call).assembly(
                        (&text, &constraints, true),
                        module.tuple(&vec![module.int(8); counters]),
                        &[],
                    );
                }
                Some(_) => {}
                None => call.error(&format!("`{builtin}` needs a count that is constant at compile time")),
            }
            call.erase();
        }
    }
}

fn nops(count: u64) -> (String, usize) {
    (if count == 0 { String::new() } else { format!(".rept {count}\n\tnop\n\t.endr") }, 0)
}

/// Assembly that takes exactly `cycles`, and how many upper registers it counts in.
fn delay(cycles: u64) -> (String, usize) {
    // A loop with a counter of `bytes` takes a cycle to load each, and its last branch is one shorter.
    let rounds = |bytes: u64| (cycles + 1).saturating_sub(bytes) / (bytes + 2);
    let bytes = (1..=4).find(|&bytes| rounds(bytes) <= 1 << (8 * bytes)).filter(|_| cycles > 6).unwrap_or(0);
    let mut lines: Vec<String> =
        (0..bytes).map(|byte| format!("ldi ${byte}, {}", rounds(bytes) >> (8 * byte) & 0xff)).collect();
    lines.extend(
        (0..bytes)
            .map(|byte| if byte == 0 { "1: subi $0, 1".to_owned() } else { format!("sbci ${byte}, 0") }),
    );
    if bytes > 0 {
        lines.push("brne 1b".to_owned());
    }
    let rest = if bytes == 0 { cycles } else { (cycles + 1 - bytes) % (bytes + 2) };
    lines.extend((0..rest / 2).map(|_| "rjmp 2f\n2:".to_owned()));
    if rest % 2 == 1 {
        lines.push("nop".to_owned());
    }
    (lines.join("\n\t"), bytes as usize)
}
