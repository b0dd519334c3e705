//! How values change from one round of a loop to the next, by LLVM's scalar evolution.

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::Opcode::{LLVMAdd, LLVMPHI};
use super::{Block, Value};

#[repr(C)]
struct Raw([u8; 0]);

unsafe extern "C" {
    fn mi_evolution_open(function: LLVMValueRef) -> *mut Raw;
    fn mi_evolution_close(raw: *mut Raw);
    fn mi_evolution_maximum(raw: *mut Raw, value: LLVMValueRef) -> u64;
    fn mi_evolution_step(raw: *mut Raw, value: LLVMValueRef, header: LLVMBasicBlockRef) -> i64;
    fn mi_evolution_stays(
        raw: *mut Raw,
        exiting: LLVMBasicBlockRef,
        header: LLVMBasicBlockRef,
        most: &mut u64,
        is_exact: &mut bool,
    ) -> bool;
    fn mi_evolution_distance(raw: *mut Raw, from: LLVMValueRef, to: LLVMValueRef, bytes: &mut i64) -> bool;
    fn mi_evolution_precedes(raw: *mut Raw, first: LLVMValueRef, second: LLVMValueRef) -> bool;
    fn mi_evolution_is_linear(raw: *mut Raw, value: LLVMValueRef, header: LLVMBasicBlockRef) -> bool;
    fn mi_evolution_expand_step(raw: *mut Raw, value: LLVMValueRef, before: LLVMValueRef) -> LLVMValueRef;
}

/// A number of rounds of a loop, which fits 32 bits.
#[derive(Clone, Copy, Default)]
pub struct Rounds {
    pub most: u64,
    /// Whether it is always that many.
    pub is_exact: bool,
}

/// Of values of 64 bits, only counters are. The others are mostly hashes, whose long formulas take LLVM much time.
fn is_worth_following(value: Value<'_>) -> bool {
    let is_counter = |phi: Value<'_>| {
        let is_step = |next: Value<'_>| {
            next.has_opcode(LLVMAdd) && next.operand(1).is_constant() && next.operand(0) == phi
        };
        phi.has_opcode(LLVMPHI) && phi.operands().any(is_step)
    };
    value.ty().bits() != Some(64)
        || is_counter(value)
        || value.opcode().is_some() && value.operands().any(is_counter)
}

/// The analysis of one function, whose blocks and edges must stay as they are meanwhile.
pub struct Evolution<'m> {
    raw: *mut Raw,
    function: Value<'m>,
}

impl<'m> Evolution<'m> {
    pub fn of(function: Value<'m>) -> Self {
        assert!(function.is_function() && !function.is_declaration());
        Self { raw: unsafe { mi_evolution_open(function.raw) }, function }
    }

    fn checked(&self, value: Value<'m>) -> LLVMValueRef {
        assert!(value.ty().bits().or(value.ty().space()).is_some());
        assert!(value.opcode().is_none() || value.block().function() == self.function);
        value.raw
    }

    /// The most that an integer of up to 64 bits can be, read as unsigned.
    pub fn maximum(&self, value: Value<'m>) -> u64 {
        if is_worth_following(value) {
            unsafe { mi_evolution_maximum(self.raw, self.checked(value)) }
        } else {
            u64::MAX
        }
    }

    /// The constant that each round of the loop at `header` adds to `value`.
    pub fn step(&self, value: Value<'m>, header: Block<'m>) -> Option<i64> {
        is_worth_following(value)
            .then(|| unsafe { mi_evolution_step(self.raw, self.checked(value), header.raw()) })
            .filter(|&count| count != 0)
    }

    /// How often `exiting` stays in the loop at `header` before it leaves, if that is settled on entry.
    ///
    /// Each round then passes through it once.
    pub fn stays(&self, exiting: Block<'m>, header: Block<'m>) -> Option<Rounds> {
        assert!(exiting.function() == self.function);
        let mut rounds = Rounds::default();
        let Rounds { most, is_exact } = &mut rounds;
        unsafe { mi_evolution_stays(self.raw, exiting.raw(), header.raw(), most, is_exact) }.then_some(rounds)
    }

    /// How far `to` is after `from`, if that is a constant.
    pub fn distance(&self, from: Value<'m>, to: Value<'m>) -> Option<i64> {
        let mut bytes = 0;
        let is_known = from.ty() == to.ty()
            && unsafe { mi_evolution_distance(self.raw, self.checked(from), self.checked(to), &mut bytes) };
        is_known.then_some(bytes)
    }

    /// Whether every way to the instruction `second` passes `first` before.
    pub fn precedes(&self, first: Value<'m>, second: Value<'m>) -> bool {
        assert!([first, second].iter().all(|inst| inst.block().function() == self.function));
        unsafe { mi_evolution_precedes(self.raw, first.raw, second.raw) }
    }

    /// Whether each round of the loop at `header` adds the same to `value`.
    pub fn is_linear(&self, value: Value<'m>, header: Block<'m>) -> bool {
        is_worth_following(value)
            && unsafe { mi_evolution_is_linear(self.raw, self.checked(value), header.raw()) }
    }

    /// Works out, at the end of `entry`, what each round adds to a [linear](Self::is_linear) value.
    pub fn expand_step(&self, value: Value<'m>, entry: Block<'m>) -> Option<Value<'m>> {
        assert!(entry.function() == self.function);
        value
            .module
            .value(unsafe { mi_evolution_expand_step(self.raw, self.checked(value), entry.terminator().raw) })
    }
}

impl Drop for Evolution<'_> {
    fn drop(&mut self) {
        unsafe { mi_evolution_close(self.raw) }
    }
}
