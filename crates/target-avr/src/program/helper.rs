//! The functions that these passes add.

use std::sync::Arc;

use mi_core::ir::{
    Address, AddressBase, Block, Cursor, Function, InstFlags, MemFlags, MemOperand, Position, Properties,
};

use crate::body::{Item, encode, mark_jump};
use crate::isa::device::Device;
use crate::isa::{Asm, Callee, adopt};

/// A function that is being written. It follows no calling convention, so it is `naked`.
pub struct Helper {
    pub function: Function,
    /// The block that code is added to.
    pub block: Block,
}

impl Helper {
    /// An empty function for the CPU of `model`.
    pub fn new(name: String, model: &Function) -> Self {
        let mut function = Function::new(name, Arc::clone(model.subtarget()));
        let is_about_device = |key: &str| key.starts_with("target-") || key.starts_with("avr-");
        let cpu = model.attributes.iter().filter(|(key, value)| is_about_device(key) && !value.is_empty());
        let keywords = ["minsize", "naked", "noinline", "nounwind", "optsize"].map(|keyword| (keyword, ""));
        function.attributes = Arc::new(keywords.into_iter().chain(cpu).collect());
        function.properties = Properties::NO_PHIS | Properties::NO_VREGS;
        Self { block: function.append_block(), function }
    }

    pub fn add(&mut self, code: impl IntoIterator<Item = Asm>) {
        for asm in code {
            let encoding = asm.encode(Device(self.function.subtarget()));
            let mut cursor = Cursor::at(&mut self.function, Position::End(self.block));
            cursor.build(encoding.opcode).operands(encoding.operands().iter().copied()).finish();
        }
    }

    /// Adds a copy of `item`, which belongs to `source`.
    pub fn copy(&mut self, source: &Function, item: &Item) {
        let (opcode, mut operands) = encode(source, item);
        for operand in operands.iter_mut() {
            *operand = adopt(&mut self.function, source, *operand);
        }
        let function = &mut self.function;
        let copy = function.insert_inst(Position::End(self.block), opcode, &operands);
        function.info_mut(copy).flags = item.flags & (InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY);
        mark_jump(function, item.asm);
        // The copy serves many accesses, so all that can be said of it is that it is not volatile.
        if item.asm.location().is_some() && !item.effects.is_barrier {
            let (flags, text) = if item.effects.loads {
                (MemFlags::LOAD, "(load (s8))")
            } else {
                (MemFlags::STORE, "(store (s8))")
            };
            let access = MemOperand::new(flags, function.intern(text, 0));
            function.set_memory(copy, &[access]);
        }
    }
}

/// The place `offset` bytes into the helper `name`, as `caller` names it.
pub fn entry(caller: &mut Function, name: &str, offset: i64) -> Callee {
    Callee::Direct(Address::new(AddressBase::Global(caller.intern(&format!("@{name}"), 0))).plus(offset))
}

/// The bytes of a call or a jump that reaches anywhere.
pub fn far_bytes(device: Device<'_>) -> i64 {
    if device.has_long_jumps() { 4 } else { 2 }
}
