//! Whether a rewrite has changed anything that bears on what a function does.

use std::fmt::Write;

use mi_core::ir::{AddressBase, Block, Function, InstFlags, Operand, RegFlags};

use crate::generic;
use crate::spelling::Speller;

pub fn are_identical(spellers: [Speller<'_>; 2]) -> bool {
    let [before, after] = spellers
        .map(|speller| speller.function.blocks().map(move |block| spell(speller.function, &speller, block)));
    before.eq(after)
}

/// Everything about `block` that bears on what it does.
fn spell(function: &Function, speller: &Speller<'_>, block: Block) -> String {
    let number = |block: Block| function.block(block).number;
    let successors: Vec<u32> = function.successors(block).map(number).collect();
    let place = (number(block), function.entry() == Some(block), function.next_block(block).map(number));
    let mut text = format!("{place:?} {successors:?} {}", function.block(block).flags.bits());
    for inst in function.code(block) {
        let flags = function.info(inst).flags & (InstFlags::FRAME_SETUP | InstFlags::NO_FP_EXCEPTION);
        _ = write!(text, "\n{} {}", function.opcode(inst).index(), flags.bits());
        for access in function.memory(inst) {
            _ = write!(text, " m{}", access.flags.bits());
        }
        text.extend(generic::accesses(function, inst));
        for &operand in function.operands(inst) {
            text.push(',');
            speller.spell(operand, &mut text);
            _ = match operand {
                Operand::Reg(operand) => {
                    let flags = operand.flags & (RegFlags::DEF | RegFlags::IMPLICIT | RegFlags::UNDEF);
                    let bits = function
                        .register_type(operand.reg)
                        .ok_or(function.class(operand.reg).map(|it| function.tables().class_bits(it)));
                    write!(text, "r{}.{}.{}.{bits:?}", operand.reg.bits(), operand.sub.index(), flags.bits())
                }
                Operand::Block(block) => write!(text, "b{}", number(block)),
                Operand::RegMask(mask) => write!(text, "{:?}", function.mask_words(mask)),
                Operand::Address(address) if let AddressBase::JumpTable(table) = address.base() => function
                    .jump_table(table)
                    .iter()
                    .try_for_each(|&entry| write!(text, " b{}", number(entry))),
                _ => Ok(()),
            };
        }
    }
    text
}
