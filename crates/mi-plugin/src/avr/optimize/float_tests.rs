//! Compares a `float` with a constant by its bits, without the library.

use target_avr::Device;

use super::cost::Goal;
use crate::bridge::ir::Predicate::{self, *};
use crate::bridge::ir::RealPredicate::{self, *};
use crate::bridge::ir::{Builder, Module};

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();

/// A condition on the bits of a number.
#[derive(Clone, Copy, Debug)]
enum Test {
    /// The bits under a mask have a value.
    Equals { mask: u32, value: u32 },
    /// Two comparisons hold. The second rules out the NaNs that pass the first.
    Between([(Predicate, u32); 2]),
}

fn above(bound: f32) -> Test {
    let magnitude = bound.abs().to_bits();
    let first = if bound < 0.0 { (LLVMIntULT, SIGN | magnitude) } else { (LLVMIntSGT, magnitude) };
    Test::Between([first, (LLVMIntSLE, INFINITY)])
}

fn below(bound: f32) -> Test {
    let magnitude = bound.abs().to_bits();
    let first = if bound > 0.0 { (LLVMIntSLT, magnitude) } else { (LLVMIntUGT, SIGN | magnitude) };
    Test::Between([first, (LLVMIntULE, SIGN | INFINITY)])
}

/// The test for `predicate` against a finite `bound`, and whether its result is to be inverted.
fn test(predicate: RealPredicate, bound: f32) -> Option<(Test, bool)> {
    let mask = if bound == 0.0 { !SIGN } else { !0 };
    let test = match predicate {
        LLVMRealOEQ | LLVMRealUNE => Test::Equals { mask, value: bound.to_bits() & mask },
        LLVMRealOGT | LLVMRealULE => above(bound),
        LLVMRealOGE | LLVMRealULT => above(bound.next_down()),
        LLVMRealOLT | LLVMRealUGE => below(bound),
        LLVMRealOLE | LLVMRealUGT => below(bound.next_up()),
        _ => return None,
    };
    let is_inverted =
        matches!(predicate, LLVMRealUNE | LLVMRealULE | LLVMRealULT | LLVMRealUGE | LLVMRealUGT);
    bound.is_finite().then_some((test, is_inverted))
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for inst in module.instructions() {
        let Some(predicate) = inst.real_predicate() else { continue };
        let function = inst.block().function();
        let Some((test, is_inverted)) = inst.operand(1).float().and_then(|bound| test(predicate, bound))
        else {
            continue;
        };
        // Two comparisons are longer than a call.
        if function.has_attribute("optnone")
            || Goal::of(function) > Goal::Speed && matches!(test, Test::Between(_))
        {
            continue;
        }
        let (out, long) = (Builder::before(inst), module.int(32));
        let (bits, number) = (out.convert(inst.operand(0), long), |value: u32| long.number(value.into()));
        let holds = match test {
            Test::Equals { mask, value } => {
                out.compare(LLVMIntEQ, out.and(bits, number(mask)), number(value))
            }
            Test::Between(both) => {
                let [first, second] =
                    both.map(|(predicate, bound)| out.compare(predicate, bits, number(bound)));
                out.and(first, second)
            }
        };
        inst.replace(if is_inverted { out.xor(holds, holds.ty().number(1)) } else { holds });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn holds(predicate: RealPredicate, bits: u32, bound: f32) -> bool {
        let (test, is_inverted) = test(predicate, bound).unwrap();
        let compare = |(predicate, other): (Predicate, u32)| match predicate {
            LLVMIntULT => bits < other,
            LLVMIntULE => bits <= other,
            LLVMIntUGT => bits > other,
            LLVMIntSLT => (bits as i32) < other as i32,
            LLVMIntSLE => bits as i32 <= other as i32,
            LLVMIntSGT => bits as i32 > other as i32,
            _ => unreachable!(),
        };
        is_inverted
            != match test {
                Test::Equals { mask, value } => bits & mask == value,
                Test::Between(both) => both.into_iter().all(compare),
            }
    }

    fn bits() -> impl Strategy<Value = u32> {
        (select(vec![0, INFINITY, SIGN, SIGN | INFINITY, 0x4120_0000, 0xc120_0000]), -2..3)
            .prop_map(|(edge, distance)| edge.wrapping_add_signed(distance))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, max_global_rejects: 9000, ..Default::default() })]

        #[test]
        fn bits_compare_as_numbers_do(bits in bits(), bound in bits()) {
            let (x, bound) = (f32::from_bits(bits), f32::from_bits(bound));
            prop_assume!(bound.is_finite());
            for (ordered, inverse, wanted) in [
                (LLVMRealOEQ, LLVMRealUNE, x == bound),
                (LLVMRealOGT, LLVMRealULE, x > bound),
                (LLVMRealOGE, LLVMRealULT, x >= bound),
                (LLVMRealOLT, LLVMRealUGE, x < bound),
                (LLVMRealOLE, LLVMRealUGT, x <= bound),
            ] {
                prop_assert_eq!((holds(ordered, bits, bound), holds(inverse, bits, bound)), (wanted, !wanted));
            }
        }
    }
}
