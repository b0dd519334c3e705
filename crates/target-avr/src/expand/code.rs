//! The instructions that replace one pseudo, while their operand flags are still being worked out.

use std::ops::Range;

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, InstFlags, InstInfo, Operand, Position, RegFlags, RegOperand};

use crate::isa::Regs;

struct Pending {
    opcode: Opcode,
    operands: Range<usize>,
    accesses_memory: bool,
}

/// A straight run of instructions. One buffer serves all the pseudos of a function.
#[derive(Default)]
pub(super) struct Code {
    pending: Vec<Pending>,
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
        self.pending.clear();
        self.operands.clear();
        self.flags = InstFlags::empty();
        self.is_corrected = false;
    }

    /// Starts an instruction with its first `operands`.
    #[inline]
    pub fn begin(&mut self, opcode: Opcode, operands: &[Operand]) {
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        self.pending.push(Pending { opcode, operands: start..self.operands.len(), accesses_memory: false });
    }

    /// Adds an operand to the last instruction.
    #[inline]
    pub fn add(&mut self, operand: impl Into<Operand>) {
        if let Some(pending) = self.pending.last_mut() {
            self.operands.push(operand.into());
            pending.operands.end += 1;
        }
    }

    /// Gives the last instruction the pseudo's memory operands.
    pub fn access_memory(&mut self) {
        if let Some(pending) = self.pending.last_mut() {
            pending.accesses_memory = true;
        }
    }

    /// Takes the memory operands off all instructions so far.
    pub fn forget_memory(&mut self) {
        for pending in &mut self.pending {
            pending.accesses_memory = false;
        }
    }

    /// The register operands of the last instruction.
    pub fn last_registers(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        registers(&mut self.operands[self.pending.last().map_or(0..0, |pending| pending.operands.clone())])
    }

    /// Marks the reads of what is `undefined` on entry, and returns the part of it that is never written.
    pub fn mark_undefined(&mut self, mut undefined: Regs) -> Regs {
        for pending in &self.pending {
            let mut written = Regs::NONE;
            for operand in registers(&mut self.operands[pending.operands.clone()]) {
                if operand.is_def() {
                    written |= Regs::of(operand.reg);
                } else if Regs::of(operand.reg).intersects(undefined) {
                    operand.flags |= RegFlags::UNDEF;
                }
            }
            undefined -= written;
        }
        undefined
    }

    /// Takes off each kill and dead flag that is untrue.
    ///
    /// The last values of `results` are never killed, and those of `needed` are not dead either.
    pub fn drop_false_flags(&mut self, mut results: Regs, mut needed: Regs) {
        if !registers(&mut self.operands).any(|operand| operand.is_kill() | operand.is_dead()) {
            return;
        }
        for pending in self.pending.iter().rev() {
            let operands = &mut self.operands[pending.operands.clone()];
            let [mut written, mut read, mut killed] = [Regs::NONE; 3];
            for operand in registers(operands) {
                let bytes = Regs::of(operand.reg);
                if operand.is_def() {
                    written |= bytes;
                    *operand = operand.with_if(RegFlags::DEAD, operand.is_dead() & !bytes.intersects(needed));
                } else {
                    read |= bytes.only_if(operand.reads());
                    killed |= bytes.only_if(operand.is_kill());
                }
            }
            (results, needed) = (results & !written, needed & !written);
            if killed.intersects(needed | results) {
                for operand in registers(operands).filter(|operand| operand.reads()) {
                    if Regs::of(operand.reg).intersects(needed | results) {
                        operand.flags -= RegFlags::KILL;
                    }
                }
            }
            needed |= read;
        }
    }

    /// Puts the instructions in the place of `pseudo`. The last one takes over its id.
    pub fn replace(&self, function: &mut Function, pseudo: Inst) {
        let Some((last, others)) = self.pending.split_last() else { return function.remove_inst(pseudo) };
        let InstInfo { location, source_offset, .. } = *function.info(pseudo);
        for pending in others {
            let operands = &self.operands[pending.operands.clone()];
            let inst = function.insert_inst(Position::Before(pseudo), pending.opcode, operands);
            let info = function.info_mut(inst);
            (info.flags, info.location, info.source_offset) = (self.flags, location, source_offset);
            if pending.accesses_memory {
                function.share_memory(inst, pseudo);
            }
        }
        function.replace_inst(pseudo, last.opcode, &self.operands[last.operands.clone()]);
        function.info_mut(pseudo).flags = self.flags;
        if !last.accesses_memory {
            function.set_memory(pseudo, &[]);
        }
    }
}
