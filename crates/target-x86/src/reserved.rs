//! The registers that only some functions and CPUs reserve.

use mi_core::desc::{RegClass, RegSet};
use mi_core::ir::Function;

use crate::tables::TABLES;
use crate::{class, feature, reg};

/// The number of general and of vector registers without APX and AVX-512.
const LEGACY_COUNT: u16 = 16;

pub fn add(function: &Function, reserved: &mut RegSet) {
    let upper_half = |class: RegClass| {
        let upper = TABLES.members(class).filter(|&reg| TABLES.encoding(reg) >= LEGACY_COUNT);
        upper.flat_map(|reg| std::iter::once(reg).chain(TABLES.sub_registers(reg)))
    };
    if !function.subtarget().has(feature::EGPR) {
        reserved.extend(upper_half(class::GR64));
    }
    if !function.subtarget().has(feature::AVX512F) {
        reserved.extend(upper_half(class::VR512));
    }
    let needs_frame =
        ["hasStackMap", "hasPatchPoint", "hasOpaqueSPAdjustment"].map(|key| function.frame_info(key));
    if function.reserves_frame_pointer() || needs_frame.contains(&Some(1)) {
        reserved.extend(TABLES.aliases(reg::RBP));
    }
}
