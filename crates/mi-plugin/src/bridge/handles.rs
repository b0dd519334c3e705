//! What LLVM has of one function. A pass can put any number into a payload, so only these may go back.

use mi_core::ir::{Function, Payload};

use super::records::Handle;

/// The class that a handle points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pointee {
    Attachments,
    BlockAddress,
    Global,
    IrBlock,
    Location,
    Memory,
    Operand,
    Symbol,
}

#[derive(Default)]
pub struct Handles {
    /// In order, once the import is done.
    given: Vec<(Handle, Pointee)>,
    /// By id: whether LLVM has it now.
    pub insts: Vec<bool>,
    pub blocks: Vec<bool>,
}

impl Handles {
    /// The payload of `function` for something that LLVM has handed out.
    #[inline]
    pub fn give(&mut self, function: &mut Function, text: &str, handle: Handle, pointee: Pointee) -> Payload {
        if self.given.last() != Some(&(handle, pointee)) {
            self.given.push((handle, pointee));
        }
        match pointee {
            // Nothing compares these.
            Pointee::Memory => function.add_payload(text, handle as u64),
            _ => function.intern(text, handle as u64),
        }
    }

    /// Ends the import of `function`.
    pub fn seal(&mut self, function: &Function) {
        self.given.sort_unstable();
        self.given.dedup();
        self.given.shrink_to_fit();
        (self.insts, self.blocks) = (vec![true; function.inst_limit()], vec![true; function.block_limit()]);
    }

    /// The handle of `payload`, if LLVM handed it out as a `pointee`.
    pub fn find(&self, function: &Function, payload: Payload, pointee: Pointee) -> Option<Handle> {
        let handle = Handle::try_from(function.payload_handle(payload)).ok()?;
        self.given.binary_search(&(handle, pointee)).is_ok().then_some(handle)
    }
}
