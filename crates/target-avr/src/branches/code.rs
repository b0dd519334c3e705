//! Small questions about real code that several passes ask.

use mi_core::analysis::{Dominators, Loops};
use mi_core::desc::Reg;
use mi_core::ir::{
    AddressBase, Block, Cursor, Function, Inst, InstFlags, Operand, Position, RegFlags, RegOperand,
};
use mi_core::pass::Context;

use crate::analysis::{Effects, Goal, size};
use crate::op;

/// Stands for a size that only the assembler knows. No relative jump crosses it.
const UNBOUNDED: u32 = 1 << 13;

/// The goal of `function`, unless it must be left alone or is not yet made of real instructions.
pub fn goal(function: &Function, context: &Context<'_>) -> Option<Goal> {
    let is_real = |inst: Inst| {
        let opcode = function.opcode(inst);
        (opcode.is_shared() || opcode >= op::ADCRdRr)
            && !matches!(opcode, op::PHI | op::COPY | op::BUNDLE)
            && !function.info(inst).flags.intersects(InstFlags::BUNDLED)
    };
    Goal::of(function, context).filter(|_| {
        function.vregs().all(|vreg| function.references(vreg).next().is_none())
            && function.all_insts().all(is_real)
    })
}

/// The instructions of `block`, without those that only inform debuggers or LLVM's liveness.
pub fn real(function: &Function, block: Block) -> impl DoubleEndedIterator<Item = Inst> + Clone {
    function.code(block).filter(|&inst| !matches!(function.opcode(inst), op::KILL | op::IMPLICIT_DEF))
}

/// The instruction of a block that has exactly one.
pub fn lone_inst(function: &Function, block: Block) -> Option<Inst> {
    let mut insts = real(function, block);
    insts.next().filter(|_| insts.next().is_none())
}

/// An upper bound on the bytes of `inst`.
#[inline]
pub fn most_bytes(function: &Function, inst: Inst) -> u32 {
    match function.opcode(inst) {
        opcode if opcode >= op::ADCRdRr => size(function, inst),
        op::INLINEASM | op::INLINEASM_BR => match function.operands(inst).first() {
            Some(Operand::Address(text)) if let AddressBase::External(text) = text.base() => {
                assembly_bytes(function.payload_text(text))
            }
            _ => UNBOUNDED,
        },
        opcode if opcode.is_shared() && opcode != op::COPY => 0,
        _ => UNBOUNDED,
    }
}

/// Four bytes for each statement of `text`, which is spelt as in MIR. A directive may emit any amount.
#[cold]
fn assembly_bytes(text: &str) -> u32 {
    let text = text.trim_start_matches('&').trim_matches('"').replace("\\09", " ").replace("$$", "\\0A");
    let bytes = |line: &str| match line.split_whitespace().find(|word| !word.ends_with(':')) {
        None => 0,
        Some(word) if word.starts_with('.') || word.contains(":.") => UNBOUNDED,
        Some(_) => 4,
    };
    text.split("\\0A").map(bytes).fold(0, u32::saturating_add).min(UNBOUNDED)
}

/// `operand` without the markers that differ between two copies of one instruction.
pub fn essence(operand: Operand) -> Operand {
    match operand {
        Operand::Reg(own) => {
            RegOperand { flags: own.flags & (RegFlags::DEF | RegFlags::IMPLICIT), ..own }.into()
        }
        other => other,
    }
}

/// Writes a copy of `inst` at `position`.
pub fn copy_inst(function: &mut Function, inst: Inst, position: Position) -> Inst {
    let (operands, info) = (function.operands(inst).to_vec(), *function.info(inst));
    let copy = function.insert_inst(position, function.opcode(inst), &operands);
    function.share_memory(copy, inst);
    let own = function.info_mut(copy);
    (own.flags, own.location, own.source_offset) = (info.flags, info.location, info.source_offset);
    copy
}

/// A cursor at the end of `block`, with the location of its last instruction.
pub fn at_end(function: &mut Function, block: Block) -> Cursor<'_> {
    let last = function.code(block).next_back();
    let cursor = Cursor::at(function, Position::End(block));
    last.into_iter().fold(cursor, Cursor::located_like)
}

/// Makes a debug value say that its variable is unknown. Other instructions stay.
pub fn forget_debug_value(function: &mut Function, inst: Inst) {
    if matches!(function.opcode(inst), op::DBG_VALUE | op::DBG_VALUE_LIST) {
        (0..function.operands(inst).len()).for_each(|index| function.set_reg(inst, index, Reg::NONE));
    }
}

/// Whether two instructions, or runs of them, may change places.
pub fn commute(first: &Effects, second: &Effects) -> bool {
    let blocks = |one: &Effects, other: &Effects| {
        one.is_barrier
            || one.transfers
            || one.writes.intersects(other.reads | other.writes)
            || one.stores && (other.loads || other.stores)
    };
    !blocks(first, second) && !blocks(second, first)
}

/// By block id: whether it lies in a loop.
pub fn in_loops(function: &Function) -> Vec<bool> {
    let loops = Loops::new(function, &Dominators::new(function));
    let mut inside = vec![false; function.block_limit()];
    function.blocks().for_each(|block| inside[index(block)] = loops.of(block).is_some());
    inside
}

/// The place of `block` in a side table.
pub fn index(block: Block) -> usize {
    block.as_u32() as usize
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#"&"""#, 0)]
    #[case("&nop", 4)]
    #[case(r#"&"1: sbiw $0, 1\0A\09brne 1b\0A\09""#, 8)]
    #[case(r#"&"nop $$ nop $$ nop""#, 12)]
    #[case(r#"&".Lloop${:uid}:\0Arjmp .-2""#, 4)]
    #[case(r#"&"\09.rept 200\0Anop\0A.endr""#, UNBOUNDED)]
    #[case(r#"&"1:.skip 300""#, UNBOUNDED)]
    fn bounds_inline_assembly(#[case] text: &str, #[case] bytes: u32) {
        assert_eq!(assembly_bytes(text), bytes);
    }
}
