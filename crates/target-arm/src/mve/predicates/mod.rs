//! Vector predicates, one block at a time.
//!
//! VPNOT inverts VPR in place and folds into a VPT block as an "else", so it is the cheapest way to get
//! a predicate whose inverse is at hand.

mod compares;
mod constants;
mod inverses;

use mi_core::desc::Reg;
use mi_core::ir::{Block, Cursor, Function, Inst, RegOperand};

use super::{Editor, is_vctp, operands, result, value};
use crate::vector_predicate::{ALL_LANES, THEN, VectorPredicate, is_masked};
use crate::{class, op};

pub(super) fn rewrite(editor: &mut Editor) {
    let function = &*editor.function;
    let has_predicates = |block: Block| {
        let has_mask = |inst: Inst| VectorPredicate::of(function, inst).is_some();
        function.insts(block).any(has_mask)
            && !function.insts(block).any(|inst| function.is_bundle_head(inst))
    };
    for block in function.blocks().filter(|&block| has_predicates(block)).collect::<Vec<_>>() {
        constants::reuse(editor, block);
        compares::invert(editor, block);
        inverses::keep_one_live(editor, block);
        selects_to_moves(editor, block);
    }
}

/// Tail predication cannot switch off lanes of a VPSEL, but it can those of a predicated move.
fn selects_to_moves(editor: &mut Editor, block: Block) {
    let function = &*editor.function;
    let after_vctp = function.insts(block).skip_while(|&inst| !is_vctp(function, inst));
    let selects = after_vctp.filter(|&inst| function.opcode(inst) == op::MVE_VPSEL);
    for select in selects.collect::<Vec<_>>() {
        let Some([result, active, inactive]) = operands(editor.function, select) else { continue };
        let Some(VectorPredicate { code: ALL_LANES, mask, counter, .. }) =
            VectorPredicate::of(editor.function, select)
        else {
            continue;
        };
        let mut out = Cursor::before(editor.function, select);
        let moved = out.build(op::MVE_VORR).operands([result, active, active]);
        let moved = moved.imm(THEN).operands([mask, counter]).operand(inactive).finish();
        editor.report(select, "selects made predicated moves", "made a VPSEL a predicated move");
        editor.function.supersede(select, moved);
    }
}

/// Writes `result = VPNOT source` before `inst`.
fn invert_before(editor: &mut Editor, inst: Inst, result: RegOperand, source: Reg) -> Inst {
    editor.prolong(source);
    let mut out = Cursor::before(editor.function, inst);
    out.build(op::MVE_VPNOT)
        .operand(result)
        .read(source)
        .imm(ALL_LANES)
        .read(Reg::NONE)
        .read(Reg::NONE)
        .finish()
}

/// Makes an operand read a new VPNOT of `source`, and returns that.
fn read_inverse(editor: &mut Editor, inst: Inst, index: usize, source: Reg) -> Reg {
    let inverse = editor.function.create_vreg(class::VCCR);
    invert_before(editor, inst, RegOperand::def(inverse), source);
    editor.function.set_reg(inst, index, inverse);
    inverse
}

/// The result and the source of a VPNOT that inverts all lanes.
fn as_inversion(function: &Function, inst: Inst) -> Option<(Reg, Reg)> {
    let is_plain = function.opcode(inst) == op::MVE_VPNOT && !is_masked(function, inst);
    let [_, source] = operands(function, inst).filter(|_| is_plain)?;
    Some((result(function, inst).filter(|&reg| is_predicate(function, reg))?, value(source)?))
}

/// The predicate that `inst` puts in VPR through its first operand: one that it writes, or stores.
fn occupant(function: &Function, inst: Inst) -> Option<Reg> {
    function.reg_operand(inst, 0).map(|operand| operand.reg).filter(|&reg| is_predicate(function, reg))
}

fn is_predicate(function: &Function, reg: Reg) -> bool {
    function.class(reg) == Some(class::VCCR)
}
