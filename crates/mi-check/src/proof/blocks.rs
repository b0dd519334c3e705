//! Proofs that go block by block, for instruction selection.
//!
//! Selection keeps each block of the IR under its number. It only adds blocks for the end of one: a tree of tests for
//! a switch, or a second branch for `a || b`. So the sides meet at the start of each block that both have, and each
//! way through the added blocks must lead where the first side's branch does. A wrong guess at which blocks belong
//! together makes the proof fail, and no more.

use super::walker::Halt;
use super::{Failure, Path, Proof};
use crate::program::{Action, Exit, Pair, SegmentId, StepId};
use crate::terms::Term;

/// How many blocks the two sides have in common, if the first is generic and each loop goes through one of those.
pub fn shared_blocks(pair: &Pair<'_>) -> Option<u32> {
    // Between two generic functions, another number of blocks means other numbers for them.
    let [before, after] = pair.functions;
    if !before.is_generic() || after.is_generic() && before.blocks().count() != after.blocks().count() {
        return None;
    }
    let count = pair.programs[0].segments.values().filter_map(|segment| segment.label).max()? + 1;
    for program in &pair.programs {
        for segment in program.segments.values().filter(|segment| segment.is_reached) {
            let mut targets = segment.exit.targets().iter().map(|&target| &program.segments[target]);
            if targets.any(|next| next.rank <= segment.rank && next.label.is_none_or(|label| label >= count))
            {
                return None;
            }
        }
    }
    Some(count)
}

impl<'a> Proof<'a> {
    /// Takes `path` on from `halts`, of which one is at the end of a block.
    pub(super) fn end_block(&mut self, path: Path, halts: [Halt<'a>; 2]) -> Result<(), Failure> {
        match halts {
            [Halt::Join, _] if self.is_dead_end() => self.require_no_debts(&[]),
            [Halt::Branch(before, first, _), Halt::Branch(after, second, _)]
                if let Some(is_inverted) = self.pair_up(before, after) =>
            {
                self.fork(&path, [before, after], [first, second], is_inverted, false)
            }
            [_, Halt::Branch(condition, ..)] => self.split(path, condition, halts),
            [Halt::Join | Halt::Branch(..), Halt::Join] if self.follows_second(&path, halts[0]) => {
                let point = self.walkers.each_ref().map(|walker| walker.at);
                self.arrive(point, self.state_at(point)).map(drop)
            }
            _ if self.is_impossible(&path) => Ok(()),
            // The other way may lead to `unreachable`.
            [Halt::Branch(condition, ..), _] => self.split(path, condition, halts),
            _ => self.mismatch(halts),
        }
    }

    /// Whether the first side has come to a block that is `unreachable`.
    fn is_dead_end(&self) -> bool {
        let (program, segment) = (self.walkers[0].program, self.walkers[0].segment());
        let is_event = |&step: &StepId| matches!(program.step(step).action, Action::Event(..));
        matches!(segment.exit, Exit::Unreachable) && !segment.steps.iter().any(is_event)
    }

    /// Steers the first side from `halt` to the block that the second has reached. Gives whether it has to go there.
    fn follows_second(&mut self, path: &Path, mut halt: Halt<'a>) -> bool {
        let (goal, mut needed) = (self.walkers[1].segment().label, self.ground.terms.constant(1, 1));
        while let Halt::Branch(condition, targets, _) = halt {
            let holds = self.next_label(targets[0]) == goal;
            let outcome = if holds { condition } else { self.ground.terms.not(condition) };
            needed = self.ground.terms.and(needed, outcome);
            halt = self.walkers[0].go_to(targets[usize::from(!holds)], &mut self.ground);
        }
        matches!(halt, Halt::Join) && self.walkers[0].segment().label == goal && self.is_implied(path, needed)
    }

    /// The block of the first side that `start` leads to without a branch.
    fn next_label(&self, start: SegmentId) -> Option<u32> {
        let segment = &self.pair.programs[0].segments[start];
        match segment.exit {
            Exit::Jump(next) if segment.label.is_none() => self.next_label(next),
            _ => segment.label,
        }
    }

    /// Whether `condition` follows from the branches that `path` has taken in its block.
    fn is_implied(&mut self, path: &Path, condition: Term) -> bool {
        let premise = self.conjunction(self.ground.history.conditions_after(path.met_at).collect());
        self.ground.oracle.implies(&mut self.ground.terms, premise, condition)
    }

    fn is_impossible(&mut self, path: &Path) -> bool {
        let never = self.ground.terms.constant(1, 0);
        self.is_implied(path, never)
    }
}
