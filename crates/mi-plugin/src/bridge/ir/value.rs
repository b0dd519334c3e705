//! Values and instructions.

use std::hash::{Hash, Hasher};

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMUseRef, LLVMValueRef};
use llvm_sys::{LLVMAtomicOrdering, LLVMTypeKind, LLVMValueKind};

use super::{
    Block, Change, Module, Opcode, Predicate, RealPredicate, Type, Update, mi_diagnose, mi_drop_references,
    text,
};

/// An instruction, an argument, a constant or a global. Asking one kind for what only another has gives nothing.
#[derive(Clone, Copy)]
pub struct Value<'m> {
    pub(super) raw: LLVMValueRef,
    pub(super) module: &'m Module<'m>,
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.raw.hash(state);
    }
}

type Cast = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;

impl<'m> Value<'m> {
    pub(super) fn is(self, kind: Cast) -> bool {
        !unsafe { kind(self.raw) }.is_null()
    }

    pub(super) fn with(self, raw: LLVMValueRef) -> Self {
        assert!(!raw.is_null(), "an erased instruction has no operands");
        Self { raw, ..self }
    }

    pub fn module(self) -> &'m Module<'m> {
        self.module
    }

    pub fn ty(self) -> Type<'m> {
        self.module.ty(unsafe { LLVMTypeOf(self.raw) })
    }

    pub fn name(self) -> String {
        unsafe { text(|length| LLVMGetValueName2(self.raw, length)) }
    }

    pub fn is_constant(self) -> bool {
        self.is(LLVMIsAConstant)
    }

    /// Whether it is `undef` or poison.
    pub fn is_undefined(self) -> bool {
        unsafe { LLVMIsUndef(self.raw) != 0 }
    }

    pub fn is_poison(self) -> bool {
        unsafe { LLVMIsPoison(self.raw) != 0 }
    }

    pub fn is_label_address(self) -> bool {
        unsafe { LLVMGetValueKind(self.raw) == LLVMValueKind::LLVMBlockAddressValueKind }
    }

    /// The value of a constant integer of at most 64 bits, or of a pointer that is made of one.
    pub fn number(self) -> Option<i64> {
        match () {
            _ if self.is(LLVMIsAConstantPointerNull) => Some(0),
            _ if self.is_constant() && self.operation() == Some(Opcode::LLVMIntToPtr) => {
                self.operand(0).unsigned().map(|number| number as i64)
            }
            _ if self.is(LLVMIsAConstantInt) && self.ty().bits()? <= 64 => {
                Some(unsafe { LLVMConstIntGetSExtValue(self.raw) })
            }
            _ => None,
        }
    }

    pub fn unsigned(self) -> Option<u64> {
        self.number().map(|number| number as u64 & u64::MAX >> (64 - self.ty().bits().unwrap_or(16)))
    }

    /// The value of a constant `float`.
    pub fn float(self) -> Option<f32> {
        let is_number = self.ty().is_float() && !unsafe { LLVMIsAConstantFP(self.raw) }.is_null();
        is_number.then(|| unsafe { LLVMConstRealGetDouble(self.raw, &mut 0) } as f32)
    }

    /// The pointer that an instruction or a constant expression turns into this integer.
    pub fn converted_pointer(self) -> Option<Self> {
        (self.operation() == Some(Opcode::LLVMPtrToInt)).then(|| self.operand(0))
    }

    /// The integer that an instruction or a constant expression turns into this pointer.
    pub fn converted_integer(self) -> Option<Self> {
        (self.operation() == Some(Opcode::LLVMIntToPtr)).then(|| self.operand(0))
    }

    /// The first string in a node of metadata.
    pub fn metadata_text(self) -> String {
        unsafe {
            let mut length = 0;
            let start = LLVMGetMDString(LLVMGetOperand(self.raw, 0), &mut length);
            text(|size| {
                *size = length as usize;
                start
            })
        }
    }

    /// Whether a call passes a copy of what this argument points to.
    pub fn passes_copy(self, argument: usize) -> bool {
        let kind = super::global::attribute_kind("byval");
        self.callee().is_some()
            && !unsafe { LLVMGetCallSiteEnumAttribute(self.raw, argument as u32 + 1, kind) }.is_null()
    }

    pub fn drop_metadata(self, kind: &str) {
        assert!(self.opcode().is_some());
        unsafe {
            let kind =
                LLVMGetMDKindIDInContext(self.module.context(), kind.as_ptr().cast(), kind.len() as u32);
            LLVMSetMetadata(self.raw, kind, std::ptr::null_mut());
        }
    }

    /// The opcode of an instruction or of a constant expression.
    pub fn operation(self) -> Option<Opcode> {
        self.opcode().or(self.is(LLVMIsAConstantExpr).then(|| unsafe { LLVMGetConstOpcode(self.raw) }))
    }

    /// Whether a constant is `number`, or has nothing else in it.
    pub fn is_filled_with(self, number: i64) -> bool {
        let mut elements = self.elements().peekable();
        match elements.peek() {
            Some(_) => elements.all(|element| element.is_filled_with(number)),
            None => self.number() == Some(number),
        }
    }

    /// The elements of a constant array or struct.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        let is_aggregate = self.is_constant()
            && unsafe {
                matches!(
                    LLVMGetTypeKind(self.ty().raw),
                    LLVMTypeKind::LLVMArrayTypeKind | LLVMTypeKind::LLVMStructTypeKind
                )
            };
        (0..).map_while(move |index| {
            self.module.value(is_aggregate.then(|| unsafe { LLVMGetAggregateElement(self.raw, index) })?)
        })
    }

    /// The text of a constant string, without its final zero.
    pub fn string(self) -> Option<String> {
        let is_string = self.is(LLVMIsAConstantDataArray) && unsafe { LLVMIsConstantString(self.raw) } != 0;
        is_string.then(|| {
            unsafe { text(|length| LLVMGetAsString(self.raw, length)) }.trim_end_matches('\0').to_owned()
        })
    }

    pub fn operands(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone + use<'m> {
        let count = if self.is(LLVMIsAUser) { unsafe { LLVMGetNumOperands(self.raw) } } else { 0 };
        (0..count as u32).map(move |index| self.with(unsafe { LLVMGetOperand(self.raw, index) }))
    }

    /// # Panics
    /// If there is no such operand.
    pub fn operand(self, index: usize) -> Self {
        self.operands().nth(index).expect("an operand")
    }

    /// Changes an operand of an instruction.
    pub fn set_operand(self, index: usize, value: Self) {
        assert!(self.opcode().is_some() && self.operand(index).ty() == value.ty());
        unsafe { LLVMSetOperand(self.raw, index as u32, value.raw) }
    }

    /// Numbers do not know theirs.
    fn uses(self) -> impl Iterator<Item = LLVMUseRef> {
        let is_number = self.is_constant() && self.operands().len() == 0 && !self.is(LLVMIsAGlobalValue);
        let present = |found: LLVMUseRef| (!found.is_null()).then_some(found);
        let first = if is_number { None } else { present(unsafe { LLVMGetFirstUse(self.raw) }) };
        std::iter::successors(first, move |&previous| present(unsafe { LLVMGetNextUse(previous) }))
    }

    /// What uses it, once for each use.
    pub fn users(self) -> Vec<Self> {
        self.uses().map(|found| self.with(unsafe { LLVMGetUser(found) })).collect()
    }

    pub fn is_unused(self) -> bool {
        self.uses().next().is_none()
    }

    pub fn has_one_use(self) -> bool {
        self.uses().take(2).count() == 1
    }

    pub fn has_several_uses(self) -> bool {
        self.uses().nth(1).is_some()
    }

    /// Makes all that use it use `new`. For a constant, that waits until the pass ends or runs LLVM's, since it frees
    /// the constants that are made of this one.
    pub fn replace_uses(self, new: Self) {
        assert!(self.ty() == new.ty());
        if self.is_constant() {
            self.module.postpone(self, Change::Replace(new.raw));
        } else {
            unsafe { LLVMReplaceAllUsesWith(self.raw, new.raw) }
        }
    }

    /// Takes an instruction or a variable out of the module. Whatever still uses it gets poison.
    pub fn erase(self) {
        self.replace_uses(self.ty().poison());
        if self.opcode().is_some() {
            self.block();
            unsafe { LLVMInstructionRemoveFromParent(self.raw) };
            unsafe { mi_drop_references(self.raw) };
        } else {
            assert!(self.is(LLVMIsAGlobalVariable) && !self.module.erased.borrow().contains(&self.raw));
        }
        self.module.erased.borrow_mut().push(self.raw);
    }

    pub fn replace(self, new: Self) {
        self.replace_uses(new);
        self.erase();
    }

    /// Reports an error at an instruction or a function. The compilation goes on, and fails at its end.
    pub fn error(self, message: &str) {
        self.diagnose(message, true);
    }

    pub fn warning(self, message: &str) {
        self.diagnose(message, false);
    }

    fn diagnose(self, message: &str, is_error: bool) {
        assert!(self.is_function() || self.block().function().is_function());
        unsafe { mi_diagnose(self.raw, message.as_bytes().into(), is_error) }
    }
}

/// Instructions.
impl<'m> Value<'m> {
    pub fn opcode(self) -> Option<Opcode> {
        self.is(LLVMIsAInstruction).then(|| unsafe { LLVMGetInstructionOpcode(self.raw) })
    }

    pub fn has_opcode(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// # Panics
    /// Unless it is an instruction in a block.
    pub fn block(self) -> Block<'m> {
        let raw =
            self.opcode().map(|_| unsafe { LLVMGetInstructionParent(self.raw) }).filter(|raw| !raw.is_null());
        self.block_of(raw.expect("an instruction in a block"))
    }

    pub(super) fn block_of(self, raw: LLVMBasicBlockRef) -> Block<'m> {
        Block(self.with(unsafe { LLVMBasicBlockAsValue(raw) }))
    }

    pub fn as_block(self) -> Option<Block<'m>> {
        self.is(LLVMIsABasicBlock).then_some(Block(self))
    }

    pub fn next(self) -> Option<Self> {
        self.block();
        self.module.value(unsafe { LLVMGetNextInstruction(self.raw) })
    }

    /// What a call calls.
    pub fn callee(self) -> Option<Self> {
        let is_call = matches!(self.opcode()?, Opcode::LLVMCall | Opcode::LLVMCallBr | Opcode::LLVMInvoke);
        is_call.then(|| self.with(unsafe { LLVMGetCalledValue(self.raw) }))
    }

    /// Whether it is a call that takes its callee to be of the type `signature`.
    pub fn has_signature(self, signature: Type<'m>) -> bool {
        self.callee().is_some() && unsafe { LLVMGetCalledFunctionType(self.raw) } == signature.raw
    }

    pub fn arguments(self) -> Vec<Self> {
        let count = self.callee().map_or(0, |_| unsafe { LLVMGetNumArgOperands(self.raw) });
        self.operands().take(count as usize).collect()
    }

    /// The type that the pointer argument of an assembly statement points to.
    pub fn element_type(self, argument: usize) -> Option<Type<'m>> {
        self.callee()?;
        let attribute = unsafe {
            LLVMGetCallSiteEnumAttribute(
                self.raw,
                argument as u32 + 1,
                super::global::attribute_kind("elementtype"),
            )
        };
        (!attribute.is_null()).then(|| self.module.ty(unsafe { LLVMGetTypeAttributeValue(attribute) }))
    }

    /// The text and the constraints of inline assembly, and whether it has side effects.
    pub fn assembly(self) -> Option<(String, String, bool)> {
        self.is(LLVMIsAInlineAsm).then(|| unsafe {
            let template = text(|length| LLVMGetInlineAsmAsmString(self.raw, length));
            (
                template,
                text(|length| LLVMGetInlineAsmConstraintString(self.raw, length)),
                LLVMGetInlineAsmHasSideEffects(self.raw) != 0,
            )
        })
    }

    pub fn predicate(self) -> Option<Predicate> {
        self.has_opcode(Opcode::LLVMICmp).then(|| unsafe { LLVMGetICmpPredicate(self.raw) })
    }

    pub fn real_predicate(self) -> Option<RealPredicate> {
        self.has_opcode(Opcode::LLVMFCmp).then(|| unsafe { LLVMGetFCmpPredicate(self.raw) })
    }

    /// What an `atomicrmw` does.
    pub fn update(self) -> Option<Update> {
        self.has_opcode(Opcode::LLVMAtomicRMW).then(|| unsafe { LLVMGetAtomicRMWBinOp(self.raw) })
    }

    fn is_access(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMLoad | Opcode::LLVMStore))
    }

    /// Whether it is an atomic load or store.
    pub fn is_atomic(self) -> bool {
        self.is_access()
            && unsafe { LLVMGetOrdering(self.raw) } != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
    }

    /// Whether it is a volatile load or store.
    pub fn is_volatile(self) -> bool {
        self.is_access() && unsafe { LLVMGetVolatile(self.raw) } != 0
    }

    pub fn volatile_if(self, on: bool) -> Self {
        assert!(self.is_access());
        unsafe { LLVMSetVolatile(self.raw, on.into()) };
        self
    }

    /// The type that an `alloca` has room for.
    pub fn allocated_type(self) -> Option<Type<'m>> {
        self.has_opcode(Opcode::LLVMAlloca).then(|| self.module.ty(unsafe { LLVMGetAllocatedType(self.raw) }))
    }

    /// The bytes by which a `getelementptr` steps, if it has one index and gives one pointer.
    pub fn stride(self) -> Option<u64> {
        let is_simple = self.operation() == Some(Opcode::LLVMGetElementPtr)
            && self.operands().len() == 2
            && self.ty().space().is_some();
        is_simple.then(|| self.module.ty(unsafe { LLVMGetGEPSourceElementType(self.raw) }).size())
    }

    /// Whether it is a `getelementptr nuw`, which gives no address before its pointer.
    pub fn only_ascends(self) -> bool {
        self.has_opcode(Opcode::LLVMGetElementPtr)
            && unsafe { LLVMGEPGetNoWrapFlags(self.raw) } & llvm_sys::LLVMGEPFlagNUW != 0
    }

    /// Lets a `getelementptr` give any address.
    pub fn allow_out_of_bounds(self) {
        assert!(self.has_opcode(Opcode::LLVMGetElementPtr));
        unsafe { LLVMGEPSetNoWrapFlags(self.raw, 0) }
    }

    /// Lets a sum, a difference or a product of signed numbers wrap round.
    pub fn allow_overflow(self) {
        assert!(matches!(self.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMSub | Opcode::LLVMMul)));
        unsafe { LLVMSetNSW(self.raw, 0) }
    }

    /// Whether it is a `getelementptr inbounds`.
    pub fn is_in_bounds(self) -> bool {
        self.has_opcode(Opcode::LLVMGetElementPtr) && unsafe { LLVMIsInBounds(self.raw) } != 0
    }

    fn has_alignment(self) -> bool {
        self.is_access() || self.has_opcode(Opcode::LLVMAlloca) || self.is(LLVMIsAGlobalObject)
    }

    pub fn alignment(self) -> u32 {
        if self.has_alignment() { unsafe { LLVMGetAlignment(self.raw) } } else { 0 }
    }

    /// Takes over one kind of an instruction's metadata.
    pub fn copy_metadata(self, from: Self, kind: &str) {
        assert!(self.opcode().is_some() && from.opcode().is_some());
        unsafe {
            let kind =
                LLVMGetMDKindIDInContext(self.module.context(), kind.as_ptr().cast(), kind.len() as u32);
            LLVMSetMetadata(self.raw, kind, LLVMGetMetadata(from.raw, kind));
        }
    }

    /// The cases of a `switch`. Its default is operand 1.
    pub fn cases(self) -> Vec<(Self, Block<'m>)> {
        let count =
            if self.has_opcode(Opcode::LLVMSwitch) { unsafe { LLVMGetNumSuccessors(self.raw) } } else { 0 };
        let case = |index: u32| unsafe {
            (
                self.with(LLVMGetSwitchCaseValue(self.raw, index)),
                self.block_of(LLVMGetSuccessor(self.raw, index)),
            )
        };
        (1..count).map(case).collect()
    }

    /// What a phi takes on the way from `from`.
    pub fn incoming(self, from: Block<'m>) -> Option<Self> {
        let count = if self.has_opcode(Opcode::LLVMPHI) { unsafe { LLVMCountIncoming(self.raw) } } else { 0 };
        (0..count)
            .find(|&index| unsafe { LLVMGetIncomingBlock(self.raw, index) } == from.raw())
            .map(|index| self.operand(index as usize))
    }

    /// The block that a phi's input at `index` comes from.
    pub fn source(self, index: usize) -> Block<'m> {
        assert!(self.has_opcode(Opcode::LLVMPHI) && index < self.operands().len());
        self.block_of(unsafe { LLVMGetIncomingBlock(self.raw, index as u32) })
    }

    pub fn add_incoming(self, value: Self, from: Block<'m>) {
        assert!(self.has_opcode(Opcode::LLVMPHI) && self.ty() == value.ty());
        unsafe { LLVMAddIncoming(self.raw, &mut { value.raw }, &mut from.raw(), 1) }
    }
}
