//! Which blocks a rewrite touched.

use std::fmt::Write;

use cranelift_entity::EntitySet;
use hashbrown::HashSet;
use mi_core::ir::{AddressBase, Block, Function, InstFlags, Operand, RegFlags};

use crate::program::{Pair, SIDES};
use crate::spelling::Speller;

/// For each side, the blocks that the other side has no exact copy of.
pub struct Changes([Vec<Block>; 2]);

impl Changes {
    pub fn between(before: &Function, after: &Function) -> Self {
        let texts = [before, after].map(|function| {
            let speller = Speller::new(function);
            function.blocks().map(|block| (block, spell(function, &speller, block))).collect::<Vec<_>>()
        });
        Self([0, 1].map(|side| {
            let others: HashSet<&str> = texts[1 - side].iter().map(|(_, text)| text.as_str()).collect();
            texts[side]
                .iter()
                .filter(|(_, text)| !others.contains(text.as_str()))
                .map(|&(block, _)| block)
                .collect()
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    /// Names a changed block that can be reached, and that is not among the `visited`.
    pub fn first_missed(&self, pair: &Pair<'_>, visited: &[EntitySet<Block>; 2]) -> Option<String> {
        [1, 0].into_iter().find_map(|side| {
            let reachable = &pair.programs[side].reachable;
            let &block = self.0[side]
                .iter()
                .find(|&&block| reachable.contains(block) && !visited[side].contains(block))?;
            Some(format!("bb.{} {}", pair.functions[side].block(block).number, SIDES[side]))
        })
    }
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
        for &operand in function.operands(inst) {
            text.push(',');
            speller.spell(operand, &mut text);
            _ = match operand {
                Operand::Reg(operand) => {
                    let flags = operand.flags & (RegFlags::DEF | RegFlags::IMPLICIT | RegFlags::UNDEF);
                    write!(text, "r{}.{}.{}", operand.reg.bits(), operand.sub.index(), flags.bits())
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
