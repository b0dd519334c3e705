//! The opcodes that every target has: copies, sub-register moves and markers.

use mi_core::desc::SubReg;
use mi_core::ir::{Inst, RegFlags, RegOperand};
use mi_core::op;
use mi_core::semantics::{Expr, Machine, Value};

use super::registers::Chunks;
use super::{Lifter, Refusal};
use crate::generic;
use crate::names::Signature;
use crate::program::Action;

const MALFORMED: Refusal = "lacks an operand";

/// A value on its way from one register to another.
pub(super) struct Moved<'t> {
    chunks: Chunks<'t>,
    upper_bits_clear: Expr<'t>,
}

impl<'t> Lifter<'_, 't> {
    /// Lifts `inst` if it is one of these.
    pub(super) fn shared_opcode(&mut self, inst: Inst) -> Result<bool, Refusal> {
        let function = self.function;
        let register = |index: usize| function.reg_operand(inst, index).ok_or(MALFORMED);
        let sub_register = |index: usize| {
            let number = function.operands(inst).get(index).and_then(|operand| operand.as_imm());
            let mut indices = function.tables().sub_register_indices();
            indices.find(|index| Some(index.index() as i64) == number).ok_or(MALFORMED)
        };
        match function.opcode(inst) {
            op::KILL
                if function.reg_operand(inst, 0).is_none_or(|it| !it.reg.is_virtual() || it.is_use()) => {}
            op::COPY | op::COPY_TO_REGCLASS | op::ARITH_FENCE | op::KILL => {
                let (target, source) = (register(0)?, register(1)?);
                let moved = self.pick_up(source)?;
                // Between two physical registers it becomes a real move, unless they are the same.
                let is_move = source.reg.is_physical() && target.reg.is_physical();
                let are_clear = if is_move { self.tape.number(1, 1) } else { moved.upper_bits_clear };
                self.put_down(target, moved)?;
                if target.reg.is_physical() && target.reg != source.reg {
                    self.fill_above(target, are_clear)?;
                }
            }
            // It emits no code, so an allocated register keeps its value, which the first function may rely on.
            op::IMPLICIT_DEF if self.side == 1 && self.interface.has_only_definite_registers => {}
            op::IMPLICIT_DEF | op::INIT_UNDEF => self.undefine(register(0)?)?,
            op::EXTRACT_SUBREG => {
                let moved = self.pick_up(self.part_of(register(1)?, sub_register(2)?))?;
                self.put_down(register(0)?, moved)?;
            }
            op::INSERT_SUBREG => {
                let (base, part) = (self.pick_up(register(1)?)?, self.pick_up(register(2)?)?);
                self.put_down(register(0)?, base)?;
                self.put_down(self.part_of(register(0)?, sub_register(3)?), part)?;
            }
            op::SUBREG_TO_REG => {
                let (result, index, part) = (register(0)?, sub_register(3)?, self.pick_up(register(2)?)?);
                let low = result
                    .reg
                    .is_physical()
                    .then(|| function.tables().sub_register(result.reg, index))
                    .flatten();
                // In its place already, the part is left alone, and so is what lies above it.
                if low.is_some_and(|low| Ok(low) == register(2).map(|it| it.reg))
                    && self.semantics.clears_above(index)
                {
                    return Ok(true);
                }
                self.undefine(result)?;
                if !self.semantics.clears_above(index) {
                    let zeros: Chunks<'t> =
                        self.chunk_widths(result)?.iter().map(|&width| self.tape.number(width, 0)).collect();
                    self.move_into(result, &zeros)?;
                }
                self.put_down(self.part_of(result, index), part)?;
                if let Some(low) = low {
                    self.fill_above(RegOperand::def(low), self.tape.number(1, 1))?;
                }
            }
            op::REG_SEQUENCE => {
                let mut parts = Vec::new();
                for index in (1..function.explicit_operands(inst).len()).step_by(2) {
                    if !register(index)?.is_undef() {
                        parts.push((sub_register(index + 1)?, self.pick_up(register(index)?)?));
                    }
                }
                self.undefine(register(0)?)?;
                for (index, part) in parts {
                    self.put_down(self.part_of(register(0)?, index), part)?;
                }
            }
            _ if let Some([held, value]) = generic::promised(function, inst) => {
                let (held, value) = (self.read(held), self.read(value));
                if self.side == 0 && held.width() == value.width() {
                    self.assume(held.equals(value));
                    self.tape.push(Action::Promise, &[held, value], held.width());
                }
            }
            opcode => return Ok(is_marker(opcode) || function.is_phi(inst)),
        }
        Ok(true)
    }

    fn part_of(&self, whole: RegOperand, index: SubReg) -> RegOperand {
        let sub = if whole.sub.is_some() { self.function.tables().compose(whole.sub, index) } else { index };
        if whole.is_def() { whole.part(sub).without(RegFlags::UNDEF) } else { whole.part(sub) }
    }

    pub(super) fn pick_up(&mut self, source: RegOperand) -> Result<Moved<'t>, Refusal> {
        Ok(Moved { chunks: self.read_register(source)?, upper_bits_clear: self.upper_bits_clear(source) })
    }

    pub(super) fn put_down(&mut self, target: RegOperand, moved: Moved<'t>) -> Result<(), Refusal> {
        let Moved { mut chunks, upper_bits_clear } = moved;
        let widths = self.chunk_widths(target)?;
        if !widths.iter().copied().eq(chunks.iter().map(|chunk| chunk.width())) {
            chunks = self.resized(&chunks, &widths);
        }
        if !target.sub.is_some() {
            self.note_upper_bits(target, upper_bits_clear);
            return self.move_into(target, &chunks);
        }
        if target.reg.is_virtual() && self.semantics.clears_above(target.sub) {
            let whole = self.fields(RegOperand::def(target.reg))?;
            let old = self.get(whole[0].slot);
            // In a tuple, the rest is other registers.
            let is_one = whole.len() == 1 || self.is_one_register(target.reg);
            if is_one && (target.is_undef() || self.tape.is_undefined(old)) {
                for field in whole {
                    let rest = upper_bits_clear
                        .select(self.tape.number(field.width, 0), self.undefined_value(field.width));
                    self.set(field.slot, rest);
                }
                self.note_upper_bits(target, self.tape.number(1, 0));
                return self.move_into(target.without(RegFlags::UNDEF), &chunks);
            }
        }
        self.note_upper_bits(target, self.tape.number(1, 0));
        self.move_into(target, &chunks)
    }

    /// What a copy between registers of different widths gives is the target's business.
    fn resized(&mut self, chunks: &[Expr<'t>], widths: &[u32]) -> Chunks<'t> {
        if chunks.iter().all(|&chunk| self.tape.is_undefined(chunk)) {
            return widths.iter().map(|&width| self.undefined_value(width)).collect();
        }
        if let ([value], &[width], true) = (chunks, widths, self.shared.convention.narrows_registers) {
            let padding = width.checked_sub(value.width()).map(|extra| self.undefined_value(extra));
            return [padding.map_or_else(|| value.bits(0, width), |padding| padding.concat(*value))]
                .into_iter()
                .collect();
        }
        let name = self.shared.names.intern(Signature { opcode: Some(op::COPY), ..Signature::plain("COPY") });
        widths
            .iter()
            .zip(0..)
            .map(|(&width, part)| self.tape.push(Action::Apply(name, part), chunks, width))
            .collect()
    }
}

/// Whether instructions with `opcode` only inform later passes.
fn is_marker(opcode: mi_core::desc::Opcode) -> bool {
    matches!(
        opcode,
        op::CFI_INSTRUCTION
            | op::BUNDLE
            | op::LIFETIME_START
            | op::LIFETIME_END
            | op::PSEUDO_PROBE
            | op::FAKE_USE
            | op::JUMP_TABLE_DEBUG_INFO
    )
}
