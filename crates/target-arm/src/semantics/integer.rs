//! Products, quotients, extensions, bit fields, selects, and moves to and from the predicate register.

use mi_core::desc::Opcode;
use mi_core::semantics::{Expr, Value};

use super::step::Step;
use crate::condition::Condition;
use crate::op::*;

pub(super) fn execute(step: &mut Step) -> Option<()> {
    let value = match step.opcode() {
        UMULL | t2UMULL => return long_product(step, Value::zero_extend, false),
        SMULL | t2SMULL => return long_product(step, Value::sign_extend, false),
        UMLAL | t2UMLAL => return long_product(step, Value::zero_extend, true),
        SMLAL | t2SMLAL => return long_product(step, Value::sign_extend, true),
        VMOVRRD => return step.values().and_then(|[pair]| step.write([pair.lane(32, 0), pair.lane(32, 1)])),
        opcode => word(step, opcode)?,
    };
    step.write([value])?;
    if step.sets_flags {
        step.set_sign_and_zero(value);
    }
    Some(())
}

fn word<'b>(step: &mut Step<'_, 'b>, opcode: Opcode) -> Option<Expr<'b>> {
    match opcode {
        MUL | tMUL | t2MUL => step.values().map(|[a, b]| a * b),
        MLA | t2MLA => step.values().map(|[a, b, sum]| sum + a * b),
        MLS | t2MLS => step.values().map(|[a, b, sum]| sum - a * b),
        // Division by zero gives zero while its trap is off.
        UDIV | t2UDIV => step.values().map(|[a, b]| a.divide_or_zero(b)),
        SDIV | t2SDIV => step.values().map(|[a, b]| a.divide_signed_or_zero(b)),

        tADDspi | tADDrSPi => step.values().map(|[base, words]| base + words.shl(2)),
        tSUBspi => step.values().map(|[base, words]| base - words.shl(2)),
        VMOVDRR => step.values().map(|[low, high]| high.concat(low)),

        tUXTB => step.values().map(|[a]| a.bits(0, 8).zero_extend(32)),
        tUXTH => step.values().map(|[a]| a.bits(0, 16).zero_extend(32)),
        tSXTB => step.values().map(|[a]| a.bits(0, 8).sign_extend(32)),
        tSXTH => step.values().map(|[a]| a.bits(0, 16).sign_extend(32)),
        UXTB | t2UXTB => Some(rotated_part(step, 8)?.zero_extend(32)),
        UXTH | t2UXTH => Some(rotated_part(step, 16)?.zero_extend(32)),
        SXTB | t2SXTB => Some(rotated_part(step, 8)?.sign_extend(32)),
        SXTH | t2SXTH => Some(rotated_part(step, 16)?.sign_extend(32)),

        UBFX | t2UBFX => Some(field(step)?.zero_extend(32)),
        SBFX | t2SBFX => Some(field(step)?.sign_extend(32)),
        // The last input is the mask of the bits that stay.
        BFC | t2BFC => step.values().map(|[old, kept]| old & kept),
        BFI | t2BFI => {
            let low = (step.inputs.get(2)?.as_imm()? as u32).trailing_ones();
            step.values().map(|[old, new, kept]| old & kept | new.shl(low) & !kept)
        }
        MOVTi16 | t2MOVTi16 => step.values().map(|[old, high]| old.with_bits(16, high.bits(0, 16))),

        CLZ | t2CLZ => step.values().map(|[a]| a.leading_zeros()),
        RBIT | t2RBIT => step.values().map(|[a]| Value::from_lanes(32, |bit| a.bit(31 - bit))),
        REV | tREV | t2REV => step.values().map(|[a]| Value::from_lanes(4, |byte| a.lane(8, 3 - byte))),
        REV16 | tREV16 | t2REV16 => step.values().map(|[a]| Value::from_lanes(4, |byte| a.lane(8, byte ^ 1))),
        REVSH | tREVSH | t2REVSH => step.values().map(|[a]| a.bits(0, 16).rotate_right(8).sign_extend(32)),

        t2CSEL => select(step, |other| other),
        t2CSINC => select(step, |other| other + other.like(1)),
        t2CSINV => select(step, |other| !other),
        t2CSNEG => select(step, |other| -other),

        VMSR_P0 | VMRS_P0 => step.values().map(|[a]| a.bits(0, 16).zero_extend(32)),
        _ => None,
    }
}

fn long_product<'b>(
    step: &mut Step<'_, 'b>,
    extend: fn(Expr<'b>, u32) -> Expr<'b>,
    adds: bool,
) -> Option<()> {
    let [a, b] = step.values()?;
    let mut product = extend(a, 64) * extend(b, 64);
    if adds {
        let [_, _, low, high] = step.values()?;
        product = product + high.concat(low);
    }
    step.write([product.lane(32, 0), product.lane(32, 1)])?;
    if step.sets_flags {
        step.set_sign_and_zero(product);
    }
    Some(())
}

/// The low bits of a register that is first rotated by whole bytes.
fn rotated_part<'b>(step: &mut Step<'_, 'b>, width: u32) -> Option<Expr<'b>> {
    let ([source], bytes) = (step.values()?, step.number(1, 3)?);
    Some(source.rotate_right(8 * bytes).bits(0, width))
}

/// A field, given by its lowest bit and by its width less one.
fn field<'b>(step: &mut Step<'_, 'b>) -> Option<Expr<'b>> {
    let ([source], low) = (step.values()?, step.number(1, 31)?);
    Some(source.bits(low, step.number(2, 31 - low)? + 1))
}

fn select<'b>(step: &mut Step<'_, 'b>, otherwise: fn(Expr<'b>) -> Expr<'b>) -> Option<Expr<'b>> {
    let ([chosen, other], condition) = (step.values()?, Condition::of(*step.inputs.get(2)?)?);
    Some(step.holds(condition).select(chosen, otherwise(other)))
}
