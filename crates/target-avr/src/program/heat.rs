//! Which code runs deep in loops, those of its callers included, so that `-Os` puts few helpers on a hot path.
//!
//! An endless loop does not count: all firmware runs in one. A function that calls itself is hot.

use mi_core::analysis::{Dominators, Loops};
use mi_core::ir::{Block, Function, Inst, Operand};
use mi_core::pass::Unit;

use super::addresses::Addresses;

/// How many loops some code runs in, up to [`Heat::HOTTEST`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Heat(u8);

impl Heat {
    /// In no loop.
    pub const COLD: Self = Self(0);
    /// A function that is entered so often keeps its own prologue.
    pub const OFTEN: Self = Self(2);
    const ONE_LOOP: Self = Self(1);
    const HOTTEST: Self = Self(3);

    /// The bytes that must be saved to make up for the cycles of a call and a return here.
    pub fn bytes_for_a_call(self) -> i64 {
        [0, 2, 8, 30][usize::from(self.0)]
    }

    fn inside(self, outer: Self) -> Self {
        Self(self.0 + outer.0).min(Self::HOTTEST)
    }
}

/// The [`Heat`] of each part of a unit.
pub struct Heats {
    /// By function: that of its hottest call.
    entries: Vec<Heat>,
    /// By function and block: from the loops of the function alone.
    blocks: Vec<Vec<Heat>>,
}

impl Heats {
    /// Follows the direct calls of `unit`.
    pub fn new(unit: &Unit, addresses: &Addresses<'_>) -> Self {
        let blocks: Vec<Vec<Heat>> =
            unit.members().iter().map(|member| block_heats(&member.function)).collect();
        let calls: Vec<_> =
            (0..blocks.len()).map(|caller| calls_of(unit, addresses, caller, &blocks[caller])).collect();
        Self { entries: entry_heats(&calls), blocks }
    }

    /// Of the entry of the function at `index`.
    pub fn of_entry(&self, index: usize) -> Heat {
        self.entries[index]
    }

    /// Of `inst` of `function`, which is at `index`. A function that was added since is cold.
    pub fn of(&self, index: usize, function: &Function, inst: Inst) -> Heat {
        let within = self.blocks.get(index).map(|blocks| blocks[function.block_of(inst).as_u32() as usize]);
        within.map_or(Heat::COLD, |within| within.inside(self.entries[index]))
    }
}

fn entry_heats(calls: &[Vec<(usize, Heat)>]) -> Vec<Heat> {
    let (mut heats, mut pending) = (vec![Heat::COLD; calls.len()], Vec::from_iter(0..calls.len()));
    while let Some(caller) = pending.pop() {
        for &(callee, site) in &calls[caller] {
            let heat = if callee == caller { Heat::HOTTEST } else { site.inside(heats[caller]) };
            if heat > heats[callee] {
                heats[callee] = heat;
                pending.push(callee);
            }
        }
    }
    heats
}

/// Each function that `caller` calls or jumps to, with the heat of that place.
fn calls_of(unit: &Unit, addresses: &Addresses<'_>, caller: usize, heats: &[Heat]) -> Vec<(usize, Heat)> {
    let function = &unit.members()[caller].function;
    let mut calls = Vec::new();
    for inst in function.all_insts() {
        if let Some(&Operand::Address(address)) = function.operands(inst).first()
            && let Some(callee) = addresses.callee(caller, address)
        {
            calls.push((callee, heats[function.block_of(inst).as_u32() as usize]));
        }
    }
    calls
}

fn block_heats(function: &Function) -> Vec<Heat> {
    let mut heats = vec![Heat::COLD; function.block_limit()];
    if function.entry().is_none() {
        return heats;
    }
    let loops = Loops::new(function, &Dominators::new(function));
    for id in loops.iter() {
        let leaves = |&block: &Block| function.successors(block).any(|to| !loops.contains(id, to));
        if loops.blocks(id).iter().any(leaves) {
            for block in loops.blocks(id) {
                let heat = &mut heats[block.as_u32() as usize];
                *heat = heat.inside(Heat::ONE_LOOP);
            }
        }
    }
    heats
}
