//! `register char command asm("r3");` outside functions, and `-ffixed-r3`: LLVM's back end for AVR has neither.

use std::collections::BTreeSet;

use target_avr::Device;

use crate::avr::loops::successors;
use crate::avr::notes;
use crate::bridge::ir::{Builder, Module, Opcode, Type, Value};

/// The attribute that lists the registers which the code of a function leaves alone.
const FIXED: &str = "avr-fixed-registers";
/// The others hold arguments or pointers, or are changed by the routines of libgcc.
const AVAILABLE: std::ops::RangeInclusive<u32> = 2..=17;

fn number(name: &str) -> Option<u32> {
    name.trim_start_matches(['r', 'R']).parse().ok()
}

/// Makes each access a statement of assembly. The front end has left a declaration under the register's name.
pub fn access(module: &mut Module<'_>, device: Device<'_>) {
    for (name, _) in notes::read(module, "fixed") {
        let variable = module.variable(&name).or_else(|| module.variable(&format!("\x01{name}")));
        if let (Some(variable), Some(first)) = (variable, number(&name)) {
            rewrite(variable, first.into(), device);
        }
    }
}

/// Replaces the accesses through `pointer`, which stands for the register with the number `first`.
fn rewrite(pointer: Value<'_>, first: i64, device: Device<'_>) {
    for user in pointer.users() {
        let is_copy = user.callee().is_some_and(|callee| callee.name().starts_with("llvm.memcpy."));
        let copied = is_copy
            .then(|| user.operand(2).unsigned())
            .flatten()
            .map(|bytes| user.module().int(8 * bytes as u32));
        match (user.opcode(), user.steps(), copied) {
            (_, Some((offset, 0)), _) => rewrite(user, first + offset, device),
            (Some(Opcode::LLVMLoad), ..) => user.replace(transfer(user, first, user.ty(), None, device)),
            (Some(Opcode::LLVMStore), ..) if user.operand(0) != pointer => {
                transfer(user, first, user.operand(0).ty(), Some(user.operand(0)), device);
                user.erase();
            }
            (_, _, Some(ty)) if user.operand(0) == pointer => {
                transfer(user, first, ty, Some(Builder::before(user).load(ty, user.operand(1))), device);
                user.erase();
            }
            (_, _, Some(ty)) => {
                Builder::before(user).store(transfer(user, first, ty, None, device), user.operand(0));
                user.erase();
            }
            (Some(_), ..) => user.error("a global register variable has no address"),
            (None, ..) => {}
        }
    }
}

/// Reads or writes registers before `place`. Two bytes move at once where they can, since a handler may change them.
fn transfer<'m>(
    place: Value<'m>,
    first: i64,
    ty: Type<'m>,
    written: Option<Value<'m>>,
    device: Device<'_>,
) -> Value<'m> {
    let (out, module, bytes) = (Builder::before(place), place.module(), ty.size() as u32);
    let (step, mnemonic) =
        if device.has_movw() && first % 2 == 0 && bytes % 2 == 0 { (2, "movw") } else { (1, "mov") };
    let (piece, whole) = (module.int(8 * step), module.int(8 * bytes));
    let mut value = whole.number(0);
    for byte in (0..bytes).step_by(step as usize) {
        let register = first + i64::from(byte);
        if written.is_some_and(Value::is_null) {
            let text: Vec<String> = (register..register + i64::from(step))
                .map(|number| format!("mov r{number}, __zero_reg__"))
                .collect();
            out.assembly((&text.join("\n"), "", true), module.tuple(&[]), &[]);
        } else if let Some(written) = written {
            let part = out.convert(out.lshr(out.convert(written, whole), 8 * byte), piece);
            out.assembly((&format!("{mnemonic} r{register}, $0"), "r", true), module.tuple(&[]), &[part]);
        } else {
            let part = out.assembly((&format!("{mnemonic} $0, r{register}"), "=r", true), piece, &[]);
            value = out.or(out.shl(out.convert(part, whole), 8 * byte), value);
        }
    }
    out.convert(value, ty)
}

/// Keeps every function out of the registers that any part of the module has set aside.
pub fn reserve(module: &mut Module<'_>, _: Device<'_>) {
    let mut fixed: BTreeSet<u32> = BTreeSet::new();
    for (name, bytes) in notes::read(module, "fixed") {
        match number(&name)
            .filter(|&first| AVAILABLE.contains(&first) && AVAILABLE.contains(&(first + bytes - 1)))
        {
            Some(first) => fixed.extend(first..first + bytes),
            None => {
                if let Some(function) = module.definitions().next() {
                    function.error(&format!("`{name}` cannot be set aside; only r2 to r17 can"));
                }
            }
        }
    }
    if !fixed.is_empty() {
        share_reads(module);
    }
    let list = fixed.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    for function in module.definitions().filter(|_| !fixed.is_empty()) {
        function.set_attribute(FIXED, &list);
    }
}

/// Drops a read of a register that has just been read. avr-gcc does not take these variables for volatile either.
fn share_reads(module: &Module<'_>) {
    let text = |inst: Value<'_>| {
        let (text, constraints, _) = inst.callee()?.assembly()?;
        (constraints == "=r" && (text.starts_with("mov $0, r") || text.starts_with("movw $0, r")))
            .then_some(text)
    };
    for function in module.definitions() {
        let blocks = function.blocks();
        for (read, wanted) in function.instructions().into_iter().filter_map(|inst| Some((inst, text(inst)?)))
        {
            let mut earlier: Vec<Value<'_>> =
                read.block().instructions().into_iter().take_while(|&inst| inst != read).collect();
            let mut entries =
                blocks.iter().filter(|&&block| successors(block).any(|next| next == read.block()));
            if let (Some(&only), None) = (entries.next(), entries.next()) {
                earlier.splice(..0, only.instructions().into_iter().filter(|_| only != read.block()));
            }
            let mut quiet =
                earlier.into_iter().rev().take_while(|&inst| inst.callee().is_none() || text(inst).is_some());
            if let Some(same) =
                quiet.find(|&inst| text(inst).as_ref() == Some(&wanted) && inst.ty() == read.ty())
            {
                read.replace(same);
            }
        }
    }
}
