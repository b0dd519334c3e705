//! `avr-inline-multiply`: writes out the 32-bit products of loops, where speed is the goal.
//!
//! That takes about half the cycles of libgcc's routine, and less once `avr-simplify` has removed the
//! products of bytes that are known to be zero.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use super::asm::{Asm, Byte, X, Z};
use super::code::{Code, Item};
use super::cycles::Cycles;
use crate::analysis::Goal;
use crate::feature;
use crate::op::*;
use crate::semantics::library::{LEFT, RIGHT, leads_to_multiplication};

/// Where the bytes of the result are summed up. The call was free to change them.
const SUM: [Byte; 4] = [X, X + 1, Z, Z + 1];

pub fn run(code: &mut Code) {
    let can_multiply = code.function.subtarget().has(feature::MUL) && code.has_movw();
    if code.goal != Goal::Speed || !can_multiply || !code.items().any(|item| is_multiplication(code, item)) {
        return;
    }
    let product = product();
    for (block, depth) in Cycles::depths(&code.blocks).into_iter().enumerate() {
        for at in (0..code.blocks[block].items.len()).rev().map(|index| (block, index)) {
            if !is_multiplication(code, &code[at]) {
                continue;
            }
            if depth == 0 {
                code.context.missed(code[at].inst, || "the multiplication is in no loop".to_owned());
            } else {
                code.note(at, "multiplications inlined");
                code.insert(at, &product);
                code.remove((block, at.1 + product.len()));
            }
        }
    }
}

fn is_multiplication(code: &Code, item: &Item) -> bool {
    matches!(code.function.opcode(item.inst), CALLk | RCALLk)
        && leads_to_multiplication(code.function, item.inst)
}

/// Long multiplication, without the byte products that lie wholly above the result.
fn product() -> Vec<Asm> {
    let multiply = |left: Byte, right: Byte| Asm::Multiply(MULRdRr, LEFT + left, RIGHT + right);
    let add = |place: usize| Asm::Binary(ADDRdRr, SUM[place], 0);
    let carry = |place: usize, source: Byte| Asm::Binary(ADCRdRr, SUM[place], source);
    let mut steps = vec![multiply(0, 0), Asm::Movw(SUM[0], 0), multiply(1, 1), Asm::Movw(SUM[2], 0)];
    for (left, right) in [(0, 2), (2, 0)] {
        steps.extend([multiply(left, right), add(2), carry(3, 1)]);
    }
    for left in 0..4 {
        steps.extend([multiply(left, 3 - left), add(3)]);
    }
    // r1 holds products, and the top byte of an argument has had its last use.
    let zero = LEFT + 3;
    steps.push(Asm::Clr(zero));
    for (left, right) in [(0, 1), (1, 0)] {
        steps.extend([multiply(left, right), add(1), carry(2, 1), carry(3, zero)]);
    }
    steps.extend([Asm::Clr(1), Asm::Movw(LEFT, SUM[0]), Asm::Movw(LEFT + 2, SUM[2])]);
    steps
}

#[cfg(test)]
mod tests {
    use mi_core::semantics::Bits;
    use mi_core::text::Reader;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::semantics::KnownBits;
    use crate::{Avr, INLINE_MULTIPLY, reg};

    const LOOP: &str = "
name: f
body: |
  bb.0:
    successors: %bb.0
    CALLk &__mulsi3, csr_normal, implicit $r23r22, implicit $r25r24, implicit $r19r18, implicit $r21r20
    RJMPk %bb.0
";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..Default::default() })]

        #[test]
        fn the_code_multiplies(left: u32, right: u32) {
            let mut module = Reader::new(&Avr).triple("avr").cpu("atmega328p").read(LOOP).unwrap();
            let function = &mut module.functions[0];
            INLINE_MULTIPLY.run(function).unwrap();
            let mut state = KnownBits::default();
            let words = [(reg::R23R22, left), (reg::R25R24, left >> 16), (reg::R19R18, right), (reg::R21R20, right >> 16)];
            words.into_iter().for_each(|(pair, value)| state.set(pair, Bits::new(16, value.into())));
            function.all_insts().for_each(|inst| _ = state.step(function, inst));
            let product = u128::from(left.wrapping_mul(right));
            let got = [reg::R23R22, reg::R25R24, reg::R1].map(|reg| state.get(reg).value());
            prop_assert_eq!(got, [Some(product & 0xffff), Some(product >> 16), Some(0)]);
        }
    }
}
