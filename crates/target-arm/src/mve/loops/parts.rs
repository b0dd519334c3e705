//! Finding the instructions that make up a hardware loop.
//!
//! Instruction selection writes this shape, with copies anywhere between the parts:
//!
//! ```text
//!     %start = t2DoLoopStart %count       or      %start = t2WhileLoopSetup %count
//!                                                 t2WhileLoopStart %start, %exit
//!   header:
//!     %counter = PHI %start, %next
//!     %next = t2LoopDec %counter, 1
//!     t2LoopEnd %next, %header
//! ```

use mi_core::analysis::{Loop, Loops};
use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Inst, RegOperand};

use crate::mve::{copied, operands, result, value};
use crate::op;

/// Bounds the walk through copies, which in a broken function may form a ring.
const LONGEST_COPY_CHAIN: usize = 64;

/// A loop with one way in and one way round.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub id: Loop,
    pub header: Block,
    pub latch: Block,
    pub entering: Block,
}

impl Shape {
    pub fn of(function: &Function, loops: &Loops, id: Loop) -> Option<Self> {
        let (latch, entering) = (loops.latch(function, id)?, loops.entering_block(function, id)?);
        Some(Self { id, header: loops.header(id), latch, entering })
    }
}

/// A PHI in the header of a loop.
#[derive(Clone, Copy)]
pub(super) struct Carried {
    pub phi: Inst,
    pub result: Reg,
    /// The value on entry, with its operand index.
    pub first: (usize, Reg),
    /// The value from the latch, with its operand index.
    pub next: (usize, Reg),
}

impl Carried {
    /// The PHI that `reg` is a copy of.
    pub fn leading_to(function: &Function, shape: Shape, reg: Reg) -> Option<Self> {
        let is_header_phi =
            |&inst: &Inst| function.opcode(inst) == op::PHI && function.block_of(inst) == shape.header;
        let phi = origin(function, reg).filter(is_header_phi)?;
        let input = |from: Block| {
            let (index, input, _) = function.phi_inputs(phi).find(|&(_, _, block)| block == from)?;
            Some((index, value(input)?))
        };
        let (first, next) = (input(shape.entering)?, input(shape.latch)?);
        let has_two_inputs = function.phi_inputs(phi).count() == 2;
        has_two_inputs.then_some(Self { phi, result: result(function, phi)?, first, next })
    }
}

/// The branch that skips a while loop when its count is zero.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub inst: Inst,
    pub exit: Block,
}

/// `t2DoLoopStart`, `t2WhileLoopSetup` or `t2WhileLoopStartLR`, which is its own guard.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub inst: Inst,
    pub result: Reg,
    pub count: RegOperand,
    pub guard: Option<Guard>,
}

impl Start {
    fn of(function: &Function, inst: Inst) -> Option<Self> {
        let (result, [_, count]) = (result(function, inst)?, operands(function, inst)?);
        let guard = match function.opcode(inst) {
            op::t2DoLoopStart => None,
            op::t2WhileLoopSetup => {
                let mut readers = Readers::of(function, result).others.into_iter();
                readers.find(|&reader| function.opcode(reader) == op::t2WhileLoopStart)
            }
            op::t2WhileLoopStartLR => Some(inst),
            _ => return None,
        };
        let guard = match guard {
            Some(inst) => Some(Guard { inst, exit: branch_target(function, inst)? }),
            None => None,
        };
        Some(Self { inst, result, count: count.as_reg()?, guard })
    }
}

/// The parts of a hardware loop.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub start: Start,
    pub counter: Carried,
    /// `t2LoopDec`, or the end itself once they are merged.
    pub decrement: Inst,
    /// The counter as the decrement reads it.
    pub minuend: RegOperand,
    pub step: u8,
    /// The result of the decrement.
    pub decremented: Reg,
    pub end: Inst,
    /// The counter as the end tests it.
    pub tested: RegOperand,
}

impl Parts {
    /// Follows `end` back to the start of its loop, or says which part is missing.
    pub fn find(function: &Function, shape: Shape, end: Inst) -> Result<Self, &'static str> {
        let (decrement, tested) = decrement_of(function, end).ok_or("its end does not test a decrement")?;
        let (decremented, minuend, step) =
            read_decrement(function, decrement).ok_or("its decrement has unusual operands")?;
        let counter = value(minuend).and_then(|reg| Carried::leading_to(function, shape, reg));
        let counter = counter.ok_or("its counter is not a PHI in its header")?;
        let start = origin(function, counter.first.1).and_then(|inst| Start::of(function, inst));
        let start = start.ok_or("its counter does not come from a loop start that is still to be lowered")?;
        // A compare may have to go before each branch.
        let leads = |inst: Inst| function.first_terminator(function.block_of(inst)) == Some(inst);
        if !leads(end) || start.guard.is_some_and(|guard| !leads(guard.inst)) {
            return Err("its end or its guard is not the first terminator of its block");
        }
        Ok(Self { start, counter, decrement, minuend, step, decremented, end, tested })
    }

    pub fn is_merged(&self) -> bool {
        self.decrement == self.end
    }
}

/// The hardware-loop end in `block` that branches to `header`.
pub(super) fn end_in(function: &Function, block: Block, header: Block) -> Option<Inst> {
    let first = function.first_terminator(block)?;
    let mut terminators = std::iter::once(first).chain(function.insts_after(first));
    terminators.find(|&inst| is_end(function, inst) && branch_target(function, inst) == Some(header))
}

pub(super) fn is_end(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), op::t2LoopEnd | op::t2LoopEndDec)
}

fn branch_target(function: &Function, inst: Inst) -> Option<Block> {
    function.explicit_operands(inst).last()?.as_block()
}

fn decrement_of(function: &Function, end: Inst) -> Option<(Inst, RegOperand)> {
    if function.opcode(end) == op::t2LoopEndDec {
        return Some((end, RegOperand::read(result(function, end)?)));
    }
    let tested = function.reg_operand(end, 0)?;
    let decrement = origin(function, value(tested)?)?;
    (function.opcode(decrement) == op::t2LoopDec).then_some((decrement, tested))
}

fn read_decrement(function: &Function, inst: Inst) -> Option<(Reg, RegOperand, u8)> {
    let [_, minuend, step] = operands(function, inst)?;
    let step = if is_end(function, inst) { 1 } else { step.as_imm()?.try_into().ok()? };
    Some((result(function, inst)?, minuend.as_reg()?, step))
}

/// The instruction that makes the value of `reg`, looking through copies.
pub(super) fn origin(function: &Function, reg: Reg) -> Option<Inst> {
    let source = |&inst: &Inst| function.unique_def(copied(function, inst)?);
    std::iter::successors(function.unique_def(reg), source).take(LONGEST_COPY_CHAIN).last()
}

/// The instructions that read a value or a copy of it.
#[derive(Default)]
pub(super) struct Readers {
    pub copies: Vec<Inst>,
    pub others: Vec<Inst>,
}

impl Readers {
    /// The readers of `reg`, which a COPY does not define.
    pub fn of(function: &Function, reg: Reg) -> Self {
        let (mut readers, mut work) = (Self::default(), vec![reg]);
        while let Some(reg) = work.pop() {
            for read in function.uses(reg) {
                let is_copied = read.index == 1 && copied(function, read.inst).is_some();
                match result(function, read.inst).filter(|_| is_copied) {
                    Some(copy) => {
                        readers.copies.push(read.inst);
                        work.push(copy);
                    }
                    None => readers.others.push(read.inst),
                }
            }
        }
        readers
    }
}
