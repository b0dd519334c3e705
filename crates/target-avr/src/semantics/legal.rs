//! Which real instructions a device can encode.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use std::ops::Range;

use mi_core::desc::{Feature, Opcode};
use mi_core::ir::{Function, Operand};

use crate::isa::device::Device;
use crate::op::*;
use crate::{class, feature, reg};

/// Whether the device of `function` has `opcode` with these explicit `operands`. A pseudo needs no encoding.
pub fn is_encodable(function: &Function, opcode: Opcode, operands: &[Operand]) -> bool {
    let tables = function.tables();
    let has = |feature: Feature| function.subtarget().has(feature);
    let is_reduced = Device(function.subtarget()).is_reduced();
    let within = |index: usize, range: Range<i64>| {
        operands.get(index).and_then(|operand| operand.as_imm()).is_none_or(|value| range.contains(&value))
    };
    let mut registers = operands.iter().zip(tables.desc(opcode).operands()).filter_map(|(operand, desc)| {
        let class = if opcode == MOVWRdRr { class::DREGSMOVW } else { desc.class()? };
        Some((operand.as_reg()?.reg, class)).filter(|(reg, _)| reg.is_physical())
    });
    let exists = |reg| !is_reduced || !(reg::R0..=reg::R15).contains(&reg);
    opcode < ADCRdRr
        || registers.all(|(reg, class)| tables.class_contains(class, reg) && exists(reg))
            && match opcode {
                ADIWRdK | SBIWRdK => has(feature::ADDSUBIW) && within(2, 0..64),
                // The frame's layout will bring a stack object within reach.
                LDDRdPtrQ | STDPtrQRr
                    if operands.iter().any(|operand| matches!(operand, Operand::Stack(_))) =>
                {
                    true
                }
                // With no displacement, these have the encodings of `ld` and `st`.
                LDDRdPtrQ => within(2, 0..if is_reduced { 1 } else { 64 }),
                STDPtrQRr => within(1, 0..if is_reduced { 1 } else { 64 }),
                LDSRdK | STSKRr => !is_reduced,
                LDSRdKTiny | STSKRrTiny => is_reduced,
                INRdA => within(1, 0..64),
                OUTARr => within(0, 0..64),
                SBIAb | CBIAb | SBISAb | SBICAb => within(0, 0..32),
                MOVWRdRr => has(feature::MOVW),
                MULRdRr | MULSRdRr | MULSURdRr | FMUL | FMULS | FMULSU => has(feature::MUL),
                LPM => has(feature::LPM),
                LPMRdZ | LPMRdZPi => has(feature::LPMX),
                ELPM => has(feature::ELPM),
                ELPMRdZ | ELPMRdZPi => has(feature::ELPMX),
                XCHZRd | LASZRd | LACZRd | LATZRd => has(feature::RMW),
                _ => true,
            }
}
