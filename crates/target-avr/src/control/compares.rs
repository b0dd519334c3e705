//! Removes a compare that the only predecessor of its block has just made, as in a lowered `switch`.

use smallvec::SmallVec;

use crate::body::{At, BlockId, Body, Editor, Item};
use crate::isa::{Asm, Regs};

/// The most instructions that are searched on either side of the edge.
const FURTHEST: usize = 8;

pub fn run(editor: &mut Editor) {
    for block in editor.walk() {
        if let Some(chain) = editor.only_predecessor(block).and_then(|from| repeated(editor, from, block)) {
            editor.remove_all("repeated compares removed", chain);
        }
    }
}

fn starts_chain(item: &Item) -> bool {
    matches!(item.asm, Asm::Cp(..) | Asm::Cpi(..))
}

/// The compare and the `cpc`s that `block` starts with, if `from` ends with equal ones on the same values.
fn repeated(body: &Body, from: BlockId, block: BlockId) -> Option<SmallVec<[At; 4]>> {
    let inputs = |item: &Item| item.effects.reads & Regs::BYTES;
    // Backwards to the start of the earlier chain, whose inputs must still hold their values.
    let (mut earlier, mut written) = (SmallVec::<[&Item; 4]>::new(), Regs::NONE);
    let mut backwards = body.blocks[from].code().rev().take(FURTHEST);
    while !earlier.last().is_some_and(|first| starts_chain(first)) {
        let item = backwards.next()?;
        if starts_chain(item) || matches!(item.asm, Asm::Cpc(..)) {
            earlier.push(Some(item).filter(|_| !written.intersects(inputs(item)))?);
        } else if item.effects.writes.intersects(Regs::FLAGS) {
            return None;
        }
        written |= item.effects.writes;
    }

    let (mut later, mut written) = (body.items_from((block, 0)).take(FURTHEST), Regs::NONE);
    let twins = earlier.iter().rev().map(|model| {
        let (at, twin) = later.find(|(_, item)| {
            written |= item.effects.writes;
            item.touches(Regs::FLAGS)
        })?;
        (twin.asm == model.asm && !written.intersects(inputs(twin))).then_some(at)
    });
    twins.collect()
}
