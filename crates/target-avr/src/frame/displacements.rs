//! Reaches displacements that no instruction has, by moving the pointer there and back.
//!
//! That is any displacement from X or on the reduced core, and one beyond 63 in a large frame.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::desc::Reg;
use mi_core::ir::{Block, Cursor, Function, Inst, InstFlags, Operand, Position, RegOperand};

use super::Liveness;
use crate::isa::device::{Device, X, Y, Z, halves, port};
use crate::isa::{Regs, is_call};
use crate::op::*;
use crate::reg;

/// A load or a store through a pointer that it does not move.
#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    /// The register that is loaded or stored.
    data: RegOperand,
    pointer: Reg,
    offset: i64,
}

impl Access {
    fn of(function: &Function, inst: Inst) -> Option<Self> {
        let (data, pointer, offset) = match (function.opcode(inst), function.operands(inst)) {
            (LDRdPtr, &[data, pointer, ..]) | (STPtrRr, &[pointer, data, ..]) => (data, pointer, 0),
            (LDDRdPtrQ, &[data, pointer, Operand::Imm(offset), ..]) => (data, pointer, offset),
            (STDPtrQRr, &[pointer, Operand::Imm(offset), data, ..]) => (data, pointer, offset),
            _ => return None,
        };
        Some(Self { inst, data: data.as_reg()?, pointer: pointer.as_reg()?.reg, offset })
    }

    /// Writes it anew: with `offset`, or moving the pointer by `step` if that is not 0.
    fn rewrite(self, function: &mut Function, offset: i64, step: i64) {
        let (pointer, moved) =
            (Operand::from(RegOperand::read(self.pointer)), RegOperand::def(self.pointer).into());
        let data = Operand::from(self.data);
        let (opcode, operands): (_, &[Operand]) = match (self.data.is_def(), step, offset) {
            (true, 0, 0) => (LDRdPtr, &[data, pointer]),
            (true, 0, _) => (LDDRdPtrQ, &[data, pointer, offset.into()]),
            (true, ..) => (if step > 0 { LDRdPtrPi } else { LDRdPtrPd }, &[data, moved, pointer]),
            (false, 0, 0) => (STPtrRr, &[pointer, data]),
            (false, 0, _) => (STDPtrQRr, &[pointer, offset.into(), data]),
            (false, ..) => {
                (if step > 0 { STPtrPiRr } else { STPtrPdRr }, &[moved, pointer, data, step.into()])
            }
        };
        if (opcode, operands) != (function.opcode(self.inst), function.operands(self.inst)) {
            function.replace_inst(self.inst, opcode, operands);
        }
    }
}

/// `frame` is the pointer that must always come back, whether it is read or not.
pub fn reach_displacements(function: &mut Function, frame: Option<Reg>) {
    let subtarget = function.subtarget().clone();
    let device = Device(&subtarget);
    // Each block with a pointer through which it reaches too far.
    let mut far: Vec<(Block, Reg)> = Vec::new();
    for Access { inst, pointer, offset, .. } in
        function.all_insts().filter_map(|inst| Access::of(function, inst))
    {
        let place = (function.block_of(inst), pointer);
        if offset != 0 && far.last() != Some(&place) && !device.reaches(pointer, offset) {
            far.push(place);
        }
    }
    if far.is_empty() {
        return;
    }
    // No rewrite here changes what is live between blocks.
    let liveness = Liveness::new(function);
    let mut group = Vec::new();
    for pointer in [X, Y, Z] {
        let mut blocks: Vec<Block> =
            far.iter().filter(|&&(_, other)| other == pointer).map(|&(block, _)| block).collect();
        blocks.dedup();
        for block in blocks {
            for (inst, before, after) in liveness.along(function, block) {
                match Access::of(function, inst) {
                    Some(access) if access.pointer == pointer && !overlaps(access.data.reg, pointer) => {
                        group.push((access, before, after));
                    }
                    _ if !group.is_empty() && may_need(function, inst, pointer) => {
                        walk(function, device, &group, frame);
                        group.clear();
                    }
                    _ => {}
                }
            }
            walk(function, device, &group, frame);
            group.clear();
        }
    }
}

fn overlaps(a: Reg, b: Reg) -> bool {
    Regs::of(a).intersects(Regs::of(b))
}

/// Whether `inst` may read or write `pointer`.
fn may_need(function: &Function, inst: Inst, pointer: Reg) -> bool {
    function.reg_operands(inst).any(|(_, operand)| overlaps(operand.reg, pointer))
        || function.is_inline_asm(inst)
        || is_call(function, inst)
}

/// Serves accesses between which nothing else needs their pointer.
fn walk(function: &mut Function, device: Device<'_>, group: &[(Access, Regs, Regs)], frame: Option<Reg>) {
    let mut at = 0;
    for (index, &(access, before, after)) in group.iter().enumerate() {
        let Access { inst, pointer, offset, .. } = access;
        let reaches = |distance: i64| distance == 0 || device.reaches(pointer, distance);
        let coming = group[index + 1..].iter().map(|(access, ..)| access.offset);
        let mut step = 0;
        if offset == at - 1 && !reaches(1) {
            (at, step) = (offset, -1);
        } else if !reaches(offset - at) {
            // As little as will do for those that follow, so that `adiw` may serve.
            let near = coming.clone().take_while(|next| (next - offset).abs() < 32).fold(offset, i64::max);
            let target = if reaches(63) { (near - 63).max(0) } else { offset };
            add(function, Position::Before(inst), pointer, target - at, before);
            at = target;
        }
        if step == 0 && !reaches(1) && coming.clone().next() == Some(at + 1) {
            step = 1;
        }
        if index + 1 == group.len() && (frame == Some(pointer) || after.intersects(Regs::of(pointer))) {
            add(function, Position::After(inst), pointer, -at, after);
        }
        access.rewrite(function, offset - at, step);
        at += step.max(0);
    }
}

/// Adds `amount` to `pair`, and changes nothing else that is `live`.
pub fn add(function: &mut Function, position: Position, pair: Reg, amount: i64, live: Regs) {
    let temporary = Device(function.subtarget()).temporary();
    let keeps_flags = amount != 0 && live.intersects(Regs::FLAGS);
    let keeps_temporary = keeps_flags && live.intersects(Regs::of(temporary));
    let mut out = match position {
        Position::Before(inst) | Position::After(inst) => Cursor::at(function, position).located_like(inst),
        _ => Cursor::at(function, position),
    };
    if keeps_temporary {
        out.build(PUSHRr).read(temporary).finish();
    }
    if keeps_flags {
        out.build(INRdA).def(temporary).imm(port::SREG).finish();
    }
    add_changing_flags(&mut out, pair, amount, InstFlags::empty());
    if keeps_flags {
        out.build(OUTARr).imm(port::SREG).read(temporary).finish();
    }
    if keeps_temporary {
        out.build(POPRd).def(temporary).finish();
    }
}

pub fn add_changing_flags(out: &mut Cursor<'_>, pair: Reg, amount: i64, flags: InstFlags) {
    let is_short =
        Device(out.function.subtarget()).has_word_immediates() && [reg::R25R24, X, Y, Z].contains(&pair);
    match amount {
        0 => {}
        -63..=63 if is_short => {
            let opcode = if amount > 0 { ADIWRdK } else { SBIWRdK };
            out.build(opcode).def(pair).read(pair).imm(amount.abs()).flags(flags).finish();
        }
        _ => {
            let (low, high) = halves(pair).expect("a pair");
            out.build(SUBIRdK).def(low).read(low).imm(-amount & 0xff).flags(flags).finish();
            out.build(SBCIRdK).def(high).read(high).imm(-amount >> 8 & 0xff).flags(flags).finish();
        }
    }
}
