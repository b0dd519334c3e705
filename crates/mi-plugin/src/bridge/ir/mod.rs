//! LLVM IR, through its C interface.
//!
//! A handle lives as long as the [`Module`] that it came from is borrowed. So nothing is freed while a pass
//! runs: what it erases only leaves the module, and is freed when the pass ends.

mod analysis;
mod block;
mod builder;
mod evolution;
mod global;
mod types;
mod value;

use std::cell::RefCell;
use std::ffi::{CString, c_char};

pub use block::Block;
pub use builder::Builder;
pub use evolution::{Evolution, Rounds};
pub use llvm_sys::LLVMRealPredicate as RealPredicate;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef, LLVMValueRef};
use llvm_sys::transforms::pass_builder::{
    LLVMCreatePassBuilderOptions, LLVMDisposePassBuilderOptions, LLVMRunPasses, LLVMRunPassesOnFunction,
};
pub use llvm_sys::{LLVMAtomicRMWBinOp as Update, LLVMIntPredicate as Predicate, LLVMOpcode as Opcode};
pub use types::Type;
pub use value::Value;

use super::Machine;
use super::records::Text;

unsafe extern "C" {
    fn mi_diagnose(at: LLVMValueRef, message: Text<'_>, is_error: bool);
    fn mi_clear_flag(module: LLVMModuleRef, name: Text<'_>);
    fn mi_keep(variable: LLVMValueRef);
    fn mi_offset_uses(variable: LLVMValueRef, offset: LLVMValueRef);
    fn mi_drop_references(inst: LLVMValueRef);
    safe fn mi_swap_flag(option: Text<'_>, value: bool) -> bool;
    safe fn mi_set_default(option: Text<'_>, value: Text<'_>);
}

/// A module, for the length of one pass.
pub struct Module<'h> {
    raw: LLVMModuleRef,
    machine: &'h Machine,
    erased: RefCell<Vec<LLVMValueRef>>,
    /// The variables that are to be listed as used.
    kept: RefCell<Vec<LLVMValueRef>>,
    /// What becomes of the uses of constants, once no handle is left.
    postponed: RefCell<Vec<(LLVMValueRef, Change)>>,
}

#[derive(Clone, Copy)]
enum Change {
    Replace(LLVMValueRef),
    /// This number is added.
    Offset(LLVMValueRef),
}

/// Gives one of LLVM's options a value, unless the user has.
pub fn set_default(option: &str, value: &str) {
    mi_set_default(option.as_bytes().into(), value.as_bytes().into());
}

/// Gives one of LLVM's switches a value, and returns the one that it had.
pub fn swap_flag(option: &str, value: bool) -> bool {
    mi_swap_flag(option.as_bytes().into(), value)
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// # Safety
/// `get` returns null, or as many bytes as it says.
unsafe fn text(get: impl FnOnce(*mut usize) -> *const c_char) -> String {
    let mut length = 0;
    let start = get(&mut length);
    let bytes =
        if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), length) } };
    String::from_utf8_lossy(bytes).into_owned()
}

/// # Safety
/// LLVM has made `message`, and nothing else frees it.
unsafe fn take_message(message: *mut std::ffi::c_char) -> String {
    unsafe {
        let copy = std::ffi::CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        copy
    }
}

// SAFETY, for all of this module: handles are alive, and each call checks the kinds that LLVM assumes.
impl<'h> Module<'h> {
    /// # Safety
    /// `raw` is a module for `machine`, which nothing else uses meanwhile.
    pub unsafe fn new(raw: LLVMModuleRef, machine: &'h Machine) -> Self {
        Self {
            raw,
            machine,
            erased: RefCell::default(),
            kept: RefCell::default(),
            postponed: RefCell::default(),
        }
    }

    fn context(&self) -> LLVMContextRef {
        unsafe { LLVMGetModuleContext(self.raw) }
    }

    /// # Safety
    ///
    /// `raw` is null or a value of this module.
    pub unsafe fn adopt(&self, raw: LLVMValueRef) -> Option<Value<'_>> {
        self.value(raw)
    }

    fn value(&self, raw: LLVMValueRef) -> Option<Value<'_>> {
        (!raw.is_null()).then_some(Value { raw, module: self })
    }

    fn list(
        &self,
        first: LLVMValueRef,
        next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
    ) -> Vec<Value<'_>> {
        self.walk(first, next).collect()
    }

    fn walk(
        &self,
        first: LLVMValueRef,
        next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
    ) -> impl Iterator<Item = Value<'_>> {
        std::iter::successors(self.value(first), move |previous| self.value(unsafe { next(previous.raw) }))
    }

    /// Its functions, declarations included.
    pub fn functions(&self) -> Vec<Value<'_>> {
        self.list(unsafe { LLVMGetFirstFunction(self.raw) }, LLVMGetNextFunction)
    }

    /// Its functions that have a body.
    pub fn definitions(&self) -> impl Iterator<Item = Value<'_>> {
        self.functions().into_iter().filter(|function| !function.is_declaration())
    }

    /// Those of them that may be optimised.
    pub fn optimized(&self) -> impl Iterator<Item = Value<'_>> {
        self.definitions().filter(|function| function.is_optimized())
    }

    pub fn variables(&self) -> Vec<Value<'_>> {
        self.list(unsafe { LLVMGetFirstGlobal(self.raw) }, LLVMGetNextGlobal)
    }

    pub fn aliases(&self) -> Vec<Value<'_>> {
        self.list(unsafe { LLVMGetFirstGlobalAlias(self.raw) }, LLVMGetNextGlobalAlias)
    }

    /// The instructions of all functions.
    pub fn instructions(&self) -> impl Iterator<Item = Value<'_>> {
        self.definitions().flat_map(Value::instructions)
    }

    /// The calls of each function whose name starts with `prefix`.
    pub fn calls_of(&self, prefix: &str) -> Vec<Value<'_>> {
        let callees = self.functions().into_iter().filter(|function| function.name().starts_with(prefix));
        callees.flat_map(Value::calls).collect()
    }

    /// The name of its source.
    pub fn name(&self) -> String {
        unsafe { text(|length| LLVMGetModuleIdentifier(self.raw, length)) }
    }

    pub fn print(&self) -> String {
        unsafe { take_message(LLVMPrintModuleToString(self.raw)) }
    }

    /// What LLVM's verifier finds wrong with it.
    pub fn verify(&self) -> Result<(), String> {
        let mut message = std::ptr::null_mut();
        unsafe {
            let is_broken =
                LLVMVerifyModule(self.raw, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message)
                    != 0;
            let message = take_message(message);
            if is_broken { Err(message) } else { Ok(()) }
        }
    }

    /// The assembly outside all functions.
    pub fn assembly(&self) -> String {
        unsafe { text(|length| LLVMGetModuleInlineAsm(self.raw, length)) }
    }

    /// The compilers that have made it, each with its version.
    pub fn producers(&self) -> Vec<String> {
        unsafe {
            let name = c"llvm.ident".as_ptr();
            let mut nodes =
                vec![std::ptr::null_mut(); LLVMGetNamedMetadataNumOperands(self.raw, name) as usize];
            LLVMGetNamedMetadataOperands(self.raw, name, nodes.as_mut_ptr());
            nodes.into_iter().map(|raw| Value { raw, module: self }.metadata_text()).collect()
        }
    }

    /// Whether clang has made it, or a part of it.
    pub fn is_from_clang(&self) -> bool {
        self.producers().iter().any(|producer| producer.contains("clang"))
    }

    pub fn append_assembly(&self, lines: &str) {
        unsafe { LLVMAppendModuleInlineAsm(self.raw, lines.as_ptr().cast(), lines.len()) }
    }

    /// Sets a module flag to 0.
    pub fn clear_flag(&self, name: &str) {
        unsafe { mi_clear_flag(self.raw, name.as_bytes().into()) }
    }

    /// Runs LLVM's passes, named as for `opt -passes`. They may free anything, so no handle outlives this.
    pub fn run_passes(&mut self, passes: &str) {
        self.run_passes_on(None, passes);
    }

    /// The same for the function of this name, if one is given.
    pub fn run_passes_on(&mut self, function: Option<&str>, passes: &str) {
        self.settle();
        let function = function.map(|name| {
            self.definitions().find(|function| function.name() == name).expect("a function of the module").raw
        });
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            let machine = std::ptr::from_ref(self.machine).cast_mut().cast();
            let error = match function {
                Some(raw) => LLVMRunPassesOnFunction(raw, c_string(passes).as_ptr(), machine, options),
                None => LLVMRunPasses(self.raw, c_string(passes).as_ptr(), machine, options),
            };
            LLVMDisposePassBuilderOptions(options);
            assert!(error.is_null(), "LLVM does not have the passes `{passes}`");
        }
    }

    /// # Panics
    /// If an earlier change would free a constant that this one needs.
    fn postpone(&self, old: Value<'_>, change: Change) {
        let (Change::Replace(raw) | Change::Offset(raw)) = change;
        assert!(old.is_variable() || old.is_function() || old.is_label_address());
        assert!(old.with(raw).is_constant() && !self.is_made_of_changed(old.with(raw)));
        self.postponed.borrow_mut().push((old.raw, change));
    }

    fn is_made_of_changed(&self, constant: Value<'_>) -> bool {
        let is_changed = |part: Value<'_>| self.postponed.borrow().iter().any(|&(old, _)| old == part.raw);
        let is_global = constant.is_variable() || constant.is_function() || constant.is_alias();
        !is_global && constant.operands().any(|part| is_changed(part) || self.is_made_of_changed(part))
    }

    /// Carries out what has waited until no handle is left.
    pub fn settle(&mut self) {
        for (old, change) in self.postponed.take() {
            match change {
                Change::Replace(new) => unsafe { LLVMReplaceAllUsesWith(old, new) },
                Change::Offset(bytes) => unsafe { mi_offset_uses(old, bytes) },
            }
        }
        let (erased, mut kept) = (self.erased.take(), self.kept.take());
        kept.retain(|raw| !erased.contains(raw));
        kept.dedup();
        for raw in erased {
            unsafe {
                if LLVMIsAGlobalVariable(raw).is_null() {
                    LLVMDeleteInstruction(raw)
                } else {
                    LLVMDeleteGlobal(raw)
                }
            }
        }
        for raw in kept {
            unsafe { mi_keep(raw) }
        }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}
