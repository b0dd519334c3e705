//! Lets the checker compare a function before and after allocation.
//!
//! Allocation changes two things that the checker would take for differences. Stack arguments are pushed and
//! no longer stored, so on both sides they become operands of their call. And functions [promise](super::calls)
//! each other registers, so the function before is made to keep its promises too, and a call only keeps what
//! its callee has promised.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::desc::Reg;
use mi_core::ir::{Cursor, Function, Inst, Operand, Position, Properties, RegFlags, RegOperand};
use mi_core::pass::Unit;

use crate::bytes::RETURN_ADDRESS;
use crate::isa::{Abi, Regs, is_call, kept_by, register, routines, set_clobbers, symbol_name, waived};
use crate::op::*;
use crate::{class, frame, reg, sub};

/// The function at `index` of the units before and after allocation, as the checker is to see them.
pub fn make_comparable(units: [&Unit; 2], index: usize) -> Result<[Function; 2], &'static str> {
    let [mut before, mut after] = units.map(|unit| unit.members()[index].function.clone());
    let names_return_address = |operand: &Operand| matches!(*operand, Operand::Address(address) if symbol_name(&before, address) == Some(RETURN_ADDRESS));
    if before.all_insts().flat_map(|inst| before.operands(inst)).any(names_return_address) {
        return Err("it reads its return address");
    }
    let (abi, has_frame) = (Abi::of(&after), frame::has_frame(&after));
    // Calls and returns keep their identity.
    for inst in before.all_insts().filter(|&inst| !after.is_removed(inst)).collect::<Vec<_>>() {
        if let Some(kept) = kept_by(&after, inst) {
            let kept = kept & promised(units, &after, inst, kept_by(&before, inst).unwrap_or_default());
            set_clobbers(&mut before, &abi, inst, !kept);
            set_clobbers(&mut after, &abi, inst, !kept);
        } else if after.is_inline_asm(inst) {
            // The inputs that it may overwrite are listed last. The function before says that it leaves them alone.
            for index in (before.operands(inst).len()..after.operands(inst).len()).rev() {
                after.remove_operand(inst, index);
            }
        } else if after.opcode(inst) == RET {
            let added = read_by(&after, inst) - read_by(&before, inst);
            for reg in added.bytes().map(register) {
                restore(&mut before, inst, reg);
                before.push_operand(inst, RegOperand::read(reg).with(RegFlags::IMPLICIT));
            }
        }
        // LLVM reserves Y, which our prologue saves like any other register unless it points to the frame.
        if [RET, RETI].contains(&after.opcode(inst)) && !has_frame {
            for reg in [reg::R28, reg::R29] {
                restore(&mut after, inst, reg);
                restore(&mut before, inst, reg);
            }
        }
    }
    frame::allow_for_return_address(&mut before);
    pass_stored(&mut before);
    pass_pushed(&mut after).ok_or("its pushes and pops do not match")?;
    Ok([before, after])
}

fn read_by(function: &Function, inst: Inst) -> Regs {
    let inputs = function.reg_operands(inst).filter(|(_, operand)| operand.is_use());
    inputs.map(|(_, operand)| Regs::of(operand.reg) & Regs::BYTES).collect()
}

/// The registers that the callee of `call` keeps, where the convention says `usual`.
fn promised([old, new]: [&Unit; 2], caller: &Function, call: Inst, usual: Regs) -> Regs {
    let Operand::Address(address) = caller.operands(call)[0] else { return usual };
    let name = symbol_name(caller, address).unwrap_or_default();
    let Some(index) = new.members().iter().position(|member| member.function.name == name) else {
        return routines::called_by(caller, call)
            .and_then(|routine| routine.clobbers)
            .map_or(usual, |changed| !changed);
    };
    let [before, after] = [old, new].map(|unit| &unit.members()[index].function);
    let returns = after.all_insts().filter(|&inst| after.opcode(inst) == RET);
    let added = returns.fold(Regs::BYTES, |all, ret| all & (read_by(after, ret) - read_by(before, ret)));
    (usual | added) - waived(after)
}

/// Makes `function` hand `reg` back at `ret` as it got it.
fn restore(function: &mut Function, ret: Inst, reg: Reg) {
    let (copy, entry) = (function.create_vreg(class::GPR8), function.entry().expect("it has a return"));
    Cursor::at(function, Position::Start(entry)).copy(RegOperand::def(copy), RegOperand::read(reg));
    Cursor::before(function, ret).copy(RegOperand::def(reg), RegOperand::read(copy));
}

/// The bytes that `call` takes on the stack.
fn argument_bytes(function: &Function, call: Inst) -> usize {
    let end = function
        .insts_after(call)
        .find(|&inst| function.opcode(inst) == ADJCALLSTACKUP || is_call(function, inst));
    end.and_then(|end| function.operands(end)[0].as_imm()).unwrap_or(0) as usize
}

fn pass(function: &mut Function, call: Inst, arguments: impl Iterator<Item = Reg>) {
    for argument in arguments {
        function.push_operand(call, RegOperand::read(argument).with(RegFlags::IMPLICIT));
    }
}

/// Turns the stores of arguments into copies to virtual registers, which their calls read. A copy to SP
/// becomes the pseudo that it stands for.
fn pass_stored(function: &mut Function) {
    let insts: Vec<Inst> = function.all_insts().collect();
    let markers = insts.iter().filter(|&&inst| function.opcode(inst) == ADJCALLSTACKDOWN);
    let most = markers
        .filter_map(|&inst| function.operands(inst)[0].as_imm())
        .max()
        .unwrap_or(0)
        .min(frame::MOST_BYTES);
    // Each call writes the same registers.
    function.properties -= Properties::SSA;
    let slots: Vec<Reg> = (0..most).map(|_| function.create_vreg(class::GPR8)).collect();
    let mut spent: Vec<Inst> = Vec::new();
    for inst in insts {
        match (function.opcode(inst), function.operands(inst)) {
            (opcode @ (STDSPQRr | STDWSPQRr), &[base, Operand::Imm(offset), Operand::Reg(value), ..])
                if base.reg_or_none() == reg::SP =>
            {
                let parts = if opcode == STDSPQRr { &[value.sub][..] } else { &[sub::sub_lo, sub::sub_hi] };
                for (&slot, &sub) in slots.iter().skip((offset - 1) as usize).zip(parts) {
                    Cursor::before(function, inst).copy(RegOperand::def(slot), RegOperand { sub, ..value });
                }
                spent.push(inst);
            }
            (ADJCALLSTACKDOWN, &[Operand::Imm(count), ..]) => {
                for &slot in slots.iter().take(count as usize) {
                    Cursor::before(function, inst).build(IMPLICIT_DEF).def(slot).finish();
                }
                spent.push(inst);
            }
            (ADJCALLSTACKUP, _) => spent.push(inst),
            (COPY, &[target, source, ..]) if target.reg_or_none() == reg::SP => {
                Cursor::before(function, inst).build(SPWRITE).operand(target).operand(source).finish();
                spent.push(inst);
            }
            _ if is_call(function, inst) => {
                pass(function, inst, slots.iter().copied().take(argument_bytes(function, inst)));
            }
            _ => {}
        }
    }
    for inst in spent {
        function.remove_inst(inst);
    }
}

/// The same for pushes and pops. Each block must leave the stack as it found it.
fn pass_pushed(function: &mut Function) -> Option<()> {
    for block in function.blocks().collect::<Vec<_>>() {
        let mut stack: Vec<Reg> = Vec::new();
        for inst in function.insts(block).collect::<Vec<_>>() {
            match (function.opcode(inst), function.operands(inst)) {
                (PUSHRr, &[Operand::Reg(value), ..]) => {
                    let slot = *stack.push_mut(function.create_vreg(class::GPR8));
                    Cursor::before(function, inst).copy(RegOperand::def(slot), value);
                }
                (POPRd, &[Operand::Reg(result), ..]) => {
                    Cursor::before(function, inst).copy(result, RegOperand::read(stack.pop()?));
                }
                (ADJCALLSTACKUP, &[Operand::Imm(count), ..]) => {
                    stack.truncate(stack.len().checked_sub(count as usize)?);
                }
                _ => {
                    if is_call(function, inst) {
                        pass(function, inst, stack.iter().rev().copied());
                    }
                    continue;
                }
            }
            function.remove_inst(inst);
        }
        if !stack.is_empty() {
            return None;
        }
    }
    Some(())
}
