//! Where the core would not do what an instruction's operands say.
//!
//! Each instruction carries its own condition and its own vector predicate, but the core goes by the IT block, the
//! VPT block or the loop that it stands in. Immediates and alignments have limits too.

use std::collections::HashSet;

use mi_core::desc::Traits;
use mi_core::ir::{Function, Inst, Operand};
use mi_core::semantics::{EncodingFault, stores_under_monitor};

use super::predication::{self, is_code, predicate_code, vpt_block};
use super::step::has_condition;
use super::{alu, vector_memory};
use crate::op::*;
use crate::vector_predicate::ALL_LANES;
use crate::{feature, reg};

pub(super) fn faults(function: &Function, earlier: &Function) -> Vec<EncodingFault> {
    let mut faults = stores_under_monitor(
        function,
        &["LDREX", "t2LDREX", "LDAEX", "t2LDAEX"],
        &["STREX", "t2STREX", "STLEX", "t2STLEX"],
    );
    let mut report = |inst: Inst, reason: &'static str| faults.push(EncodingFault { inst, reason });
    let either_has = |test: fn(&Function, Inst) -> bool| {
        [function, earlier].iter().any(|side| side.all_insts().any(|inst| test(side, inst)))
    };
    let has_it_blocks = either_has(|side, inst| side.opcode(inst) == t2IT);
    let has_vpt_blocks = either_has(|side, inst| vpt_block(side, inst).is_some());
    for block in function.blocks() {
        let (mut conditional, mut codes) = (0, Vec::new().into_iter());
        for inst in function.insts(block).filter(|&inst| is_code(function, inst)) {
            let is_branch = matches!(function.opcode(inst), tBcc | t2Bcc);
            if has_it_blocks && conditional == 0 && has_condition(function, inst) && !is_branch {
                report(inst, "has a condition, and is in no IT block");
            }
            conditional = match function.operands(inst).get(1) {
                Some(&Operand::Imm(mask)) if function.opcode(inst) == t2IT => {
                    predication::block_shape(mask).count()
                }
                _ => conditional.saturating_sub(1),
            };
            if has_vpt_blocks && codes.next().unwrap_or(ALL_LANES) != predicate_code(function, inst) {
                report(inst, "does not have the predicate that its place in the VPT blocks gives it");
            }
            if let Some(opened) = vpt_block(function, inst) {
                codes = opened.collect::<Vec<_>>().into_iter();
            }
            if has_encodable_immediate(function, inst) == Some(false) {
                report(inst, "has an immediate without an encoding");
            }
            let needed = required_alignment(function, inst);
            if needed > 1 && function.memory(inst).iter().any(|&access| function.alignment(access) < needed) {
                report(inst, "needs more alignment than its address is known to have");
            }
        }
        if let Some(last) = function.last_inst(block).filter(|_| codes.len() > 0) {
            report(last, "ends its basic block inside a VPT block");
        }
    }
    tail_predication_faults(function, report);
    faults
}

/// The definitions take a tail-predicated loop to be entered by its start alone, and to leave LR to its end.
fn tail_predication_faults(function: &Function, mut report: impl FnMut(Inst, &'static str)) {
    let region = predication::tail_predicated(function);
    for inst in function.all_insts() {
        let is_start = predication::counted_width(function, inst).is_some();
        let is_end = function.opcode(inst) == MVE_LETP;
        if !region.contains_key(&inst) && (is_end || is_start && region.is_empty()) {
            report(inst, "belongs to no whole tail-predicated loop");
        }
        if region.is_empty() {
            continue;
        }
        let mut predicated = HashSet::new();
        if region.contains_key(&inst) {
            let leaves = function
                .desc(inst)
                .traits()
                .intersects(Traits::CALL | Traits::RETURN | Traits::INDIRECT_BRANCH);
            let is_opaque = function.is_inline_asm(inst)
                || vector_memory::is_access(function, inst) && function.has_ordered_access(inst);
            if leaves || is_opaque || !is_end && function.writes_reg(inst, reg::LR) {
                report(inst, "cannot be followed inside a tail-predicated loop");
            }
            predicated.extend(predication::predicated_successors(function, inst));
        } else if is_start {
            predicated.extend(predication::falls_to(function, inst));
        }
        let width = region.get(&inst).copied().or(predication::counted_width(function, inst));
        let mut next = predication::jumps_to(function, inst).chain(predication::falls_to(function, inst));
        if next.any(|next| region.get(&next).copied() != width.filter(|_| predicated.contains(&next))) {
            report(inst, "enters a tail-predicated loop from the side");
        }
    }
}

/// Nothing is said of an offset from a stack object, which the frame's layout will see to.
fn has_encodable_immediate(function: &Function, inst: Inst) -> Option<bool> {
    let (opcode, desc) = (function.opcode(inst), function.desc(inst));
    let operands = function.explicit_operands(inst);
    if operands.iter().any(|operand| matches!(operand, Operand::Stack(_))) {
        return None;
    }
    if let Some(unit) = vector_memory::offset_unit(function, inst) {
        let offset = operands.iter().find_map(|operand| operand.as_imm())?;
        return Some(offset % unit == 0 && (offset / unit).abs() < 128);
    }
    let value = operands.get(desc.predicate_index()?.checked_sub(1)?)?.as_imm()?;
    let name = function.tables().opcode_name(opcode);
    let is_access = name.contains("LDR") || name.contains("STR");
    let range = match opcode {
        tADDi3 | tSUBi3 => 0..=7,
        tMOVi8 | tADDi8 | tSUBi8 | tCMPi8 | tADDrSPi | tLDRspi | tSTRspi => 0..=255,
        tADDspi | tSUBspi => 0..=127,
        tLDRi | tSTRi | tLDRHi | tSTRHi | tLDRBi | tSTRBi => 0..=31,
        t2ADDri12 | t2SUBri12 | t2ADDspImm12 | t2SUBspImm12 => 0..=4095,
        MOVi16 | MOVTi16 | t2MOVi16 | t2MOVTi16 => 0..=0xffff,
        LDRi12 | STRi12 | LDRBi12 | STRBi12 => -4095..=4095,
        t2LDRDi8 | t2STRDi8 | t2LDRD_PRE | t2STRD_PRE | t2LDRD_POST | t2STRD_POST => {
            return Some(value % 4 == 0 && value.abs() <= 1020);
        }
        _ if is_access && name.starts_with("t2") && name.ends_with("i12") => 0..=4095,
        _ if is_access
            && name.starts_with("t2")
            && ["i8", "_PRE", "_POST"].iter().any(|end| name.ends_with(end)) =>
        {
            -255..=255
        }
        _ if alu::has_modified_immediate(opcode, name) => {
            let (bits, is_thumb) = (value as u32, function.subtarget().has(feature::THUMB_MODE));
            let is_shifted_byte = bits.leading_zeros() + bits.trailing_zeros() >= 24;
            let is_rotated_byte = (0..16).any(|pairs| bits.rotate_left(2 * pairs) <= 0xff);
            return Some(if is_thumb {
                is_shifted_byte || !alu::is_rotated(bits, true)
            } else {
                is_rotated_byte
            });
        }
        _ => return None,
    };
    Some(range.contains(&value))
}

/// In bytes. Accesses of one core register take any address.
fn required_alignment(function: &Function, inst: Inst) -> u64 {
    let name = function.tables().opcode_name(function.opcode(inst));
    let name = name.trim_start_matches("t2").trim_start_matches('t');
    let is_words = ["LDRD", "STRD", "LDM", "STM", "VLDM", "VSTM", "VLDRS", "VSTRS", "VLDRD", "VSTRD"];
    if is_words.iter().any(|start| name.starts_with(start)) {
        return 4;
    }
    if matches!(name, "VLDRH" | "VSTRH") {
        return 2;
    }
    vector_memory::offset_unit(function, inst).map_or(1, i64::unsigned_abs)
}
