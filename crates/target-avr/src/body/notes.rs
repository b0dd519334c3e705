//! Debug instructions, which follow the values that they describe.
//!
//! LLVM ends a variable's location where its register is overwritten, so a note only has to be true where
//! it stands.

use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, Operand, RegOperand};
use smallvec::SmallVec;

use super::Block;
use crate::isa::{Asm, Byte, Constant, Regs, byte};
use crate::op;

/// Where one byte of a variable is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    Register(Byte),
    Constant(u8),
    Lost,
}

/// A debug instruction.
#[derive(Clone)]
pub struct Note {
    /// The index of the item that it stands before. One beyond the last stands for the block's end.
    pub position: usize,
    /// Each byte of each register operand, lowest first, with the index of the operand.
    pub bytes: SmallVec<[(u32, Whereabouts); 2]>,
    pub(super) origin: Inst,
}

impl Note {
    pub(super) fn read(function: &Function, origin: Inst, position: usize) -> Self {
        let bytes = function.reg_operands(origin).flat_map(|(index, operand)| {
            Regs::of(operand.reg).bytes().map(move |byte| (index as u32, Whereabouts::Register(byte)))
        });
        Self { position, bytes: bytes.collect(), origin }
    }

    /// The registers that hold its bytes.
    pub fn registers(&self) -> Regs {
        let held = |&(_, whereabouts): &(u32, Whereabouts)| {
            if let Whereabouts::Register(register) = whereabouts { byte(register) } else { Regs::NONE }
        };
        self.bytes.iter().map(held).collect()
    }

    pub(super) fn at(self, position: usize) -> Self {
        Self { position, ..self }
    }

    pub(super) fn moved_on(self, count: usize) -> Self {
        Self { position: self.position + count, ..self }
    }

    /// Gives each byte that is in one of `registers` the whereabouts that `new` finds for that register.
    pub fn relocate(&mut self, registers: Regs, mut new: impl FnMut(Byte) -> Whereabouts) {
        for (_, whereabouts) in &mut self.bytes {
            if let Whereabouts::Register(register) = *whereabouts
                && registers.has(register)
            {
                *whereabouts = new(register);
            }
        }
    }

    pub(super) fn forget(&mut self, registers: Regs) {
        self.relocate(registers, |_| Whereabouts::Lost);
    }

    /// Makes the operands of `inst`, which is the note in MIR, say where the bytes are now.
    pub(super) fn write(&self, function: &mut Function, inst: Inst) {
        use Whereabouts::*;
        let is_direct = function.opcode(inst) == op::DBG_VALUE
            && function.operands(inst).get(1).is_some_and(|operand| operand.as_imm().is_none());
        for operand in self.bytes.chunk_by(|first, second| first.0 == second.0) {
            let register = |places: Regs| RegOperand::read(places.register().unwrap_or(Reg::NONE)).into();
            let new: Operand = match *operand {
                [(_, Register(only))] => register(byte(only)),
                [(_, Register(low)), (_, Register(high))] if high == low + 1 => {
                    register(byte(low) | byte(high))
                }
                [(_, Constant(only))] if is_direct => Operand::Imm(only.into()),
                [(_, Constant(low)), (_, Constant(high))] if is_direct => {
                    Operand::Imm(u16::from_le_bytes([low, high]).into())
                }
                _ => register(Regs::NONE),
            };
            let index = operand[0].0 as usize;
            if function.operands(inst)[index]
                .as_reg()
                .is_none_or(|old| new.as_reg().is_none_or(|new| new.reg != old.reg))
            {
                function.set_operand(inst, index, new);
            }
        }
    }
}

impl Block {
    /// Mends the notes after the item at `index`, which was `old` and no longer writes `unwritten`.
    ///
    /// The result is the part of `unwritten` that notes in other blocks may still expect.
    pub(super) fn mend_notes(&mut self, index: usize, old: Asm, mut unwritten: Regs) -> Regs {
        let (mut overwritten, mut next) = (!Regs::BYTES, index + 1);
        let first = self.notes.partition_point(|note| note.position <= index);
        for note in &mut self.notes[first..] {
            let end = note.position.min(self.items.len()).max(next);
            overwritten |= self.items[std::mem::replace(&mut next, end)..end]
                .iter()
                .map(|item| item.effects.writes)
                .collect();
            unwritten -= overwritten;
            if unwritten.is_empty() {
                return unwritten;
            }
            note.relocate(unwritten, |register| match old {
                Asm::Mov(target, source) | Asm::Movw(target, source)
                    if !overwritten.has(source + register - target) =>
                {
                    Whereabouts::Register(source + register - target)
                }
                Asm::Ldi(_, Constant::Number(value)) => Whereabouts::Constant(value),
                Asm::Clr(_) => Whereabouts::Constant(0),
                _ => Whereabouts::Lost,
            });
        }
        unwritten - overwritten - self.items[next..].iter().map(|item| item.effects.writes).collect()
    }

    /// Makes the notes forget those of `registers` that come from other blocks, and that no code there needs.
    pub(super) fn forget_inherited(&mut self, registers: Regs) {
        let (mut doubtful, mut next) = (registers - self.live_in, 0);
        for note in &mut self.notes {
            let end = note.position.min(self.items.len());
            doubtful -= self.items[std::mem::replace(&mut next, end)..end]
                .iter()
                .map(|item| item.effects.writes)
                .collect();
            note.forget(doubtful);
        }
    }

    /// Makes the notes between the items at `first` and `last` forget `registers`.
    pub(super) fn forget_between(&mut self, first: usize, last: usize, registers: Regs) {
        let start = self.notes.partition_point(|note| note.position <= first);
        let between = self.notes[start..].iter_mut().take_while(|note| note.position <= last);
        for note in between {
            note.forget(registers);
        }
    }

    /// Drops the removed items.
    pub(super) fn compact(&mut self) {
        let (mut kept, mut next) = (0, 0);
        for note in &mut self.notes {
            let end = note.position.min(self.items.len());
            kept += self.items[std::mem::replace(&mut next, end)..end]
                .iter()
                .filter(|item| !item.is_removed())
                .count();
            note.position = kept;
        }
        self.items.retain(|item| !item.is_removed());
    }
}
