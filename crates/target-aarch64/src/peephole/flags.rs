//! The readers of the condition flags.

use mi_core::analysis::LiveUnits;
use mi_core::ir::{Cursor, Function, Inst, Properties};

use super::rewriter::{Outcome, Required, Rewrite, Rewriter, reread};
use crate::immediate::Width;
use crate::views::Select;
use crate::{op, reg};

/// A select between a register and itself becomes a move, which frees the flags.
pub(super) fn select_of_equals(code: &mut Rewriter<'_>, inst: Inst, width: Width) -> Outcome {
    let Select { result, if_true, if_false, .. } = Select::of(code.function, inst).matches()?;
    ((if_true.reg, if_true.sub) == (if_false.reg, if_false.sub) && !result.sub.is_some()).matches()?;
    let source = if if_true.is_undef() { if_false } else { if_true };
    let (orr, zero) = width.pick([(op::ORRWrs, reg::WZR), (op::ORRXrs, reg::XZR)]);
    let mut cursor = Cursor::before(code.function, inst);
    let moved = cursor.build(orr).def(result.reg).read(zero).operand(reread(source)).imm(0).finish();
    code.function.supersede(inst, moved);
    Ok(Rewrite { counted_as: "selects made moves", remark: "both inputs are the same: made a move" })
}

/// Whether C and V, as `setter` leaves them, are sure to be ignored.
pub(super) fn only_sign_and_zero_are_read(code: &Rewriter<'_>, setter: Inst) -> bool {
    let (function, block) = (&*code.function, code.function.block_of(setter));
    let live_out = if function.is(Properties::TRACKS_LIVENESS) {
        LiveUnits::listed_on_exit(function, block)
    } else {
        code.liveness().live_out(function, block)
    };
    if live_out.overlaps(function.tables(), reg::NZCV) {
        return false;
    }
    for inst in function.insts_after(setter).filter(|&inst| !function.is_debug(inst)) {
        if function.reads_reg(inst, reg::NZCV)
            && !condition(function, inst).is_some_and(ignores_carry_and_overflow)
        {
            return false;
        }
        if function.writes_reg(inst, reg::NZCV) {
            break;
        }
    }
    true
}

/// The condition of a branch or a select, which is all that it takes from the flags.
fn condition(function: &Function, inst: Inst) -> Option<i64> {
    match function.opcode(inst) {
        op::Bcc => function.operands(inst).first()?.as_imm(),
        op::CSELWr
        | op::CSELXr
        | op::CSINCWr
        | op::CSINCXr
        | op::CSINVWr
        | op::CSINVXr
        | op::CSNEGWr
        | op::CSNEGXr
        | op::FCSELSrrr
        | op::FCSELDrrr => Some(Select::of(function, inst)?.condition),
        _ => None,
    }
}

/// `eq`, `ne`, `mi`, `pl`, `al` and `nv`.
fn ignores_carry_and_overflow(condition: i64) -> bool {
    matches!(condition, 0 | 1 | 4 | 5 | 14 | 15)
}
