//! Gives each web a home: the register or the stack slot that it is in where blocks meet.
//!
//! The only rule is that two webs that interfere have different registers. All that instructions demand is a cost
//! here, which is paid in moves later. So this cannot fail.
//!
//! It is a local search. The longest webs choose first; each takes the cheapest free home, or evicts others if they
//! lose less by moving than it gains.

use std::cell::OnceCell;
use std::cmp::Reverse;

use smallvec::SmallVec;

use super::costs::{Costs, MEMORY, PairUse, is_aligned};
use super::occupancy::{self, Occupancy};
use super::problem::Problem;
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
/// So many bundles that are longer than that leave enough registers for the short ones.
const MOST_LONG_FIRST: usize = 8;
/// A web that crosses more uses of pointers is priced by a sample of them.
const CROSSING_SAMPLES: usize = 64;
/// Differences below this are rounding.
const NOISE: f32 = 0.02;
/// An eviction is tried only for a gain of more than this.
const LEAST_GAIN: f32 = 0.2;

/// What gets its homes at once: a web, or the low and the high web of a pair.
type Bundle<'p> = &'p [Web];
/// The homes of a bundle.
type Choice = [u8; 2];
/// The bundles that have to move for another, each by its first web.
type Victims = SmallVec<[u32; MOST_VICTIMS]>;
/// Taken homes, each after an estimate of its cost. The cheapest is first.
type Trials = SmallVec<[(f32, Choice, Victims); TRIALS]>;

pub struct Assignment {
    /// By web.
    homes: Vec<u8>,
    /// By position: the registers of the webs that are live there.
    pub busy: Vec<Regs>,
}

impl Assignment {
    pub fn new(problem: &Problem<'_>, costs: &Costs) -> Self {
        let Problem { graph, ranges, webs, .. } = problem;
        let all_webs: Vec<Web> = (0..graph.value_count()).collect();
        let mut search = Search {
            problem,
            costs,
            webs: &all_webs,
            homes: vec![UNASSIGNED; graph.value_count()],
            occupancy: Occupancy::new(&webs.spans, ranges.length()),
            users: [0; 32],
            opening: std::array::from_fn(
                |home| if home < 32 { problem.first_use(home as Byte) } else { 0.0 },
            ),
            taken: vec![0; costs.uses.len()],
            lengths: webs
                .spans
                .iter()
                .map(|spans| spans.iter().map(|span| span.clone().count()).sum())
                .collect(),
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
        let mut bundles: Vec<Bundle<'_>> =
            live.filter_map(|web| Some(search.bundle(web)).filter(|bundle| bundle[0] == web)).collect();
        bundles.sort_by_cached_key(|bundle| {
            Reverse(bundle.iter().map(|&web| search.lengths[web]).sum::<usize>())
        });
        // No short web can evict a long one, so only those that gain most from a register may choose before all others.
        let mut long: Vec<Bundle<'_>> =
            bundles.extract_if(.., |bundle| search.lengths[bundle[0]] > SHORT_VICTIM).collect();
        if long.len() > MOST_LONG_FIRST {
            let gain = |bundle: &Bundle<'_>| costs[bundle[0]].by_home[usize::from(MEMORY)];
            long.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
            bundles.extend(long.drain(MOST_LONG_FIRST..));
        }
        bundles.splice(..0, long);
        for _ in 0..if graph.goal.is_some() { ROUNDS } else { 1 } {
            let mut has_moved = false;
            for bundle in &bundles {
                has_moved |= search.improve(bundle);
            }
            if !has_moved {
                break;
            }
        }
        let busy =
            occupancy::busy_registers(&webs.spans, ranges.length(), |web| register_at(search.homes[web]));
        Self { homes: search.homes, busy }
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

/// The register that `home` is, or nothing.
fn register_at(home: u8) -> Regs {
    byte(home).only_if(home < MEMORY)
}

/// What a web that has no home would cost at each, while all others stay where they are.
struct Quote {
    web: Web,
    /// By home: the cost apart from its pair and from the pointers that it is in the way of.
    lone: [f32; 33],
    /// For X, Y and Z: what the pointers of others lose, once that has been asked.
    crossing: [OnceCell<f32>; 3],
}

/// The part of a bundle's cost at `choice` that is quick to find. The rest only adds to it.
fn lone_cost(quotes: &[Quote], choice: Choice) -> f32 {
    quotes.iter().zip(choice).map(|(quote, home)| quote.lone[usize::from(home)]).sum()
}

/// The first of the cheapest `options`, of which there must be one. No `cost` is below the `bound`, which is quicker.
fn best_of<T: Copy>(
    mut options: impl Iterator<Item = T>,
    bound: impl Fn(T) -> f32,
    cost: impl Fn(T) -> f32,
) -> (T, f32) {
    let first = options.next().expect("memory is always free");
    let mut best = (first, cost(first));
    for option in options {
        if bound(option) < best.1
            && let cost = cost(option)
            && cost < best.1
        {
            best = (option, cost);
        }
    }
    best
}

/// The total is a sum of terms, and giving a bundle its homes adds those that it completes.
struct Search<'p> {
    problem: &'p Problem<'p>,
    costs: &'p Costs,
    /// Each web's own number, for a bundle of one to point to.
    webs: &'p [Web],
    /// By web.
    homes: Vec<u8>,
    occupancy: Occupancy,
    /// By register: how many webs live there.
    users: [u32; 32],
    /// By home: what one more web there costs, which is nothing unless it is the first in a register.
    opening: [f32; 33],
    /// By use of a pair: the pointer registers that webs have during it, from X up.
    taken: Vec<u8>,
    /// By web: at how many positions it is live.
    lengths: Vec<usize>,
    /// What is left of [`LONG_TRIALS`].
    long_trials: usize,
    /// By web.
    must_spill: Vec<bool>,
}

impl<'p> Search<'p> {
    fn bundle(&self, web: Web) -> Bundle<'p> {
        let webs = self.problem.webs;
        webs.pair_of[web].map_or(&self.webs[web..=web], |pair| &webs.pairs[pair])
    }

    fn choice(&self, bundle: &[Web]) -> Choice {
        [bundle[0], bundle[bundle.len() - 1]].map(|web| self.homes[web])
    }

    /// The registers of the webs that `web` is copied from or to, each with what the copy costs in any other.
    fn copies(&self, web: Web) -> impl Iterator<Item = (Byte, f32)> {
        let copies = self.costs[web].copies.iter().map(|&(other, cost)| (self.homes[other], cost));
        copies.filter(|&(home, _)| home < MEMORY)
    }

    /// `base`, and the copies that `web` needs if it lives at `home`.
    fn with_copies(&self, web: Web, home: u8, base: f32) -> f32 {
        let needed = self.copies(web).filter(|&(other, _)| home < MEMORY && other != home);
        needed.fold(base, |sum, (_, cost)| sum + cost)
    }

    #[inline(always)]
    fn quote(&self, web: Web) -> Quote {
        let by_home = &self.costs[web].by_home;
        let mut lone: [f32; 33] = std::array::from_fn(|home| by_home[home] + self.opening[home]);
        // This is `with_copies` for all registers at once.
        for (other, copy) in self.copies(web) {
            let coalesced = lone[usize::from(other)];
            for cost in &mut lone[..32] {
                *cost += copy;
            }
            lone[usize::from(other)] = coalesced;
        }
        Quote { web, lone, crossing: Default::default() }
    }

    /// Calls `work` with the quotes for the webs of `bundle`.
    fn with_quotes<T>(&self, bundle: &[Web], work: impl FnOnce(&[Quote]) -> T) -> T {
        match *bundle {
            [low, high] => work(&[self.quote(low), self.quote(high)]),
            _ => work(&[self.quote(bundle[0])]),
        }
    }

    /// The pointer registers that webs have during the use at `index`, its own word included.
    fn taken(&self, index: usize) -> Regs {
        Regs(u64::from(self.taken[index]) << X)
    }

    /// What the pointers of others lose if the web of `quote` takes `home`.
    #[inline]
    fn crossing_cost(&self, quote: &Quote, home: u8) -> f32 {
        match quote.crossing.get(usize::from(home.wrapping_sub(X) / 2)) {
            Some(cost) => *cost.get_or_init(|| self.sample_crossings(quote.web, home)),
            None => 0.0,
        }
    }

    fn sample_crossings(&self, web: Web, home: u8) -> f32 {
        let (stride, mut loss) = (self.costs.crossing_count(web).div_ceil(CROSSING_SAMPLES).max(1), 0.0);
        self.costs.visit_crossed(web, stride, |index| {
            let pair_use @ PairUse { word, pair, .. } = &self.costs.uses[index];
            let [low, high] = word.map(|web| web.map_or(MEMORY, |web| self.homes[web]));
            let homes = if pair.is_some() { [low, high] } else { [MEMORY; 2] };
            let taken = self.taken(index) - register_at(low) - register_at(high);
            if homes[0] != UNASSIGNED && !taken.has(home) && !taken.has(home ^ 1) {
                let cost = |taken: Regs| pair_use.cost(homes, self.problem.usable, taken);
                loss += cost(taken | byte(home)) - cost(taken);
            }
        });
        loss * stride as f32
    }

    /// What the bundle with these `quotes` would cost at `choice`.
    #[inline]
    fn cost(&self, quotes: &[Quote], choice: Choice) -> f32 {
        match quotes {
            [low, high] => self.pair_cost([low, high], choice),
            _ => self.cost_alone(&quotes[0], choice[0]),
        }
    }

    #[inline]
    fn cost_alone(&self, quote: &Quote, home: u8) -> f32 {
        quote.lone[usize::from(home)] + self.crossing_cost(quote, home)
    }

    /// The same for a bundle without homes, where that one choice is all that is asked about.
    fn single_cost(&self, bundle: &[Web], choice: Choice) -> f32 {
        let terms = |half: usize| {
            let (web, home) = (bundle[half], choice[half]);
            let base = self.costs[web].by_home[usize::from(home)] + self.opening[usize::from(home)];
            let crossing = if (X..MEMORY).contains(&home) { self.sample_crossings(web, home) } else { 0.0 };
            (self.with_copies(web, home, base), crossing)
        };
        let (lone, crossing) = terms(0);
        if bundle.len() == 1 {
            return lone + crossing;
        }
        let (high_lone, high_crossing) = terms(1);
        self.pair_total(bundle[0], choice, lone + high_lone, [crossing, high_crossing])
    }

    fn pair_cost(&self, [low, high]: [&Quote; 2], choice: Choice) -> f32 {
        let lone = low.lone[usize::from(choice[0])] + high.lone[usize::from(choice[1])];
        self.pair_total(
            low.web,
            choice,
            lone,
            [self.crossing_cost(low, choice[0]), self.crossing_cost(high, choice[1])],
        )
    }

    /// What the pair of `web` costs at `choice`, given the `lone` cost of its halves and their crossing costs.
    #[inline]
    fn pair_total(&self, web: Web, choice: Choice, lone: f32, [low, high]: [f32; 2]) -> f32 {
        let pair = &self.costs.pairs[self.problem.webs.pair_of[web].expect("a pair")];
        let crossing = if is_aligned(choice) { low.max(high) } else { low + high };
        let apart = if is_aligned(choice) || choice == [MEMORY; 2] { 0.0 } else { pair.apart + NOISE };
        let uses = (pair.uses.iter())
            .map(|&index| self.costs.uses[index].cost(choice, self.problem.usable, self.taken(index)));
        lone + crossing + apart + uses.sum::<f32>()
    }

    /// Notes that `web` has `register` during the uses of pointers that it lives through, or no longer has.
    fn toggle_pointer(&mut self, web: Web, register: Byte) {
        if register >= X {
            for uses in self.costs.uses_during(web) {
                for taken in &mut self.taken[uses] {
                    *taken ^= 1 << (register - X);
                }
            }
        }
    }

    fn assign(&mut self, bundle: &[Web], choice: Choice) {
        for (&web, home) in bundle.iter().zip(choice) {
            self.homes[web] = home;
            if home < MEMORY {
                self.occupancy.take(web, home);
                self.toggle_pointer(web, home);
                self.users[usize::from(home)] += 1;
                self.opening[usize::from(home)] = 0.0;
            }
        }
    }

    /// Takes a bundle's homes away, and returns them.
    fn unassign(&mut self, bundle: &[Web]) -> Choice {
        let choice = self.choice(bundle);
        for (&web, home) in bundle.iter().zip(choice) {
            self.homes[web] = UNASSIGNED;
            if home < MEMORY {
                self.occupancy.release(web, home);
                self.toggle_pointer(web, home);
                self.users[usize::from(home)] -= 1;
                if self.users[usize::from(home)] == 0 {
                    self.opening[usize::from(home)] = self.problem.first_use(home);
                }
            }
        }
        choice
    }

    /// No choice for `bundle` costs less.
    fn least(&self, bundle: &[Web]) -> f32 {
        bundle.iter().map(|&web| self.costs[web].least).sum()
    }

    fn allowed(&self, web: Web) -> Regs {
        self.problem.usable.only_if(!self.must_spill[web])
    }

    /// The choices in which the halves of a bundle are side by side, within the registers `open` to each.
    fn aligned(quotes: &[Quote], open: [Regs; 2]) -> impl Iterator<Item = Choice> + use<> {
        let firsts = if quotes.len() == 1 { open[0] } else { Regs::pairs_within(open) };
        firsts.bytes().map(|first| [first, first + 1])
    }

    /// The cheapest choice that moves no other bundle.
    fn best_free(&self, quotes: &[Quote]) -> (Choice, f32) {
        let free = |quote: &Quote| self.occupancy.free(quote.web, self.allowed(quote.web));
        let best_alone = |quote: &Quote, regs: Regs| {
            let homes = regs.bytes().chain([MEMORY]);
            best_of(homes, |home| quote.lone[usize::from(home)], |home| self.cost_alone(quote, home))
        };
        let [low, high] = quotes else {
            let (home, cost) = best_alone(&quotes[0], free(&quotes[0]));
            return ([home; 2], cost);
        };
        let free = [free(low), free(high)];
        let (first, _) = best_alone(low, free[0]);
        let apart = [first, best_alone(high, free[1] - register_at(first)).0];
        let choices = Self::aligned(quotes, free).chain([apart, [MEMORY; 2]]);
        best_of(choices, |choice| lone_cost(quotes, choice), |choice| self.pair_cost([low, high], choice))
    }

    /// The bundles that are in the way of `choice`, unless they are too many or too long.
    fn victims(&self, bundle: &[Web], choice: Choice) -> Option<Victims> {
        let mut victims = Victims::new();
        let longest = SHORT_VICTIM.max(VICTIM_RATIO * self.lengths[bundle[0]]);
        for (&web, home) in bundle.iter().zip(choice) {
            self.occupancy.visit_owners(web, home, |owner| {
                let victim = self.bundle(owner)[0] as u32;
                if !victims.contains(&victim) {
                    if victims.len() == MOST_VICTIMS || self.lengths[owner] > longest {
                        return None;
                    }
                    victims.push(victim);
                }
                Some(())
            })?;
        }
        Some(victims)
    }

    /// Finds `bundle` its best homes, for which others may move. Returns whether it got other ones.
    fn improve(&mut self, bundle: &[Web]) -> bool {
        let old = self.unassign(bundle);
        let old_cost = if old[0] == UNASSIGNED { f32::INFINITY } else { self.single_cost(bundle, old) };
        if old_cost < self.least(bundle) + NOISE {
            self.assign(bundle, old);
            return false;
        }
        let (mut long_trials, mut trials) = (self.long_trials, Trials::new());
        let (best, cost) = self.with_quotes(bundle, |quotes| {
            let (mut best, mut cost) = self.best_free(quotes);
            if old_cost < cost + NOISE {
                (best, cost) = (old, old_cost);
            }
            let is_spilled = best[..bundle.len()].contains(&MEMORY);
            // Many long webs may be spilled, and each would move those that are not.
            let is_long = is_spilled && self.lengths[bundle[0]] > SHORT_VICTIM;
            if self.problem.graph.goal.is_some() && (!is_long || long_trials > 0) {
                long_trials -= usize::from(is_long);
                trials = self.evictions(bundle, quotes, cost, is_spilled);
            }
            (best, cost)
        });
        self.long_trials = long_trials;
        if !trials.iter().any(|(_, choice, victims)| self.try_to_evict(bundle, *choice, victims, cost)) {
            self.assign(bundle, best);
        }
        self.choice(bundle)[..bundle.len()] != old[..bundle.len()]
    }

    /// The most promising of the taken homes that cost less than `limit`.
    fn evictions(&self, bundle: &[Web], quotes: &[Quote], limit: f32, is_spilled: bool) -> Trials {
        let mut trials = Trials::new();
        let open = [bundle[0], bundle[bundle.len() - 1]].map(|web| self.allowed(web));
        for choice in Self::aligned(quotes, open) {
            // Without a loss to add, no estimate is below the cost.
            let last = trials.get(TRIALS - 1).filter(|_| !is_spilled).map_or(f32::INFINITY, |trial| trial.0);
            let bound = last.min(limit - LEAST_GAIN);
            if lone_cost(quotes, choice) < bound
                && let cost = self.cost(quotes, choice)
                && cost < bound
                && let Some(victims) = self.victims(bundle, choice)
            {
                // Where no register is free, the victims will not find one either.
                let spilling = victims
                    .iter()
                    .flat_map(|&victim| self.bundle(victim as Web))
                    .map(|&web| self.spilling_cost(web));
                let loss = if is_spilled { spilling.sum::<f32>() } else { 0.0 };
                let estimate = cost + loss + NOISE * victims.len() as f32;
                let rank = trials.partition_point(|trial| trial.0 <= estimate);
                if rank < TRIALS {
                    trials.truncate(TRIALS - 1);
                    trials.insert(rank, (estimate, choice, victims));
                }
            }
        }
        trials
    }

    /// What `web` would lose by leaving its home for memory, apart from its pair and from pointers.
    fn spilling_cost(&self, web: Web) -> f32 {
        let (by_home, home) = (&self.costs[web].by_home, self.homes[web]);
        by_home[usize::from(MEMORY)] - self.with_copies(web, home, by_home[usize::from(home)])
    }

    /// Puts `bundle` at `choice` and the `victims` elsewhere, if all that costs less than `limit`.
    fn try_to_evict(&mut self, bundle: &[Web], choice: Choice, victims: &[u32], limit: f32) -> bool {
        let mut bundles = [bundle; MOST_VICTIMS];
        for (slot, &victim) in bundles.iter_mut().zip(victims) {
            *slot = self.bundle(victim as Web);
        }
        let victims = &bundles[..victims.len()];
        let mut total = 0.0;
        let mut olds: SmallVec<[Choice; MOST_VICTIMS]> = SmallVec::new();
        for victim in victims {
            let old = self.unassign(victim);
            total -= self.single_cost(victim, old);
            olds.push(old);
        }
        total += self.single_cost(bundle, choice);
        self.assign(bundle, choice);
        let mut waiting = victims;
        while let [victim, rest @ ..] = waiting
            && total + waiting.iter().map(|victim| self.least(victim)).sum::<f32>() < limit
        {
            let (new, cost) = self.with_quotes(victim, |quotes| self.best_free(quotes));
            total += cost;
            if total >= limit {
                break;
            }
            self.assign(victim, new);
            waiting = rest;
        }
        if waiting.is_empty() && total < limit - NOISE {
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
