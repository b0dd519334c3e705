//! Branch relaxation: lengthens the branches of a freshly closed function that do not reach.
//!
//! LLVM uses only half the range of a conditional branch. We use all of it, on upper bounds of all sizes.

use std::ops::RangeInclusive;

use hashbrown::HashMap;
use mi_core::ir::{Block, Function, Inst, Position, Probability};

use super::code::{at_end, copy_inst, index, lone_inst, most_bytes, real};
use super::graph::{is_jump, opposite, target};
use crate::{feature, op};

/// The distances in bytes that a conditional branch reaches, from the instruction behind it.
pub const BRANCH_RANGE: RangeInclusive<i64> = -128..=126;
/// The same for `rjmp` and `rcall`.
pub const JUMP_RANGE: RangeInclusive<i64> = -4096..=4094;

/// An upper bound on the bytes of `block`, its alignment included.
pub fn block_bytes(function: &Function, block: Block) -> i64 {
    padding(function, block)
        + function.insts(block).map(|inst| i64::from(most_bytes(function, inst))).sum::<i64>()
}

/// An upper bound on the bytes of `function`.
pub fn function_bytes(function: &Function) -> i64 {
    function.blocks().map(|block| block_bytes(function, block)).sum()
}

/// Each instruction with an upper bound on its offset, if the function starts at `start`.
pub fn with_offsets(function: &Function, start: i64) -> impl Iterator<Item = (Inst, i64)> {
    let insts = function.blocks().flat_map(|block| {
        let paddings = std::iter::once(padding(function, block)).chain(std::iter::repeat(0));
        // An empty block pads too.
        function.insts(block).map(Some).chain([None]).zip(paddings)
    });
    let placed = insts.scan(start, |end, (inst, padding)| {
        let offset = *end + padding;
        *end = offset + inst.map_or(0, |inst| i64::from(most_bytes(function, inst)));
        Some(inst.map(|inst| (inst, offset)))
    });
    placed.flatten()
}

fn padding(function: &Function, block: Block) -> i64 {
    function.block(block).alignment.saturating_sub(2).min(1 << 24) as i64
}

/// Where a branch ends up. All blocks that only return are one place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Destination {
    Block(Block),
    Return,
}

/// With `shares_jumps`, a branch may go to a jump nearby that has the same target, which costs a cycle.
pub fn fit(function: &mut Function, shares_jumps: bool) {
    for block in function.blocks().collect::<Vec<_>>() {
        let mut last = real(function, block).rev().take_while(|&inst| target(function, inst).is_some());
        if let (Some(jump), Some(_)) = (last.next(), last.next()) {
            drop(last);
            split_at(function, jump);
        }
    }
    while Round::new(function, shares_jumps).lengthen() {}
    copy_returns(function);
}

/// Gives the jump or return that ends a block a block of its own.
fn split_at(function: &mut Function, last: Inst) -> Block {
    let block = function.block_of(last);
    if lone_inst(function, block).is_some() {
        return block;
    }
    let tail = function.insert_block_after(block);
    function.move_inst(last, Position::End(tail));
    match target(function, last) {
        Some(to) => {
            if real(function, block).next_back().and_then(|branch| target(function, branch)) == Some(to) {
                function.add_edge(block, tail, Probability::UNKNOWN);
            } else {
                function.redirect_edge(block, to, tail);
            }
            function.add_edge(tail, to, Probability::ALWAYS);
        }
        None => function.add_edge(block, tail, Probability::ALWAYS),
    }
    tail
}

fn lone_return(function: &Function, block: Block) -> Option<Inst> {
    lone_inst(function, block).filter(|&inst| function.opcode(inst) == op::RET)
}

/// Replaces each jump to a return by the return.
fn copy_returns(function: &mut Function) {
    for block in function.blocks().collect::<Vec<_>>() {
        let Some(jump) = real(function, block).next_back().filter(|&inst| is_jump(function, inst)) else {
            continue;
        };
        let Some(to) = target(function, jump) else { continue };
        if let Some(ret) = lone_return(function, to) {
            copy_inst(function, ret, Position::Before(jump));
            function.remove_inst(jump);
            function.remove_edge(block, to);
            let info = function.block(to);
            if function.predecessors(to).is_empty()
                && info.flags.is_empty()
                && info.address_taken_as.is_none()
                && function.entry() != Some(to)
            {
                function.remove_block(to);
            }
        }
    }
}

/// One sweep, on the offsets at its start.
struct Round<'f> {
    function: &'f mut Function,
    /// By block id: where its padding starts, and where its code ends.
    spans: Vec<(i64, i64)>,
    /// The jumps and returns that a branch may go to in place of a destination, by their offsets.
    stand_ins: HashMap<Destination, Vec<(i64, Inst)>>,
    shares_jumps: bool,
}

impl<'f> Round<'f> {
    fn new(function: &'f mut Function, shares_jumps: bool) -> Self {
        let (mut spans, mut offset) = (vec![(0, 0); function.block_limit()], 0);
        for block in function.blocks() {
            let start = offset;
            offset += block_bytes(function, block);
            spans[index(block)] = (start, offset);
        }
        let mut round = Self { function, spans, stand_ins: HashMap::new(), shares_jumps };
        for (end, last) in round.last_insts() {
            round.offer(end, last);
        }
        round
    }

    fn last_insts(&self) -> Vec<(i64, Inst)> {
        let last = |block| Some((self.spans[index(block)].1, real(self.function, block).next_back()?));
        self.function.blocks().filter_map(last).collect()
    }

    fn destination(&self, block: Block) -> Destination {
        lone_return(self.function, block).map_or(Destination::Block(block), |_| Destination::Return)
    }

    /// Notes `inst`, which ends at `end`, if it can be a stand-in.
    fn offer(&mut self, end: i64, inst: Inst) {
        let destination = match (self.function.opcode(inst), target(self.function, inst)) {
            (op::RET, _) => Destination::Return,
            (op::RJMPk, Some(to)) => self.destination(to),
            _ => return,
        };
        if self.shares_jumps || destination == Destination::Return {
            let known = self.stand_ins.entry(destination).or_default();
            known.insert(known.partition_point(|&(offset, _)| offset < end), (end - 2, inst));
        }
    }

    /// A block that is newer than the offsets waits for the next round.
    fn reaches(&self, range: RangeInclusive<i64>, from: i64, to: Block) -> bool {
        let padding = padding(self.function, to);
        self.spans.get(index(to)).is_none_or(|&(start, _)| {
            range.contains(&(start - from)) && range.contains(&(start + padding - from))
        })
    }

    /// Whether anything changed.
    fn lengthen(mut self) -> bool {
        let mut changed = false;
        // Without `jmp`, flash is so small that `rjmp` wraps around it.
        let has_long_jump = self.function.subtarget().has(feature::JMPCALL);
        for (end, last) in self.last_insts() {
            let Some(to) = target(self.function, last) else { continue };
            if !is_jump(self.function, last) {
                if !self.reaches(BRANCH_RANGE, end, to) {
                    self.lengthen_branch(last, end, to);
                    changed = true;
                }
            } else if self.function.opcode(last) == op::RJMPk
                && has_long_jump
                && !self.reaches(JUMP_RANGE, end, to)
                && self.destination(to) != Destination::Return
            {
                self.function.set_opcode(last, op::JMPk);
                changed = true;
            }
        }
        changed
    }

    fn lengthen_branch(&mut self, branch: Inst, end: i64, to: Block) {
        let block = self.function.block_of(branch);
        let next = self.function.next_block(block).expect("a closed branch falls through");
        let opposite = opposite(self.function.opcode(branch)).expect("every branch has an opposite");
        if let Some(jump) = lone_inst(self.function, next).filter(|&inst| is_jump(self.function, inst))
            && let Some(other) = target(self.function, jump).filter(|&other| other != next)
            && self.function.predecessors(next).len() == 1
            && self.function.block(next).address_taken_as.is_none()
            && self.function.block(next).flags.is_empty()
            && self.reaches(BRANCH_RANGE, end, other)
        {
            // The jump that follows anyway takes the long way.
            self.function.set_opcode(branch, opposite);
            self.retarget(branch, to, other);
            self.retarget(jump, other, to);
            self.stand_ins.get_mut(&self.destination(other)).into_iter().for_each(|known| {
                known.retain(|&(_, inst)| inst != jump);
            });
            return self.offer(end + 2, jump);
        }
        let near = self.stand_ins.get(&self.destination(to)).and_then(|known| {
            let first = known.partition_point(|&(offset, _)| offset - end < *BRANCH_RANGE.start());
            let mut near =
                known[first..].iter().take_while(|(offset, _)| BRANCH_RANGE.contains(&(offset - end)));
            near.find(|&&(_, inst)| ![next, to].contains(&self.function.block_of(inst))).copied()
        });
        if let Some((_, stand_in)) = near {
            let stand_in = split_at(self.function, stand_in);
            return self.retarget(branch, to, stand_in);
        }
        let detour = self.function.insert_block_after(block);
        let jump = at_end(self.function, detour).located_like(branch).build(op::RJMPk).operand(to).finish();
        self.function.add_edge(detour, to, Probability::ALWAYS);
        self.function.redirect_edge(block, to, detour);
        self.function.set_opcode(branch, opposite);
        self.function.set_operand(branch, 0, next);
        self.offer(end + 2, jump);
    }

    fn retarget(&mut self, inst: Inst, old: Block, new: Block) {
        self.function.set_operand(inst, 0, new);
        self.function.redirect_edge(self.function.block_of(inst), old, new);
    }
}
