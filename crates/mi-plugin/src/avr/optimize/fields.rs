//! Fields of a global that have their one value from the start or get it as `main` starts, and fields that nothing reads.
//!
//! LLVM gives up on a whole object once an array in it is indexed, so each use of Arduino's `Serial` loads the
//! addresses of its registers.

use std::collections::HashSet;
use std::ops::Range;

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Module, Value};

/// An instruction that reads or writes a variable.
struct Access<'m> {
    inst: Value<'m>,
    /// The bytes that it may touch.
    bytes: Range<i64>,
    /// Whether it is a plain load or store of just those.
    is_exact: bool,
}

/// Returns whether anything changed. No code may run before `main`, and none may call it.
pub fn fold(module: &Module<'_>, main: Value<'_>) -> bool {
    // Until then no other function runs, and interrupts are off.
    let is_quiet = |inst: &Value<'_>| {
        !inst.is_volatile()
            && !inst.has_opcode(LLVMLoad)
            && inst.callee().is_none_or(|own| {
                own.name().starts_with("llvm.lifetime") || own.name().starts_with("llvm.memset")
            })
    };
    let first: HashSet<Value<'_>> =
        main.blocks()[0].instructions().into_iter().take_while(is_quiet).collect();
    let mut is_changed = false;
    for variable in module.variables().into_iter().filter(|own| own.is_local() && own.section().is_empty()) {
        let mut accesses = Vec::new();
        if gather(variable, 0, true, &mut accesses).is_none() {
            continue;
        }
        let mut seen = HashSet::new();
        for field in accesses.iter().filter(|own| own.is_exact && seen.insert(own.bytes.clone())) {
            let overlaps =
                |own: &&Access<'_>| own.bytes.start < field.bytes.end && field.bytes.start < own.bytes.end;
            let all = || accesses.iter().filter(overlaps);
            if !all().all(|own| own.is_exact && own.bytes == field.bytes) {
                continue;
            }
            let (stores, loads): (Vec<_>, Vec<_>) =
                all().map(|own| own.inst).partition(|own| own.has_opcode(LLVMStore));
            let value = match stores[..] {
                [] => variable.initial_value(field.bytes.start, field.inst.ty()),
                _ => stores.iter().find(|own| first.contains(own)).map(|own| own.operand(0)),
            };
            let is_only = |value: &Value<'_>| {
                value.is_constant()
                    && stores.iter().all(|own| own.operand(0) == *value)
                    && loads.iter().all(|own| own.ty() == value.ty())
            };
            match value.filter(is_only) {
                Some(value) => loads.into_iter().for_each(|load| load.replace(value)),
                None if loads.is_empty() => {}
                None => continue,
            }
            stores.into_iter().for_each(Value::erase);
            is_changed = true;
        }
    }
    is_changed
}

/// Adds the accesses through `pointer`, which is `offset` into a variable, or further unless it `is_exact`.
/// Gives nothing if the address is put to another use.
fn gather<'m>(pointer: Value<'m>, offset: i64, is_exact: bool, found: &mut Vec<Access<'m>>) -> Option<()> {
    for inst in pointer.users() {
        let data = match inst.opcode() {
            Some(LLVMLoad) => Some(inst),
            Some(LLVMStore) => Some(inst.operand(0)).filter(|&own| own != pointer),
            _ => None,
        };
        let is_block = inst.callee().is_some_and(|own| own.name().starts_with("llvm.mem"));
        if data.is_some() || is_block {
            let size = data.map_or_else(|| inst.operand(2).unsigned(), |own| Some(own.ty().size()));
            let end = size.filter(|_| is_exact).map_or(i64::MAX, |own| offset.saturating_add_unsigned(own));
            let is_exact = is_exact && !is_block && !inst.is_volatile() && !inst.is_atomic();
            found.push(Access { inst, bytes: offset..end, is_exact });
            continue;
        }
        let stride = inst.stride()? as i64;
        match inst.operand(1).number() {
            Some(index) => gather(inst, offset + index * stride, is_exact, found)?,
            None if inst.only_ascends() => gather(inst, offset, false, found)?,
            None => return None,
        }
    }
    Some(())
}
