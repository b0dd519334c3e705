//! The registers that only some functions and CPUs reserve.

use std::sync::LazyLock;

use mi_core::desc::{RegClass, RegSet};
use mi_core::ir::Function;

use crate::tables::TABLES;
use crate::{class, feature, reg};

/// The number of general and of vector registers without APX and AVX-512.
const LEGACY_COUNT: u16 = 16;

static APX_REGISTERS: LazyLock<RegSet> = LazyLock::new(|| upper_half(class::GR64));
static AVX512_REGISTERS: LazyLock<RegSet> = LazyLock::new(|| upper_half(class::VR512));

fn upper_half(class: RegClass) -> RegSet {
    let upper = TABLES.members(class).filter(|&reg| TABLES.encoding(reg) >= LEGACY_COUNT);
    upper.flat_map(|reg| std::iter::once(reg).chain(TABLES.sub_registers(reg))).collect()
}

pub fn add(function: &Function, reserved: &mut RegSet) {
    if !function.subtarget().has(feature::EGPR) {
        *reserved |= *APX_REGISTERS;
    }
    if !function.subtarget().has(feature::AVX512F) {
        *reserved |= *AVX512_REGISTERS;
    }
    let needs_frame =
        ["hasStackMap", "hasPatchPoint", "hasOpaqueSPAdjustment"].map(|key| function.frame_info(key));
    if function.reserves_frame_pointer() || needs_frame.contains(&Some(1)) {
        reserved.extend(TABLES.aliases(reg::RBP));
    }
}
