//! How many words of AVR code an instruction of the IR becomes, roughly.

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::Value;

/// What a function is optimised for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    Speed,
    Size,
    MinSize,
}

impl Goal {
    pub fn of(function: Value<'_>) -> Self {
        match () {
            _ if function.has_attribute("minsize") => Self::MinSize,
            _ if function.has_attribute("optsize") => Self::Size,
            _ => Self::Speed,
        }
    }
}

/// The bytes of `value` that are not just an extension.
fn bytes(value: Value<'_>) -> f32 {
    let narrow = matches!(value.opcode(), Some(LLVMZExt | LLVMSExt)).then(|| value.operand(0));
    narrow.unwrap_or(value).ty().size() as f32
}

/// The words of a call, with the moves of its arguments and of its result.
pub fn call_words(call: Value<'_>) -> f32 {
    let argument = |value: Value<'_>| value.ty().size() as f32 * if value.is_constant() { 1.0 } else { 0.5 };
    1.5 + call.arguments().into_iter().map(argument).sum::<f32>() + call.ty().size() as f32 / 4.0
}

pub fn words(inst: Value<'_>) -> f32 {
    let size = inst.ty().size() as f32;
    let access = |pointer: Value<'_>, bytes: f32| match pointer.unsigned() {
        Some(..0x60) => bytes,
        _ if pointer.is_constant() => 2.0 * bytes,
        _ => bytes + 0.5,
    };
    match inst.opcode().unwrap_or(LLVMUnreachable) {
        LLVMLoad => access(inst.operand(0), size),
        LLVMStore => {
            access(inst.operand(1), bytes(inst.operand(0)))
                + if inst.operand(0).unsigned() > Some(0) { 1.0 } else { 0.0 }
        }
        LLVMAdd | LLVMSub | LLVMXor => size,
        LLVMAnd | LLVMOr => inst.operands().map(bytes).fold(size, f32::min),
        LLVMShl | LLVMLShr | LLVMAShr => match inst.operand(1).unsigned() {
            Some(count) => size * (count % 8).min(3) as f32 * 0.8 + 0.5,
            None => size + 4.0,
        },
        LLVMMul if size <= 2.0 => 3.0 * bytes(inst.operand(0)).max(bytes(inst.operand(1))) + 0.5,
        LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv
        | LLVMFRem => 2.0 + 1.5 * size,
        LLVMFCmp | LLVMFPToSI | LLVMFPToUI | LLVMSIToFP | LLVMUIToFP => 6.0,
        LLVMICmp => bytes(inst.operand(0)),
        LLVMSelect => 1.0 + size,
        LLVMSExt => 3.0,
        LLVMZExt | LLVMPHI => size / 4.0,
        LLVMGetElementPtr => {
            inst.operands().skip(1).filter(|index| !index.is_constant()).count() as f32 * 3.5
        }
        LLVMBr => {
            if inst.operands().len() > 1 {
                1.0
            } else {
                0.5
            }
        }
        LLVMSwitch => {
            inst.operands().filter_map(Value::as_block).count() as f32 * (1.0 + bytes(inst.operand(0)))
        }
        LLVMCall => match inst.callee().map(|callee| (callee.assembly(), callee.name())) {
            Some((Some((text, ..)), _)) => text.lines().filter(|line| !line.trim().is_empty()).count() as f32,
            Some((_, name))
                if ["llvm.lifetime", "llvm.assume", "llvm.experimental", "llvm.is.c", "llvm.sideeffect"]
                    .iter()
                    .any(|start| name.starts_with(start)) =>
            {
                0.0
            }
            _ => call_words(inst),
        },
        LLVMFNeg | LLVMAlloca => 1.0,
        _ => 0.0,
    }
}
