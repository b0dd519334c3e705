//! `avr-frame`: lays the stack frame out, and writes the prologue and the epilogues.
//!
//! From the top, the stack has the arguments, the return address, the saved registers and the objects. Y
//! points just below the objects, if there are any. A call's stack arguments are pushed below that.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use hashbrown::HashMap;
use mi_core::analysis::UnitLiveness;
use mi_core::desc::Reg;
use mi_core::ir::{
    Block, Cursor, Function, Inst, InstFlags, Operand, Position, Properties, RegOperand, StackKind,
    StackObject, StackSlot,
};
use mi_core::pass::{Context, Error, Pass};

use super::registers::{self, Regs, Roles, byte, members};
use super::walk::{self, with_liveness};
use crate::chip::Chip;
use crate::device::{Device, INTERRUPT_BIT, X, Y, Z, halves, port};
use crate::isa::is_handler;
use crate::op::*;
use crate::{feature, reg};

/// Lays the stack frame out, after [`ALLOCATE`](super::ALLOCATE).
pub const FRAME: Pass = Pass::new("avr-frame", "Lay the stack frame out, and save registers", run)
    .requiring(Properties::NO_VREGS);

/// The most that a frame or the arguments of a call can take.
pub const MOST_BYTES: i64 = i16::MAX as i64;
/// More bytes of arguments than this are taken off the stack through Z.
const MOST_POPS: i64 = 8;
/// A frame up to this size is made by pushes, which is shorter than writing the stack pointer.
const MOST_PUSHES: i64 = 5;
/// LLVM counts the offsets of objects from above a return address of this size.
const LLVM_RETURN_BYTES: i64 = 2;

/// The stack object that is the low two bytes of the return address, high byte first.
pub fn return_address(function: &mut Function) -> StackSlot {
    if let Some((slot, _)) = function.stack_objects().find(|(_, own)| is_callers(own) && !own.fixed) {
        return slot;
    }
    let slot = add_spill_slot(function);
    let object = function.stack_object_mut(slot);
    (object.kind, object.offset, object.size) = (StackKind::Default, -LLVM_RETURN_BYTES, 2);
    slot
}

/// Whether the call decides where an object is: it is an argument, or the return address.
fn is_callers(object: &StackObject) -> bool {
    object.fixed || object.offset != 0
}

/// Moves the caller's objects up where the return address has a third byte, which LLVM does not count.
pub fn allow_for_return_address(function: &mut Function) {
    if Device(function.subtarget()).has_wide_program_counter() {
        let above = function.stack_objects().filter(|(_, own)| is_callers(own)).map(|(slot, _)| slot);
        above.collect::<Vec<_>>().into_iter().for_each(|slot| function.stack_object_mut(slot).offset += 1);
    }
}

pub fn add_spill_slot(function: &mut Function) -> StackSlot {
    let mut object = StackObject::default();
    (object.kind, object.size, object.alignment) = (StackKind::Spill, 1, 1);
    object.number = function.stack_objects().filter(|(_, own)| !own.fixed).count() as u32;
    function.add_stack_object(object)
}

/// The registers that `function` must save if it writes them.
pub fn owed(function: &Function) -> Regs {
    let roles = Roles::of(function);
    let returns = function.all_insts().any(|inst| [RET, RETI].contains(&function.opcode(inst)));
    match () {
        _ if !returns || ["naked", "OS_main", "OS_task"].iter().any(|name| function.attributes.has(name)) => {
            0
        }
        _ if is_handler(function) => roles.general,
        _ => roles.saved & !waived(function),
    }
}

/// The registers that the convention preserves, and that the attributes of `function` let it change.
pub fn unsaved(function: &Function) -> Regs {
    match ["OS_main", "OS_task", super::PRIVATE].map(|name| function.attributes.has(name)) {
        [true, ..] | [_, true, _] => Roles::of(function).saved,
        [.., true] => waived(function),
        _ => 0,
    }
}

/// The saved registers that the callers of `function` do not expect back. Its returns list them as results.
pub fn waived(function: &Function) -> Regs {
    let ret = function.all_insts().find(|&inst| function.opcode(inst) == RET);
    let results = ret.into_iter().flat_map(|ret| function.reg_operands(ret)).filter(|(_, own)| own.is_def());
    results.fold(0, |all, (_, own)| all | registers::bytes(own.reg))
}

/// The general registers that the instructions of `function` change, or let a callee change.
pub fn written(function: &Function) -> Regs {
    let changed = |operand: &Operand| match *operand {
        Operand::Reg(own) if own.is_def() => registers::bytes(own.reg),
        Operand::RegMask(mask) => !registers::kept_by(function, mask),
        _ => 0,
    };
    let of_inst = |inst: Inst| match (function.opcode(inst), function.operands(inst)) {
        // `tst` changes nothing.
        (ANDRdRr, &[_, a, b, ..]) if a.reg_or_none() == b.reg_or_none() => 0,
        (_, operands) => operands.iter().map(changed).fold(0, |all, own| all | own),
    };
    function.all_insts().map(of_inst).fold(0, |all, own| all | own) & Roles::of(function).general
}

/// How often each stack object is named by code.
fn mentions(function: &Function) -> HashMap<StackSlot, u64> {
    let mut counts = HashMap::new();
    for operand in
        function.all_insts().filter(|&inst| !function.is_debug(inst)).flat_map(|inst| function.operands(inst))
    {
        if let Operand::Stack(slot) = *operand {
            *counts.entry(slot).or_default() += 1;
        }
    }
    counts
}

/// Whether the code moves the stack pointer by amounts that only it knows.
fn is_dynamic(function: &Function) -> bool {
    function.all_insts().any(|inst| function.opcode(inst) == SPWRITE)
}

/// Whether Y has to point to a frame.
pub fn has_frame(function: &Function) -> bool {
    !mentions(function).is_empty() || is_dynamic(function)
}

/// What the prologue does.
struct Frame {
    roles: Roles,
    saved: Regs,
    /// For a handler: the I/O registers that it saves, each with whether its code needs it to be zero.
    ports: Option<Vec<(i64, bool)>>,
    /// The bytes of the objects, if Y points to a frame.
    size: Option<i64>,
    is_dynamic: bool,
}

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let Some(entry) = function.entry() else { return Ok(()) };
    let has_frame = has_frame(function);
    if has_frame && function.attributes.has("naked") {
        return Err(Error::new("a naked function has no stack frame for its local variables"));
    }
    let mut frame = Frame {
        roles: Roles::of(function),
        saved: (written(function) | if has_frame { registers::bytes(Y) } else { 0 }) & owed(function),
        ports: (is_handler(function) && !function.attributes.has("naked")).then(|| banks_to_save(function)),
        size: None,
        is_dynamic: is_dynamic(function),
    };
    frame.size = Some(lay_out(function, frame.pushed())).filter(|_| has_frame);
    if frame.size.is_some_and(|size| size > MOST_BYTES) {
        return Err(Error::new("its local variables take more than 32,767 bytes"));
    }
    frame.replace_objects(function);
    walk::reach_displacements(function, has_frame.then_some(Y));
    for inst in
        function.all_insts().filter(|&inst| [RET, RETI].contains(&function.opcode(inst))).collect::<Vec<_>>()
    {
        frame.leave(&mut Cursor::before(function, inst));
    }
    frame.enter(&mut Cursor::at(function, Position::Start(entry)));
    super::list_live_ins(function);
    (0..frame.saved.count_ones()).for_each(|_| context.count("registers saved"));
    Ok(())
}

/// The banks of the pointers, as far as a handler may change them or needs them to be zero.
fn banks_to_save(function: &Function) -> Vec<(i64, bool)> {
    let chip = Chip(function);
    let may_set_bank = |inst: Inst| {
        matches!(function.opcode(inst), ELPMBRdZ | ELPMWRdZ | ELPMBRdZPi | ELPMWRdZPi | INLINEASM | INLINEASM_BR)
            && (!function.is_inline_asm(inst) || function.writes_reg(inst, Z) || function.reads_reg(inst, Z))
            || function.operands(inst).iter().any(|own| {
                matches!(*own, Operand::RegMask(mask) if registers::kept_by(function, mask) & registers::bytes(Z) == 0)
            })
    };
    let mut banks = Vec::new();
    if chip.has_rampd() {
        // A callee may take Y for any pointer, though it gives it back.
        let calls = function.all_insts().any(|inst| registers::mask_of(function, inst).is_some());
        let used = written(function) | if calls || has_frame(function) { registers::bytes(Y) } else { 0 };
        banks.push((port::RAMPD, true));
        for (pointer, bank) in [(X, port::RAMPX), (Y, port::RAMPY), (Z, port::RAMPZ)] {
            if used & registers::bytes(pointer) != 0 || pointer == Z && function.all_insts().any(may_set_bank)
            {
                banks.push((bank, true));
            }
        }
    } else if chip.has_rampz() && function.all_insts().any(may_set_bank) {
        banks.push((port::RAMPZ, false));
    }
    banks
}

/// Gives each object its offset, as LLVM counts them. Returns the size of those in the frame.
fn lay_out(function: &mut Function, pushed: i64) -> i64 {
    let mentions = mentions(function);
    let mut objects: Vec<(StackSlot, u64, u64)> =
        (function.stack_objects().filter(|(_, object)| !is_callers(object)))
            .map(|(slot, object)| (slot, object.size, mentions.get(&slot).copied().unwrap_or(0)))
            .collect();
    // `ldd` reaches 63 bytes, so those with the most uses for their size come first.
    objects.sort_by(|&(_, a_size, a_uses), &(_, b_size, b_uses)| {
        (b_uses * a_size.max(1)).cmp(&(a_uses * b_size.max(1)))
    });
    let size: i64 = objects.iter().filter(|&&(.., uses)| uses > 0).map(|&(_, size, _)| size as i64).sum();
    let mut offset = -(size + pushed + LLVM_RETURN_BYTES);
    for (slot, own, uses) in objects {
        let object = function.stack_object_mut(slot);
        (object.offset, object.size) = (offset, if uses > 0 { own } else { 0 });
        offset += object.size as i64;
    }
    function.set_frame_info("isCalleeSavedInfoValid", 1);
    function.set_frame_info("stackSize", size + pushed);
    // The stack pointer is one below the last byte that was pushed.
    function.set_frame_info("offsetAdjustment", 1);
    size
}

impl Frame {
    /// The bytes between the return address and the objects.
    fn pushed(&self) -> i64 {
        i64::from(self.saved.count_ones()) + self.ports.as_ref().map_or(0, |ports| 3 + ports.len() as i64)
    }

    /// Turns objects into displacements from Y, and takes arguments off the stack.
    fn replace_objects(&self, function: &mut Function) {
        let liveness = UnitLiveness::new(function);
        let base = self.size.unwrap_or(0) + self.pushed() + LLVM_RETURN_BYTES + 1;
        for block in function.blocks().collect::<Vec<Block>>() {
            for (inst, before, _) in with_liveness(function, &liveness, block) {
                let operands = function.operands(inst);
                if function.opcode(inst) == ADJCALLSTACKUP {
                    let count = operands[0].as_imm().unwrap_or(0);
                    // An epilogue that sets the stack pointer takes them off as well.
                    let needs_stack = |own: &_| {
                        [RET, PUSHRr, CALLk, RCALLk, ICALL, EICALL, INLINEASM, SPREAD].contains(own)
                    };
                    let is_last =
                        function.insts_after(inst).map(|own| function.opcode(own)).find(needs_stack)
                            == Some(RET);
                    if !(is_last && self.size.is_some_and(|size| size > MOST_PUSHES)) {
                        self.release(&mut Cursor::before(function, inst), count);
                    }
                    function.remove_inst(inst);
                    continue;
                }
                let objects = operands.array_windows().enumerate().filter_map(|(index, pair)| match *pair {
                    [Operand::Stack(slot), Operand::Imm(offset)] => {
                        Some((index, base + function.stack_object(slot).offset + offset))
                    }
                    _ => None,
                });
                // The host puts the displacement of a debug value into its expression.
                for (index, displacement) in objects.filter(|_| !function.is_debug(inst)).collect::<Vec<_>>()
                {
                    if function.opcode(inst) == FRMIDX {
                        let pair = function.operands(inst)[0].reg_or_none();
                        copy_frame_pointer(&mut Cursor::before(function, inst), pair);
                        walk::add(function, Position::Before(inst), pair, displacement, before);
                        function.remove_inst(inst);
                    } else {
                        function.set_operand(inst, index, RegOperand::read(Y));
                        function.set_operand(inst, index + 1, displacement);
                    }
                }
            }
        }
    }

    fn release(&self, out: &mut Cursor<'_>, count: i64) {
        if self.size.is_some() && !self.is_dynamic && count > MOST_PUSHES {
            out.build(SPWRITE).def(reg::SP).read(Y).finish();
        } else if count > MOST_POPS {
            out.build(SPREAD).def(Z).read(reg::SP).finish();
            walk::add_changing_flags(out, Z, count, InstFlags::empty());
            out.build(SPWRITE).def(reg::SP).read(Z).finish();
        } else {
            (0..count).for_each(|_| _ = out.build(POPRd).def(byte(self.roles.temporary)).finish());
        }
    }

    fn enter(&self, out: &mut Cursor<'_>) {
        let flags = InstFlags::FRAME_SETUP;
        let (temporary, zero) = (byte(self.roles.temporary), byte(self.roles.zero));
        let push = |out: &mut Cursor<'_>, reg: Reg| _ = out.build(PUSHRr).read(reg).flags(flags).finish();
        let push_port = |out: &mut Cursor<'_>, port: i64| {
            out.build(INRdA).def(temporary).imm(port).flags(flags).finish();
            push(out, temporary);
        };
        if let Some(ports) = &self.ports {
            if ["interrupt", "avr_intrcc"].iter().any(|name| out.function.attributes.has(name)) {
                out.build(BSETs).imm(INTERRUPT_BIT).flags(flags).finish();
            }
            push(out, temporary);
            push_port(out, port::SREG);
            push(out, zero);
            out.build(EORRdRr).def(zero).read(zero).read(zero).flags(flags).finish();
            for &(port, is_cleared) in ports {
                push_port(out, port);
                is_cleared.then(|| out.build(OUTARr).imm(port).read(zero).flags(flags).finish());
            }
        }
        members(self.saved).for_each(|number| push(out, byte(number)));
        let Some(size) = self.size else { return };
        let pushes = if size <= MOST_PUSHES { size } else { 0 };
        (0..pushes).for_each(|_| push(out, zero));
        out.build(SPREAD).def(Y).read(reg::SP).flags(flags).finish();
        if size > pushes {
            walk::add_changing_flags(out, Y, -size, flags);
            out.build(SPWRITE).def(reg::SP).read(Y).flags(flags).finish();
        }
    }

    fn leave(&self, out: &mut Cursor<'_>) {
        let (temporary, zero) = (byte(self.roles.temporary), byte(self.roles.zero));
        let pop = |out: &mut Cursor<'_>, reg: Reg| _ = out.build(POPRd).def(reg).finish();
        let pop_port = |out: &mut Cursor<'_>, port: i64| {
            pop(out, temporary);
            out.build(OUTARr).imm(port).read(temporary).finish();
        };
        match self.size {
            Some(size) if size > MOST_PUSHES || self.is_dynamic => {
                walk::add_changing_flags(out, Y, size, InstFlags::empty());
                out.build(SPWRITE).def(reg::SP).read(Y).finish();
            }
            size => (0..size.unwrap_or(0)).for_each(|_| pop(out, temporary)),
        }
        (0..32)
            .rev()
            .filter(|&number| registers::has(self.saved, number))
            .for_each(|number| pop(out, byte(number)));
        if let Some(ports) = &self.ports {
            ports.iter().rev().for_each(|&(port, _)| pop_port(out, port));
            pop(out, zero);
            pop_port(out, port::SREG);
            pop(out, temporary);
        }
    }
}

fn copy_frame_pointer(out: &mut Cursor<'_>, pair: Reg) {
    if out.function.subtarget().has(feature::MOVW) {
        out.build(MOVWRdRr).def(pair).read(Y).finish();
    } else if let Some((low, high)) = halves(pair) {
        out.build(MOVRdRr).def(low).read(reg::R28).finish();
        out.build(MOVRdRr).def(high).read(reg::R29).finish();
    }
}
