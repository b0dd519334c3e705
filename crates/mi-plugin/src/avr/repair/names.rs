//! The names of symbols, as assembly sees them.

use target_avr::{Device, port};

use super::constraints::named_register;
use super::template::rewrite;
use crate::bridge::ir::Module;

/// clang names a lambda's type `$_0`, and GNU's assembler for AVR ends a statement at `$`.
pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for global in [module.functions(), module.variables(), module.aliases()].concat() {
        let name = global.name();
        // As long as before, a mangled name can still be read.
        if global.is_local() && name.contains('$') {
            global.rename(&name.replace('$', "_"));
        }
    }
}

/// `asm("call helper")` names a symbol that the optimiser would take for unused, or hide in its module.
pub fn keep_named_symbols(module: &mut Module<'_>, _: Device<'_>) {
    const REFERRING: [&str; 8] = ["call", "rcall", "jmp", "rjmp", "lds", "sts", "lo8", "hi8"];
    let known = module.assembly();
    let mut names = std::collections::BTreeSet::new();
    for (text, ..) in module.instructions().filter_map(|inst| inst.callee()?.assembly()) {
        let text = rewrite(&text, |_| "0".to_owned());
        for line in text.split(['\n', '$']).filter_map(|line| line.split(';').next()) {
            let words = line.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_.".contains(letter));
            let operands =
                words.skip_while(|word| !REFERRING.contains(word)).filter(|word| !REFERRING.contains(word));
            let is_symbol = |word: &&str| {
                let is_built_in = named_register(&format!("{{{}}}", word.to_lowercase())).is_some()
                    || ["gs", "pm"].contains(word);
                word.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_')
                    && !word.ends_with("__")
                    && !is_built_in
            };
            names.extend(
                operands
                    .filter(is_symbol)
                    .filter(|word| !text.contains(&format!("{word}:")))
                    .map(str::to_owned),
            );
        }
    }
    // lld finds a mention outside all functions. mi-cc's link reads a comment, which no assembler can refuse.
    let mention = |name: &String| match crate::bridge::is_built_in() {
        true => format!("{}{name}\n", crate::NAMED_SYMBOL),
        false => format!(".set .Lnamed.{name}, {name}\n"),
    };
    let lines = names.iter().map(mention);
    for line in lines.filter(|line| !known.contains(line)) {
        module.append_assembly(&line);
    }
}

/// Defines the names of ports that avr-gcc gives to assembly, and LLVM does not.
pub fn define_ports(module: &mut Module<'_>, device: Device<'_>) {
    let ccp = if device.is_reduced() { 0x3c } else { 0x34 };
    let ports = [
        ("__CCP__", ccp),
        ("__RAMPD__", port::RAMPD),
        ("__RAMPX__", port::RAMPX),
        ("__RAMPY__", port::RAMPY),
        ("__SP_H__", port::SPH),
    ];
    let statements = module.instructions().filter_map(|inst| Some(inst.callee()?.assembly()?.0));
    let text: String = statements.chain([module.assembly()]).collect();
    for (name, port) in ports.into_iter().filter(|(name, _)| text.contains(name)) {
        module.append_assembly(&format!("{name} = {port}\n"));
    }
}
