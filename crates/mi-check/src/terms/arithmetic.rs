//! The normal form of sums. A difference is a sum with a complement, and constants gather in one place.

use mi_core::semantics::{Op, mask};

use super::bitwise::WORD;
use super::{Kind, Term, Terms};

impl Terms {
    /// `a + b + carry`.
    pub fn add(&mut self, a: Term, b: Term, carry: Term) -> Term {
        let width = self[a].width;
        // Across selection both sides still add addresses as words.
        if width == WORD
            && self.is_bytewise
            && self.splits_accesses
            && [a, b].iter().all(|&term| self.value(term).is_none())
            && let Some(sum) = self.with_constants_outside(a, b, carry)
        {
            return sum;
        }
        if self.is_cut_into_bytes(width) {
            let ([a_low, a_high], [b_low, b_high]) = (self.bytes(a), self.bytes(b));
            let middle = self.carry(a_low, b_low, carry);
            let bytes = [self.add(a_low, b_low, carry), self.add(a_high, b_high, middle)];
            return self.concat(&bytes);
        }
        let [a, b] = self.ordered(a, b);
        if self.are_complements(a, b) {
            let [zeros, ones] = [0, u128::MAX].map(|value| self.constant(width, value));
            return self.select(carry, zeros, ones);
        }
        if a == b && width > 1 {
            let kept = self.extract(a, 0, width - 1);
            return self.concat(&[carry, kept]);
        }
        if width > WORD
            && self.value(b).is_none()
            && let Some(sum) = self.wide_sum(a, b, carry)
        {
            return sum;
        }
        match self.value(b) {
            Some(offset) => self.offset(a, offset, carry),
            None => self.make(Kind::Op(Op::Add), width, &[a, b, carry]),
        }
    }

    /// Sees when the inputs of a sum have no bit in common.
    fn wide_sum(&mut self, a: Term, b: Term, carry: Term) -> Option<Term> {
        if self.value(carry)? == 0 && self[a].known.zeros() | self[b].known.zeros() == mask(self[a].width) {
            return Some(self.xor(a, b));
        }
        self.with_constants_outside(a, b, carry)
    }

    fn is_complement(&self, term: Term) -> bool {
        let is_negated = |piece: &Term| self[*piece].kind == Kind::Op(Op::Not);
        let pieces = self.pieces(term);
        pieces.iter().any(is_negated)
            && pieces.iter().all(|piece| is_negated(piece) || self.value(*piece).is_some())
    }

    /// A term, and the constant that `sum` adds to it.
    fn without_constant(&mut self, sum: Term) -> (Term, u128) {
        match self.as_op(Op::Add, sum) {
            Some([base, offset, carry])
                if let (Some(offset), Some(0)) = (self.value(offset), self.value(carry)) =>
            {
                (base, offset)
            }
            _ if self[sum].width == WORD => {
                let (base, offset) = self.split_address(sum);
                (base, offset as u128)
            }
            _ => (sum, 0),
        }
    }

    fn with_constants_outside(&mut self, a: Term, b: Term, carry: Term) -> Option<Term> {
        let bit = self.value(carry)?;
        let [(a, first), (b, second)] = [a, b].map(|term| {
            if !self.is_complement(term) {
                return self.without_constant(term);
            }
            let inner = self.not(term);
            let (base, offset) = self.without_constant(inner);
            (self.not(base), offset.wrapping_neg())
        });
        // A sum with a complement is always written as a difference.
        let borrows = u128::from([a, b].iter().any(|&term| self.is_complement(term)));
        (first | second != 0 || borrows != bit).then(|| {
            let carry = self.constant(1, borrows);
            let sum = self.add(a, b, carry);
            self.plus(sum, first.wrapping_add(second).wrapping_add(bit).wrapping_sub(borrows))
        })
    }

    /// `base + offset`.
    pub fn plus(&mut self, base: Term, offset: u128) -> Term {
        let (offset, no_carry) = (self.constant(self[base].width, offset), self.constant(1, 0));
        self.add(base, offset, no_carry)
    }

    fn offset(&mut self, base: Term, offset: u128, carry: Term) -> Term {
        let width = self[base].width;
        let (offset, carry) = match self.value(carry) {
            Some(bit) => (offset.wrapping_add(bit) & mask(width), self.constant(1, 0)),
            None => (offset & mask(width), carry),
        };
        if let Some([inner, first, earlier]) = self.as_op(Op::Add, base)
            && let Some(first) = self.value(first)
            && let Some((overflow, carry)) = self.joint_carry(earlier, carry)
        {
            return self.offset(inner, first.wrapping_add(offset).wrapping_add(overflow), carry);
        }
        let (base, offset) = match self.value(base) {
            Some(value) => (self.constant(width, 0), value.wrapping_add(offset) & mask(width)),
            None => (base, offset),
        };
        if offset == 0 && self.value(carry).is_some() {
            return base;
        }
        let offset = self.constant(width, offset);
        self.make(Kind::Op(Op::Add), width, &[base, offset, carry])
    }

    /// The sum of the carries of two successive additions of constants, as a number and the carry of one.
    fn joint_carry(&mut self, first: Term, second: Term) -> Option<(u128, Term)> {
        match (self.value(first), self.value(second)) {
            (Some(bit), _) => return Some((bit, second)),
            (_, Some(bit)) => return Some((bit, first)),
            _ => {}
        }
        let ([low, step, no_carry], [moved, next_step, carry_in]) =
            (self.as_op(Op::Carry, first)?, self.as_op(Op::Carry, second)?);
        let (step, next_step, width) = (self.value(step)?, self.value(next_step)?, self[low].width);
        if self.value(no_carry) != Some(0) || carry_in != no_carry || self.plus(low, step) != moved {
            return None;
        }
        let total = self.constant(width, step.wrapping_add(next_step));
        Some(((next_step > mask(width) - step).into(), self.carry(low, total, no_carry)))
    }

    /// The carry out of `a + b + carry`.
    pub fn carry(&mut self, a: Term, b: Term, carry: Term) -> Term {
        let width = self[a].width;
        if self.is_cut_into_bytes(width) {
            let ([a_low, a_high], [b_low, b_high]) = (self.bytes(a), self.bytes(b));
            let middle = self.carry(a_low, b_low, carry);
            return self.carry(a_high, b_high, middle);
        }
        let [a, b] = self.ordered(a, b);
        if a == b {
            return self.extract(a, width - 1, 1);
        }
        if self.are_complements(a, b) {
            return carry;
        }
        let inputs = match (self.value(b), self.value(carry)) {
            (Some(offset), Some(1)) if offset < mask(width) => {
                [a, self.constant(width, offset + 1), self.constant(1, 0)]
            }
            _ => [a, b, carry],
        };
        self.make(Kind::Op(Op::Carry), 1, &inputs)
    }

    fn are_complements(&mut self, a: Term, b: Term) -> bool {
        self[a].sample ^ self[b].sample == mask(self[a].width) && self.not(a) == b
    }
}
