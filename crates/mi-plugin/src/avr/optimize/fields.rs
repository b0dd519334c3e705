//! Fields of a global that have their one value from the start or get it as `main` starts, and fields that nothing reads.
//!
//! LLVM gives up on a whole object once an array in it is indexed, so each use of Arduino's `Serial` loads the
//! addresses of its registers, and a sketch that only prints has a buffer for what it receives.
//!
//! Both passes take only a local variable in no section, whose address goes nowhere but into its own accesses.

use std::collections::HashSet;
use std::ops::Range;

use target_avr::Device;

use crate::avr::facts::is_known;
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Builder, Module, Value};

/// An instruction that reads or writes a variable.
struct Access<'m> {
    inst: Value<'m>,
    /// The bytes that it may touch.
    bytes: Range<i64>,
    /// Whether it is a plain load or store of just those.
    is_exact: bool,
    /// Whether it writes the variable, and does nothing else.
    is_write: bool,
    route: Route<'m>,
}

/// How an address comes from a variable.
#[derive(Clone, Copy)]
struct Route<'m> {
    /// The least that it can be.
    offset: i64,
    /// The first step by an index, and the offset that this starts from.
    indexing: Option<(Value<'m>, i64)>,
    /// Whether it has steps by more than one index.
    is_nested: bool,
}

impl Route<'_> {
    const START: Self = Self { offset: 0, indexing: None, is_nested: false };
}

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
    let first: HashSet<Value<'_>> =
        main.blocks()[0].instructions().into_iter().take_while(is_quiet).collect();
    let mut is_changed = false;
    for variable in
        module.variables().into_iter().filter(|variable| variable.is_local() && variable.section().is_empty())
    {
        let mut accesses = Vec::new();
        if gather(variable, Route::START, &mut accesses).is_none() {
            continue;
        }
        let mut seen = HashSet::new();
        for field in accesses.iter().filter(|access| access.is_exact && seen.insert(access.bytes.clone())) {
            let overlaps = |access: &&Access<'_>| {
                access.bytes.start < field.bytes.end && field.bytes.start < access.bytes.end
            };
            let all = || accesses.iter().filter(overlaps);
            if !all().all(|access| access.is_exact && access.bytes == field.bytes) {
                continue;
            }
            let (stores, loads): (Vec<_>, Vec<_>) =
                all().map(|access| access.inst).partition(|inst| inst.has_opcode(LLVMStore));
            let value = match stores[..] {
                [] => variable.initial_value(field.bytes.start, field.inst.ty()),
                _ => stores.iter().find(|store| first.contains(store)).map(|store| store.operand(0)),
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
        let mut accesses = Vec::new();
        if is_plain && gather(variable, Route::START, &mut accesses).is_some() {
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

fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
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

/// The bytes that a load, a store or an operation on a block moves.
fn width(inst: Value<'_>) -> Option<u64> {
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
