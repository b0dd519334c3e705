//! Tail predication: telling the start of a loop how many elements its VCTP counts down from.
//!
//! This changes no value. After register allocation, LLVM checks the loop and then drops the VCTP.

use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Function, Inst};

use super::parts::{Carried, Parts, Shape, Start};
use super::{Graph, emit};
use crate::class;
use crate::mve::{Editor, SET_LR_PREDICATE, is_vctp, operands, value};
use crate::vector_predicate::VectorPredicate;

/// Tail-predicates a loop that has a merged end.
pub(super) fn predicate(editor: &mut Editor, graph: &Graph, shape: Shape, parts: Parts) {
    let function = &*editor.function;
    let body = graph.loops.blocks(shape.id).iter().flat_map(|&block| function.insts(block));
    let vector_code = body.filter_map(|inst| Some((inst, VectorPredicate::of(function, inst)?)));
    let (vctps, others): (Vec<_>, Vec<_>) = vector_code.partition(|&(inst, _)| is_vctp(function, inst));
    let elements = match vctps[..] {
        [] if others.is_empty() => return,
        [] => Err("it has no VCTP"),
        [(vctp, _)] => element_count(function, graph, shape, parts.start, vctp),
        _ => Err("it has several VCTPs"),
    };
    let elements = match elements {
        Ok(elements) => elements,
        Err(reason) => {
            return editor.context.missed(parts.start.inst, || format!("loop not tail-predicated: {reason}"));
        }
    };
    editor.report(parts.start.inst, "loops tail-predicated", "gave the loop's start its element count");
    editor.function.constrain_class(elements, class::rGPR);
    emit::add_element_count(editor, parts.start, elements);
    if editor.context.is_on(&SET_LR_PREDICATE) {
        editor.function.constrain_class(parts.counter.result, class::GPRlr);
        for (inst, predicate) in others {
            editor.set_input(inst, predicate.counter_index(), parts.counter.result);
        }
    }
}

/// What `vctp` reads in the first round, if `start` can read it at the end of its block.
fn element_count(
    function: &Function,
    graph: &Graph,
    shape: Shape,
    start: Start,
    vctp: Inst,
) -> Result<Reg, &'static str> {
    let remaining = operands(function, vctp).and_then(|[_, remaining]| value(remaining));
    let carried = remaining.and_then(|reg| Carried::leading_to(function, shape, reg));
    let (_, elements) = carried.ok_or("its VCTP does not read a PHI in its header")?.first;

    let starting = function.block_of(start.inst);
    let is_ready = |def: Inst| {
        let defining = function.block_of(def);
        let is_too_late = defining == starting && function.has_trait(def, Traits::TERMINATOR);
        graph.dominators.dominates(defining, starting) && !is_too_late
    };
    let is_in_loop_or_later = |inst: Inst| graph.dominators.dominates(shape.header, function.block_of(inst));
    if !function.uses(start.result).all(|read| is_in_loop_or_later(read.inst)) {
        Err("the result of its start is read outside the loop")
    } else if start.guard.is_none() && value(start.count).is_none() {
        Err("its start cannot move to the end of its block")
    } else if !function.unique_def(elements).is_some_and(is_ready) {
        Err("its element count is computed after its start")
    } else if !function.fits_class(elements, class::rGPR) {
        Err("its element count is not in a general register")
    } else {
        Ok(elements)
    }
}
