//! Functions and global variables.

use std::ffi::CStr;

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMModuleRef, LLVMTypeRef, LLVMValueRef};
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage};

use super::super::records::{Slice, Text};
use super::{Block, Change, Module, Type, Value, c_string};

unsafe extern "C" {
    fn mi_read_constant(
        constant: LLVMValueRef,
        module: LLVMModuleRef,
        ty: LLVMTypeRef,
        offset: i64,
    ) -> LLVMValueRef;
    fn mi_move_variable_last(variable: LLVMValueRef);
    fn mi_set_variable_attribute(variable: LLVMValueRef, name: Text<'_>, value: Text<'_>);
    fn mi_attribute_number(global: LLVMValueRef, name: Text<'_>, number: &mut u32) -> bool;
    fn mi_replace_initializer(variable: LLVMValueRef, value: LLVMValueRef);
    fn mi_copy_function(function: LLVMValueRef) -> LLVMValueRef;
    fn mi_add_helper(model: LLVMValueRef, name: Text<'_>, signature: LLVMTypeRef) -> LLVMValueRef;
    fn mi_gather_variables(members: Slice<'_, LLVMValueRef>, value: LLVMValueRef) -> LLVMValueRef;
    fn mi_pack_variable(variable: LLVMValueRef, kept: Slice<'_, [i64; 2]>) -> LLVMValueRef;
    fn mi_expand_users(constant: LLVMValueRef);
    fn mi_copy_variable(variable: LLVMValueRef, space: u32) -> LLVMValueRef;
}

/// The number of one of LLVM's own attributes, or 0.
pub(super) fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

impl Module<'_> {
    /// The function of this name, which is declared with the type `signature` if there is none.
    pub fn function<'m>(&'m self, name: &str, signature: Type<'m>) -> Value<'m> {
        self.named_function(name).unwrap_or_else(|| Value {
            raw: unsafe { LLVMAddFunction(self.raw, c_string(name).as_ptr(), signature.raw) },
            module: self,
        })
    }

    pub fn named_function(&self, name: &str) -> Option<Value<'_>> {
        self.value(unsafe { LLVMGetNamedFunction(self.raw, c_string(name).as_ptr()) })
    }

    pub fn variable(&self, name: &str) -> Option<Value<'_>> {
        self.value(unsafe { LLVMGetNamedGlobal(self.raw, c_string(name).as_ptr()) })
    }

    /// Adds a table of `entries` to a section, which the linker gathers although nothing names it.
    pub fn add_table(&self, section: &str, entries: &[Value<'_>]) {
        assert!(entries.iter().all(|entry| entry.is_constant() && entry.ty() == entries[0].ty()));
        let mut raw: Vec<LLVMValueRef> = entries.iter().map(|entry| entry.raw).collect();
        unsafe {
            let table = LLVMConstArray2(entries[0].ty().raw, raw.as_mut_ptr(), raw.len() as u64);
            let variable = LLVMAddGlobal(self.raw, LLVMTypeOf(table), c"".as_ptr());
            LLVMSetInitializer(variable, table);
            LLVMSetGlobalConstant(variable, 1);
            LLVMSetLinkage(variable, LLVMLinkage::LLVMPrivateLinkage);
            LLVMSetSection(variable, c_string(section).as_ptr());
        }
    }

    /// The constant that has these `parts` in a row, with no gaps.
    pub fn record<'m>(&'m self, parts: &[Value<'m>]) -> Value<'m> {
        assert!(parts.iter().all(|part| part.is_constant()));
        let mut raw: Vec<LLVMValueRef> = parts.iter().map(|part| part.raw).collect();
        let raw = unsafe { LLVMConstStructInContext(self.context(), raw.as_mut_ptr(), raw.len() as u32, 1) };
        Value { raw, module: self }
    }

    /// Replaces local variables by the parts of a new one, in this order. Each part gets the symbol of its variable.
    pub fn gather(&self, members: &[Value<'_>]) {
        assert!(
            !members.is_empty()
                && members.iter().all(|member| member.is_local() && member.ty().space() == Some(0))
        );
        let values: Vec<Value<'_>> =
            members.iter().map(|member| member.initializer().expect("a variable")).collect();
        let raw: Vec<LLVMValueRef> = members.iter().map(|member| member.raw).collect();
        let (all, mut offset) = (unsafe { mi_gather_variables(raw[..].into(), self.record(&values).raw) }, 0);
        for (member, value) in members.iter().zip(values) {
            member.replace(member.with(all).plus(offset));
            offset += value.ty().size() as i64;
        }
    }

    /// A new private constant that holds `text` and a zero.
    pub fn add_string(&self, text: &[u8]) -> Value<'_> {
        unsafe {
            let bytes = LLVMConstStringInContext2(self.context(), text.as_ptr().cast(), text.len(), 0);
            let raw = LLVMAddGlobal(self.raw, LLVMTypeOf(bytes), c".str".as_ptr());
            LLVMSetInitializer(raw, bytes);
            LLVMSetGlobalConstant(raw, 1);
            LLVMSetAlignment(raw, 1);
            LLVMSetLinkage(raw, LLVMLinkage::LLVMPrivateLinkage);
            Value { raw, module: self }
        }
    }

    /// Declares a variable that is defined elsewhere.
    pub fn declare_variable<'m>(&'m self, name: &str, ty: Type<'m>) -> Value<'m> {
        let add = || Value {
            raw: unsafe { LLVMAddGlobal(self.raw, ty.raw, c_string(name).as_ptr()) },
            module: self,
        };
        self.variable(name).unwrap_or_else(add)
    }
}

impl<'m> Value<'m> {
    pub fn is_function(self) -> bool {
        self.is(LLVMIsAFunction)
    }

    pub fn is_alias(self) -> bool {
        self.is(LLVMIsAGlobalAlias)
    }

    /// The type of a function.
    pub fn signature(self) -> Type<'m> {
        assert!(self.is_function());
        Type { raw: unsafe { LLVMGlobalGetValueType(self.raw) }, module: self.module }
    }

    /// The instructions that use a constant, once the expressions between them have become instructions too.
    /// So does the constant, if it is an expression.
    pub fn instruction_users(self) -> Vec<Self> {
        assert!(self.is_constant());
        unsafe { mi_expand_users(self.raw) };
        self.users().into_iter().filter(|user| user.opcode().is_some()).collect()
    }

    pub fn is_variable(self) -> bool {
        self.is(LLVMIsAGlobalVariable)
    }

    /// Whether it is a variable that is said never to change.
    pub fn is_read_only(self) -> bool {
        self.is_variable() && unsafe { LLVMIsGlobalConstant(self.raw) } != 0
    }

    /// Says that a variable may change.
    pub fn forget_constancy(self) {
        assert!(self.is_variable());
        unsafe { LLVMSetGlobalConstant(self.raw, 0) }
    }

    pub fn is_declaration(self) -> bool {
        self.is(LLVMIsAGlobalValue) && unsafe { LLVMIsDeclaration(self.raw) } != 0
    }

    /// Whether only this module can name it.
    pub fn is_local(self) -> bool {
        let linkage = self.is(LLVMIsAGlobalValue).then(|| unsafe { LLVMGetLinkage(self.raw) });
        matches!(linkage, Some(LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage))
    }

    /// Whether this has a body that the module does not emit.
    pub fn is_only_for_inlining(self) -> bool {
        self.is(LLVMIsAGlobalValue)
            && unsafe { LLVMGetLinkage(self.raw) } == LLVMLinkage::LLVMAvailableExternallyLinkage
    }

    /// The bytes of a variable whose definition the linker cannot replace.
    pub fn certain_size(self) -> Option<u64> {
        let value = self.initializer()?;
        (self.is_local() || unsafe { LLVMGetLinkage(self.raw) } == LLVMLinkage::LLVMExternalLinkage)
            .then(|| value.ty().size())
    }

    pub fn section(self) -> String {
        let name = self
            .is(LLVMIsAGlobalObject)
            .then(|| unsafe { LLVMGetSection(self.raw) })
            .filter(|name| !name.is_null());
        name.map(|name| unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned()).unwrap_or_default()
    }

    pub fn set_section(self, name: &str) {
        assert!(self.is(LLVMIsAGlobalObject));
        unsafe { LLVMSetSection(self.raw, c_string(name).as_ptr()) }
    }

    pub fn initializer(self) -> Option<Self> {
        self.module.value(self.is_variable().then(|| unsafe { LLVMGetInitializer(self.raw) })?)
    }

    /// Replaces a variable by one in another address space, which is returned.
    pub fn move_to_space(self, space: u32) -> Self {
        assert!(self.is_variable());
        let moved = self.with(unsafe { mi_copy_variable(self.raw, space) });
        self.replace(self.with(unsafe { LLVMConstAddrSpaceCast(moved.raw, self.ty().raw) }));
        moved
    }

    pub fn blocks(self) -> Vec<Block<'m>> {
        self.walk().collect()
    }

    /// The first block of a function that has a body.
    pub fn entry(self) -> Block<'m> {
        self.walk().next().expect("a function with a body")
    }

    /// The blocks of a function, of which none may be removed on the way.
    fn walk(self) -> impl Iterator<Item = Block<'m>> {
        let present = |raw: llvm_sys::prelude::LLVMBasicBlockRef| (!raw.is_null()).then_some(raw);
        let first = self.is_function().then(|| unsafe { LLVMGetFirstBasicBlock(self.raw) }).and_then(present);
        std::iter::successors(first, move |&raw| present(unsafe { LLVMGetNextBasicBlock(raw) }))
            .map(move |raw| self.block_of(raw))
    }

    pub fn instructions(self) -> Vec<Self> {
        /// Most functions have no more.
        const USUAL: usize = 60;
        let mut instructions = Vec::with_capacity(USUAL);
        for block in self.walk() {
            instructions.extend(block.walk());
        }
        instructions
    }

    /// What a variable starts with at `offset`, as a value of type `ty`.
    pub fn initial_value(self, offset: i64, ty: Type<'m>) -> Option<Self> {
        self.module
            .value(unsafe { mi_read_constant(self.initializer()?.raw, self.module.raw, ty.raw, offset) })
    }

    /// Makes a call go to `function`, which may be in another address space than its callee so far.
    pub fn set_callee(self, function: Self) {
        assert!(self.callee().is_some() && function.is_function());
        unsafe { LLVMSetOperand(self.raw, self.operands().len() as u32 - 1, function.raw) }
    }

    /// Whether it is declared, and is null if nothing defines it.
    pub fn is_weak_declaration(self) -> bool {
        self.is_declaration() && unsafe { LLVMGetLinkage(self.raw) } == LLVMLinkage::LLVMExternalWeakLinkage
    }

    pub fn parameters(self) -> Vec<Self> {
        let count = if self.is_function() { unsafe { LLVMCountParams(self.raw) } } else { 0 };
        (0..count).map(|index| self.with(unsafe { LLVMGetParam(self.raw, index) })).collect()
    }

    /// The direct calls of a function.
    pub fn calls(self) -> Vec<Self> {
        let mut calls = self.users();
        calls.dedup();
        calls.retain(|user| user.callee() == Some(self));
        calls
    }

    /// Whether direct calls are all that use a function.
    pub fn is_only_called(self) -> bool {
        self.calls().len() == self.users().len()
    }

    /// Whether a function may be optimised.
    pub fn is_optimized(self) -> bool {
        !self.has_attribute("optnone")
    }

    /// Whether a function has an attribute, be it one of LLVM's or a string.
    pub fn has_attribute(self, name: &str) -> bool {
        let (index, length) = (LLVMAttributeFunctionIndex, name.len() as u32);
        self.is_function()
            && !match attribute_kind(name) {
                0 => unsafe { LLVMGetStringAttributeAtIndex(self.raw, index, name.as_ptr().cast(), length) },
                kind => unsafe { LLVMGetEnumAttributeAtIndex(self.raw, index, kind) },
            }
            .is_null()
    }

    /// The value of a function's or a variable's string attribute, if it is a number.
    pub fn attribute_number(self, name: &str) -> Option<u32> {
        let mut number = 0;
        let is_global = self.is_function() || self.is_variable();
        (is_global && unsafe { mi_attribute_number(self.raw, name.as_bytes().into(), &mut number) })
            .then_some(number)
    }

    /// Takes an attribute off a function, or one of LLVM's own off a call.
    pub fn remove_attribute(self, name: &str) {
        let index = LLVMAttributeFunctionIndex;
        assert!(self.is_function() || self.callee().is_some());
        match (attribute_kind(name), self.is_function()) {
            (0, true) => unsafe {
                LLVMRemoveStringAttributeAtIndex(self.raw, index, name.as_ptr().cast(), name.len() as u32)
            },
            (kind, true) => unsafe { LLVMRemoveEnumAttributeAtIndex(self.raw, index, kind) },
            (kind, false) => unsafe { LLVMRemoveCallSiteEnumAttribute(self.raw, index, kind) },
        }
    }

    /// Keeps a variable in the output, whether or not anything names it. That waits, as it frees the old list of those.
    pub fn keep(self) {
        assert!(self.is_variable());
        self.module.kept.borrow_mut().push(self.raw);
    }

    pub fn rename(self, name: &str) {
        unsafe { LLVMSetValueName2(self.raw, name.as_ptr().cast(), name.len()) }
    }

    /// Hides a definition from other modules.
    pub fn make_local(self) {
        assert!(!self.is_declaration());
        unsafe {
            LLVMSetVisibility(self.raw, llvm_sys::LLVMVisibility::LLVMDefaultVisibility);
            LLVMSetLinkage(self.raw, LLVMLinkage::LLVMInternalLinkage);
        }
    }

    /// Gives a function another name, which other modules see.
    pub fn add_alias(self, name: &str) {
        let (ty, space) = (self.signature().raw, self.ty().space().unwrap_or_default());
        unsafe { LLVMAddAlias2(self.module.raw, ty, space, self.raw, c_string(name).as_ptr()) };
    }

    /// Gives a variable another initial value of the same size.
    pub fn set_initializer(self, value: Self) {
        assert!(
            value.is_constant() && self.initializer().is_some_and(|old| old.ty().size() == value.ty().size())
        );
        unsafe { mi_replace_initializer(self.raw, value.raw) }
    }

    /// The address of a variable, with `bytes` added, as a constant of the integer type `ty`.
    pub fn address_plus(self, bytes: i64, ty: Type<'m>) -> Self {
        assert!(self.is_variable() && ty.bits().is_some());
        self.with(unsafe { LLVMConstPtrToInt(self.plus(bytes).raw, ty.raw) })
    }

    /// A constant pointer with `bytes` added.
    fn plus(self, bytes: i64) -> Self {
        let (byte, mut index) = (self.module.int(8).raw, self.module.int(16).number(bytes).raw);
        self.with(unsafe { LLVMConstGEP2(byte, self.raw, &mut index, 1) })
    }

    /// A copy of a function, which nothing calls yet.
    pub fn copy_function(self) -> Self {
        assert!(self.is_function() && self.is_local());
        self.with(unsafe { mi_copy_function(self.raw) })
    }

    /// A new function without a body, which has the attributes of this one's device and goal.
    pub(super) fn add_helper(self, name: &str, signature: Type<'m>) -> Self {
        assert!(self.is_function());
        self.with(unsafe { mi_add_helper(self.raw, name.as_bytes().into(), signature.raw) })
    }

    /// A new variable, under this one's name, with only these ranges of its bytes. They must be in order and apart.
    pub fn pack(self, kept: &[std::ops::Range<i64>]) -> Option<Self> {
        assert!(self.initializer().is_some());
        let kept: Vec<[i64; 2]> = kept.iter().map(|range| [range.start, range.end]).collect();
        self.module.value(unsafe { mi_pack_variable(self.raw, kept[..].into()) })
    }

    /// The operands of each node of one kind that is attached to a variable.
    fn attachments(self, kind: &str) -> Vec<Vec<Self>> {
        assert!(self.is_variable());
        let (context, mut count) = (self.module.context(), 0);
        unsafe {
            let kind = LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32);
            let entries = LLVMGlobalCopyAllMetadata(self.raw, &mut count);
            let mut nodes = Vec::new();
            for index in
                (0..count as u32).filter(|&index| LLVMValueMetadataEntriesGetKind(entries, index) == kind)
            {
                let node = LLVMMetadataAsValue(context, LLVMValueMetadataEntriesGetMetadata(entries, index));
                let mut operands = vec![std::ptr::null_mut(); LLVMGetMDNodeNumOperands(node) as usize];
                LLVMGetMDNodeOperands(node, operands.as_mut_ptr());
                nodes.push(operands.into_iter().filter_map(|raw| self.module.value(raw)).collect());
            }
            LLVMDisposeValueMetadataEntries(entries);
            nodes
        }
    }

    /// The offsets that objects point to in a table of virtual functions, each with a class that such an object has.
    pub fn address_points(self) -> Vec<(i64, Self)> {
        let nodes = self.attachments("type");
        nodes.iter().filter_map(|node| Some((node.first()?.number()?, *node.get(1)?))).collect()
    }

    /// Whether clang has left open that code outside the link calls through a table of virtual functions.
    pub fn has_public_calls(self) -> bool {
        self.attachments("vcall_visibility")
            .concat()
            .first()
            .and_then(|level| level.number())
            .is_none_or(|level| level == 0)
    }

    /// The bytes before the first zero from where a pointer into a constant points.
    pub fn c_string(self) -> Option<Vec<u8>> {
        let (variable, start) = self.base_and_offset();
        let size = variable.certain_size().filter(|_| variable.is_read_only() && start >= 0)?;
        let mut text = Vec::new();
        for offset in start..size as i64 {
            match variable.initial_value(offset, self.module.int(8))?.unsigned()? {
                0 => return Some(text),
                byte => text.push(byte as u8),
            }
        }
        None
    }

    /// Says that a variable may not hold its initial value when the program starts.
    pub fn forget_initial_value(self) {
        assert!(self.is_variable());
        unsafe { LLVMSetExternallyInitialized(self.raw, 1) }
    }

    /// Puts a variable after all others, which is where it is then printed.
    pub fn move_last(self) {
        assert!(self.is_variable());
        unsafe { mi_move_variable_last(self.raw) }
    }

    /// Adds `bytes` to each use of a variable's address. It waits as [`Value::replace_uses`] does.
    pub fn offset_uses(self, bytes: i64) {
        assert!(self.is_variable() && self.ty().space() == Some(0));
        self.module.postpone(self, Change::Offset(self.module.int(16).number(bytes).raw));
    }

    /// Gives a function, a variable or a call an attribute. Only a string attribute has a value.
    pub fn set_attribute(self, name: &str, value: &str) {
        let (context, index) = (self.module.context(), LLVMAttributeFunctionIndex);
        let attribute = match attribute_kind(name) {
            0 => unsafe {
                LLVMCreateStringAttribute(
                    context,
                    name.as_ptr().cast(),
                    name.len() as u32,
                    value.as_ptr().cast(),
                    value.len() as u32,
                )
            },
            kind => unsafe { LLVMCreateEnumAttribute(context, kind, 0) },
        };
        match self.callee() {
            Some(_) => unsafe { LLVMAddCallSiteAttribute(self.raw, index, attribute) },
            None if self.is_function() => unsafe { LLVMAddAttributeAtIndex(self.raw, index, attribute) },
            None if self.is_variable() => unsafe {
                mi_set_variable_attribute(self.raw, name.as_bytes().into(), value.as_bytes().into())
            },
            None => panic!("only functions, variables and calls have attributes"),
        }
    }
}
