//! Fields of a global that have their one value from the start or get it as `main` starts, and fields that nothing reads.
//!
//! LLVM gives up on a whole object once an array in it is indexed, so each use of Arduino's `Serial` loads the
//! addresses of its registers, and a sketch that only prints has a buffer for what it receives.
//!
//! These passes take only a local variable in no section, whose address goes nowhere but into its own accesses.

use hashbrown::HashSet;
use std::ops::Range;

use target_avr::Device;

use super::accesses::{self, Access, Field, overlap, width};
use crate::avr::facts::is_known;
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Builder, Module, Value};

/// Returns whether anything changed. No code may run before `main`, and none may call it.
pub fn fold(module: &Module<'_>, main: Value<'_>) -> bool {
    // Until then no other function runs, and interrupts are off.
    let is_quiet = |inst: &Value<'_>| {
        !inst.is_volatile()
            && !inst.has_opcode(LLVMLoad)
            && inst.callee().is_none_or(|callee| {
                callee.name().starts_with("llvm.lifetime") || callee.name().starts_with("llvm.memset")
            })
    };
    let first: HashSet<Value<'_>> = main.entry().instructions().into_iter().take_while(is_quiet).collect();
    let mut is_changed = false;
    for variable in
        module.variables().into_iter().filter(|variable| variable.is_local() && variable.section().is_empty())
    {
        let Some(accesses) = accesses::of(variable) else { continue };
        for Field { offset, stores, loads } in accesses::fields(&accesses) {
            let value = match stores[..] {
                [] => variable.initial_value(offset, loads[0].ty()),
                _ => stores.iter().find(|&store| first.contains(store)).map(|store| store.operand(0)),
            };
            let is_only = |value: &Value<'_>| {
                value.is_constant()
                    && stores.iter().all(|store| store.operand(0) == *value)
                    && loads.iter().all(|load| load.ty() == value.ty())
            };
            match value.filter(is_only) {
                Some(value) => {
                    for load in loads {
                        load.replace(value);
                    }
                }
                None if loads.is_empty() => {}
                None => continue,
            }
            for store in stores {
                store.erase();
            }
            is_changed = true;
        }
    }
    is_changed
}

/// Reads and writes only the low byte of a field whose others stay zero, such as an `int` that holds a state.
///
/// The field keeps its size, so a debugger prints it as before.
pub fn narrow(module: &mut Module<'_>, _: Device<'_>) {
    let byte = module.int(8);
    for variable in
        module.variables().into_iter().filter(|variable| variable.is_local() && variable.section().is_empty())
    {
        let Some(accesses) = accesses::of(variable) else { continue };
        for Field { offset, stores, loads } in accesses::fields(&accesses) {
            let Some(ty) =
                loads.first().map(|load| load.ty()).filter(|ty| matches!(ty.bits(), Some(16 | 32)))
            else {
                continue;
            };
            let is_small =
                |value: Value<'_>| value.ty() == ty && fits_byte(value, &mut loads.iter().copied().collect());
            if loads.iter().all(|load| load.ty() == ty)
                && variable.initial_value(offset, ty).is_some_and(is_small)
                && stores.iter().all(|store| is_small(store.operand(0)))
            {
                for load in loads {
                    let out = Builder::before(load);
                    load.replace(out.convert(out.load(byte, load.operand(0)), ty));
                }
                for store in stores {
                    let out = Builder::before(store);
                    out.store(out.convert(store.operand(0), byte), store.operand(1));
                    store.erase();
                }
            }
        }
    }
}

/// Whether `value` fits a byte if those that are `assumed` do.
fn fits_byte<'m>(value: Value<'m>, assumed: &mut HashSet<Value<'m>>) -> bool {
    const MOST_CHOICES: usize = 200;
    if value.possible_ones() <= 0xff || !assumed.insert(value) {
        return true;
    }
    let is_choice = matches!(value.opcode(), Some(LLVMPHI | LLVMSelect)) && assumed.len() < MOST_CHOICES;
    is_choice
        && value.operands().filter(|input| input.ty() == value.ty()).all(|input| fits_byte(input, assumed))
}

/// Takes the bytes that nothing reads out of each variable, and drops the writes to them.
pub fn pack(module: &mut Module<'_>, _: Device<'_>) {
    if !is_known("linked") {
        return;
    }
    let mut has_dropped = false;
    for variable in module.variables() {
        let is_plain = variable.is_local()
            && variable.section().is_empty()
            && !variable.is_read_only()
            && variable.alignment() <= 1;
        if is_plain && let Some(accesses) = accesses::of(variable) {
            has_dropped |= pack_variable(variable, accesses).unwrap_or(false);
        }
    }
    if has_dropped {
        module.run_passes("function(adce),globaldce");
    }
}

/// Says whether a write has gone.
fn pack_variable<'m>(variable: Value<'m>, accesses: Vec<Access<'m>>) -> Option<bool> {
    let size = variable.certain_size()? as i64;
    // A variable that is volatile as a whole may be there for a debugger to see.
    let is_observed = accesses.iter().all(|access| access.inst.is_volatile());
    let spans: Vec<Range<i64>> =
        accesses.iter().map(|access| span(variable, access, &accesses, size)).collect();
    if is_observed || spans.iter().any(|span| span.start < 0 || span.end > size || span.is_empty()) {
        return None;
    }
    let is_needed =
        |access: &Access<'_>| !access.is_write || access.inst.is_volatile() || access.inst.is_atomic();
    let read = join(
        accesses.iter().zip(&spans).filter(|(access, _)| is_needed(access)).map(|(_, span)| span.clone()),
    );
    let (live, dead): (Vec<_>, Vec<_>) =
        accesses.iter().zip(&spans).partition(|(_, span)| read.iter().any(|range| overlap(range, span)));
    let kept = join(live.iter().map(|&(_, span)| span.clone()));
    if kept.is_empty() || kept.iter().map(|range| range.end - range.start).sum::<i64>() == size {
        return None;
    }
    let packed = variable.pack(&kept)?;
    let mut moved: HashSet<Value<'_>> = HashSet::new();
    for (access, _) in live {
        let user = access.route.indexing.map_or(access.inst, |(step, _)| step);
        for (index, operand) in user.operands().enumerate().filter(|_| !moved.contains(&user)) {
            if let Some((_, offset)) =
                operand.ty().space().map(|_| operand.base_and_offset()).filter(|&(base, _)| base == variable)
            {
                let before: i64 =
                    kept.iter().map(|range| offset.clamp(range.start, range.end) - range.start).sum();
                user.set_operand(
                    index,
                    Builder::before(user).offset(packed, variable.module().int(16).number(before)),
                );
            }
        }
        moved.insert(user);
    }
    for (access, _) in &dead {
        access.inst.erase();
    }
    variable.erase();
    Some(!dead.is_empty())
}

/// The same bytes as ranges that are in order and apart.
fn join(ranges: impl Iterator<Item = Range<i64>>) -> Vec<Range<i64>> {
    let mut sorted: Vec<Range<i64>> = ranges.collect();
    sorted.sort_by_key(|range| range.start);
    let mut joined: Vec<Range<i64>> = Vec::new();
    for range in sorted {
        match joined.last_mut().filter(|last| range.start <= last.end) {
            Some(last) => last.end = last.end.max(range.end),
            None => joined.push(range),
        }
    }
    joined
}

/// The bytes that must stay together for `access`. Only what is known of its index bounds them, not the array's type.
fn span<'m>(variable: Value<'m>, access: &Access<'m>, all: &[Access<'m>], size: i64) -> Range<i64> {
    let Some((step, from)) = access.route.indexing else {
        return access.bytes.start..if access.bytes.end == i64::MAX { size } else { access.bytes.end };
    };
    let reach = || {
        let largest = largest_index(variable, step.operand(1), all).checked_mul(step.stride()?)?;
        access.route.offset.checked_add_unsigned(largest.checked_add(width(access.inst)?)?)
    };
    from.min(access.bytes.start)
        ..reach().filter(|_| !access.route.is_nested).unwrap_or(size).min(size).max(from + 1)
}

/// The most that `index` can be. If it is a field of the variable, as in a ring buffer, that is the most that is stored there.
fn largest_index<'m>(variable: Value<'m>, index: Value<'m>, all: &[Access<'m>]) -> u64 {
    let narrow = if index.has_opcode(LLVMZExt) { index.operand(0) } else { index };
    let stored = || {
        let field = &all
            .iter()
            .find(|access| {
                access.inst == narrow && narrow.has_opcode(LLVMLoad) && access.route.indexing.is_none()
            })?
            .bytes;
        let initial = variable.initial_value(field.start, narrow.ty())?.unsigned()?;
        let mut writes =
            all.iter().filter(|access| !access.inst.has_opcode(LLVMLoad) && overlap(&access.bytes, field));
        writes.try_fold(initial, |ones, Access { inst, bytes, .. }| match inst.has_opcode(LLVMStore) {
            true if inst.operand(0).is_null() => Some(ones),
            true => (bytes == field && inst.operand(0).ty() == narrow.ty())
                .then(|| ones | inst.operand(0).possible_ones()),
            false => (inst.callee()?.name().starts_with("llvm.memset") && inst.operand(1).is_null())
                .then_some(ones),
        })
    };
    stored().unwrap_or(u64::MAX) & index.possible_ones()
}
