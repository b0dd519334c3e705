//! Makes reads of program memory plain loads, which the optimiser can fold, share and walk with `lpm Z+`.

use target_avr::Device;

use super::constants;
use crate::avr::repair::flash::FLASH;
use crate::avr::repair::sections::PROGRAM_MEMORY;
use crate::bridge::ir::{Builder, Module, Opcode, Value};

/// Replaces the assembly of `pgm_read_byte` and its kin.
pub fn read_plainly(module: &mut Module<'_>, _: Device<'_>) {
    let statement = |inst: Value<'_>| inst.callee().filter(|_| inst.has_opcode(Opcode::LLVMCall))?.assembly();
    let statements: Vec<_> =
        module.instructions().filter_map(|inst| Some((inst, statement(inst)?))).collect();
    let has = |word: &str| statements.iter().any(|(_, (text, ..))| text.to_lowercase().contains(word));
    if !has("lpm") || has("spm") || module.variables().into_iter().any(may_be_rewritten) {
        return;
    }
    // Another file may know that one of these changes.
    for variable in module.variables().into_iter().filter(|variable| variable.is_declaration()) {
        variable.forget_constancy();
    }
    for (call, (text, constraints, _)) in statements {
        let (parts, arguments) = (call.ty().parts(), call.arguments());
        let is_plain = ["=r,z", "=r,=z,1"].contains(&&*constraints) && call.block().function().is_optimized();
        // A number may be the address of a fuse, or of code that a boot loader has just written.
        let Some(steps) = is_plain
            .then(|| steps(&text, parts[0].size()))
            .flatten()
            .filter(|_| arguments[0].number().is_none())
        else {
            continue;
        };
        let out = Builder::before(call);
        let address = arguments[0];
        let pointer = address.converted_pointer().unwrap_or(address);
        // LLVM looks through a cast of address spaces, and would take a read of RAM at this address for the same.
        let source = if is_in_table(pointer) { pointer } else { out.convert(address, module.int(16)) };
        let mut results = vec![out.load(parts[0], out.in_space(source, FLASH))];
        let word = module.int(16);
        results.extend(
            parts.get(1).map(|&ty| out.convert(out.add(out.convert(address, word), word.number(steps)), ty)),
        );
        call.replace(out.tuple(call.ty(), &results));
    }
}

/// Whether `pointer` is known to point into program memory, so that no read of RAM has a use for it.
fn is_in_table(pointer: Value<'_>) -> bool {
    let object = pointer.underlying_object();
    object.is_variable() && object.section().starts_with(".progmem")
}

/// Lets the optimiser see the reads that inlining has shown to be of a table.
pub fn expose_tables(module: &mut Module<'_>, _: Device<'_>) {
    expose(module, is_in_table);
}

/// Lets our own passes see every read's pointer, now that LLVM's optimiser is done.
pub fn expose_all(module: &mut Module<'_>, _: Device<'_>) {
    expose(module, |_| true);
}

fn expose(module: &Module<'_>, is_safe: fn(Value<'_>) -> bool) {
    for load in module
        .instructions()
        .filter(|inst| inst.has_opcode(Opcode::LLVMLoad) && inst.operand(0).ty().space() == Some(FLASH))
    {
        let pointer = load.operand(0).converted_integer().and_then(Value::converted_pointer);
        if let Some(pointer) = pointer.filter(|&pointer| is_safe(pointer)) {
            load.set_operand(0, Builder::before(load).in_space(pointer, FLASH));
        }
    }
}

/// Whether a constant looks like room that the program or a programmer fills in: it is blank, aligned like a
/// page of flash, or in a section of its own.
fn may_be_rewritten(variable: Value<'_>) -> bool {
    const SMALLEST_PAGE: u32 = 16;
    const NOT_IN_FLASH: [&str; 7] =
        ["", ".eeprom", ".fuse", ".lock", ".noinit", ".signature", "llvm.metadata"];
    let (section, Some(contents)) = (variable.section(), variable.initializer()) else { return false };
    if !section.starts_with(PROGRAM_MEMORY) {
        return variable.is_read_only()
            && !section.starts_with(constants::SECTION)
            && !NOT_IN_FLASH.contains(&&*section);
    }
    // One zero is an empty string.
    variable.alignment() >= SMALLEST_PAGE
        || contents.is_filled_with(-1)
        || contents.is_filled_with(0) && contents.ty().size() > 1
}

/// How far `text` moves Z, if all that it does is to read `bytes` in a row into its first operand.
fn steps(text: &str, bytes: u64) -> Option<i64> {
    let lines: Vec<String> = text
        .lines()
        .map(|line| line.split_whitespace().collect())
        .filter(|line: &String| !line.is_empty())
        .collect();
    let step = |(line, letter): (&String, char)| {
        let rest = line
            .strip_prefix(&format!("lpm${{0:{letter}}},"))
            .or(line.strip_prefix("lpm$0,").filter(|_| bytes == 1))?;
        ["", "+"]
            .iter()
            .position(|end| ["Z", "${1:a}"].iter().any(|name| rest.strip_prefix(name) == Some(end)))
    };
    let steps: Vec<usize> = lines.iter().zip('A'..).map(step).collect::<Option<_>>()?;
    (steps.len() as u64 == bytes && steps.split_last()?.1.iter().all(|&step| step == 1))
        .then(|| steps.iter().sum::<usize>() as i64)
}
