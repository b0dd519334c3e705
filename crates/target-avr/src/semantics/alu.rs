//! Arithmetic and the flags that it sets, for bytes and for words.

use mi_core::semantics::{Machine, Op, Sum, Value};

use super::cpu::Cpu;
use crate::isa::flag::{self, C, H, N, S, Z};

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    #[inline(always)]
    pub fn set_signs(&mut self, result: V, overflow: V) {
        self.machine.set_flag(N, result.sign());
        self.machine.set_flag(flag::V, overflow);
        self.machine.set_flag(S, result.sign() ^ overflow);
    }

    /// Sets N, V, S and Z.
    #[inline(always)]
    pub fn set_result_flags(&mut self, result: V, overflow: V) {
        self.set_signs(result, overflow);
        self.machine.set_flag(Z, result.is_zero());
    }

    pub fn forget(&mut self, flags: &[u32]) {
        for &flag in flags {
            let value = self.machine.undefined(1);
            self.machine.set_flag(flag, value);
        }
    }

    #[inline(always)]
    fn carry_if(&mut self, with_carry: bool) -> V {
        if with_carry { self.machine.flag(C) } else { self.bit(false) }
    }

    /// The operands at `first` and after it, for an operation in which equal inputs cancel.
    #[inline(always)]
    pub fn cancelling(&mut self, first: usize, width: u32) -> Option<(V, V)> {
        if self.same_register(first, first + 1) {
            let zero = self.machine.constant(width, 0);
            return Some((zero, zero));
        }
        Some((self.input(first, width)?, self.input(first + 1, width)?))
    }

    /// Adds operands 1 and 2, and sets all arithmetic flags but H.
    #[inline(always)]
    pub fn add(&mut self, width: u32, with_carry: bool) -> Option<V> {
        let (a, b, carry) = (self.input(1, width)?, self.input(2, width)?, self.carry_if(with_carry));
        // As `lsl` and `rol`, so that known bits see the shift.
        let (sum, half) = if self.same_register(1, 2) {
            let value = a.bits(0, width - 1).concat(carry);
            (Sum { value, carry: a.sign(), overflow: a.sign() ^ value.sign() }, a.bit(3))
        } else {
            (a.add_with_carry(b, carry), half_carry(a, b, carry))
        };
        self.set_result_flags(sum.value, sum.overflow);
        self.machine.set_flag(C, sum.carry);
        if width == 8 {
            self.machine.set_flag(H, half);
        }
        Some(sum.value)
    }

    /// `a - b`, with all arithmetic flags; H only for bytes. With a borrow, Z can only stay set.
    #[inline(always)]
    pub fn subtract(&mut self, (a, b): (V, V), with_borrow: bool) -> V {
        let carry = !self.carry_if(with_borrow);
        let sum = a.add_with_carry(!b, carry);
        let zero = if with_borrow { sum.value.is_zero() & self.machine.flag(Z) } else { sum.value.is_zero() };
        self.set_signs(sum.value, sum.overflow);
        self.machine.set_flag(Z, zero);
        self.machine.set_flag(C, !sum.carry);
        if a.width() == 8 {
            self.machine.set_flag(H, !half_carry(a, !b, carry));
        }
        sum.value
    }

    /// Sets the flags of a bitwise operation.
    #[inline(always)]
    pub fn logical(&mut self, result: V) -> V {
        self.set_result_flags(result, result.constant(1, 0));
        result
    }

    /// Moves `value` down by one bit, with `top` coming in.
    #[inline(always)]
    pub fn shift_right(&mut self, top: V, value: V) -> V {
        let result = top.concat(value.bits(1, value.width() - 1));
        self.set_result_flags(result, top ^ value.bit(0));
        self.machine.set_flag(C, value.bit(0));
        result
    }
}

#[inline(always)]
fn half_carry<V: Value>(a: V, b: V, carry: V) -> V {
    V::apply(Op::Carry, &[a.bits(0, 4), b.bits(0, 4), carry])
}
