//! Products, quotients, extensions, bit fields, selects, and moves to and from the predicate register.

use mi_core::desc::Opcode;
use mi_core::semantics::lanes::Sign;
use mi_core::semantics::{Expr, Value};

use super::step::{Flag, Step};
use crate::condition::Condition;
use crate::op::*;

pub(super) fn execute(step: &mut Step) -> Option<()> {
    let value = match step.opcode() {
        UMULL | t2UMULL => return long_product(step, Value::zero_extend, false),
        SMULL | t2SMULL => return long_product(step, Value::sign_extend, false),
        UMLAL | t2UMLAL => return long_product(step, Value::zero_extend, true),
        SMLAL | t2SMLAL => return long_product(step, Value::sign_extend, true),
        VMOVRRD => return step.values().and_then(|[pair]| write_pair(step, pair)),
        UMAAL | t2UMAAL => {
            let [a, b, c, d] = step.values()?.map(|input| input.zero_extend(64));
            return write_pair(step, a * b + c + d);
        }
        MVE_ASRLi | MVE_LSLLi | MVE_LSRL | MVE_ASRLr | MVE_LSLLr => return long_shift(step),
        SMLALBB | SMLALBT | SMLALTB | SMLALTT | t2SMLALBB | t2SMLALBT | t2SMLALTB | t2SMLALTT => {
            let ([.., low, high], product) = (step.values::<4>()?, halfword_product(step)?);
            return write_pair(step, high.concat(low) + product.sign_extend(64));
        }
        LSRs1 | t2LSRs1 | ASRs1 | t2ASRs1 => {
            let [a] = step.values()?;
            let value = if matches!(step.opcode(), LSRs1 | t2LSRs1) { a.lshr(1) } else { a.ashr(1) };
            step.set_sign_and_zero(value);
            step.set_flag(Flag::C, a.bit(0));
            value
        }
        RRX | t2RRX => {
            let ([a], carry) = (step.values()?, step.machine.flag(Flag::C as u32));
            if step.sets_flags {
                step.set_flag(Flag::C, a.bit(0));
            }
            carry.concat(a.bits(1, 31))
        }
        opcode => word(step, opcode).or_else(|| halfword_product(step))?,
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

        UXTAB | t2UXTAB => extended_sum(step, 8, Sign::Unsigned),
        UXTAH | t2UXTAH => extended_sum(step, 16, Sign::Unsigned),
        SXTAB | t2SXTAB => extended_sum(step, 8, Sign::Signed),
        SXTAH | t2SXTAH => extended_sum(step, 16, Sign::Signed),
        SMMUL | t2SMMUL => step.values().map(|[a, b]| Sign::Signed.long_product(a, b).lane(32, 1)),
        SMMLA | t2SMMLA => step.values().map(|[a, b, sum]| sum + Sign::Signed.long_product(a, b).lane(32, 1)),
        PKHBT | t2PKHBT => {
            let amount = step.number(2, 31)?;
            step.values().map(|[low, high]| high.shl(amount).lane(16, 1).concat(low.lane(16, 0)))
        }
        PKHTB | t2PKHTB => {
            let amount = step.number(2, 31).filter(|&amount| amount > 0)?;
            step.values().map(|[high, low]| high.lane(16, 1).concat(low.ashr(amount).lane(16, 0)))
        }
        SSAT | t2SSAT => saturated(step, Sign::Signed),
        USAT | t2USAT => saturated(step, Sign::Unsigned),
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
    write_pair(step, product)?;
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

fn write_pair<'b>(step: &mut Step<'_, 'b>, pair: Expr<'b>) -> Option<()> {
    step.write([pair.lane(32, 0), pair.lane(32, 1)])
}

/// A negative count in a register's low byte shifts the other way.
fn long_shift(step: &mut Step) -> Option<()> {
    let [low, high, count] = step.values()?;
    let (pair, count) = (high.concat(low), count.bits(0, 8));
    let [forward, back] = [count, -count].map(|count| count.zero_extend(64));
    let shifted = match step.opcode() {
        MVE_ASRLi => pair.ashr(step.number(2, 32)?),
        MVE_LSLLi => pair.shl(step.number(2, 32)?),
        MVE_LSRL => pair.lshr(step.number(2, 32)?),
        MVE_ASRLr => count.sign().select(pair.shl_by(back), pair.ashr_by(forward)),
        _ => count.sign().select(pair.lshr_by(back), pair.shl_by(forward)),
    };
    write_pair(step, shifted)
}

fn extended_sum<'b>(step: &mut Step<'_, 'b>, width: u32, sign: Sign) -> Option<Expr<'b>> {
    let ([sum, source], bytes) = (step.values()?, step.number(2, 3)?);
    Some(sum + sign.extend(source.rotate_right(8 * bytes).bits(0, width), 32))
}

/// The inputs are a width, less one if signed, a value, and a shift that goes right if its bit 5 is set.
fn saturated<'b>(step: &mut Step<'_, 'b>, sign: Sign) -> Option<Expr<'b>> {
    let ([_, source], shift) = (step.values()?, step.number(2, 63).filter(|&shift| shift != 32)?);
    let width = Some(step.number(0, 31)? + u32::from(sign == Sign::Signed)).filter(|&width| width > 0)?;
    let source = if shift > 32 { source.ashr(shift - 32) } else { source.shl(shift) };
    Some(sign.extend(sign.saturate(source, width), 32))
}

/// `SMULxy`, `SMLAxy` and the product of `SMLALxy`, where each letter picks the bottom or the top half of a factor.
fn halfword_product<'b>(step: &mut Step<'_, 'b>) -> Option<Expr<'b>> {
    let name = step.function.tables().opcode_name(step.opcode()).trim_start_matches("t2");
    let halves = name
        .strip_prefix("SMUL")
        .or(name.strip_prefix("SMLAL"))
        .or(name.strip_prefix("SMLA"))
        .filter(|halves| matches!(*halves, "BB" | "BT" | "TB" | "TT"))?;
    let [a, b] = step.values()?;
    let product = Sign::Signed
        .long_product(a.lane(16, halves.starts_with('T').into()), b.lane(16, halves.ends_with('T').into()));
    Some(if name.strip_suffix(halves) == Some("SMLA") { step.values::<3>()?[2] + product } else { product })
}
