//! The functions that these passes add, and the calls that lead to them.

use std::sync::Arc;

use mi_core::desc::Opcode;
use mi_core::ir::{Address, AddressBase, Block, Cursor, Function, Inst, Properties, RegFlags, RegOperand};

use crate::branches::set_jump_opcode;
use crate::op::*;
use crate::semantics::Places;
use crate::{feature, reg};

/// An empty function for the CPU of `model`, with one block.
///
/// It follows no calling convention, so it is `naked`: no other pass touches it.
pub fn new_helper(name: String, model: &Function) -> (Function, Block) {
    let mut helper = Function::new(name, Arc::clone(model.subtarget()));
    let cpu = model.attributes.iter().filter(|(key, value)| key.starts_with("target-") && !value.is_empty());
    let own = ["minsize", "naked", "noinline", "nounwind", "optsize"].map(|keyword| (keyword, ""));
    helper.attributes = Arc::new(own.into_iter().chain(cpu).collect());
    helper.properties = Properties::NO_PHIS | Properties::NO_VREGS;
    let block = helper.append_block();
    (helper, block)
}

/// The bytes of a call or a jump that reaches anywhere.
pub fn far_bytes(function: &Function) -> u32 {
    if function.subtarget().has(feature::JMPCALL) { 4 } else { 2 }
}

/// A place in a helper.
#[derive(Clone, Copy)]
pub struct Entry<'n> {
    pub name: &'n str,
    pub offset: i64,
}

impl Entry<'_> {
    /// Writes a call that changes `writes` and nothing else. It has no mask, as it follows no convention.
    pub fn call(self, cursor: &mut Cursor<'_>, writes: Places) -> Inst {
        let call = self.transfer(cursor, [CALLk, RCALLk]);
        for reg in writes.registers().chain(writes.intersects(Places::FLAGS).then_some(reg::SREG)) {
            cursor.function.push_operand(call, RegOperand::def(reg).with(RegFlags::IMPLICIT));
        }
        call
    }

    /// Writes a jump.
    pub fn jump(self, cursor: &mut Cursor<'_>) -> Inst {
        let jump = self.transfer(cursor, [JMPk, RJMPk]);
        set_jump_opcode(cursor.function, jump, cursor.function.opcode(jump));
        jump
    }

    fn transfer(self, cursor: &mut Cursor<'_>, [long, short]: [Opcode; 2]) -> Inst {
        // What the helper reads is not listed, and nothing behind these passes needs liveness.
        cursor.function.properties -= Properties::TRACKS_LIVENESS;
        let opcode = if far_bytes(cursor.function) == 4 { long } else { short };
        let name = cursor.function.intern(&format!("@{}", self.name), 0);
        cursor.build(opcode).operand(Address::new(AddressBase::Global(name)).plus(self.offset)).finish()
    }
}
