//! Gives each web a home: the register or the stack slot that it is in where blocks meet.
//!
//! The only rule is that two webs that interfere have different registers. All that instructions demand is a cost
//! here, which is paid in moves later. So this cannot fail.
//!
//! It is a local search. The longest webs choose first; each takes the cheapest free home, or evicts others if they
//! lose less by moving than it gains.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::costs::{Costs, MEMORY, is_aligned};
use super::live_ranges::Spans;
use super::problem::{Problem, cheapest};
use super::webs::Web;
use crate::isa::{Byte, Regs, X, byte};

/// The home of a web that has none yet.
const UNASSIGNED: u8 = MEMORY + 1;
/// How often each web may look for a better home in optimised code.
const ROUNDS: usize = 3;
/// How many taken homes are tried for a bundle, and how many bundles may have to move for one.
const TRIALS: usize = 3;
const MOST_VICTIMS: usize = 6;
/// A victim's move takes time by its length, so it may be so many positions long, or so many times the bundle's.
const SHORT_VICTIM: usize = 2048;
const VICTIM_RATIO: usize = 8;
/// How often in a function a spilled bundle that is longer than that may try to evict others.
const LONG_TRIALS: usize = 200;
/// A web that crosses more uses of pointers is priced by a sample of them.
const CROSSING_SAMPLES: usize = 64;
/// Differences below this are rounding.
const NOISE: f32 = 0.02;
/// An eviction is tried only for a gain of more than this.
const LEAST_GAIN: f32 = 0.2;

/// What gets its homes at once: a web, or the low and the high web of a pair.
type Bundle = SmallVec<[Web; 2]>;
/// The homes of a bundle.
type Choice = [u8; 2];

pub struct Assignment {
    /// By web.
    homes: Vec<u8>,
    /// By position: the registers of the webs that are live there.
    pub busy: Vec<Regs>,
}

impl Assignment {
    pub fn new(problem: &Problem<'_>, costs: &Costs) -> Self {
        let Problem { graph, ranges, webs, .. } = problem;
        let mut search = Search {
            problem,
            costs,
            found: Self {
                homes: vec![UNASSIGNED; graph.value_count()],
                busy: vec![Regs::NONE; ranges.length()],
            },
            owners: std::array::from_fn(|_| Vec::new()),
            users: [0; 32],
            taken: vec![Regs::NONE; costs.uses.len()],
            lengths: webs.spans.iter().map(|spans| positions(spans).map(|range| range.len()).sum()).collect(),
            long_trials: LONG_TRIALS,
            must_spill: vec![false; graph.value_count()],
        };
        // No moves fit on the way from an indirect jump, so all ways into such a block go through memory.
        for (node, live) in graph.nodes.iter().zip(&ranges.live_in) {
            if node.is_join() && node.predecessors.iter().any(|&from| graph.nodes[from].jumps_indirectly) {
                for &value in live {
                    search.must_spill[webs.of(value)] = true;
                }
            }
        }
        let live = (0..graph.value_count()).filter(|&web| !webs.spans[web].is_empty());
        let mut bundles: Vec<Bundle> =
            live.filter_map(|web| Some(search.bundle(web)).filter(|bundle| bundle[0] == web)).collect();
        bundles.sort_by_cached_key(|bundle| {
            Reverse(bundle.iter().map(|&web| search.lengths[web]).sum::<usize>())
        });
        for _ in 0..if graph.goal.is_some() { ROUNDS } else { 1 } {
            let mut has_moved = false;
            for bundle in &bundles {
                has_moved |= search.improve(bundle);
            }
            if !has_moved {
                break;
            }
        }
        search.found
    }

    /// The register of `web`, unless it lives in memory.
    pub fn home(&self, web: Web) -> Option<Byte> {
        Some(self.homes[web]).filter(|&home| home < MEMORY)
    }

    /// All registers that are somebody's home.
    pub fn used(&self) -> Regs {
        self.busy.iter().copied().collect()
    }
}

fn positions(spans: &Spans) -> impl Iterator<Item = Range<usize>> {
    spans.iter().map(|span| *span.start() as usize..*span.end() as usize + 1)
}

/// The register that `home` is, or nothing.
fn register_at(home: u8) -> Regs {
    byte(home).only_if(home < MEMORY)
}

/// The total is a sum of terms, and giving a bundle its homes adds those that it completes.
struct Search<'p> {
    problem: &'p Problem<'p>,
    costs: &'p Costs,
    found: Assignment,
    /// By register and position: the web that is there, where the register is busy.
    owners: [Vec<u32>; 32],
    /// By register: how many webs live there.
    users: [u32; 32],
    /// By use of a pair: the pointer registers that other webs have during it.
    taken: Vec<Regs>,
    /// By web: at how many positions it is live.
    lengths: Vec<usize>,
    /// What is left of [`LONG_TRIALS`].
    long_trials: usize,
    /// By web.
    must_spill: Vec<bool>,
}

impl Search<'_> {
    fn bundle(&self, web: Web) -> Bundle {
        self.problem.webs.pair_of[web].map_or(smallvec![web], |pair| self.problem.webs.pairs[pair].into())
    }

    fn choice(&self, bundle: &[Web]) -> Choice {
        [bundle[0], bundle[bundle.len() - 1]].map(|web| self.found.homes[web])
    }

    /// What `web` costs at `home`, apart from its pair and from the pointers that it is in the way of.
    fn lone_cost(&self, web: Web, home: u8) -> f32 {
        let costs = &self.costs[web];
        let mut cost = costs.by_home[usize::from(home)];
        if home < MEMORY {
            if self.users[usize::from(home)] == 0 {
                cost += self.problem.first_use(home);
            }
            for &(other, copy) in &costs.copies {
                if self.found.home(other).is_some_and(|register| register != home) {
                    cost += copy;
                }
            }
        }
        cost
    }

    /// What the pointers of others lose if `web` takes `home`.
    fn crossing_cost(&self, web: Web, home: u8) -> f32 {
        let loss = |index: usize| {
            let (pair_use, taken) = (&self.costs.uses[index], self.taken[index]);
            let homes = pair_use.pair.map_or([MEMORY; 2], |pair| self.choice(&self.problem.webs.pairs[pair]));
            let cost = |taken: Regs| pair_use.cost(homes, self.problem.usable, taken);
            if homes[0] == UNASSIGNED { 0.0 } else { cost(taken | byte(home)) - cost(taken) }
        };
        if !(X..MEMORY).contains(&home) {
            return 0.0;
        }
        let stride = self.costs.crossing_count(web).div_ceil(CROSSING_SAMPLES).max(1);
        self.costs.crossed_by(web, stride).map(loss).sum::<f32>() * stride as f32
    }

    /// What a bundle that has no home would cost at `choice`.
    fn cost(&self, bundle: &[Web], choice: Choice) -> f32 {
        let (first, low_crossing) =
            (self.lone_cost(bundle[0], choice[0]), self.crossing_cost(bundle[0], choice[0]));
        let Some(pair) = self.problem.webs.pair_of[bundle[0]].map(|pair| &self.costs.pairs[pair]) else {
            return first + low_crossing;
        };
        let high_crossing = self.crossing_cost(bundle[1], choice[1]);
        let crossing =
            if is_aligned(choice) { low_crossing.max(high_crossing) } else { low_crossing + high_crossing };
        let apart = if is_aligned(choice) || choice == [MEMORY; 2] { 0.0 } else { pair.apart + NOISE };
        let uses = pair
            .uses
            .iter()
            .map(|&index| self.costs.uses[index].cost(choice, self.problem.usable, self.taken[index]));
        first + self.lone_cost(bundle[1], choice[1]) + crossing + apart + uses.sum::<f32>()
    }

    /// Makes `register` busy wherever `web` is live, or free again.
    fn toggle(&mut self, web: Web, register: Byte) {
        for range in positions(&self.problem.webs.spans[web]) {
            for busy in &mut self.found.busy[range] {
                *busy ^= byte(register);
            }
        }
        if register >= X {
            for index in self.costs.crossed_by(web, 1) {
                self.taken[index] ^= byte(register);
            }
        }
    }

    fn assign(&mut self, bundle: &[Web], choice: Choice) {
        for (&web, home) in bundle.iter().zip(choice) {
            self.found.homes[web] = home;
            if home < MEMORY {
                self.toggle(web, home);
                self.users[usize::from(home)] += 1;
                let owners = &mut self.owners[usize::from(home)];
                owners.resize(self.found.busy.len(), 0);
                for range in positions(&self.problem.webs.spans[web]) {
                    owners[range].fill(web as u32);
                }
            }
        }
    }

    /// Takes a bundle's homes away, and returns them.
    fn unassign(&mut self, bundle: &[Web]) -> Choice {
        let choice = self.choice(bundle);
        for (&web, home) in bundle.iter().zip(choice) {
            self.found.homes[web] = UNASSIGNED;
            if home < MEMORY {
                self.toggle(web, home);
                self.users[usize::from(home)] -= 1;
            }
        }
        choice
    }

    fn allowed(&self, web: Web) -> Regs {
        self.problem.usable.only_if(!self.must_spill[web])
    }

    fn free(&self, web: Web) -> Regs {
        /// So many positions are looked at before the search can stop.
        const STRIDE: usize = 64;
        let mut free = self.allowed(web);
        for busy in
            positions(&self.problem.webs.spans[web]).flat_map(|range| self.found.busy[range].chunks(STRIDE))
        {
            free -= busy.iter().copied().collect();
            if free.is_empty() {
                break;
            }
        }
        free
    }

    /// The choices in which the halves of `bundle` are side by side, within the registers `open` to each.
    fn aligned(bundle: &[Web], open: [Regs; 2]) -> impl Iterator<Item = Choice> + use<> {
        let firsts = if bundle.len() == 1 { open[0] } else { Regs::pairs_within(open) };
        firsts.bytes().map(|first| [first, first + 1])
    }

    /// The cheapest choice that moves no other bundle.
    fn best_free(&self, bundle: &[Web]) -> (Choice, f32) {
        let free = [self.free(bundle[0]), bundle.get(1).map_or(Regs::NONE, |&high| self.free(high))];
        let best_alone = |web: Web, regs: Regs| {
            let priced = regs
                .bytes()
                .chain([MEMORY])
                .map(|home| (home, self.lone_cost(web, home) + self.crossing_cost(web, home)));
            cheapest(priced).map_or(MEMORY, |(home, _)| home)
        };
        let apart = bundle.get(1).map(|&high| {
            let low = best_alone(bundle[0], free[0]);
            [low, best_alone(high, free[1] - register_at(low))]
        });
        let choices = Self::aligned(bundle, free).chain(apart).chain([[MEMORY; 2]]);
        cheapest(choices.map(|choice| (choice, self.cost(bundle, choice)))).expect("memory is always free")
    }

    /// The bundles that are in the way of `choice`, unless they are too many or too long.
    fn victims(&self, bundle: &[Web], choice: Choice) -> Option<SmallVec<[Bundle; MOST_VICTIMS]>> {
        let mut victims: SmallVec<[Bundle; MOST_VICTIMS]> = SmallVec::new();
        let longest = SHORT_VICTIM.max(VICTIM_RATIO * self.lengths[bundle[0]]);
        for (&web, home) in bundle.iter().zip(choice) {
            for mut range in positions(&self.problem.webs.spans[web]) {
                while let Some(position) = range.find(|&position| self.found.busy[position].has(home)) {
                    let owner = self.owners[usize::from(home)][position] as Web;
                    if !victims.iter().any(|victim| victim.contains(&owner)) {
                        if victims.len() == MOST_VICTIMS || self.lengths[owner] > longest {
                            return None;
                        }
                        victims.push(self.bundle(owner));
                    }
                    let spans = &self.problem.webs.spans[owner];
                    range.start = *spans[spans.partition_point(|span| (*span.end() as usize) < position)]
                        .end() as usize
                        + 1;
                }
            }
        }
        Some(victims)
    }

    /// Finds `bundle` its best homes, for which others may move. Returns whether it got other ones.
    fn improve(&mut self, bundle: &[Web]) -> bool {
        let old = self.unassign(bundle);
        let old_cost = if old[0] == UNASSIGNED { f32::INFINITY } else { self.cost(bundle, old) };
        let least = |&web: &Web| self.costs[web].by_home.iter().copied().fold(f32::INFINITY, f32::min);
        if old_cost < bundle.iter().map(least).sum::<f32>() + NOISE {
            self.assign(bundle, old);
            return false;
        }
        let (mut best, mut cost) = self.best_free(bundle);
        if old_cost < cost + NOISE {
            (best, cost) = (old, old_cost);
        }
        let is_spilled = best[..bundle.len()].contains(&MEMORY);
        if self.problem.graph.goal.is_none() || !self.evict_for(bundle, cost, is_spilled) {
            self.assign(bundle, best);
        }
        self.choice(bundle)[..bundle.len()] != old[..bundle.len()]
    }

    /// Tries the most promising of the taken homes that cost less than `limit`. Returns whether `bundle` got one.
    fn evict_for(&mut self, bundle: &[Web], limit: f32, is_spilled: bool) -> bool {
        // Many long webs may be spilled, and each would move those that are not.
        if is_spilled && self.lengths[bundle[0]] > SHORT_VICTIM {
            if self.long_trials == 0 {
                return false;
            }
            self.long_trials -= 1;
        }
        let mut trials = Vec::new();
        for choice in
            Self::aligned(bundle, [bundle[0], bundle[bundle.len() - 1]].map(|web| self.allowed(web)))
        {
            // The other terms only add to this one.
            if self.costs[bundle[0]].by_home[usize::from(choice[0])] >= limit - LEAST_GAIN {
                continue;
            }
            let cost = self.cost(bundle, choice);
            if cost < limit - LEAST_GAIN
                && let Some(victims) = self.victims(bundle, choice)
            {
                // Where no register is free, the victims will not find one either.
                let spilling =
                    |&web: &Web| self.lone_cost(web, MEMORY) - self.lone_cost(web, self.found.homes[web]);
                let loss = if is_spilled { victims.iter().flatten().map(spilling).sum::<f32>() } else { 0.0 };
                trials.push((cost + loss + NOISE * victims.len() as f32, choice, victims));
            }
        }
        trials.sort_by(|a, b| a.0.total_cmp(&b.0));
        trials
            .iter()
            .take(TRIALS)
            .any(|(_, choice, victims)| self.try_to_evict(bundle, *choice, victims, limit))
    }

    /// Puts `bundle` at `choice` and the `victims` elsewhere, if all that costs less than `limit`.
    fn try_to_evict(&mut self, bundle: &[Web], choice: Choice, victims: &[Bundle], limit: f32) -> bool {
        let mut total = 0.0;
        let mut olds: SmallVec<[Choice; MOST_VICTIMS]> = SmallVec::new();
        for victim in victims {
            let old = self.unassign(victim);
            total -= self.cost(victim, old);
            olds.push(old);
        }
        total += self.cost(bundle, choice);
        self.assign(bundle, choice);
        for victim in victims {
            let (new, cost) = self.best_free(victim);
            total += cost;
            self.assign(victim, new);
        }
        if total < limit - NOISE {
            return true;
        }
        self.unassign(bundle);
        for victim in victims {
            self.unassign(victim);
        }
        for (victim, old) in victims.iter().zip(olds) {
            self.assign(victim, old);
        }
        false
    }
}
