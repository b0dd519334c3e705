//! Sends both sides down paths that random inputs seldom take.
//!
//! The first side turns some of its branches the other way, and the second turns the same ones in sequence.
//! No input may lead along such a path, so a mismatch on it shows nothing. Agreement on it counts as a test.

use cranelift_entity::SecondaryMap;

use crate::program::SegmentId;
use crate::random::mix;

#[derive(Default)]
pub struct Steering {
    /// How often the first side has taken each way out of a branch, in all runs.
    taken: SecondaryMap<SegmentId, u32>,
    /// Whether each branch of this run was turned.
    turned: Vec<bool>,
    /// How many of them the second side has passed.
    followed: usize,
    decisions: u64,
}

impl Steering {
    pub fn restart(&mut self) {
        self.turned.clear();
        self.followed = 0;
    }

    /// Where `side` goes at a branch whose condition chooses `natural`.
    pub fn choose(&mut self, side: usize, natural: SegmentId, other: SegmentId) -> SegmentId {
        if side == 1 {
            self.followed += 1;
            return if self.turned.get(self.followed - 1) == Some(&true) { other } else { natural };
        }
        // As a rule the rarer way is taken. The exceptions keep runs from falling into a pattern.
        self.decisions += 1;
        let is_turned = (self.taken[other] < self.taken[natural]) != mix(self.decisions, 0).is_multiple_of(8);
        self.turned.push(is_turned);
        let chosen = if is_turned { other } else { natural };
        self.taken[chosen] += 1;
        chosen
    }
}
