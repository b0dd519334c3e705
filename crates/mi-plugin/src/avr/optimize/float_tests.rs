//! Compares a `float` with a constant by its bits, without the library.

use target_avr::Device;

use super::cost::Goal;
use crate::avr::facts::is_known;
use crate::bridge::ir::Predicate::{self, *};
use crate::bridge::ir::RealPredicate::{self, *};
use crate::bridge::ir::{Builder, Module, Value};

/// Two comparisons are longer than a call. So many of them are still shorter than the library's routine.
const MOST_LONG_TESTS: usize = 4;
const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();

/// A condition on the bits of a number.
#[derive(Clone, Copy, Debug)]
enum Test {
    /// The bits under a mask have a value.
    Equals { mask: u32, value: u32 },
    /// The bits of a number without a sign are less than these.
    Below(u32),
    /// Two comparisons hold. The second rules out the NaNs that pass the first.
    Between([(Predicate, u32); 2]),
}

fn above(bound: f32) -> Test {
    let magnitude = bound.abs().to_bits();
    let first = if bound < 0.0 { (LLVMIntULT, SIGN | magnitude) } else { (LLVMIntSGT, magnitude) };
    Test::Between([first, (LLVMIntSLE, INFINITY)])
}

fn below(bound: f32, is_absolute: bool) -> Test {
    let magnitude = bound.abs().to_bits();
    if is_absolute && bound > 0.0 {
        return Test::Below(magnitude);
    }
    let first = if bound > 0.0 { (LLVMIntSLT, magnitude) } else { (LLVMIntUGT, SIGN | magnitude) };
    Test::Between([first, (LLVMIntULE, SIGN | INFINITY)])
}

/// The test for `predicate` against a finite `bound`, and whether its result is to be inverted.
///
/// `is_absolute` says that the tested number has no sign.
fn test(predicate: RealPredicate, bound: f32, is_absolute: bool) -> Option<(Test, bool)> {
    let mask = if bound == 0.0 { !SIGN } else { !0 };
    let test = match predicate {
        LLVMRealOEQ | LLVMRealUNE => Test::Equals { mask, value: bound.to_bits() & mask },
        LLVMRealOGT | LLVMRealULE => above(bound),
        LLVMRealOGE | LLVMRealULT => above(bound.next_down()),
        LLVMRealOLT | LLVMRealUGE => below(bound, is_absolute),
        LLVMRealOLE | LLVMRealUGT => below(bound.next_up(), is_absolute),
        _ => return None,
    };
    let is_inverted =
        matches!(predicate, LLVMRealUNE | LLVMRealULE | LLVMRealULT | LLVMRealUGE | LLVMRealUGT);
    bound.is_finite().then_some((test, is_inverted))
}

/// The test that can stand for the comparison `inst`, as [`test`] gives it.
fn test_for(inst: Value<'_>) -> Option<(Test, bool)> {
    let is_absolute = inst.operand(0).callee().is_some_and(|callee| callee.name() == "llvm.fabs.f32");
    test(inst.real_predicate()?, inst.operand(1).float()?, is_absolute)
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let comparisons = module.instructions().filter(|inst| inst.real_predicate().is_some());
    let all: Vec<(Value<'_>, Option<(Test, bool)>)> =
        comparisons.map(|inst| (inst, test_for(inst))).collect();
    let saves_routine = is_known("linked")
        && all.iter().all(|(_, found)| found.is_some())
        && all.iter().filter(|(_, found)| matches!(found, Some((Test::Between(_), _)))).count()
            <= MOST_LONG_TESTS;
    for (inst, found) in all {
        let (Some((test, is_inverted)), function) = (found, inst.block().function()) else { continue };
        let is_long = matches!(test, Test::Between(_));
        if !function.is_optimized() || Goal::of(function) > Goal::Speed && is_long && !saves_routine {
            continue;
        }
        let (out, long) = (Builder::before(inst), module.int(32));
        let (bits, number) = (out.convert(inst.operand(0), long), |value: u32| long.number(value.into()));
        let holds = match test {
            Test::Equals { mask, value } => {
                out.compare(LLVMIntEQ, out.and(bits, number(mask)), number(value))
            }
            Test::Below(bound) => out.compare(LLVMIntULT, bits, number(bound)),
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
        let (test, is_inverted) = test(predicate, bound, bits & SIGN == 0 && bits & 2 == 0).unwrap();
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
                Test::Below(bound) => bits < bound,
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
