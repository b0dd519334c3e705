//! How each block ends in the written code: which jumps its exit needs, and how far branches get their way.
//!
//! LLVM uses only half the range of a conditional branch. We use all of it, on upper bounds of all sizes.
//! Endings only grow, so the rounds of lengthening come to an end.

use std::ops::RangeInclusive;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{BlockId, Body, Exit, Goal};
use crate::isa::{Asm, BRANCH_RANGE, JUMP_RANGE};

/// What a conditional branch can go to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Start(BlockId),
    /// The `ret` that a block ends in.
    Return(BlockId),
    /// One of the jumps of a block's ending.
    Jump(BlockId, usize),
}

/// An unconditional jump. One to a block that only returns is written as that return.
#[derive(Clone, Copy)]
pub struct Jump {
    pub to: BlockId,
    pub is_long: bool,
}

/// The test of a block, if it has one, and the jumps after it.
#[derive(Clone, Default)]
pub struct Ending {
    /// Whether the test is written as its opposite.
    pub is_inverted: bool,
    /// The block that a conditional branch is meant for, and the label by which it gets there.
    /// Any other test goes over the first jump, or over the next block if there is none.
    pub branch: Option<(BlockId, Label)>,
    pub jumps: SmallVec<[Jump; 2]>,
    /// Whether nothing needs the block, since every jump to it is written as its return.
    pub is_omitted: bool,
    has_swapped: bool,
    /// Where the block's items start and end.
    span: (i64, i64),
}

/// Where a jump ends up. All blocks that only return are one place, `None`.
type Destination = Option<BlockId>;

pub struct Endings {
    /// By block.
    pub of: Vec<Ending>,
    /// An upper bound on the size of the function.
    pub bytes: i64,
}

impl Endings {
    pub fn new(body: &Body) -> Self {
        let mut endings = Self { of: vec![Ending::default(); body.blocks.len()], bytes: 0 };
        for block in body.layout() {
            endings.of[block] = shortest(body, block);
        }
        endings.measure(body);
        if body.is_final {
            while endings.lengthen(body) {
                endings.measure(body);
            }
            endings.omit_returns(body);
        }
        endings
    }

    fn measure(&mut self, body: &Body) {
        self.bytes = 0;
        for block in body.layout() {
            let (current, ending) = (&body.blocks[block], &mut self.of[block]);
            let start = self.bytes + i64::from(current.padding);
            ending.span = (start, start + current.bytes());
            self.bytes = ending.offset_of_jump(ending.jumps.len());
        }
    }

    /// Lengthens what does not reach, by the offsets at the start, and tells whether anything changed.
    fn lengthen(&mut self, body: &Body) -> bool {
        let (mut is_changed, mut stand_ins) = (false, None);
        for block in body.layout() {
            for index in 0..self.of[block].jumps.len() {
                let (jump, from) = (self.of[block].jumps[index], self.of[block].offset_of_jump(index) + 2);
                // Without `jmp`, flash is so small that `rjmp` wraps around it.
                if !jump.is_long
                    && body.device().has_long_jumps()
                    && !self.reaches(body, JUMP_RANGE, from, jump.to)
                    && destination(body, jump.to).is_some()
                {
                    (self.of[block].jumps[index].is_long, is_changed) = (true, true);
                }
            }
            let Some((to, _)) = self.of[block].branch else { continue };
            let end = self.of[block].span.1;
            if self.reaches(body, BRANCH_RANGE, end, to) {
                self.of[block].branch = Some((to, Label::Start(to)));
                continue;
            }
            let stand_ins = stand_ins.get_or_insert_with(|| self.stand_ins(body));
            let near = stand_ins.get(&destination(body, to)).filter(|_| may_detour(body, block, to));
            let near = near
                .and_then(|known| known.iter().find(|(offset, _)| BRANCH_RANGE.contains(&(offset - end))));
            let other = self.of[block].jumps.first().map(|jump| jump.to);
            let other = other
                .filter(|&other| !self.of[block].has_swapped && self.reaches(body, BRANCH_RANGE, end, other));
            let (ending, far) = (&mut self.of[block], Jump { to, is_long: false });
            match (other, near) {
                (None, Some(&(_, label))) => {
                    ending.branch = Some((to, label));
                    continue;
                }
                // The jump that follows anyway takes the long way.
                (Some(other), _) => {
                    (ending.branch, ending.jumps[0], ending.has_swapped) =
                        (Some((other, Label::Start(other))), far, true);
                }
                (None, None) => {
                    ending.branch = None;
                    ending.jumps.insert(0, far);
                }
            }
            (ending.is_inverted, is_changed) = (!ending.is_inverted, true);
            stand_ins.entry(destination(body, to)).or_default().push((end, Label::Jump(block, 0)));
        }
        is_changed
    }

    /// The jumps and returns that a branch may go to in place of a destination, with their offsets.
    fn stand_ins(&self, body: &Body) -> HashMap<Destination, Vec<(i64, Label)>> {
        let mut found: HashMap<Destination, Vec<(i64, Label)>> = HashMap::new();
        for block in body.layout() {
            let (current, ending) = (&body.blocks[block], &self.of[block]);
            if current.items.last().is_some_and(|last| last.asm == Asm::Ret) {
                let label = if current.only_returns() { Label::Start(block) } else { Label::Return(block) };
                found.entry(None).or_default().push((ending.span.1 - 2, label));
            }
            for (index, jump) in ending.jumps.iter().enumerate() {
                let stand_in = (ending.offset_of_jump(index), Label::Jump(block, index));
                found.entry(destination(body, jump.to)).or_default().push(stand_in);
            }
        }
        found
    }

    fn reaches(&self, body: &Body, range: RangeInclusive<i64>, from: i64, to: BlockId) -> bool {
        let distance = self.of[to].span.0 - from;
        range.contains(&distance) && range.contains(&(distance - i64::from(body.blocks[to].padding)))
    }

    fn omit_returns(&mut self, body: &Body) {
        let mut is_needed: Vec<bool> =
            body.blocks.iter().map(|block| block.is_pinned || !block.only_returns()).collect();
        for block in body.layout() {
            let (current, ending) = (&body.blocks[block], &self.of[block]);
            if let Some((_, Label::Start(target))) = ending.branch {
                is_needed[target] = true;
            }
            let falls_through = match current.exit {
                Exit::Branch { .. } if ending.branch.is_none() => ending.jumps.len() < 2,
                exit => ending.jumps.is_empty() && !exit.targets().is_empty(),
            };
            for next in current.next.into_iter().filter(|_| falls_through) {
                is_needed[next] = true;
            }
            if let Exit::Branch { taken, other } = current.exit
                && ending.branch.is_none()
                && ending.jumps.is_empty()
            {
                (is_needed[taken], is_needed[other]) = (true, true);
            }
        }
        for block in body.layout().filter(|&block| !is_needed[block]) {
            self.of[block].is_omitted = true;
            self.bytes -= 2;
        }
    }
}

impl Ending {
    fn offset_of_jump(&self, index: usize) -> i64 {
        self.span.1 + self.jumps[..index].iter().map(|jump| if jump.is_long { 4 } else { 2 }).sum::<i64>()
    }
}

fn destination(body: &Body, block: BlockId) -> Destination {
    (!body.blocks[block].only_returns()).then_some(block)
}

/// Whether the branch of `block` may reach `to` by way of another jump. Unless that is written as a return, it
/// costs a cycle where the branch is taken, and saves one where it is not.
fn may_detour(body: &Body, block: BlockId, to: BlockId) -> bool {
    let current = &body.blocks[block];
    !current.ends_in_window()
        && (body.goal > Goal::Speed || destination(body, to).is_none() || current.chance_of(to) <= 0.5)
}

/// The ending of `block` if everything is in range.
fn shortest(body: &Body, block: BlockId) -> Ending {
    let (current, mut ending) = (&body.blocks[block], Ending::default());
    let jump = |to: BlockId| Jump { to, is_long: false };
    let unless_next = |to: BlockId| (current.next != Some(to)).then_some(jump(to));
    let (Exit::Branch { taken, other }, Some(test)) = (current.exit, current.test()) else {
        ending.jumps.extend(current.exit.targets().into_iter().filter_map(unless_next));
        return ending;
    };
    ending.is_inverted = test.asm.opposite().is_some()
        && if test.asm.is_skip() {
            !body.skips_over(block, other, taken)
                && (body.skips_over(block, taken, other) || current.next == Some(other))
        } else {
            current.next == Some(taken)
        };
    let (taken, other) = if ending.is_inverted { (other, taken) } else { (taken, other) };
    if !test.asm.is_skip() {
        ending.branch = Some((taken, Label::Start(taken)));
        ending.jumps.extend(unless_next(other));
    } else if !body.skips_over(block, other, taken) {
        ending.jumps.extend([jump(other)].into_iter().chain(unless_next(taken)));
    }
    ending
}
