//! Reading and moving the kill flags of one register.

use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, Operand, RegFlags};

/// Whether an operand of `inst` is marked as the last read of exactly `reg`.
#[inline]
pub fn kills(function: &Function, inst: Inst, reg: Reg) -> bool {
    let is_kill =
        |operand: &Operand| matches!(operand, Operand::Reg(read) if read.reg == reg && read.is_kill());
    function.operands(inst).iter().any(is_kill) && reg.is_some()
}

/// Marks the first real read of `reg` in `inst` as the last. Returns whether there is one.
pub fn add_kill(function: &mut Function, inst: Inst, reg: Reg) -> bool {
    let read =
        function.reg_operands(inst).find(|(_, read)| read.reg == reg && read.is_use() && !read.is_undef());
    read.map(|(index, _)| function.set_reg_flags(inst, index, RegFlags::KILL, true)).is_some()
}

/// Takes the kill flag off the reads of `reg` in `inst`.
pub fn remove_kill(function: &mut Function, inst: Inst, reg: Reg) {
    for index in 0..function.operands(inst).len() {
        function.edit_reg_operand(inst, index, |read| {
            read.with_if(RegFlags::KILL, read.is_kill() && read.reg != reg)
        });
    }
}
