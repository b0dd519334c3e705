//! The instructions that replace one pseudo, while their operand flags are still being worked out.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, InstFlags, Operand, Piece, RegFlags, RegOperand};

use crate::isa::Regs;
use crate::reg;
use crate::tables::TABLES;

/// What the operands of one instruction say of registers.
#[derive(Clone, Copy, Default)]
struct Touches {
    written: Regs,
    dead: Regs,
    read: Regs,
    killed: Regs,
}

impl Touches {
    #[inline(always)]
    fn add(&mut self, operand: Operand) {
        let Operand::Reg(operand) = operand else { return };
        let bytes = Regs::of(operand.reg);
        if operand.is_def() {
            self.written |= bytes;
            self.dead |= bytes.only_if(operand.is_dead());
        } else {
            self.read |= bytes.only_if(operand.reads());
            self.killed |= bytes.only_if(operand.is_kill());
        }
    }
}

/// A straight run of instructions. One buffer serves all the pseudos of a function.
pub(super) struct Code {
    pieces: Vec<Piece>,
    /// For each of `pieces`.
    touches: Vec<Touches>,
    operands: Vec<Operand>,
    /// The flags that each instruction gets.
    pub flags: InstFlags,
}

fn registers(operands: &mut [Operand]) -> impl Iterator<Item = &mut RegOperand> {
    operands
        .iter_mut()
        .filter_map(|operand| if let Operand::Reg(operand) = operand { Some(operand) } else { None })
}

impl Code {
    /// It has room for most expansions.
    pub fn new() -> Self {
        let (pieces, touches) = (Vec::with_capacity(8), Vec::with_capacity(8));
        Self { pieces, touches, operands: Vec::with_capacity(40), flags: InstFlags::empty() }
    }

    pub fn clear(&mut self) {
        self.pieces.clear();
        self.touches.clear();
        self.operands.clear();
        self.flags = InstFlags::empty();
    }

    /// Adds an instruction, with the implicit operands of its opcode. It kills SREG if it reads it.
    #[inline(always)]
    pub fn push<const N: usize>(
        &mut self,
        opcode: Opcode,
        explicit: [Operand; N],
        sreg_is_dead: impl Fn() -> bool,
    ) {
        let (desc, start) = (TABLES.desc(opcode), self.operands.len());
        let mut touches = Touches::default();
        self.operands.extend_from_slice(&explicit);
        for operand in explicit {
            touches.add(operand);
        }
        for reg in desc.implicit_defs() {
            let def = RegOperand::def(reg).with_if(RegFlags::DEAD, reg == reg::SREG && sreg_is_dead());
            self.operands.push(def.with(RegFlags::IMPLICIT).into());
            touches.add(def.into());
        }
        for reg in desc.implicit_uses() {
            let read = RegOperand::read(reg).with_if(RegFlags::KILL, reg == reg::SREG);
            self.operands.push(read.with(RegFlags::IMPLICIT).into());
            touches.add(read.into());
        }
        self.pieces.push(Piece { opcode, operands: start..self.operands.len(), accesses_memory: false });
        self.touches.push(touches);
    }

    /// Adds an operand to the last instruction.
    pub fn add(&mut self, operand: impl Into<Operand>) {
        if let (Some(piece), Some(touches)) = (self.pieces.last_mut(), self.touches.last_mut()) {
            let operand = operand.into();
            self.operands.push(operand);
            piece.operands.end += 1;
            touches.add(operand);
        }
    }

    /// Gives the last instruction the pseudo's memory operands.
    pub fn access_memory(&mut self) {
        if let Some(piece) = self.pieces.last_mut() {
            piece.accesses_memory = true;
        }
    }

    /// Whether any instruction gets the pseudo's memory operands.
    pub fn accesses_memory(&self) -> bool {
        self.pieces.iter().any(|piece| piece.accesses_memory)
    }

    /// Takes the memory operands off all instructions so far.
    pub fn forget_memory(&mut self) {
        for piece in &mut self.pieces {
            piece.accesses_memory = false;
        }
    }

    /// Lets `edit` change the register operands of the last instruction.
    pub fn edit_last(&mut self, edit: impl FnMut(&mut RegOperand)) {
        if let Some(last) = self.pieces.len().checked_sub(1) {
            self.edit(last, edit);
        }
    }

    fn edit(&mut self, index: usize, mut edit: impl FnMut(&mut RegOperand)) {
        let touches = &mut self.touches[index];
        *touches = Touches::default();
        for operand in registers(&mut self.operands[self.pieces[index].operands.clone()]) {
            edit(operand);
            touches.add((*operand).into());
        }
    }

    /// Marks the reads of what is `undefined` on entry, and returns the part of it that is never written.
    pub fn mark_undefined(&mut self, mut undefined: Regs) -> Regs {
        for index in 0..self.pieces.len() {
            self.edit(index, |operand| {
                if operand.is_use() && Regs::of(operand.reg).intersects(undefined) {
                    operand.flags |= RegFlags::UNDEF;
                }
            });
            undefined -= self.touches[index].written;
        }
        undefined
    }

    /// Takes off each kill and dead flag that is untrue.
    ///
    /// The last values of `results` are never killed, and those of `needed` are not dead either.
    pub fn drop_false_flags(&mut self, mut results: Regs, mut needed: Regs) {
        for (piece, touches) in self.pieces.iter().zip(&self.touches).rev() {
            let (not_dead, not_killed) = (needed, (results | needed) & !touches.written);
            if !(touches.dead & not_dead | touches.killed & not_killed).is_empty() {
                for operand in registers(&mut self.operands[piece.operands.clone()]) {
                    let bytes = Regs::of(operand.reg);
                    let is_dead = operand.is_dead() & !bytes.intersects(not_dead);
                    let is_kill = operand.is_kill() & !(operand.reads() & bytes.intersects(not_killed));
                    *operand = operand.with_if(RegFlags::DEAD, is_dead).with_if(RegFlags::KILL, is_kill);
                }
            }
            (results, needed) = (results & !touches.written, needed & !touches.written | touches.read);
        }
    }

    /// Puts the instructions in the place of `pseudo`. The last one takes over its id.
    pub fn replace(&self, function: &mut Function, pseudo: Inst) {
        function.expand_inst(pseudo, &self.pieces, &self.operands, self.flags);
    }
}
