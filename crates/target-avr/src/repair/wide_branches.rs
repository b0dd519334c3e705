//! `avr-wide-branches`: branches on the flags of a comparison of more than two bytes.
//!
//! For `if (a < b)` on `long`, LLVM first makes a 0 or a 1 of the flags, and then tests that.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Block, Function, Inst, Operand, Position, Properties};
use mi_core::pass::{Context, Error, Pass};

use crate::isa::device::Device;
use crate::op::*;
use crate::reg;

/// Branches on the flags of a wide comparison, not on a truth value that is made of them.
pub const WIDE_BRANCHES: Pass =
    Pass::new("avr-wide-branches", "Branch on the flags of a wide comparison", run)
        .requiring(Properties::SSA)
        .only_for_opcodes(&[Select8]);

/// The branch for each of LLVM's condition codes. Neighbours are opposites.
const BRANCHES: [Opcode; 8] = [BREQk, BRNEk, BRGEk, BRLTk, BRSHk, BRLOk, BRMIk, BRPLk];

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    for block in function.blocks().collect::<Vec<_>>() {
        if branch_directly(function, block).is_some() {
            context.count("truth values removed");
        }
    }
    Ok(())
}

fn number(function: &Function, operand: Operand) -> Option<i64> {
    let reg = operand.reg_or_none();
    if operand.as_imm().is_some() || !reg.is_virtual() {
        return operand.as_imm().or((reg == Device(function.subtarget()).zero()).then_some(0));
    }
    let maker = function.unique_def(reg)?;
    match function.opcode(maker) {
        LDIRdK | COPY => number(function, function.operands(maker)[1]),
        CopyZero => Some(0),
        _ => None,
    }
}

/// The instruction that makes `reg`, if it is in `block` and has one reader.
fn sole_maker(function: &Function, block: Block, reg: Reg) -> Option<Inst> {
    if !reg.is_virtual() || function.single_use(reg).is_none() {
        return None;
    }
    function.unique_def(reg).filter(|&maker| function.block_of(maker) == block)
}

// cp …; t = select 1, 0, lo; cpi t, 0; brne  =>  cp …; brlo
fn branch_directly(function: &mut Function, block: Block) -> Option<()> {
    let branch =
        function.first_terminator(block).filter(|&inst| [BREQk, BRNEk].contains(&function.opcode(inst)))?;
    let sets_flags = |inst: &Inst| function.writes_reg(*inst, reg::SREG);
    let test = function
        .insts_before(branch)
        .find(sets_flags)
        .filter(|&inst| [CPIRdK, CPRdRr].contains(&function.opcode(inst)))?;
    let (mut gone, mut mask) = (vec![test], -1);
    let mut select = sole_maker(function, block, function.operands(test)[0].reg_or_none())?;
    while let opcode @ (ANDIRdK | COPY) = function.opcode(select) {
        mask &= if opcode == COPY { -1 } else { function.operands(select)[2].as_imm()? };
        gone.push(select);
        select = sole_maker(function, block, function.operands(select)[1].reg_or_none())?;
    }
    let (Select8, &[_, then, otherwise, Operand::Imm(code), ..]) =
        (function.opcode(select), function.operands(select))
    else {
        return None;
    };
    let wanted = number(function, function.operands(test)[1])?;
    let is_taken = |value: Operand| {
        Some(((number(function, value)? & mask) as u8 == wanted as u8) == (function.opcode(branch) == BREQk))
    };
    let follows = is_taken(then).filter(|&taken| is_taken(otherwise) == Some(!taken))?;

    let mut compares = Vec::new();
    for inst in
        function.insts_before(select).filter(|inst| sets_flags(inst) || function.reads_reg(*inst, reg::SREG))
    {
        compares.push(inst);
        match function.opcode(inst) {
            CPCRdRr | CPCWRdRr => {}
            CPRdRr | CPIRdK | CPWRdRr => break,
            ANDRdRr if function.uses(function.operands(inst)[0].reg_or_none()).next().is_none() => break,
            _ => return None,
        }
    }
    for &compare in compares.iter().rev() {
        function.move_inst(compare, Position::Before(test));
        let inputs: Vec<Reg> = function
            .reg_operands(compare)
            .map(|(_, operand)| operand.reg)
            .filter(|reg| reg.is_virtual())
            .collect();
        for input in inputs {
            function.clear_kills(input);
        }
    }
    function.set_opcode(branch, BRANCHES[code as usize ^ usize::from(!follows)]);
    for inst in gone.into_iter().chain([select]) {
        function.discard(inst);
    }
    Some(())
}
