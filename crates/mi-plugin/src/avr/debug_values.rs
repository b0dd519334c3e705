//! Describes a variable to the debugger byte by byte. gdb garbles a piece of two registers, and bytes may part ways.

use mi_core::ir::{Function, Inst, Operand, Position, RegOperand};
use mi_core::pass::{Context, Error, Pass};
use target_avr::{class, op, sub};

use crate::bridge::metadata::{self, Width};

/// Its name also switches `bridge/avr/debug.cpp`, which gives addresses the size that gdb expects.
pub const DEBUG_INFORMATION: Pass =
    Pass::new("avr-debug-information", "Describe variables byte by byte", run)
        .only_for_opcodes(&[op::DBG_VALUE]);

fn run(function: &mut Function, _: &mut Context<'_>) -> Result<(), Error> {
    let values: Vec<Inst> =
        function.all_insts().filter(|&inst| function.opcode(inst) == op::DBG_VALUE).collect();
    for inst in values {
        split(function, inst);
    }
    Ok(())
}

/// `DBG_VALUE %pair, x` => `DBG_VALUE %pair.sub_lo, x[0]; DBG_VALUE %pair.sub_hi, x[1]`
fn split(function: &mut Function, inst: Inst) {
    let &[Operand::Reg(pair), Operand::Reg(_), Operand::Opaque(variable), Operand::Opaque(expression)] =
        function.operands(inst)
    else {
        return;
    };
    let width = match metadata::width(function, expression) {
        Width::Unstated => metadata::width(function, variable),
        stated => stated,
    };
    let tables = function.tables();
    let is_pair = if pair.reg.is_virtual() {
        function.class(pair.reg).is_some_and(|class| tables.class_bits(class) == 16)
    } else {
        tables.class_contains(class::DREGS, pair.reg)
    };
    if width != Width::Bits(16) || !is_pair || pair.sub.is_some() {
        return;
    }
    for (half, byte) in [sub::sub_lo, sub::sub_hi].into_iter().zip(metadata::bytes(function, expression)) {
        let piece = function.insert_copy(Position::Before(inst), inst, function.info(inst).source_offset);
        let register = if pair.reg.is_virtual() {
            RegOperand { sub: half, ..pair }
        } else {
            RegOperand { reg: tables.sub_register(pair.reg, half).unwrap_or_default(), ..pair }
        };
        function.set_operand(piece, 0, register);
        function.set_operand(piece, 3, Operand::Opaque(byte));
    }
    function.remove_inst(inst);
}
