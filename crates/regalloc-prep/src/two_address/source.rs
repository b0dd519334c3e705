//! Two optional improvements to the copy that feeds a tie: recomputing its value, and lifting it.

use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Function, Inst, Operand, Position, RegFlags};
use smallvec::SmallVec;

use super::Walk;

/// An IT block holds four instructions, so a copy has at most three to cross.
const LIFT_LIMIT: usize = 3;

/// Whether `def` computes a constant, and could do so again before `user`.
fn can_repeat_before(function: &Function, def: Inst, value: Reg, user: Inst) -> bool {
    let is_scratch =
        |reg: Reg| reg.is_physical() && function.writes_reg(user, reg) && !function.reads_reg(user, reg);
    function.is_movable(def)
        && !function.has_trait(def, Traits::MAY_LOAD | Traits::NOT_DUPLICABLE)
        && function.reg_operands(def).all(|(index, operand)| match index {
            0 => operand.reg == value && !operand.sub.is_some(),
            _ if operand.is_def() => is_scratch(operand.reg),
            _ => function.tables().is_constant(operand.reg),
        })
}

impl Walk<'_, '_> {
    /// Returns the instruction that now fills the tied register of `user`.
    pub(super) fn improve_source(&mut self, copy: Inst, user: Inst) -> Inst {
        if self.options.rematerializes
            && let Some(repeated) = self.rematerialize(copy, user)
        {
            return repeated;
        }
        if self.options.lifts_copies {
            self.lift(copy, user);
        }
        copy
    }

    /// Replaces `copy` by the cheap instruction that made its source.
    fn rematerialize(&mut self, copy: Inst, user: Inst) -> Option<Inst> {
        let function = &mut *self.function;
        let (result, source) = (function.reg_operand(copy, 0)?, function.reg_operand(copy, 1)?);
        let def = function.unique_def(source.reg).filter(|_| !source.sub.is_some())?;
        let is_only_reader = function.single_use(source.reg).is_some();
        // A dying source that others have read is coalesced for nothing.
        if source.is_kill() && !is_only_reader
            || !self.hooks.is_cheap_to_repeat(function, def)
            || !can_repeat_before(function, def, source.reg, user)
            || !function.constrain_class(result.reg, function.class(source.reg)?)
        {
            return None;
        }
        let unread = |operand: &Operand| {
            operand
                .as_reg()
                .map_or(*operand, |reg| reg.with_if(RegFlags::DEAD, reg.is_def() && reg.reg.is_some()).into())
        };
        let mut operands: SmallVec<[Operand; 8]> = function.operands(def).iter().map(unread).collect();
        operands[0] = result.into();
        let repeated = function.insert_inst(Position::Before(copy), function.opcode(def), &operands);
        *function.info_mut(repeated) = *function.info(copy);
        function.remove_inst(copy);
        if is_only_reader
            && function.reg_operands(def).skip(1).all(|(_, other)| other.is_use() || other.is_dead())
        {
            function.redirect_debug_references((def, 0), (repeated, 0));
            function.discard(def);
        }
        self.context.count("tied inputs recomputed");
        self.context.remark(user, || "recomputed the tied input instead of copying it".into());
        Some(repeated)
    }

    /// Moves `copy` above the instructions that the target wants to keep next to `user`.
    fn lift(&mut self, copy: Inst, user: Inst) {
        let function = &*self.function;
        let (Some(result), Some(source)) = (function.reg_operand(copy, 0), function.reg_operand(copy, 1))
        else {
            return;
        };
        let can_cross = |&other: &Inst| {
            let touches = |reg: Reg| function.reads_reg(other, reg) || function.writes_reg(other, reg);
            self.hooks.keeps_together(function, other, user)
                && !function.is_inside_bundle(other)
                && !touches(result.reg)
                && !if source.is_kill() {
                    touches(source.reg)
                } else {
                    function.writes_reg(other, source.reg)
                }
        };
        let above = function.insts_before(copy).filter(|&other| !function.is_debug(other));
        if let Some(top) = above.take(LIFT_LIMIT).take_while(can_cross).last() {
            self.function.move_inst(copy, Position::Before(top));
            self.context.count("copies lifted out of a group");
            self.context
                .remark(user, || "lifted the copy above the instructions that it belongs with".into());
        }
    }
}
