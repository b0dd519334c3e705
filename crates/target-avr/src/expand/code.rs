//! The instructions that replace one pseudo, while their operand flags are still being worked out.

use std::ops::Range;

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, InstFlags, InstInfo, Operand, Position, RegFlags, RegOperand};

use crate::device::{Units, units};

struct Step {
    opcode: Opcode,
    operands: Range<usize>,
    accesses_memory: bool,
}

/// A straight run of instructions. One buffer serves all the pseudos of a function.
#[derive(Default)]
pub(super) struct Code {
    steps: Vec<Step>,
    operands: Vec<Operand>,
    /// The flags that each instruction gets.
    pub flags: InstFlags,
    /// Whether it departs from LLVM's, which is reported for each pseudo.
    pub is_corrected: bool,
}

fn registers(operands: &mut [Operand]) -> impl Iterator<Item = &mut RegOperand> {
    operands
        .iter_mut()
        .filter_map(|operand| if let Operand::Reg(operand) = operand { Some(operand) } else { None })
}

impl Code {
    pub fn clear(&mut self) {
        self.steps.clear();
        self.operands.clear();
        self.flags = InstFlags::empty();
        self.is_corrected = false;
    }

    /// Starts an instruction.
    pub fn begin(&mut self, opcode: Opcode) {
        let start = self.operands.len();
        self.steps.push(Step { opcode, operands: start..start, accesses_memory: false });
    }

    /// Adds an operand to the last instruction.
    #[inline]
    pub fn add(&mut self, operand: impl Into<Operand>) {
        if let Some(step) = self.steps.last_mut() {
            self.operands.push(operand.into());
            step.operands.end += 1;
        }
    }

    /// Gives the last instruction the pseudo's memory operands.
    pub fn access_memory(&mut self) {
        if let Some(step) = self.steps.last_mut() {
            step.accesses_memory = true;
        }
    }

    /// Takes the memory operands off all instructions so far.
    pub fn forget_memory(&mut self) {
        self.steps.iter_mut().for_each(|step| step.accesses_memory = false);
    }

    /// The register operands of the last instruction.
    pub fn last_registers(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        registers(&mut self.operands[self.steps.last().map_or(0..0, |step| step.operands.clone())])
    }

    /// Marks the reads of what is `undefined` on entry, and returns the part of it that is never written.
    pub fn mark_undefined(&mut self, mut undefined: Units) -> Units {
        for step in &self.steps {
            let mut written = 0;
            for operand in registers(&mut self.operands[step.operands.clone()]) {
                if operand.is_def() {
                    written |= units(operand.reg);
                } else if units(operand.reg) & undefined != 0 {
                    operand.flags |= RegFlags::UNDEF;
                }
            }
            undefined &= !written;
        }
        undefined
    }

    /// Takes off each kill and dead flag that is untrue.
    ///
    /// The last values of `results` are never killed, and those of `needed` are not dead either.
    pub fn drop_false_flags(&mut self, mut results: Units, mut needed: Units) {
        for step in self.steps.iter().rev() {
            let operands = &mut self.operands[step.operands.clone()];
            let (mut written, mut read) = (0, 0);
            for operand in registers(operands).filter(|operand| operand.is_def()) {
                let bytes = units(operand.reg);
                written |= bytes;
                if bytes & needed != 0 {
                    operand.flags -= RegFlags::DEAD;
                }
            }
            (results, needed) = (results & !written, needed & !written);
            for operand in registers(operands).filter(|operand| operand.reads()) {
                let bytes = units(operand.reg);
                read |= bytes;
                if bytes & (needed | results) != 0 {
                    operand.flags -= RegFlags::KILL;
                }
            }
            needed |= read;
        }
    }

    /// Puts the instructions in the place of `pseudo`.
    pub fn replace(&self, function: &mut Function, pseudo: Inst) {
        let InstInfo { location, source_offset, .. } = *function.info(pseudo);
        for step in &self.steps {
            let operands = &self.operands[step.operands.clone()];
            let inst = function.insert_inst(Position::Before(pseudo), step.opcode, operands);
            let info = function.info_mut(inst);
            (info.flags, info.location, info.source_offset) = (self.flags, location, source_offset);
            if step.accesses_memory {
                function.share_memory(inst, pseudo);
            }
        }
        function.remove_inst(pseudo);
    }
}
