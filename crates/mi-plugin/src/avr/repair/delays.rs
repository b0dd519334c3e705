//! `_delay_ms(1)` calls `__builtin_avr_delay_cycles(16000)`, which no library has.

use target_avr::Device;

use crate::bridge::ir::{Builder, Module};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for (builtin, code) in
        [("__builtin_avr_delay_cycles", delay as fn(u64) -> _), ("__builtin_avr_nops", nops)]
    {
        // avr-libc declares it for C++ too, where it may get a mangled name.
        for call in [builtin.to_owned(), format!("_Z{}{builtin}m", builtin.len())]
            .iter()
            .flat_map(|name| module.calls_of(name))
        {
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
    lines.extend((bytes > 0).then(|| "brne 1b".to_owned()));
    let rest = if bytes == 0 { cycles } else { (cycles + 1 - bytes) % (bytes + 2) };
    lines.extend((0..rest / 2).map(|_| "rjmp 2f\n2:".to_owned()));
    lines.extend((rest % 2 == 1).then(|| "nop".to_owned()));
    (lines.join("\n\t"), bytes as usize)
}
