//! An operation with a value that a condition makes zero is made only where it is not zero.
//!
//! `sbrc` and `ori` then move a bit in two words, however far it goes, and `if (i >= n) i -= n` is as it was written.

use target_avr::Device;

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::Predicate::LLVMIntNE;
use crate::bridge::ir::{Builder, Module, Value};

/// Shifting a bit into place is as short as a test, up to this distance.
const NEAR: u32 = 1;

/// What decides whether a value is zero.
#[derive(Clone, Copy)]
enum Condition<'m> {
    /// A truth value, and which it must be.
    Is(Value<'m>, bool),
    /// The bit of this number is set.
    HasBit(Value<'m>, u32),
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        for inst in function.instructions() {
            // The operands for which zero leaves the other as it is.
            let sides: &[usize] = match inst.opcode() {
                Some(LLVMAdd | LLVMOr | LLVMXor) => &[1, 0],
                Some(LLVMSub | LLVMShl | LLVMLShr | LLVMAShr) => &[1],
                _ => continue,
            };
            sides.iter().find_map(|&side| make_conditional(inst, side).or_else(|| distribute(inst, side)));
        }
    }
}

// `x | (y >> 5 & 1) << 2` => `y & 32 ? x | 4 : x`
fn make_conditional(inst: Value<'_>, side: usize) -> Option<()> {
    let (ty, other) = (inst.ty(), inst.operand(1 - side));
    if !(8..=64).contains(&ty.bits()?) || other.is_constant() {
        return None;
    }
    let (condition, constant) = constant_or_zero(inst.operand(side))?;
    let out = Builder::before(inst);
    let (test, wanted) = match condition {
        Condition::Is(test, wanted) => (test, wanted),
        Condition::HasBit(_, bit) if (bit % 8).abs_diff(constant.trailing_zeros() % 8) <= NEAR => {
            return None;
        }
        Condition::HasBit(number, bit) => {
            let byte = out.convert(out.lshr(number, bit / 8 * 8), out.module.int(8));
            let masked = out.and(byte, byte.ty().number(1 << (bit % 8)));
            (out.compare(LLVMIntNE, masked, byte.ty().number(0)), true)
        }
    };
    let made = out.binary(inst.opcode()?, other, ty.number(constant as i64));
    inst.replace(if wanted { out.select(test, made, other) } else { out.select(test, other, made) });
    Some(())
}

// `x - (c ? y : 0)` => `c ? x - y : x`, and `x + (c ? 1 : -1)` => `c ? x + 1 : x - 1`
fn distribute<'m>(inst: Value<'m>, side: usize) -> Option<()> {
    let (opcode, select, other) = (inst.opcode()?, inst.operand(side), inst.operand(1 - side));
    if !select.has_opcode(LLVMSelect) || !select.has_one_use() || other.is_constant() || inst.ty().bits()? < 8
    {
        return None;
    }
    let arms = [select.operand(1), select.operand(2)];
    let are_steps = matches!(opcode, LLVMAdd | LLVMSub)
        && inst.ty().size() > 1
        && arms.iter().all(|arm| arm.number().is_some());
    if !are_steps && arms.iter().all(|arm| arm.number() != Some(0)) {
        return None;
    }
    let out = Builder::before(inst);
    let [then, otherwise] =
        arms.map(|arm| if arm.number() == Some(0) { other } else { out.binary(opcode, other, arm) });
    inst.replace(out.select(select.operand(0), then, otherwise));
    select.erase();
    Some(())
}

/// When `value` is not zero, and what it is then. Only one instruction may need it.
fn constant_or_zero(value: Value<'_>) -> Option<(Condition<'_>, u64)> {
    let (opcode, bits) = (value.opcode()?, value.ty().bits().filter(|&bits| bits <= 64)?);
    if value.has_several_uses() {
        return None;
    }
    let (all, constant) = (u64::MAX >> (64 - bits), |index: usize| value.operand(index).unsigned());
    let count = || constant(1).filter(|&count| count < bits.into());
    let (condition, result) = match opcode {
        LLVMZExt if value.operand(0).ty().bits() == Some(1) => (Condition::Is(value.operand(0), true), 1),
        LLVMSExt if value.operand(0).ty().bits() == Some(1) => (Condition::Is(value.operand(0), true), all),
        LLVMSelect => match (constant(1)?, constant(2)?) {
            (then, 0) => (Condition::Is(value.operand(0), true), then),
            (0, otherwise) => (Condition::Is(value.operand(0), false), otherwise),
            _ => return None,
        },
        LLVMAnd => {
            let mask = constant(1).filter(|mask| mask.is_power_of_two())?;
            (source_of(value.operand(0), mask.ilog2())?, mask)
        }
        LLVMZExt | LLVMTrunc => constant_or_zero(value.operand(0))?,
        LLVMShl => {
            let (condition, inner) = constant_or_zero(value.operand(0))?;
            (condition, inner << count()?)
        }
        LLVMLShr if bits > 8 && count() == Some(u64::from(bits) - 1) => {
            (source_of(value.operand(0), bits - 1)?, 1)
        }
        LLVMLShr => {
            let (condition, inner) = constant_or_zero(value.operand(0))?;
            (condition, inner >> count()?)
        }
        _ => return None,
    };
    (result & all != 0).then_some((condition, result & all))
}

/// Where `bit` of `value` comes from, through shifts that nothing else needs.
fn source_of(value: Value<'_>, bit: u32) -> Option<Condition<'_>> {
    if bit >= value.ty().bits().filter(|bits| bits % 8 == 0)? {
        return None;
    }
    let count = || u32::try_from(value.operand(1).unsigned()?).ok();
    let earlier = match value.opcode().filter(|_| value.has_one_use()) {
        Some(LLVMShl) => count().and_then(|count| bit.checked_sub(count)),
        Some(LLVMLShr | LLVMAShr) => count().and_then(|count| bit.checked_add(count)),
        Some(LLVMZExt | LLVMSExt | LLVMTrunc) => Some(bit),
        _ => None,
    };
    earlier.and_then(|bit| source_of(value.operand(0), bit)).or(Some(Condition::HasBit(value, bit)))
}
