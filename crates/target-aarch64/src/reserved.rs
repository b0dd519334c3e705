//! The registers that only some functions, systems and CPUs reserve.

use mi_core::desc::{Feature, Reg, RegSet};
use mi_core::ir::Function;

use crate::feature::*;
use crate::reg::*;
use crate::tables::TABLES;

/// What `-ffixed-xN` reserves.
#[rustfmt::skip]
const ON_REQUEST: [(Feature, Reg); 24] = [
    (RESERVE_X1, W1), (RESERVE_X2, W2), (RESERVE_X3, W3), (RESERVE_X4, W4), (RESERVE_X5, W5), (RESERVE_X6, W6),
    (RESERVE_X7, W7), (RESERVE_X9, W9), (RESERVE_X10, W10), (RESERVE_X11, W11), (RESERVE_X12, W12), (RESERVE_X13, W13),
    (RESERVE_X14, W14), (RESERVE_X15, W15), (RESERVE_X18, W18), (RESERVE_X20, W20), (RESERVE_X21, W21), (RESERVE_X22, W22),
    (RESERVE_X23, W23), (RESERVE_X24, W24), (RESERVE_X25, W25), (RESERVE_X26, W26), (RESERVE_X27, W27), (RESERVE_X28, W28),
];

/// The systems that keep x18 for themselves.
const PLATFORM_REGISTER_OWNERS: [&str; 5] = ["apple", "android", "fuchsia", "windows", "ohos"];

pub fn add(function: &Function, reserved: &mut RegSet) {
    let subtarget = function.subtarget();
    let is_on = |system: &str| subtarget.triple().contains(system);
    let mut reserve = |reg: Reg| reserved.extend(std::iter::once(reg).chain(TABLES.super_registers(reg)));
    if function.reserves_frame_pointer() || is_on("apple") {
        reserve(W29);
    }
    if PLATFORM_REGISTER_OWNERS.into_iter().any(is_on) {
        reserve(W18);
    }
    for (_, reg) in ON_REQUEST.into_iter().filter(|&(request, _)| subtarget.has(request)) {
        reserve(reg);
    }
    if subtarget.has(SME) {
        reserved.extend(TABLES.aliases(ZA));
    }
    if subtarget.has(SME2) {
        reserved.insert(ZT0);
    }
}
