//! A constant mask that repeats the one before it is reused, and its complement becomes a VPNOT.

use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Inst, RegOperand};

use super::read_inverse;
use crate::condition::Condition;
use crate::mve::{Editor, copied, operands, value};
use crate::op;
use crate::vector_predicate::VectorPredicate;

/// A predicate that is a copy of an immediate move.
#[derive(Clone, Copy)]
struct Constant {
    reg: Reg,
    bits: u32,
    copy: Inst,
    moved: Reg,
    mov: Inst,
}

impl Constant {
    fn of(function: &Function, mask: RegOperand) -> Option<Self> {
        let reg = value(mask)?;
        let copy = function.unique_def(reg)?;
        let moved = copied(function, copy)?;
        let mov = function.unique_def(moved)?;
        let [_, bits, condition] = operands(function, mov)?;
        let is_plain_move = matches!(function.opcode(mov), op::t2MOVi | op::t2MOVi16)
            && Condition::of(condition) == Some(Condition::Always);
        // LLVM reads 32 ones as "not a constant", and we keep to its result.
        let bits = Some(bits.as_imm()? as u32).filter(|&bits| is_plain_move && bits != u32::MAX)?;
        Some(Self { reg, bits, copy, moved, mov })
    }
}

pub(super) fn reuse(editor: &mut Editor, block: Block) {
    // The last mask and its bits, if it was constant.
    let mut last: Option<(Reg, u32)> = None;
    let mut unused: Vec<Inst> = Vec::new();
    for inst in editor.function.insts(block).collect::<Vec<_>>() {
        let predicate = VectorPredicate::of(editor.function, inst);
        let Some(predicate) = predicate.filter(|predicate| predicate.mask.reg.is_virtual()) else { continue };
        let Some(constant) = Constant::of(editor.function, predicate.mask) else {
            last = None;
            continue;
        };
        let mask = match last {
            Some((reg, bits)) if bits == constant.bits && reg != constant.reg => {
                revive(editor, reg);
                editor.function.set_reg(inst, predicate.mask_index(), reg);
                editor.report(inst, "constant predicates reused", "reused an equal constant predicate");
                reg
            }
            Some((reg, bits)) if bits == !constant.bits & 0xffff => {
                revive(editor, reg);
                editor.report(inst, "constant predicates inverted", "made a constant predicate a VPNOT");
                read_inverse(editor, inst, predicate.mask_index(), reg)
            }
            _ => constant.reg,
        };
        last = Some((mask, constant.bits));
        unused.extend(unused_parts(editor.function, constant));
    }
    for inst in unused {
        editor.function.discard(inst);
    }
}

/// Takes all kill flags off a mask that gains a reader.
fn revive(editor: &mut Editor, mask: Reg) {
    if editor.prolong(mask) {
        editor.function.clear_kills(mask);
    }
}

/// The copy if its mask has lost its last reader, and the move if it served that copy alone.
fn unused_parts(function: &Function, constant: Constant) -> impl Iterator<Item = Inst> + use<> {
    let copy = function.uses(constant.reg).next().is_none().then_some(constant.copy);
    let sets_flags = function.reg_operands(constant.mov).skip(1).any(|(_, operand)| operand.is_def());
    let serves_only_copy = copy.is_some() && function.single_use(constant.moved).is_some();
    copy.into_iter().chain((serves_only_copy && !sets_flags).then_some(constant.mov))
}
