//! Splitting an instruction that loads one of its inputs into the load and the operation.

use mi_core::desc::Opcode;
use mi_core::ir::{Cursor, Function, Inst, Operand, Position, RegFlags, RegOperand};
use smallvec::SmallVec;

use crate::address::MemoryReference;
use crate::rewrites::{LOADS, UNFOLDS};
use crate::rows::find_row;
use crate::{class, feature};

/// The bytes of the narrowest vector, below which loads have no aligned form.
const VECTOR_BYTES: u32 = 16;

/// Writes the load and the operation before `inst`.
pub fn write(function: &mut Function, inst: Inst) -> Option<[Inst; 2]> {
    let &(_, operation, first, loads) = find_row(UNFOLDS, function.opcode(inst), |row| row.0)?;
    let (operation, first, tables) = (Opcode::new(operation), usize::from(first), function.tables());
    let address = MemoryReference::at(function, inst, first)?;
    let class = tables.desc(operation).operand(first)?.class()?;
    let loaded = function.create_vreg(tables.allocatable_subclass(class)?);

    let subtarget = function.subtarget();
    if function.memory(inst).len() != 1
        && class == class::VR128
        && subtarget.has(feature::SLOW_UNALIGNED_MEM_16)
    {
        return None;
    }
    let level = [feature::AVX, feature::AVX512F, feature::AVX512VL]
        .into_iter()
        .filter(|&level| subtarget.has(level))
        .count();
    let alignment = function.memory(inst).first().map_or(1, |&access| function.alignment(access));
    let is_aligned = alignment >= VECTOR_BYTES.max(tables.class_bits(class) / 8).into();
    let load = Opcode::new(LOADS[usize::from(loads)][2 * level + usize::from(is_aligned)]);

    let mut operands: SmallVec<[Operand; 12]> = function.operands(inst).into();
    operands.drain(first + 1..first + MemoryReference::LENGTH);
    operands[first] = RegOperand::read(loaded).with(RegFlags::KILL).into();
    // The operation now comes last, so the load cannot end a register that both read.
    let is_read_again = |read: RegOperand| {
        operands.iter().any(|other| other.as_reg().is_some_and(|other| other.reg == read.reg))
    };
    let address = address.operands().map(|operand| match operand {
        Operand::Reg(read) if is_read_again(read) => read.without(RegFlags::KILL).into(),
        other => other,
    });

    let load = Cursor::at(function, Position::Before(inst))
        .build(load)
        .def(loaded)
        .operands(address)
        .memory_of(inst)
        .finish();
    let operation = function.insert_inst(Position::Before(inst), operation, &operands);
    function.info_mut(operation).location = function.info(inst).location;
    Some([load, operation])
}
