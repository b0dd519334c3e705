//! `_delay_ms(1)` calls `__builtin_avr_delay_cycles(16000)`, which no library has.

use target_avr::Device;

use crate::bridge::ir::{Builder, Module, Type, Value};

/// Each function, with the code for a count.
const BUILTINS: [(&str, Code); 2] = [("__builtin_avr_delay_cycles", delay), ("__builtin_avr_nops", nops)];
/// Assembly, with the constraint and the bits of each register that it counts in.
type Statement = (String, Vec<(&'static str, u32)>);
type Code = fn(u64, Device<'_>) -> Statement;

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

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    for (builtin, code) in BUILTINS {
        for call in calls_of(module, builtin) {
            match call.arguments().first().and_then(|count| count.unsigned()).map(|count| code(count, device))
            {
                Some((text, counters)) if !text.is_empty() => {
                    let constraints: String =
                        counters.iter().map(|(class, _)| format!("=&{class},")).collect();
                    let types: Vec<Type<'_>> = counters.iter().map(|&(_, bits)| module.int(bits)).collect();
                    Builder::before(call).assembly(
                        (&text, &(constraints + "~{memory}"), true),
                        module.tuple(&types),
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

fn nops(count: u64, _: Device<'_>) -> Statement {
    (if count == 0 { String::new() } else { format!(".rept {count}\n\tnop\n\t.endr") }, Vec::new())
}

/// Assembly that takes exactly `cycles`.
fn delay(cycles: u64, device: Device<'_>) -> Statement {
    // A loop with a counter of `bytes` takes a cycle to load each, and its last branch is one shorter.
    let rounds = |bytes: u64| (cycles + 1).saturating_sub(bytes) / (bytes + 2);
    let bytes = (1..=4).find(|&bytes| rounds(bytes) <= 1 << (8 * bytes)).filter(|_| cycles > 6).unwrap_or(0);
    let load = |register: &str, byte: u64| format!("ldi {register}, {}", rounds(bytes) >> (8 * byte) & 0xff);
    let (mut lines, mut counters) = (Vec::<String>::new(), Vec::new());
    if bytes == 2 && device.has_word_immediates() {
        lines.extend([load("${0:A}", 0), load("${0:B}", 1), "1: sbiw $0, 1".to_owned()]);
        counters.push(("w", 16));
    } else {
        lines.extend((0..bytes).map(|byte| load(&format!("${byte}"), byte)));
        lines.extend(
            (0..bytes)
                .map(|byte| if byte == 0 { "1: subi $0, 1".to_owned() } else { format!("sbci ${byte}, 0") }),
        );
        counters.resize(bytes as usize, ("d", 8));
    }
    if bytes > 0 {
        lines.push("brne 1b".to_owned());
    }
    let rest = if bytes == 0 { cycles } else { (cycles + 1 - bytes) % (bytes + 2) };
    lines.extend((0..rest / 2).map(|_| "rjmp 2f\n2:".to_owned()));
    if rest % 2 == 1 {
        lines.push("nop".to_owned());
    }
    (lines.join("\n\t"), counters)
}
