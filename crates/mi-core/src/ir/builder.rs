//! Writing new instructions at an explicit position.

use smallvec::SmallVec;

use super::{Function, Inst, InstFlags, InstInfo, Operand, Payload, Position, RegFlags, RegOperand};
use crate::desc::{Opcode, Reg};
use crate::op;

/// A position in a function, with the debug location for what is written there.
///
/// Instructions come out in the order in which they are built.
pub struct Cursor<'f> {
    /// The function being edited.
    pub function: &'f mut Function,
    position: Position,
    location: Option<Payload>,
    source_offset: u32,
}

impl<'f> Cursor<'f> {
    /// A cursor at `position`, with no debug location.
    pub fn at(function: &'f mut Function, position: Position) -> Self {
        Self { function, position, location: None, source_offset: 0 }
    }

    /// A cursor before `inst`, with its debug location.
    pub fn before(function: &'f mut Function, inst: Inst) -> Self {
        Self::at(function, Position::Before(inst)).located_like(inst)
    }

    /// A cursor after `inst`, with its debug location.
    pub fn after(function: &'f mut Function, inst: Inst) -> Self {
        Self::at(function, Position::After(inst)).located_like(inst)
    }

    /// The same cursor with the debug location of `inst`.
    pub fn located_like(self, inst: Inst) -> Self {
        let InstInfo { location, source_offset, .. } = *self.function.info(inst);
        Self { location, source_offset, ..self }
    }

    /// Starts an instruction.
    #[inline]
    pub fn build(&mut self, opcode: Opcode) -> InstBuilder<'_, 'f> {
        InstBuilder {
            cursor: self,
            opcode,
            operands: SmallVec::new(),
            flags: InstFlags::empty(),
            memory: None,
        }
    }

    /// Writes `destination = COPY source`.
    pub fn copy(&mut self, destination: RegOperand, source: RegOperand) -> Inst {
        let info =
            InstInfo { location: self.location, source_offset: self.source_offset, ..InstInfo::default() };
        // A copy of a slice that was just written would have to wait for its parts.
        let pool = self.function.operand_pool();
        let start = pool.len();
        pool.push(destination.into());
        pool.push(source.into());
        let inst = self.function.insert_pooled(self.position, op::COPY, start, info);
        self.position = Position::After(inst);
        inst
    }
}

/// An instruction under construction.
#[must_use = "nothing is written until `finish` is called"]
pub struct InstBuilder<'c, 'f> {
    cursor: &'c mut Cursor<'f>,
    opcode: Opcode,
    operands: SmallVec<[Operand; 8]>,
    flags: InstFlags,
    memory: Option<Inst>,
}

impl InstBuilder<'_, '_> {
    /// Adds any operand. Implicit ones go last.
    #[inline]
    pub fn operand(mut self, operand: impl Into<Operand>) -> Self {
        self.operands.push(operand.into());
        self
    }

    /// Adds several operands.
    pub fn operands(mut self, operands: impl IntoIterator<Item = impl Into<Operand>>) -> Self {
        self.operands.extend(operands.into_iter().map(Into::into));
        self
    }

    /// Adds a write of `reg`.
    #[inline]
    pub fn def(self, reg: Reg) -> Self {
        self.operand(RegOperand::def(reg))
    }

    /// Adds a read of `reg`.
    #[inline]
    pub fn read(self, reg: Reg) -> Self {
        self.operand(RegOperand::read(reg))
    }

    /// Adds a number.
    #[inline]
    pub fn imm(self, value: i64) -> Self {
        self.operand(value)
    }

    /// Sets the instruction's flags. Bundle flags are ignored.
    pub fn flags(self, flags: InstFlags) -> Self {
        Self { flags: flags - InstFlags::BUNDLED, ..self }
    }

    /// Gives it the memory operands of `inst`.
    pub fn memory_of(self, inst: Inst) -> Self {
        Self { memory: Some(inst), ..self }
    }

    /// Writes the instruction, with the implicit operands of its opcode after the explicit ones.
    pub fn finish(self) -> Inst {
        let Self { cursor, opcode, mut operands, flags, memory } = self;
        let desc = cursor.function.tables().desc(opcode);
        let implicit =
            desc.implicit_defs().map(RegOperand::def).chain(desc.implicit_uses().map(RegOperand::read));
        let explicit = operands.iter().position(|operand| operand.is_implicit()).unwrap_or(operands.len());
        for (index, operand) in (explicit..).zip(implicit) {
            operands.insert(index, operand.with(RegFlags::IMPLICIT).into());
        }
        let inst = cursor.function.insert_inst(cursor.position, opcode, &operands);
        cursor.position = Position::After(inst);
        let info = cursor.function.info_mut(inst);
        info.flags |= flags;
        (info.location, info.source_offset) = (cursor.location, cursor.source_offset);
        if let Some(source) = memory {
            cursor.function.share_memory(inst, source);
        }
        inst
    }
}
