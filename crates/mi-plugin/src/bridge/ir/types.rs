//! Types, and the constants that they have.

use llvm_sys::LLVMTypeKind::*;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;
use llvm_sys::target::{LLVMABISizeOfType, LLVMGetModuleDataLayout};

use super::{Module, Value};

#[derive(Clone, Copy)]
pub struct Type<'m> {
    pub(super) raw: LLVMTypeRef,
    pub(super) module: &'m Module<'m>,
}

impl PartialEq for Type<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

fn raw_types(types: &[Type<'_>]) -> Vec<LLVMTypeRef> {
    types.iter().map(|ty| ty.raw).collect()
}

impl Module<'_> {
    pub(super) fn ty(&self, raw: LLVMTypeRef) -> Type<'_> {
        Type { raw, module: self }
    }

    pub fn int(&self, bits: u32) -> Type<'_> {
        self.ty(unsafe { LLVMIntTypeInContext(self.context(), bits) })
    }

    pub fn pointer(&self, space: u32) -> Type<'_> {
        self.ty(unsafe { LLVMPointerTypeInContext(self.context(), space) })
    }

    /// The result of something that gives `parts`: nothing, the one part, or a struct.
    pub fn tuple<'m>(&'m self, parts: &[Type<'m>]) -> Type<'m> {
        let (context, count) = (self.context(), parts.len() as u32);
        match parts {
            [] => self.ty(unsafe { LLVMVoidTypeInContext(context) }),
            &[only] => only,
            _ => {
                self.ty(unsafe { LLVMStructTypeInContext(context, raw_types(parts).as_mut_ptr(), count, 0) })
            }
        }
    }
}

impl<'m> Type<'m> {
    /// Its width, if it is an integer type.
    pub fn bits(self) -> Option<u32> {
        unsafe { (LLVMGetTypeKind(self.raw) == LLVMIntegerTypeKind).then(|| LLVMGetIntTypeWidth(self.raw)) }
    }

    /// Its address space, if it is a pointer type.
    pub fn space(self) -> Option<u32> {
        unsafe {
            (LLVMGetTypeKind(self.raw) == LLVMPointerTypeKind).then(|| LLVMGetPointerAddressSpace(self.raw))
        }
    }

    /// Whether it is the 32-bit floating-point type.
    pub fn is_float(self) -> bool {
        unsafe { LLVMGetTypeKind(self.raw) == LLVMFloatTypeKind }
    }

    pub fn is_double(self) -> bool {
        unsafe { LLVMGetTypeKind(self.raw) == LLVMDoubleTypeKind }
    }

    /// That of its elements if it is an array, and else itself.
    pub fn element(self) -> Self {
        let is_array = unsafe { LLVMGetTypeKind(self.raw) } == LLVMArrayTypeKind;
        if is_array { self.module.ty(unsafe { LLVMGetElementType(self.raw) }) } else { self }
    }

    pub fn is_vector(self) -> bool {
        unsafe { LLVMGetTypeKind(self.raw) == LLVMVectorTypeKind }
    }

    /// The opposite of [`Module::tuple`].
    pub fn parts(self) -> Vec<Self> {
        let field = |index: u32| self.module.ty(unsafe { LLVMStructGetTypeAtIndex(self.raw, index) });
        match unsafe { LLVMGetTypeKind(self.raw) } {
            LLVMVoidTypeKind => Vec::new(),
            LLVMStructTypeKind => (0..unsafe { LLVMCountStructElementTypes(self.raw) }).map(field).collect(),
            _ => vec![self],
        }
    }

    /// Its bytes in memory, or 0 if it has no size.
    pub fn size(self) -> u64 {
        let is_sized = unsafe { LLVMTypeIsSized(self.raw) } != 0;
        if is_sized {
            unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.module.raw), self.raw) }
        } else {
            0
        }
    }

    /// Whether it is the type of a function that takes any number of arguments.
    pub fn is_variadic(self) -> bool {
        unsafe {
            LLVMGetTypeKind(self.raw) == llvm_sys::LLVMTypeKind::LLVMFunctionTypeKind
                && LLVMIsFunctionVarArg(self.raw) != 0
        }
    }

    /// The type of a function that returns this one.
    pub fn function(self, parameters: &[Self]) -> Self {
        self.module.ty(unsafe {
            LLVMFunctionType(self.raw, raw_types(parameters).as_mut_ptr(), parameters.len() as u32, 0)
        })
    }

    /// The integer or the pointer with this value.
    pub fn number(self, value: i64) -> Value<'m> {
        let raw = match self.space() {
            Some(_) => unsafe { LLVMConstIntToPtr(self.module.int(16).number(value).raw, self.raw) },
            None => {
                let bits = self.bits().expect("an integer type");
                let kept = if bits < 64 { value as u64 & ((1 << bits) - 1) } else { value as u64 };
                unsafe { LLVMConstInt(self.raw, kept, (bits > 64).into()) }
            }
        };
        Value { raw, module: self.module }
    }

    /// The pointer of this type that holds `address`.
    pub fn address(self, address: u32) -> Value<'m> {
        assert!(self.space().is_some());
        Value {
            raw: unsafe { LLVMConstIntToPtr(self.module.int(16).number(address.into()).raw, self.raw) },
            module: self.module,
        }
    }

    /// The constant of a floating-point type that is nearest to `value`.
    pub fn real(self, value: f64) -> Value<'m> {
        assert!(self.is_float() || self.is_double());
        Value { raw: unsafe { LLVMConstReal(self.raw, value) }, module: self.module }
    }

    /// The constant array or struct of this type that has `elements`.
    pub fn aggregate(self, elements: &[Value<'m>]) -> Value<'m> {
        assert!(elements.iter().all(|element| element.is_constant()));
        let mut raw: Vec<_> = elements.iter().map(|element| element.raw).collect();
        let types: Vec<Self> = elements.iter().map(|element| element.ty()).collect();
        let raw = unsafe {
            if LLVMGetTypeKind(self.raw) == LLVMArrayTypeKind {
                let element = LLVMGetElementType(self.raw);
                assert!(
                    types.iter().all(|ty| ty.raw == element)
                        && LLVMGetArrayLength2(self.raw) == raw.len() as u64
                );
                LLVMConstArray2(element, raw.as_mut_ptr(), raw.len() as u64)
            } else {
                assert!(LLVMGetTypeKind(self.raw) == LLVMStructTypeKind && self.parts() == types);
                LLVMConstNamedStruct(self.raw, raw.as_mut_ptr(), raw.len() as u32)
            }
        };
        Value { raw, module: self.module }
    }

    pub fn poison(self) -> Value<'m> {
        Value { raw: unsafe { LLVMGetPoison(self.raw) }, module: self.module }
    }
}
