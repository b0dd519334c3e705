//! How values change from one round of a loop to the next, by LLVM's scalar evolution.

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::{Block, Value};

#[repr(C)]
struct Raw([u8; 0]);

unsafe extern "C" {
    fn mi_evolution_open(function: LLVMValueRef) -> *mut Raw;
    fn mi_evolution_close(raw: *mut Raw);
    fn mi_evolution_maximum(raw: *mut Raw, value: LLVMValueRef) -> u64;
    fn mi_evolution_step(raw: *mut Raw, value: LLVMValueRef, header: LLVMBasicBlockRef) -> i64;
    fn mi_evolution_distance(raw: *mut Raw, from: LLVMValueRef, to: LLVMValueRef, bytes: &mut i64) -> bool;
    fn mi_evolution_first(raw: *mut Raw, value: LLVMValueRef, before: LLVMValueRef) -> LLVMValueRef;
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
        unsafe { mi_evolution_maximum(self.raw, self.checked(value)) }
    }

    /// The constant that each round of the loop at `header` adds to `value`.
    pub fn step(&self, value: Value<'m>, header: Block<'m>) -> Option<i64> {
        Some(unsafe { mi_evolution_step(self.raw, self.checked(value), header.raw()) })
            .filter(|&count| count != 0)
    }

    /// How far `to` is after `from`, if that is a constant.
    pub fn distance(&self, from: Value<'m>, to: Value<'m>) -> Option<i64> {
        let mut bytes = 0;
        let is_known = from.ty() == to.ty()
            && unsafe { mi_evolution_distance(self.raw, self.checked(from), self.checked(to), &mut bytes) };
        is_known.then_some(bytes)
    }

    /// Works out, at the end of `entry`, what a value with a [step](Self::step) is in the first round.
    pub fn first(&self, value: Value<'m>, entry: Block<'m>) -> Option<Value<'m>> {
        assert!(entry.function() == self.function);
        value
            .module
            .value(unsafe { mi_evolution_first(self.raw, self.checked(value), entry.terminator().raw) })
    }
}

impl Drop for Evolution<'_> {
    fn drop(&mut self) {
        unsafe { mi_evolution_close(self.raw) }
    }
}
