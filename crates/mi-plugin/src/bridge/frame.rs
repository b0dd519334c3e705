//! Hands the stack objects, and the layout of the frame, back to LLVM.

use mi_core::ir::{Function, StackKind};

use super::host::HostFunction;
use super::records::{Slice, StackRecord};

unsafe extern "C" {
    safe fn mi_apply_objects(function: &HostFunction, objects: Slice<'_, StackRecord>);
    safe fn mi_apply_layout(function: &HostFunction, size: u64, adjustment: i64);
}

/// Must come before the code, which may name new objects.
pub fn apply_objects(host: &HostFunction, function: &Function) {
    let records = function.stack_objects().map(|(_, object)| StackRecord {
        offset: object.offset,
        size: object.size,
        alignment: object.alignment,
        fixed: object.fixed,
        spill: object.kind == StackKind::Spill,
        variable_sized: object.kind == StackKind::VariableSized,
    });
    mi_apply_objects(host, records.collect::<Vec<_>>()[..].into());
}

/// Does nothing until the frame is laid out.
pub fn apply_layout(host: &HostFunction, function: &Function) {
    let number = |key: &str| function.frame_info(key).unwrap_or(0);
    if number("isCalleeSavedInfoValid") == 1 {
        mi_apply_layout(host, number("stackSize") as u64, number("offsetAdjustment"));
    }
}
