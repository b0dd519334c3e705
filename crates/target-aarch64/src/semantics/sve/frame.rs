//! A function at one length of vectors, where its frame is an ordinary one.
//!
//! LLVM puts the scalable objects between the saved general registers and the other locals. Their offsets count from
//! the top of that area, in bytes for each granule. The offsets of the locals and the frame's size leave the area out.

use mi_core::desc::RegClass;
use mi_core::ir::{Function, Inst, StackSlot};

use crate::semantics::STACK_ALIGNMENT;
use crate::{class, op, reg};

/// Whether what `function` does hangs on the length of vectors, and that stays the same throughout.
pub fn is_scalable(function: &Function) -> bool {
    let tables = function.tables();
    let is_sve = |class: RegClass| {
        let member = tables.members(class).next().unwrap_or_default();
        tables.class_contains(class::ZPR, member) || tables.class_contains(class::PPRorPNR, member)
    };
    let uses_sve = |inst: Inst| {
        let desc = function.desc(inst);
        desc.implicit_uses().any(|implied| implied == reg::VG)
            || desc.operands().filter_map(|operand| operand.class()).any(is_sve)
    };
    // SME's streaming mode has another length, and it and Windows have other frames.
    let is_plain = !function.subtarget().triple().contains("windows")
        && !function.attributes.iter().any(|(name, _)| name.starts_with("aarch64_pstate"))
        && function
            .all_insts()
            .all(|inst| !matches!(function.opcode(inst), op::MSRpstatesvcrImm1 | op::MSRpstatePseudo));
    is_plain && function.all_insts().any(uses_sve)
}

/// A copy of `function` for vectors of `scale` granules.
pub fn at_scale(function: &Function, scale: u32) -> Function {
    let depth = |is_counted: &dyn Fn(StackSlot) -> bool| {
        let counted = function.stack_objects().filter(|&(slot, object)| !object.fixed && is_counted(slot));
        let bytes = counted.map(|(_, object)| object.offset.unsigned_abs()).max().unwrap_or(0);
        bytes.checked_next_multiple_of(STACK_ALIGNMENT).unwrap_or(bytes).cast_signed()
    };
    let saves = depth(&|slot| function.is_on_plain_stack(slot) && function.saves_register(slot));
    let area = depth(&|slot| !function.is_on_plain_stack(slot)).wrapping_mul(scale.into());
    let mut scaled = function.clone();
    scaled.set_vector_scale(scale);
    if area == 0 {
        return scaled;
    }
    for (slot, object) in function.stack_objects().filter(|(_, object)| !object.fixed) {
        let offset = &mut scaled.stack_object_mut(slot).offset;
        if !function.is_on_plain_stack(slot) {
            *offset = object.offset.wrapping_mul(scale.into()).wrapping_sub(saves);
        } else if object.offset < saves.wrapping_neg() {
            *offset = object.offset.wrapping_sub(area);
        }
    }
    scaled.set_frame_info("stackSize", function.frame_info("stackSize").unwrap_or(0).wrapping_add(area));
    scaled
}
