//! Which lanes of an MVE instruction are active: VPT blocks, and the tail of a hardware loop.
//!
//! A mask has one bit for each byte of a vector. The predicate register holds one in its low half.

use std::collections::HashMap;

use mi_core::desc::Traits;
use mi_core::ir::{Function, Inst, RegOperand};
use mi_core::semantics::{Expr, Value};

use super::step::Step;
use crate::op::*;
use crate::reg;
use crate::vector_predicate::{ALL_LANES, ELSE, THEN, VectorPredicate};

pub(super) const BYTES: u32 = 16;

/// The mask of the first `count` lanes of `width` bits.
pub(super) fn first_lanes<V: Value>(count: V, width: u32) -> V {
    V::from_lanes(8 * BYTES / width, |index| count.like(index.into()).is_below(count).fill(width / 8))
}

/// The active bytes of the instruction, unless all are. Between a then and an else, this inverts the predicate.
pub(super) fn active_bytes<'b>(step: &mut Step<'_, 'b>) -> Option<Expr<'b>> {
    let (function, inst) = (step.function, step.inst);
    let predicate = VectorPredicate::of(function, inst).filter(|predicate| predicate.code != ALL_LANES);
    let in_block = predicate.map(|predicate| {
        let mut register = step.machine.read(predicate.mask);
        let previous = function.insts_before(inst).find(|&earlier| is_code(function, earlier));
        let follows_else = previous.is_some_and(|earlier| predicate_code(function, earlier) == ELSE);
        if follows_else != (predicate.code == ELSE) {
            register = inverted(register);
            step.machine.write(RegOperand::def(predicate.mask.reg), register);
        }
        register.bits(0, BYTES)
    });
    let in_loop = tail_predicated(function)
        .get(&inst)
        .map(|&width| first_lanes(step.machine.read(RegOperand::read(reg::LR)), width));
    in_block.into_iter().chain(in_loop).reduce(|first, second| first & second)
}

/// Flipping just the low half makes two inversions give back whatever a COPY put in the register.
pub(super) fn inverted<V: Value>(register: V) -> V {
    register ^ register.like(0xffff)
}

pub(super) fn predicate_code(function: &Function, inst: Inst) -> i64 {
    VectorPredicate::of(function, inst).map_or(ALL_LANES, |predicate| predicate.code)
}

/// Whether `inst` takes a place in an IT block or a VPT block.
pub(super) fn is_code(function: &Function, inst: Inst) -> bool {
    !function.desc(inst).is(Traits::META) && function.opcode(inst) != mi_core::op::BUNDLE
}

/// For each instruction of the block that `mask` opens, whether it is an else.
///
/// LLVM's mask has a bit for each instruction after the first, which is set for an else, and then a closing one.
pub(super) fn block_shape(mask: i64) -> impl Iterator<Item = bool> {
    (mask.trailing_zeros() + 1..=4).rev().map(move |bit| mask >> bit & 1 != 0)
}

/// The codes that the instructions after `inst` must have, if it opens a VPT block.
pub(super) fn vpt_block(function: &Function, inst: Inst) -> Option<impl Iterator<Item = i64>> {
    let name = function.tables().opcode_name(function.opcode(inst));
    let mask = function
        .operands(inst)
        .first()?
        .as_imm()
        .filter(|_| name == "MVE_VPST" || name.starts_with("MVE_VPTv"))?;
    Some(block_shape(mask).map(|is_else| if is_else { ELSE } else { THEN }))
}

/// The width of the lanes that LR counts, if `inst` starts a tail-predicated loop.
pub(super) fn counted_width(function: &Function, inst: Inst) -> Option<u32> {
    match function.opcode(inst) {
        MVE_DLSTP_8 | MVE_WLSTP_8 => Some(8),
        MVE_DLSTP_16 | MVE_WLSTP_16 => Some(16),
        MVE_DLSTP_32 | MVE_WLSTP_32 => Some(32),
        MVE_DLSTP_64 | MVE_WLSTP_64 => Some(64),
        _ => None,
    }
}

/// The instructions that run between the start of a tail-predicated loop and its exit, with its width of lanes.
pub(super) fn tail_predicated(function: &Function) -> HashMap<Inst, u32> {
    let mut region = HashMap::new();
    let ends_loop = |block| function.insts(block).rev().take(2).any(|inst| function.opcode(inst) == MVE_LETP);
    if !function.blocks().any(ends_loop) {
        return region;
    }
    for start in function.all_insts() {
        let Some(width) = counted_width(function, start) else { continue };
        let mut pending = Vec::from_iter(falls_to(function, start));
        while let Some(inst) = pending.pop() {
            if region.insert(inst, width).is_none() {
                pending.extend(predicated_successors(function, inst));
            }
        }
    }
    region
}

/// The instructions that can follow `inst` with tail predication still on.
pub(super) fn predicated_successors(function: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    let ends_predication = matches!(function.opcode(inst), MVE_LETP | MVE_LCTP);
    jumps_to(function, inst).chain(falls_to(function, inst).filter(|_| !ends_predication))
}

pub(super) fn jumps_to(function: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    let targets = function.operands(inst).iter().filter_map(|operand| operand.as_block());
    targets.filter_map(|block| first_from(function, Some(block)))
}

pub(super) fn falls_to(function: &Function, inst: Inst) -> Option<Inst> {
    let is_final = function.desc(inst).is(Traits::BARRIER) && !super::step::has_condition(function, inst);
    let next = function
        .next_inst(inst)
        .or_else(|| first_from(function, function.next_block(function.block_of(inst))));
    next.filter(|_| !is_final)
}

fn first_from(function: &Function, block: Option<mi_core::ir::Block>) -> Option<Inst> {
    std::iter::successors(block, |&block| function.next_block(block))
        .find_map(|block| function.first_inst(block))
}
