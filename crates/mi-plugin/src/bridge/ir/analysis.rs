//! What LLVM can tell of a pointer or an integer.

use llvm_sys::core::LLVMIsNull;
use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};

use super::Value;

unsafe extern "C" {
    fn mi_strip_offsets(pointer: LLVMValueRef, module: LLVMModuleRef, offset: &mut i64) -> LLVMValueRef;
    fn mi_steps(value: LLVMValueRef, module: LLVMModuleRef, offset: &mut i64, stride: &mut u64) -> bool;
    fn mi_fold(value: LLVMValueRef, module: LLVMModuleRef) -> LLVMValueRef;
    fn mi_write_offset(address: LLVMValueRef) -> LLVMValueRef;
    fn mi_underlying_object(pointer: LLVMValueRef) -> LLVMValueRef;
    fn mi_possible_ones(value: LLVMValueRef, module: LLVMModuleRef) -> u64;
}

impl Value<'_> {
    /// Writes, before a `getelementptr`, the bytes that it adds.
    pub fn write_offset(self) -> Self {
        assert!(self.has_opcode(super::Opcode::LLVMGetElementPtr));
        self.with(unsafe { mi_write_offset(self.raw) })
    }

    /// A pointer as another one and a constant number of bytes.
    pub fn base_and_offset(self) -> (Self, i64) {
        assert!(self.ty().space().is_some());
        let mut offset = 0;
        (Self { raw: unsafe { mi_strip_offsets(self.raw, self.module.raw, &mut offset) }, ..self }, offset)
    }

    /// The address that a pointer holds, if it is a number.
    pub fn fixed_address(self) -> Option<i64> {
        // clang leaves the casts of `_SFR_BYTE(PORTB)` unfolded.
        let (base, offset) =
            Self { raw: unsafe { mi_fold(self.raw, self.module.raw) }, ..self }.base_and_offset();
        Some(if base.is_null() { 0 } else { base.converted_integer()?.unsigned()? as i64 } + offset)
    }

    /// Whether a constant is null, zero or undefined.
    pub fn is_null(self) -> bool {
        self.is_constant() && (unsafe { LLVMIsNull(self.raw) } != 0 || self.is_undefined())
    }

    /// What a `getelementptr` adds: a constant, and a multiple of the second number, which is 0 if nothing varies.
    pub fn steps(self) -> Option<(i64, u64)> {
        let (mut offset, mut stride) = (0, 0);
        unsafe { mi_steps(self.raw, self.module.raw, &mut offset, &mut stride) }.then_some((offset, stride))
    }

    /// What a pointer is an offset from, as far as that can be seen.
    pub fn underlying_object(self) -> Self {
        Self { raw: unsafe { mi_underlying_object(self.raw) }, ..self }
    }

    /// The bits of an integer that are not known to be 0.
    pub fn possible_ones(self) -> u64 {
        assert!(self.ty().bits().is_some());
        unsafe { mi_possible_ones(self.raw, self.module.raw) }
    }
}
