//! Writing a loop's start and end in the form that its plan chose.

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Block, Cursor, Inst, InstBuilder, Position, RegFlags, RegOperand};

use super::Graph;
use super::parts::{Guard, Parts, Shape, Start};
use super::plan::can_sink;
use crate::condition::Condition;
use crate::mve::Editor;
use crate::{class, feature, op, reg};

/// Joins `t2WhileLoopSetup` with its guard.
pub(super) fn fuse_start(editor: &mut Editor, start: Start, guard: Guard) -> Start {
    let mut out = Cursor::before(editor.function, guard.inst);
    let inst = build_start(&mut out, op::t2WhileLoopStartLR, start).operand(guard.exit).finish();
    replace_start(editor, start, inst);
    Start { inst, guard: Some(Guard { inst, ..guard }), ..start }
}

/// Makes a while loop's guard a plain branch, and takes LR only at the end of the preheader.
pub(super) fn restart(editor: &mut Editor, start: Start, guard: Guard, preheader: Block) -> Start {
    let count = start.count.without(RegFlags::KILL);
    branch_on_zero(&mut Cursor::before(editor.function, guard.inst), count, Condition::Eq, guard.exit);
    let position = editor.function.before_terminators(preheader);
    let mut out = Cursor::at(editor.function, position).located_like(guard.inst);
    let inst = build_start(&mut out, op::t2DoLoopStart, start).finish();
    replace_start(editor, start, inst);
    Start { inst, guard: None, ..start }
}

/// Gives a start the form that also names the element count. It is a terminator.
pub(super) fn add_element_count(editor: &mut Editor, start: Start, elements: Reg) {
    let position = editor.function.before_terminators(editor.function.block_of(start.inst));
    let mut out = Cursor::at(editor.function, position).located_like(start.inst);
    let opcode = if start.guard.is_some() { op::t2WhileLoopStartTP } else { op::t2DoLoopStartTP };
    let exit = start.guard.map(|guard| guard.exit);
    let inst = build_start(&mut out, opcode, start).read(elements).operands(exit).finish();
    replace_start(editor, start, inst);
    editor.prolong(elements);
}

/// Joins the decrement with the end, and passes the counter round without copies.
pub(super) fn merge_end(editor: &mut Editor, shape: Shape, parts: &Parts, copies: Vec<Inst>) {
    let (function, counter) = (&mut *editor.function, parts.counter);
    for reg in [parts.start.result, counter.result, parts.decremented] {
        function.constrain_class(reg, class::GPRlr);
    }
    function.set_reg(counter.phi, counter.first.0, parts.start.result);
    function.set_reg(counter.phi, counter.next.0, parts.decremented);

    // Where the software pipeliner runs, LLVM analyses `t2LoopEnd` and may have let it fall through.
    let falls_through = function.code(shape.latch).next_back() == Some(parts.end);
    if let Some(next) = function.next_block(shape.latch)
        && falls_through
        && function.subtarget().has(feature::USE_MIPIPELINER)
    {
        always(Cursor::at(function, Position::End(shape.latch)).build(op::t2B).operand(next)).finish();
    }
    let mut out = Cursor::before(function, parts.end);
    let end = out.build(op::t2LoopEndDec).def(parts.decremented).read(counter.result).operand(shape.header);
    let end = end.finish();
    editor.function.supersede(parts.decrement, end);
    editor.function.remove_inst(parts.end);
    for copy in copies {
        editor.function.discard(copy);
    }
}

/// Makes a start a move, and its guard a plain branch.
pub(super) fn revert_start(editor: &mut Editor, graph: &Graph, start: Start) {
    let function = &mut *editor.function;
    if let Some(guard) = start.guard
        && can_sink(function, graph, start, function.block_of(guard.inst))
    {
        let mut out = Cursor::before(function, guard.inst);
        let inst = always(build_start(&mut out, op::t2SUBri, start).imm(0)).def(reg::CPSR).finish();
        branch(&mut out, Condition::Eq, guard.exit);
        return replace_start(editor, start, inst);
    }
    let inst = always(build_start(&mut Cursor::before(function, start.inst), op::tMOVr, start)).finish();
    if let Some(guard) = start.guard
        && let Some(tested) = function.reg_operand(guard.inst, 0)
    {
        branch_on_zero(&mut Cursor::before(function, guard.inst), tested, Condition::Eq, guard.exit);
        function.remove_inst(guard.inst);
    }
    editor.function.supersede(start.inst, inst);
}

/// Makes the decrement a subtraction, and the end a plain branch.
pub(super) fn revert_end(editor: &mut Editor, shape: Shape, parts: &Parts) {
    let mut out = Cursor::before(editor.function, parts.decrement);
    let subtract =
        out.build(op::t2SUBri).def(parts.decremented).operand(parts.minuend).imm(parts.step.into());
    let subtract = always(subtract).read(Reg::NONE).finish();
    branch_on_zero(
        &mut Cursor::before(editor.function, parts.end),
        parts.tested,
        Condition::Ne,
        shape.header,
    );
    editor.function.supersede(parts.decrement, subtract);
    editor.function.remove_inst(parts.end);
}

/// Begins an instruction with the result and the count of `start`.
fn build_start<'c, 'f>(out: &'c mut Cursor<'f>, opcode: Opcode, start: Start) -> InstBuilder<'c, 'f> {
    out.build(opcode).def(start.result).operand(start.count)
}

/// Removes a start and its guard in favour of `new`, which may read the count later.
fn replace_start(editor: &mut Editor, start: Start, new: Inst) {
    let stays_in_block = editor.function.block_of(new) == editor.function.block_of(start.inst);
    if !(stays_in_block && start.count.is_kill()) {
        editor.prolong(start.count.reg);
    }
    editor.function.supersede(start.inst, new);
    if let Some(guard) = start.guard {
        editor.function.remove_inst(guard.inst);
    }
}

fn always<'c, 'f>(inst: InstBuilder<'c, 'f>) -> InstBuilder<'c, 'f> {
    inst.operand(Condition::Always).read(Reg::NONE)
}

fn branch(out: &mut Cursor, condition: Condition, target: Block) {
    out.build(op::t2Bcc).operand(target).operand(condition).read(reg::CPSR).finish();
}

fn branch_on_zero(out: &mut Cursor, tested: RegOperand, condition: Condition, target: Block) {
    always(out.build(op::t2CMPri).operand(tested).imm(0)).finish();
    branch(out, condition, target);
}
