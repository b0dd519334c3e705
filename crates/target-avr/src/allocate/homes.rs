//! Gives each web a home: the register or the stack slot that it is in where blocks meet.
//!
//! The only rule is that two live webs have different registers. All that instructions demand is a cost here,
//! which the placer pays in moves. So this cannot fail, and a poor choice makes poor code but no wrong code.

use smallvec::{SmallVec, smallvec};

use super::Problem;
use super::ranges::positions;
use super::registers::{EVEN, Regs, X, has, members};
use super::webs::Web;
use super::wishes::{MEMORY, Wishes};

/// The home of a web that has none yet.
const NONE: u8 = MEMORY + 1;
/// How many taken homes are tried for a unit, and how many units may have to move for one.
const TRIALS: usize = 3;
const MOST_VICTIMS: usize = 6;
/// Differences below this are rounding.
const NOISE: f32 = 0.02;

/// A web, or the low and the high web of a pair.
type Unit = SmallVec<[Web; 2]>;
/// The homes of a unit.
type Choice = [u8; 2];

pub struct Homes {
    /// By web.
    homes: Vec<u8>,
    /// By position: the registers of the webs that are live there.
    pub busy: Vec<Regs>,
}

impl Homes {
    pub fn new(problem: &Problem<'_>, wishes: &Wishes) -> Self {
        let Problem { graph, ranges, webs, .. } = problem;
        let length = ranges.starts[graph.nodes.len()] as usize;
        let mut search = Search {
            problem,
            wishes,
            found: Self { homes: vec![NONE; graph.value_count()], busy: vec![0; length] },
            owners: vec![[0; 32]; length],
            users: [0; 32],
            taken: vec![0; wishes.runs.len()],
            is_pinned: vec![false; graph.value_count()],
        };
        // No moves fit on the way from an indirect jump, so all ways into such a block go through memory.
        for (node, live) in graph.nodes.iter().zip(&ranges.live_in) {
            if node.predecessors.len() > 1
                && node.predecessors.iter().any(|&from| graph.nodes[from].jumps_indirectly)
            {
                live.iter().for_each(|&value| search.is_pinned[webs.of(value)] = true);
            }
        }
        let live = (0..graph.value_count()).filter(|&web| !webs.spans[web].is_empty());
        let mut units: Vec<Unit> =
            live.filter_map(|web| Some(search.unit(web)).filter(|unit| unit[0] == web)).collect();
        let length =
            |web: &Web| webs.spans[*web].iter().map(|span| span.end() - span.start() + 1).sum::<u32>();
        units.sort_by_cached_key(|unit| std::cmp::Reverse(unit.iter().map(length).sum::<u32>()));
        for _ in 0..problem.rounds {
            if !units.iter().fold(false, |any, unit| search.improve(unit) | any) {
                break;
            }
        }
        search.found
    }

    /// The register of `web`, unless it lives in memory.
    pub fn of(&self, web: Web) -> Option<u8> {
        Some(self.homes[web]).filter(|&home| home < MEMORY)
    }

    /// All registers that are somebody's home.
    pub fn used(&self) -> Regs {
        self.busy.iter().fold(0, |all, own| all | own)
    }
}

/// A local search. The total is a sum of terms, and putting a unit down adds those that it completes.
struct Search<'p> {
    problem: &'p Problem<'p>,
    wishes: &'p Wishes,
    found: Homes,
    /// By position and register, where it is busy.
    owners: Vec<[u32; 32]>,
    /// By register: how many webs live there.
    users: [u32; 32],
    /// By run: the pointer registers that other webs have during it.
    taken: Vec<Regs>,
    /// By web: whether it must live in memory.
    is_pinned: Vec<bool>,
}

impl Search<'_> {
    fn unit(&self, web: Web) -> Unit {
        self.problem.webs.pair_of[web].map_or(smallvec![web], |pair| self.problem.webs.pairs[pair].into())
    }

    fn choice(&self, unit: &[Web]) -> Choice {
        [unit[0], unit[unit.len() - 1]].map(|web| self.found.homes[web])
    }

    /// What `web` costs at `home`, apart from its pair and from the runs that it is in the way of.
    fn own_cost(&self, web: Web, home: u8) -> f32 {
        let wish = &self.wishes[web];
        let differs =
            |(other, _): &&(Web, f32)| self.found.of(*other).is_some_and(|own| own != home && home != MEMORY);
        let is_first = home < MEMORY && self.users[usize::from(home)] == 0;
        let first_use = if is_first { self.problem.first_use(home) } else { 0.0 };
        wish.costs[usize::from(home)]
            + first_use
            + wish.copies.iter().filter(differs).map(|(_, cost)| cost).sum::<f32>()
    }

    /// What the runs of others lose if `web` takes `regs`.
    fn crossing_cost(&self, web: Web, regs: Regs) -> f32 {
        let loss = |&index: &usize| {
            let (run, taken) = (&self.wishes.runs[index], self.taken[index]);
            let homes = run.pair.map_or([MEMORY; 2], |pair| self.choice(&self.problem.webs.pairs[pair]));
            let cost = |taken: Regs| run.cost(homes, self.problem.usable, taken);
            if homes[0] == NONE { 0.0 } else { cost(taken | regs) - cost(taken) }
        };
        if regs >> X == 0 { 0.0 } else { self.wishes[web].crossed.iter().map(loss).sum() }
    }

    /// What a unit that has no home would cost at `choice`.
    fn cost(&self, unit: &[Web], choice: Choice) -> f32 {
        let bit = |half: usize| 1u32.checked_shl(choice[half].into()).unwrap_or(0);
        let own = self.own_cost(unit[0], choice[0]);
        let Some(pair) = self.problem.webs.pair_of[unit[0]].map(|pair| &self.wishes.pairs[pair]) else {
            return own + self.crossing_cost(unit[0], bit(0));
        };
        let is_aligned = choice[0].is_multiple_of(2) && choice[1] == choice[0] + 1;
        let [low, high] = [0, 1].map(|half| self.crossing_cost(unit[half], bit(half)));
        let run =
            |&index: &usize| self.wishes.runs[index].cost(choice, self.problem.usable, self.taken[index]);
        let apart = if is_aligned || choice == [MEMORY; 2] { 0.0 } else { pair.apart + NOISE };
        let crossing = if is_aligned { low.max(high) } else { low + high };
        own + self.own_cost(unit[1], choice[1]) + crossing + apart + pair.runs.iter().map(run).sum::<f32>()
    }

    fn set(&mut self, web: Web, home: u8) {
        let old = std::mem::replace(&mut self.found.homes[web], home);
        for (number, is_taken) in [(old, false), (home, true)].into_iter().filter(|&(own, _)| own < MEMORY) {
            let index = usize::from(number);
            self.users[index] = if is_taken { self.users[index] + 1 } else { self.users[index] - 1 };
            for position in positions(&self.problem.webs.spans[web]) {
                self.found.busy[position] ^= 1 << number;
                self.owners[position][index] = web as u32;
            }
            if number >= X {
                self.wishes[web].crossed.iter().for_each(|&run| self.taken[run] ^= 1 << number);
            }
        }
    }

    fn put(&mut self, unit: &[Web], choice: Choice) {
        unit.iter().zip(choice).for_each(|(&web, home)| self.set(web, home));
    }

    /// Takes a unit's home away, and returns it.
    fn lift(&mut self, unit: &[Web]) -> Choice {
        let choice = self.choice(unit);
        self.put(unit, [NONE; 2]);
        choice
    }

    fn allowed(&self, web: Web) -> Regs {
        if self.is_pinned[web] { 0 } else { self.problem.usable }
    }

    fn free(&self, web: Web) -> Regs {
        positions(&self.problem.webs.spans[web])
            .fold(self.allowed(web), |free, at| free & !self.found.busy[at])
    }

    /// The choices in which the halves of `unit` are side by side, within the registers `open` to each.
    fn aligned(unit: &[Web], open: [Regs; 2]) -> impl Iterator<Item = Choice> + use<> {
        let firsts = if unit.len() == 1 { open[0] } else { open[0] & open[1] >> 1 & EVEN };
        members(firsts).map(|first| [first, first + 1])
    }

    /// The cheapest choice that moves no other unit.
    fn best_free(&self, unit: &[Web]) -> (Choice, f32) {
        let free = [self.free(unit[0]), unit.get(1).map_or(0, |&high| self.free(high))];
        let alone = |web: Web, regs: Regs| {
            let cost = |home: u8| {
                self.own_cost(web, home) + self.crossing_cost(web, 1u32.checked_shl(home.into()).unwrap_or(0))
            };
            cheapest(members(regs).chain([MEMORY]).map(|home| (home, cost(home)))).0
        };
        let split = unit.get(1).map(|&high| {
            let low = alone(unit[0], free[0]);
            [low, alone(high, free[1] & !1u32.checked_shl(low.into()).unwrap_or(0))]
        });
        let choices = Self::aligned(unit, free).chain(split).chain([[MEMORY; 2]]);
        cheapest(choices.map(|choice| (choice, self.cost(unit, choice))))
    }

    /// The units that are in the way of `choice`, unless they are too many.
    fn victims(&self, unit: &[Web], choice: Choice) -> Option<SmallVec<[Unit; MOST_VICTIMS]>> {
        let mut victims: SmallVec<[Unit; MOST_VICTIMS]> = SmallVec::new();
        for (&web, home) in unit.iter().zip(choice) {
            for position in
                positions(&self.problem.webs.spans[web]).filter(|&at| has(self.found.busy[at], home))
            {
                let owner = self.owners[position][usize::from(home)] as Web;
                if !victims.iter().any(|victim| victim.contains(&owner)) {
                    (victims.len() < MOST_VICTIMS).then(|| victims.push(self.unit(owner)))?;
                }
            }
        }
        Some(victims)
    }

    /// Finds `unit` its best home, for which others may move. Returns whether it got another.
    fn improve(&mut self, unit: &[Web]) -> bool {
        let old = self.lift(unit);
        let (mut best, mut cost) = self.best_free(unit);
        if old[0] != NONE && self.cost(unit, old) < cost + NOISE {
            (best, cost) = (old, self.cost(unit, old));
        }
        let is_evicted = best[..unit.len()].contains(&MEMORY);
        let mut trials = Vec::new();
        for choice in Self::aligned(unit, [unit[0], unit[unit.len() - 1]].map(|web| self.allowed(web))) {
            let own = self.cost(unit, choice);
            if self.problem.rounds > 1
                && own < cost - 10.0 * NOISE
                && let Some(victims) = self.victims(unit, choice)
            {
                // Where no register is free, the victims will not find one either.
                let spilling =
                    |&web: &Web| self.own_cost(web, MEMORY) - self.own_cost(web, self.found.homes[web]);
                let loss = if is_evicted { victims.iter().flatten().map(spilling).sum::<f32>() } else { 0.0 };
                trials.push((own + loss + NOISE * victims.len() as f32, choice, victims));
            }
        }
        trials.sort_by(|a, b| a.0.total_cmp(&b.0));
        if !trials
            .iter()
            .take(TRIALS)
            .any(|(_, choice, victims)| self.try_to_evict(unit, *choice, victims, cost))
        {
            self.put(unit, best);
        }
        self.choice(unit)[..unit.len()] != old[..unit.len()]
    }

    /// Puts `unit` at `choice` and the `victims` elsewhere, if all that costs less than `limit`.
    fn try_to_evict(&mut self, unit: &[Web], choice: Choice, victims: &[Unit], limit: f32) -> bool {
        let mut total = 0.0;
        let mut olds: SmallVec<[Choice; MOST_VICTIMS]> = SmallVec::new();
        for victim in victims {
            let old = self.lift(victim);
            total -= self.cost(victim, old);
            olds.push(old);
        }
        total += self.cost(unit, choice);
        self.put(unit, choice);
        for victim in victims {
            let (new, cost) = self.best_free(victim);
            total += cost;
            self.put(victim, new);
        }
        if total >= limit - NOISE {
            victims.iter().map(|victim| &victim[..]).chain([unit]).for_each(|own| _ = self.lift(own));
            victims.iter().zip(olds).for_each(|(victim, old)| self.put(victim, old));
        }
        total < limit - NOISE
    }
}

/// The item with the lowest cost. Of equals it is the first.
pub fn cheapest<T>(items: impl Iterator<Item = (T, f32)>) -> (T, f32) {
    items.min_by(|a, b| a.1.total_cmp(&b.1)).expect("a choice")
}
