//! Every access to a variable whose address goes nowhere else.

use hashbrown::HashSet;
use std::ops::Range;

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::Value;

/// An instruction that reads or writes a variable.
pub struct Access<'m> {
    pub inst: Value<'m>,
    /// The bytes that it may touch.
    pub bytes: Range<i64>,
    /// Whether it is a plain load or store of just those.
    pub is_exact: bool,
    /// Whether it writes the variable, and does nothing else.
    pub is_write: bool,
    pub route: Route<'m>,
}

/// How an address comes from a variable.
#[derive(Clone, Copy)]
pub struct Route<'m> {
    /// The least that it can be.
    pub offset: i64,
    /// The first step by an index, and the offset that this starts from.
    pub indexing: Option<(Value<'m>, i64)>,
    /// Whether it has steps by more than one index.
    pub is_nested: bool,
}

/// Bytes of a variable that are only ever read and written together, by plain loads and stores.
pub struct Field<'m> {
    pub offset: i64,
    pub stores: Vec<Value<'m>>,
    pub loads: Vec<Value<'m>>,
}

/// Gives nothing if the address of `variable` is put to another use.
pub fn of(variable: Value<'_>) -> Option<Vec<Access<'_>>> {
    let mut found: Vec<Access<'_>> = Vec::new();
    gather(variable, Route { offset: 0, indexing: None, is_nested: false }, &mut found)?;
    Some(found)
}

pub fn fields<'m>(accesses: &[Access<'m>]) -> Vec<Field<'m>> {
    let (mut seen, mut fields) = (HashSet::new(), Vec::new());
    for first in accesses.iter().filter(|access| access.is_exact && seen.insert(access.bytes.clone())) {
        let all = || accesses.iter().filter(|access| overlap(&access.bytes, &first.bytes));
        if all().all(|access| access.is_exact && access.bytes == first.bytes) {
            let (stores, loads) =
                all().map(|access| access.inst).partition(|inst| inst.has_opcode(LLVMStore));
            fields.push(Field { offset: first.bytes.start, stores, loads });
        }
    }
    fields
}

pub fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The bytes that a load, a store or an operation on a block moves.
pub fn width(inst: Value<'_>) -> Option<u64> {
    match inst.opcode()? {
        LLVMLoad => Some(inst.ty().size()),
        LLVMStore => Some(inst.operand(0).ty().size()),
        _ => inst.operand(2).unsigned(),
    }
}

/// Adds the accesses through `pointer`. Gives nothing if the address is put to another use.
fn gather<'m>(pointer: Value<'m>, route: Route<'m>, found: &mut Vec<Access<'m>>) -> Option<()> {
    let Route { offset, indexing, .. } = route;
    for inst in pointer.users() {
        let is_single = inst.has_opcode(LLVMLoad) || inst.has_opcode(LLVMStore) && inst.operand(0) != pointer;
        let is_block = inst.callee().is_some_and(|callee| callee.name().starts_with("llvm.mem"));
        if is_single || is_block {
            let end = width(inst)
                .filter(|_| indexing.is_none())
                .map_or(i64::MAX, |size| offset.saturating_add_unsigned(size));
            let is_exact = indexing.is_none() && is_single && !inst.is_volatile() && !inst.is_atomic();
            let is_write = inst.has_opcode(LLVMStore)
                || is_block && inst.operand(1) != pointer && inst.operand(3).is_null();
            found.push(Access { inst, bytes: offset..end, is_exact, is_write, route });
            continue;
        }
        let stride = inst.stride()? as i64;
        let next = match inst.operand(1).number() {
            Some(index) => Route { offset: offset + index * stride, ..route },
            None if inst.only_ascends() => {
                Route { offset, indexing: indexing.or(Some((inst, offset))), is_nested: indexing.is_some() }
            }
            None => return None,
        };
        gather(inst, next, found)?;
    }
    Some(())
}
