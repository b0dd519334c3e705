//! Basic blocks.

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::{Value, c_string};

unsafe extern "C" {
    fn mi_remove_incoming(block: LLVMBasicBlockRef, from: LLVMBasicBlockRef);
    fn mi_split_block(before: LLVMValueRef) -> LLVMBasicBlockRef;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block<'m>(pub(super) Value<'m>);

impl<'m> Block<'m> {
    pub(super) fn raw(self) -> LLVMBasicBlockRef {
        unsafe { LLVMValueAsBasicBlock(self.0.raw) }
    }

    pub fn function(self) -> Value<'m> {
        self.0.with(unsafe { LLVMGetBasicBlockParent(self.raw()) })
    }

    pub fn instructions(self) -> Vec<Value<'m>> {
        self.walk().collect()
    }

    /// Its instructions, of which none may be removed on the way.
    pub(super) fn walk(self) -> impl Iterator<Item = Value<'m>> {
        self.0.module.walk(unsafe { LLVMGetFirstInstruction(self.raw()) }, LLVMGetNextInstruction)
    }

    /// Its first instruction.
    pub fn first(self) -> Value<'m> {
        self.walk().next().expect("a finished block")
    }

    pub fn terminator(self) -> Value<'m> {
        self.0.module.value(unsafe { LLVMGetBasicBlockTerminator(self.raw()) }).expect("a finished block")
    }

    pub fn has_address(self) -> bool {
        self.0.users().into_iter().any(Value::is_label_address)
    }

    /// Its `blockaddress`.
    pub fn address(self) -> Value<'m> {
        self.0.with(unsafe { LLVMBlockAddress(self.function().raw, self.raw()) })
    }

    /// Moves `inst` and what follows it to a new block, which is returned. Its old block is left without an end.
    pub fn split_before(inst: Value<'m>) -> Self {
        let head = inst.block();
        let rest = inst.block_of(unsafe { mi_split_block(inst.raw) });
        head.terminator().erase();
        rest
    }

    /// Takes one edge from `from` out of the phis.
    pub fn forget_predecessor(self, from: Self) {
        unsafe { mi_remove_incoming(self.raw(), from.raw()) }
    }

    /// A new, empty block before this one.
    pub fn insert_before(self) -> Self {
        self.0.block_of(unsafe {
            LLVMInsertBasicBlockInContext(self.0.module.context(), self.raw(), c_string("").as_ptr())
        })
    }
}
