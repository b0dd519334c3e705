//! The registers that only some functions and CPUs reserve.

use std::sync::LazyLock;

use mi_core::desc::{Reg, RegSet};
use mi_core::ir::Function;

use crate::tables::TABLES;
use crate::{class, feature, reg};

pub fn add(function: &Function, reserved: &mut RegSet) {
    let subtarget = function.subtarget();
    let mut reserve = |reg: Reg| reserved.extend(with_super_registers(reg));
    if function.reserves_frame_pointer() {
        let is_on = |system: &str| subtarget.triple().contains(system);
        let is_thumb_chain = subtarget.has(feature::THUMB_MODE) && !subtarget.has(feature::AAPCS_FRAME_CHAIN);
        reserve(if is_on("apple") || is_thumb_chain && !is_on("windows") { reg::R7 } else { reg::R11 });
    }
    if subtarget.has(feature::RESERVE_R9) {
        reserve(reg::R9);
    }
    if !subtarget.has(feature::D32) {
        *reserved |= *HIGH_DOUBLES;
    }
}

/// D16 to D31, with the many tuples that hold any of them.
static HIGH_DOUBLES: LazyLock<RegSet> = LazyLock::new(|| {
    let high = TABLES.members(class::DPR).filter(|&reg| !TABLES.class_contains(class::DPR_VFP2, reg));
    high.flat_map(with_super_registers).collect()
});

fn with_super_registers(reg: Reg) -> impl Iterator<Item = Reg> {
    std::iter::once(reg).chain(TABLES.super_registers(reg))
}
