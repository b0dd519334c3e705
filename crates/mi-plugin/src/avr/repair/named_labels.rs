//! `for (…) asm("head: … brne head");` defines `head` three times once the loop is unrolled.
//!
//! avr-gcc seldom copies assembly, so firmware gets away with such labels. A statement that has one is never copied.

use target_avr::Device;

use crate::bridge::ir::{Module, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for call in module.instructions() {
        if let Some((text, ..)) = call.callee().and_then(Value::assembly)
            && defines_name(&text)
        {
            // Passes on IR heed the first, and those on machine code the second.
            call.set_attribute("noduplicate", "");
            call.set_attribute("convergent", "");
        }
    }
}

/// Whether `text` has a label that is neither a number nor made unique by `%=`, or defines a macro.
fn defines_name(text: &str) -> bool {
    let is_name = |label: &str| {
        label.starts_with(|first: char| !first.is_ascii_digit())
            && label.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.".contains(letter))
    };
    let lines = text.lines().filter_map(|line| line.split(';').next());
    lines.flat_map(|line| line.split("$$")).any(|statement| {
        let labels = statement.rsplit_once(':').map_or("", |(labels, _)| labels);
        labels.split(':').map(str::trim).any(is_name) || statement.trim_start().starts_with(".macro")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_names_from_labels_that_may_repeat() {
        for text in ["head: nop", "nop\n\t1: .Lend :", "nop $$ next: mov ${0:A}, r1", ".macro m\n.endm"] {
            assert!(defines_name(text), "{text}");
        }
        for text in ["1: brne 1b", "head${:uid}: nop", "mov ${0:A}, ${1:B}", "nop ; note: none"] {
            assert!(!defines_name(text), "{text}");
        }
    }
}
