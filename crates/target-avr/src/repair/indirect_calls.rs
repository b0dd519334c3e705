//! `avr-indirect-calls`: uses `icall` and `ijmp` on devices without EIND.
//!
//! LLVM gives every XMEGA and AVR Dx part `eicall`, which most of them do not have.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst};
use mi_core::pass::{Context, Error, Pass};

use crate::isa::chip::Chip;
use crate::op;

/// Uses `icall` and `ijmp` on devices without EIND.
pub const INDIRECT_CALLS: Pass =
    Pass::new("avr-indirect-calls", "Use icall and ijmp on devices without EIND", run)
        .only_for_opcodes(EXTENDED)
        .unchecked();

const EXTENDED: &[Opcode] = &[op::EICALL, op::EIJMP];

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    if Chip(function).has_eind() {
        return Ok(());
    }
    let is_extended = |&inst: &Inst| EXTENDED.contains(&function.opcode(inst));
    for inst in function.all_insts().filter(is_extended).collect::<Vec<_>>() {
        let plain = if function.opcode(inst) == op::EICALL { op::ICALL } else { op::IJMP };
        function.set_opcode(inst, plain);
        context.count("calls and jumps without EIND");
    }
    Ok(())
}
