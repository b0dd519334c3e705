//! Writing out the 32-bit products of loops, where speed is the goal.
//!
//! That takes about half the cycles of libgcc's routine, and less once `avr-simplify` has removed the
//! products of bytes that are known to be zero.

use crate::analysis::Loops;
use crate::body::{Editor, Goal, Item};
use crate::feature;
use crate::isa::Asm::{self, *};
use crate::isa::{Byte, X, Z, pair};
use crate::semantics::library::{LEFT, RIGHT, leads_to_multiplication};

/// Where the bytes of the result are summed up. The call was free to change them.
const SUM: [Byte; 4] = [X, X + 1, Z, Z + 1];

/// `call __mulsi3` => ten times `mul`, with their sums
pub fn run(editor: &mut Editor) {
    if editor.goal != Goal::Speed
        || !editor.function.subtarget().has(feature::MUL)
        || !editor.device().has_movw()
    {
        return;
    }
    let (order, loops) = (editor.walk(), Loops::new(editor));
    for block in order {
        for at in (0..editor.blocks[block].items.len()).rev().map(|index| (block, index)) {
            let Item { asm: Call(_), origin, effects, .. } = editor[at] else { continue };
            if !leads_to_multiplication(editor.function, origin)
                || !effects.writes.contains(pair(X) | pair(Z))
            {
                continue;
            }
            if loops.depth(block) == 0 {
                editor.context.missed(origin, || "the multiplication is in no loop".to_owned());
                continue;
            }
            let items: Vec<Item> = product().into_iter().map(|asm| editor.item_like(at, asm)).collect();
            if editor.splice(block, at.1..at.1 + 1, &items) {
                editor.note(at, "multiplications inlined");
            }
        }
    }
}

/// Long multiplication, without the byte products that lie wholly above the result.
fn product() -> Vec<Asm> {
    let multiply = |left: Byte, right: Byte| Mul(LEFT + left, RIGHT + right);
    let mut code = vec![multiply(0, 0), Movw(SUM[0], 0), multiply(1, 1), Movw(SUM[2], 0)];
    for (left, right) in [(0, 2), (2, 0)] {
        code.extend([multiply(left, right), Add(SUM[2], 0), Adc(SUM[3], 1)]);
    }
    for left in 0..4 {
        code.extend([multiply(left, 3 - left), Add(SUM[3], 0)]);
    }
    // r1 holds products, and the top byte of an argument has had its last use.
    let zero = LEFT + 3;
    code.push(Clr(zero));
    for (left, right) in [(0, 1), (1, 0)] {
        code.extend([multiply(left, right), Add(SUM[1], 0), Adc(SUM[2], 1), Adc(SUM[3], zero)]);
    }
    code.extend([Clr(1), Movw(LEFT, SUM[0]), Movw(LEFT + 2, SUM[2])]);
    code
}

#[cfg(test)]
mod tests {
    use mi_core::ir::Function;
    use mi_core::semantics::Bits;
    use mi_core::target::Subtarget;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::semantics::KnownBits;
    use crate::{Avr, reg};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..Default::default() })]

        #[test]
        fn the_code_multiplies(left: u32, right: u32) {
            let function = Function::new("f", Subtarget::new(&Avr, "avr", "atmega328p", "").unwrap());
            let mut state = KnownBits::default();
            let words = [(reg::R23R22, left), (reg::R25R24, left >> 16), (reg::R19R18, right), (reg::R21R20, right >> 16)];
            words.into_iter().for_each(|(pair, value)| state.set(pair, Bits::new(16, value.into())));
            super::product().into_iter().for_each(|asm| _ = state.step_over(&function, asm));
            let product = u128::from(left.wrapping_mul(right));
            let got = [reg::R23R22, reg::R25R24, reg::R1].map(|reg| state.get(reg).value());
            prop_assert_eq!(got, [Some(product & 0xffff), Some(product >> 16), Some(0)]);
        }
    }
}
