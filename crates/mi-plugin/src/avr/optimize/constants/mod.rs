//! Leaves constants in flash, where avr-gcc would copy them to RAM.
//!
//! A constant moves if every use of every pointer to it is in sight. Its reads become `lpm`, and calls of avr-libc go
//! to their `_P` twins. Where a pointer may be to flash or to RAM, as in `Print::write`, the constant's address gets a
//! tag that the use tests. If the device has no address to spare for that, or the use is hot, its function is copied.
//!
//! This assumes that `lpm` reaches the data and gives it at any time. So a program's own constants stay in a boot loader,
//! beside `spm`, with a linker script of the user's, and on XMEGA, where a command to the flash controller changes `lpm`.

mod entries;
mod flow;
mod library;
mod plan;

use std::collections::HashSet;

use target_avr::{Device, feature};

use self::flow::{Kind, Use};
use self::plan::Plan;
use super::cost::Goal;
use super::virtuals;
use crate::avr::facts::is_known;
use crate::avr::repair::flash::{FLASH, copy_bytes};
use crate::bridge::ir::{Block, Builder, Module, Opcode, Predicate, Value};

/// The linker puts these sections before the program's own data, which may be large.
pub const SECTION: &str = ".progmem.gcc";
/// A copy of up to so many constant bytes becomes instructions, and needs no table.
const MOST_IMMEDIATES: u64 = 8;
/// What is added to an address in flash to tell it from one in RAM.
const TAG: i64 = 0x8000;
/// What moves must end below the tag, and must not push the program's own `PROGMEM` out of the reach of `lpm`.
const MOST_MOVED: u64 = 0x6000;
const MOST_IN_FLASH: u64 = 0xc000;

fn is_movable(variable: Value<'_>) -> bool {
    let is_copied =
        |user: &Value<'_>| user.callee().is_some_and(|callee| callee.name().starts_with("llvm.memcpy."));
    let needs_table =
        variable.certain_size() > Some(MOST_IMMEDIATES) || !variable.users().iter().all(is_copied);
    variable.is_local()
        && variable.is_read_only()
        && variable.section().is_empty()
        && variable.ty().space() == Some(0)
        && needs_table
}

fn place(constant: Value<'_>) {
    constant.set_section(&format!("{SECTION}.{}", constant.name()));
}

/// Moves the constants that LLVM makes up: the tables of a `switch` or a CRC, and what a local array starts with.
pub fn move_made_up(module: &mut Module<'_>, device: Device<'_>) {
    // `lpm` reaches 64 KiB, and the boot loader of a larger part lies beyond that.
    if !device.0.has(feature::LPMX) || device.0.has(feature::ELPM) && !is_known("text-at-zero") {
        return;
    }
    let is_made_up = |variable: &Value<'_>| {
        ["switch.table.", ".crctable", "__const."].iter().any(|start| variable.name().starts_with(start))
    };
    let mut plan = Plan::new(
        module
            .variables()
            .into_iter()
            .filter(|variable| is_made_up(variable) && is_movable(*variable))
            .collect(),
        false,
    );
    plan.settle();
    carry_out(&plan);
}

fn can_move_written(module: &Module<'_>, device: Device<'_>) -> bool {
    let total = |is_counted: fn(Value<'_>) -> bool| -> u64 {
        module
            .variables()
            .into_iter()
            .filter(|&variable| is_counted(variable))
            .filter_map(Value::certain_size)
            .sum()
    };
    let writes_flash = || {
        let statements = module.instructions().filter_map(|inst| Some(inst.callee()?.assembly()?.0));
        statements.chain([module.assembly()]).any(|text| text.to_lowercase().contains("spm"))
    };
    ["linked", "text-at-zero", "usual-layout"].into_iter().all(is_known)
        && device.0.has(feature::LPMX)
        && !device.writes_low_byte_first()
        && total(is_movable) <= MOST_MOVED
        && total(|variable| variable.is_read_only()) <= MOST_IN_FLASH
        && !writes_flash()
}

/// Moves the tables of virtual functions, all or none, and says which. The caller then reads their slots from flash.
pub fn move_virtual_tables(module: &Module<'_>, device: Device<'_>) -> bool {
    let tables: Vec<Value<'_>> =
        module.variables().into_iter().filter(|variable| variable.name().starts_with("_ZTV")).collect();
    let is_for_speed = module
        .calls_of(virtuals::VIRTUAL_LOAD)
        .iter()
        .any(|call| Goal::of(call.block().function()) == Goal::Speed);
    let has_plain_reads =
        ["llvm.type.test", "llvm.public.type.test"].iter().any(|name| !module.calls_of(name).is_empty());
    let moves = crate::switches::is_enabled("avr-flash-constants")
        && tables.iter().all(|&table| virtuals::is_closed(table))
        && !has_plain_reads
        && (!is_for_speed || is_known("full-ram"))
        && can_move_written(module, device);
    for table in tables.into_iter().filter(|_| moves) {
        place(table);
    }
    moves
}

/// Moves the strings and tables of a whole program.
pub fn move_written(module: &mut Module<'_>, device: Device<'_>) {
    if !can_move_written(module, device) || !module.variables().into_iter().any(is_movable) {
        return;
    }
    library::prepare(module);
    let mut plan = Plan::new(
        module.variables().into_iter().filter(|&variable| is_movable(variable)).collect(),
        !is_known("full-ram"),
    );
    let copies = plan.specialise();
    plan.settle();
    if is_known("report") {
        report(&plan);
    }
    let unneeded = copies
        .iter()
        .rev()
        .filter(|(copy, _)| !copy.parameters().iter().any(|parameter| plan.reached.contains(parameter)));
    for &(copy, original) in unneeded {
        copy.replace_uses(original);
    }
    carry_out(&plan);
    module.run_passes("globaldce");
}

fn report(plan: &Plan<'_>) {
    for &(constant, Use { kind, user, .. }) in &plan.kept {
        let text = constant.c_string().filter(|_| constant.name().starts_with(".str"));
        let name = text.map_or(constant.name(), |text| format!("\"{}\"", text.escape_ascii()));
        let reason = match (kind, user.callee()) {
            _ if user.opcode().is_none() => "a variable holds its address".to_owned(),
            (Kind::Escape, Some(callee)) if callee.is_function() => {
                format!("it is passed to {}", callee.name())
            }
            (Kind::Escape, _) if user.has_opcode(Opcode::LLVMStore) => "its address is stored".to_owned(),
            (Kind::Escape, _) => "its address is put to a use that cannot be followed".to_owned(),
            _ if Goal::of(user.block().function()) == Goal::Speed => {
                "it is read by code for speed".to_owned()
            }
            _ => "the code that reads it also reads RAM".to_owned(),
        };
        let place =
            user.opcode().map_or(String::new(), |_| format!(", in {}", user.block().function().name()));
        eprintln!(
            "note: {name} ({} bytes) stays in RAM: {reason}{place}",
            constant.certain_size().unwrap_or(0)
        );
    }
}

fn carry_out(plan: &Plan<'_>) {
    let (tagged, uses): (HashSet<Value<'_>>, Vec<Use<'_>>) = (plan.tagged(), plan.uses().collect());
    // The rewrites change the operands, so all is decided first.
    let steps: Vec<(Use<'_>, bool, bool)> =
        uses.iter().map(|found| (*found, tagged.contains(&found.pointer), plan.needs_tag(found))).collect();
    let mut formatted: Vec<Value<'_>> = Vec::new();
    for call in uses.iter().filter(|found| found.kind == Kind::Print).map(|found| found.user) {
        let printed: Vec<usize> = uses
            .iter()
            .filter(|found| found.kind == Kind::Print && found.user == call)
            .map(|found| found.index)
            .collect();
        if !formatted.contains(&call) {
            place(library::print_from_flash(call, &printed).expect("the flow has read this format"));
            formatted.push(call);
        }
    }
    for &constant in &plan.moved {
        place(constant);
        if tagged.contains(&constant) {
            constant.offset_uses(TAG);
        }
    }
    for (Use { kind, user, index, .. }, is_tagged, is_mixed) in steps {
        if kind == Kind::Compare || kind == Kind::Twin && formatted.contains(&user) {
            continue;
        }
        let inst = if is_mixed { split_by_tag(user, index) } else { user };
        let (out, pointer) = (Builder::before(inst), inst.operand(index));
        let address =
            if is_tagged { out.offset(pointer, inst.module().int(16).number(-TAG)) } else { pointer };
        match kind {
            Kind::Read if inst.has_opcode(Opcode::LLVMLoad) => {
                inst.replace(out.load(inst.ty(), out.in_space(address, FLASH)))
            }
            Kind::Read => {
                copy_bytes(inst, out.in_space(address, FLASH));
                inst.erase();
            }
            _ => inst.set_operand(index, address),
        }
        if kind == Kind::Twin {
            library::call_twin(inst);
        }
    }
}

/// Makes `inst` run only if its operand has no tag. Returns a copy that runs if it has one.
fn split_by_tag(inst: Value<'_>, index: usize) -> Value<'_> {
    let (out, word) = (Builder::before(inst), inst.module().int(16));
    let is_tagged =
        out.compare(Predicate::LLVMIntSLT, out.convert(inst.operand(index), word), word.number(0));
    let (start, end) = (inst.block(), Block::split_before(inst));
    let arms = [(); 2].map(|()| {
        let arm = end.insert_before();
        out.go_to(arm);
        let copy = out.copy(inst);
        out.jump(end);
        copy
    });
    out.go_to(start);
    out.branch(is_tagged, arms[0].block(), arms[1].block());
    if !inst.is_unused() {
        let result = Builder::before(inst).phi(inst.ty());
        for arm in arms {
            result.add_incoming(arm, arm.block());
        }
        inst.replace_uses(result);
    }
    inst.erase();
    arms[0]
}
