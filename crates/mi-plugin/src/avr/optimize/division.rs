//! Divisions, and products that are wider than their factors.

use hashbrown::HashMap;
use target_avr::{Device, feature};

use super::cost::Goal;
use crate::avr::loops::is_in_loop;
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Block, Builder, Module, Predicate, Value};

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    let multiplies = device.0.has(feature::MUL);
    for function in module.optimized() {
        let is_quick = Goal::of(function) == Goal::Speed && multiplies;
        for inst in function.instructions() {
            let out = || Builder::before(inst);
            let better = match inst.opcode() {
                Some(LLVMSub) => remainder(inst)
                    .filter(|&(_, divisor)| !is_quick || divisor.number().is_none())
                    .map(|(quotient, divisor)| {
                        let opcode = if quotient.has_opcode(LLVMUDiv) { LLVMURem } else { LLVMSRem };
                        Builder::after(quotient).binary(opcode, quotient.operand(0), divisor)
                    }),
                Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem) => by_constant(&out(), inst, is_quick),
                Some(LLVMMul) if multiplies && inst.ty().bits() == Some(64) => widening(&out(), inst),
                _ => None,
            };
            if let Some(better) = better {
                inst.replace(better);
            }
        }
        if Goal::of(function) == Goal::Size || !multiplies {
            call_routine(function, multiplies);
        }
    }
}

/// LLVM divides a word by a constant with a product, which takes twice the flash of a call. At `-Os` that only pays in
/// a loop, and without a multiplier it is slower too.
fn call_routine(function: Value<'_>, multiplies: bool) {
    let is_by_product = |inst: &Value<'_>| {
        matches!(inst.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem))
            && inst.ty().bits() == Some(16)
            && inst.operand(1).number().is_some_and(|divisor| !divisor.unsigned_abs().is_power_of_two())
    };
    let divisions: Vec<Value<'_>> = function.instructions().into_iter().filter(is_by_product).collect();
    let is_hot = |inst: &Value<'_>| multiplies && is_in_loop(inst.block());
    if divisions.is_empty() || function.calls().iter().any(is_hot) {
        return;
    }
    // A quotient and its remainder must have one divisor to share a call.
    let mut hidden: HashMap<(Block<'_>, Value<'_>), Value<'_>> = HashMap::new();
    for inst in divisions.into_iter().filter(|inst| !is_hot(inst)) {
        let hide = || Builder::before(inst).assembly(("", "=r,0", false), inst.ty(), &[inst.operand(1)]);
        let divisor = *hidden.entry((inst.block(), inst.operand(1))).or_insert_with(hide);
        inst.set_operand(1, divisor);
    }
}

/// Whether, for speed, a division needs no routine.
pub fn is_by_multiplication(division: Value<'_>, device: Device<'_>) -> bool {
    device.0.has(feature::MUL) && division.operand(1).number().is_some_and(|number| number > 1)
}

/// The quotient and the divisor of `a - a / b * b`. libgcc's routines give the remainder for nothing.
fn remainder(difference: Value<'_>) -> Option<(Value<'_>, Value<'_>)> {
    let product = Some(difference.operand(1))
        .filter(|product| product.has_opcode(LLVMMul) && product.ty().bits() <= Some(32))?;
    let (quotient, divisor) = (product.operand(0), product.operand(1));
    let divides = matches!(quotient.opcode(), Some(LLVMUDiv | LLVMSDiv))
        && quotient.operands().eq([difference.operand(0), divisor]);
    divides.then_some((quotient, divisor))
}

fn by_constant<'m>(out: &Builder<'m>, inst: Value<'m>, is_quick: bool) -> Option<Value<'m>> {
    let is_signed = matches!(inst.opcode(), Some(LLVMSDiv | LLVMSRem));
    let (ty, divisor) = (inst.ty(), inst.operand(1));
    let number = if is_signed { divisor.number()?.try_into().ok()? } else { divisor.unsigned()? };
    let is_power = number.is_power_of_two();
    if number < 3 && !is_signed
        || number < 2
        || !(is_signed && is_power || is_quick && matches!(ty.bits(), Some(8 | 16 | 32)))
    {
        return None;
    }
    let (value, zero) = (out.freeze(inst.operand(0)), ty.number(0));
    let is_negative = || out.compare(Predicate::LLVMIntSLT, value, zero);
    let quotient = match (is_signed, is_power) {
        (true, true) => out.ashr(
            out.select(is_negative(), out.add(value, ty.number(number as i64 - 1)), value),
            number.ilog2(),
        ),
        (true, false) => {
            let magnitude = divide(
                out,
                out.select(is_negative(), out.sub(zero, value), value),
                number,
                1 << (ty.bits()? - 1),
            );
            out.select(is_negative(), out.sub(zero, magnitude), magnitude)
        }
        (false, _) => divide(out, value, number, u64::MAX >> (64 - ty.bits()?)),
    };
    Some(if matches!(inst.opcode(), Some(LLVMUDiv | LLVMSDiv)) {
        quotient
    } else {
        out.sub(value, out.mul(quotient, divisor))
    })
}

/// The factor and the shift for which `n * factor >> bits + shift` is `n / divisor` up to `most`. The factor
/// may have one bit more than `bits`.
fn reciprocal(divisor: u64, most: u64, bits: u32) -> (u64, u32) {
    let candidate = |shift: u32| {
        let (power, divisor) = (1u128 << (bits + shift), u128::from(divisor));
        let factor = power.div_ceil(divisor);
        ((factor * divisor - power) * u128::from(most) < power).then_some((factor as u64, shift))
    };
    (0..=bits).find_map(candidate).expect("a factor that is close enough")
}

/// Divides a number that is at most `most` by a multiplication.
fn divide<'m>(out: &Builder<'m>, value: Value<'m>, divisor: u64, most: u64) -> Value<'m> {
    let bits = 8 * value.ty().size() as u32;
    let (factor, shift) = reciprocal(divisor, most, bits);
    let high = upper_half(out, value, factor & ((1 << bits) - 1));
    if factor >> bits == 0 {
        out.lshr(high, shift)
    } else {
        out.lshr(out.add(out.lshr(out.sub(value, high), 1), high), shift - 1)
    }
}

/// The upper half of a product.
fn upper_half<'m>(out: &Builder<'m>, value: Value<'m>, factor: u64) -> Value<'m> {
    let (ty, bits) = (value.ty(), 8 * value.ty().size() as u32);
    if bits < 32 {
        let wide = out.module.int(2 * bits);
        return out
            .convert(out.lshr(out.mul(out.convert(value, wide), wide.number(factor as i64)), bits), ty);
    }
    let low = |value: Value<'m>| out.and(value, ty.number(0xffff));
    let ([a0, a1], [b0, b1]) = (
        [low(value), out.lshr(value, 16)],
        [factor & 0xffff, factor >> 16].map(|half| ty.number(half as i64)),
    );
    let first = out.add(out.mul(a1, b0), out.lshr(out.mul(a0, b0), 16));
    let second = out.add(out.mul(a0, b1), low(first));
    out.add(out.add(out.mul(a1, b1), out.lshr(first, 16)), out.lshr(second, 16))
}

/// `(int64_t)a * b` with 32-bit factors has a routine of its own.
fn widening<'m>(out: &Builder<'m>, product: Value<'m>) -> Option<Value<'m>> {
    let fits = |factor: Value<'m>, extension, range: std::ops::Range<i64>| {
        factor.has_opcode(extension) && factor.operand(0).ty().size() <= 4
            || factor.number().is_some_and(|number| range.contains(&number))
    };
    let routines = [("__umulsidi3", LLVMZExt, 0..1 << 32), ("__mulsidi3", LLVMSExt, -1 << 31..1 << 31)];
    let (name, ..) = routines.into_iter().find(|(_, extension, range)| {
        product.operands().all(|operand| fits(operand, *extension, range.clone()))
    })?;
    Some(out.call(
        name,
        product.ty(),
        &[0, 1].map(|index| out.convert(product.operand(index), out.module.int(32))),
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_reciprocal_divides(divisor in 3..=u32::MAX, value: u32, bits in prop::sample::select(vec![8, 16, 32]), is_signed: bool) {
            let most = if is_signed { 1 << (bits - 1) } else { u64::MAX >> (64 - bits) };
            let divisor = u64::from(divisor >> (value % 30)) % most + 1;
            let (factor, shift) = reciprocal(divisor, most, bits);
            prop_assert!(factor >> bits < 2);
            for value in [u64::from(value) % most, most, most / divisor * divisor - 1] {
                prop_assert_eq!((u128::from(value) * u128::from(factor)) >> (bits + shift), u128::from(value / divisor));
            }
        }
    }
}
