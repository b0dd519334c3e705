//! `avr-frame`: writes the prologue and the epilogues, and turns stack objects into displacements from Y.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::desc::Reg;
use mi_core::ir::{Block, Cursor, Function, Inst, InstFlags, Operand, Position, Properties, RegOperand};
use mi_core::pass::{Context, Error, Pass};

use super::Liveness;
use super::displacements::{add, add_changing_flags, reach_displacements};
use super::layout::Frame;
use crate::isa::device::{INTERRUPT_BIT, Y, Z, halves, port};
use crate::isa::{Byte, Regs, register};
use crate::op::*;
use crate::{feature, reg};

/// Lays the stack frame out, after [`ALLOCATE`](crate::ALLOCATE).
pub const FRAME: Pass = Pass::new("avr-frame", "Lay the stack frame out, and save registers", run)
    .requiring(Properties::NO_VREGS);

/// More bytes of arguments than this are taken off the stack through Z.
const MOST_POPS: i64 = 8;
/// A frame up to this size is made by pushes, which is shorter than writing the stack pointer.
const MOST_PUSHES: i64 = 5;

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let Some(entry) = function.entry() else { return Ok(()) };
    let frame = Frame::lay_out(function)?;
    frame.replace_objects(function);
    reach_displacements(function, frame.size.map(|_| Y));
    let returns = function.all_insts().filter(|&inst| matches!(function.opcode(inst), RET | RETI));
    for inst in returns.collect::<Vec<_>>() {
        frame.leave(&mut Cursor::before(function, inst));
    }
    frame.enter(&mut Cursor::at(function, Position::Start(entry)));
    list_live_ins(function);
    context.add("registers saved", frame.saved.count().into());
    Ok(())
}

/// Gives each block the list of the byte registers and flags that are live into it.
pub fn list_live_ins(function: &mut Function) {
    let liveness = Liveness::new(function);
    for block in function.blocks().collect::<Vec<_>>() {
        let live = liveness.live_in(block);
        let regs = live.bytes().map(register).chain(live.intersects(Regs::FLAGS).then_some(reg::SREG));
        function.block_mut(block).live_ins = regs.map(Into::into).collect();
    }
}

fn push(out: &mut Cursor<'_>, source: Byte) {
    out.build(PUSHRr).read(register(source)).flags(InstFlags::FRAME_SETUP).finish();
}

fn pop(out: &mut Cursor<'_>, target: Byte) {
    out.build(POPRd).def(register(target)).finish();
}

impl Frame {
    /// Turns objects into displacements from Y, and takes arguments off the stack.
    fn replace_objects(&self, function: &mut Function) {
        let has_address = function.all_insts().any(|inst| function.opcode(inst) == FRMIDX);
        let liveness = has_address.then(|| Liveness::new(function));
        for block in function.blocks().collect::<Vec<Block>>() {
            // Only the sum for an address has to know what is live.
            let mut addresses = Vec::new();
            if let Some(liveness) = &liveness
                && function.insts(block).any(|inst| function.opcode(inst) == FRMIDX)
            {
                addresses = liveness.along(function, block);
                addresses.retain(|&(inst, ..)| function.opcode(inst) == FRMIDX);
            }
            let mut live_before = addresses.into_iter().map(|(_, before, _)| before);
            // The host puts the displacement of a debug value into its expression.
            for inst in function.code(block).collect::<Vec<_>>() {
                if function.opcode(inst) == ADJCALLSTACKUP {
                    self.release_arguments(function, inst);
                    continue;
                }
                for index in 1..function.operands(inst).len() {
                    let [Operand::Stack(slot), Operand::Imm(offset), ..] =
                        function.operands(inst)[index - 1..]
                    else {
                        continue;
                    };
                    let displacement = self.displacement(function.stack_object(slot)) + offset;
                    if function.opcode(inst) == FRMIDX {
                        let pair = function.operands(inst)[0].reg_or_none();
                        let live = live_before.next().expect("liveness for each address");
                        copy_frame_pointer(&mut Cursor::before(function, inst), pair);
                        add(function, Position::Before(inst), pair, displacement, live);
                        function.remove_inst(inst);
                    } else {
                        function.set_operand(inst, index - 1, RegOperand::read(Y));
                        function.set_operand(inst, index, displacement);
                    }
                }
            }
        }
    }

    /// Replaces the `marker` after a call by the code that takes its arguments off the stack.
    fn release_arguments(&self, function: &mut Function, marker: Inst) {
        let count = function.operands(marker)[0].as_imm().unwrap_or(0);
        let mut opcodes = function.insts_after(marker).map(|inst| function.opcode(inst));
        let is_last = opcodes
            .find(|opcode| [RET, PUSHRr, CALLk, RCALLk, ICALL, EICALL, INLINEASM, SPREAD].contains(opcode))
            == Some(RET);
        drop(opcodes);
        let mut out = Cursor::before(function, marker);
        if is_last && self.size.is_some_and(|size| size > MOST_PUSHES) {
            // The epilogue sets the stack pointer, and so takes them off as well.
        } else if self.size.is_some() && !self.is_dynamic && count > MOST_PUSHES {
            out.build(SPWRITE).def(reg::SP).read(Y).finish();
        } else if count > MOST_POPS {
            out.build(SPREAD).def(Z).read(reg::SP).finish();
            add_changing_flags(&mut out, Z, count, InstFlags::empty());
            out.build(SPWRITE).def(reg::SP).read(Z).finish();
        } else {
            for _ in 0..count {
                pop(&mut out, self.abi.temporary);
            }
        }
        function.remove_inst(marker);
    }

    fn enter(&self, out: &mut Cursor<'_>) {
        let (flags, temporary, zero) = (InstFlags::FRAME_SETUP, self.abi.temporary, register(self.abi.zero));
        let push_port = |out: &mut Cursor<'_>, port: i64| {
            out.build(INRdA).def(register(temporary)).imm(port).flags(flags).finish();
            push(out, temporary);
        };
        if let Some(banks) = &self.banks {
            if ["interrupt", "avr_intrcc"].iter().any(|name| out.function.attributes.has(name)) {
                out.build(BSETs).imm(INTERRUPT_BIT).flags(flags).finish();
            }
            push(out, temporary);
            push_port(out, port::SREG);
            push(out, self.abi.zero);
            out.build(EORRdRr).def(zero).read(zero).read(zero).flags(flags).finish();
            for bank in banks {
                push_port(out, bank.port);
                if bank.is_cleared {
                    out.build(OUTARr).imm(bank.port).read(zero).flags(flags).finish();
                }
            }
        }
        for saved in self.saved.bytes() {
            push(out, saved);
        }
        let Some(size) = self.size else { return };
        let pushes = if size <= MOST_PUSHES { size } else { 0 };
        for _ in 0..pushes {
            push(out, self.abi.zero);
        }
        out.build(SPREAD).def(Y).read(reg::SP).flags(flags).finish();
        if size > pushes {
            add_changing_flags(out, Y, -size, flags);
            out.build(SPWRITE).def(reg::SP).read(Y).flags(flags).finish();
        }
    }

    fn leave(&self, out: &mut Cursor<'_>) {
        let (size, temporary) = (self.size.unwrap_or(0), self.abi.temporary);
        if size > MOST_PUSHES || self.is_dynamic {
            add_changing_flags(out, Y, size, InstFlags::empty());
            out.build(SPWRITE).def(reg::SP).read(Y).finish();
        } else {
            for _ in 0..size {
                pop(out, temporary);
            }
        }
        for saved in (0..32).rev().filter(|&number| self.saved.has(number)) {
            pop(out, saved);
        }
        let pop_port = |out: &mut Cursor<'_>, port: i64| {
            pop(out, temporary);
            out.build(OUTARr).imm(port).read(register(temporary)).finish();
        };
        if let Some(banks) = &self.banks {
            for bank in banks.iter().rev() {
                pop_port(out, bank.port);
            }
            pop(out, self.abi.zero);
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
