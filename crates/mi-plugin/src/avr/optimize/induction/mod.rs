//! Strength reduction, for a CPU that moves a pointer for nothing, has no indexed access, and shifts a bit at a time.
//!
//! It takes the place of LLVM's, which leaves outer loops alone, keeps one index for all arrays, and takes negative
//! displacements to be free. An address or a product that each round adds the same to gets a phi of its own if that
//! pays, or shares one that is a constant away. Inner loops go first, so that their starts count for the outer ones.

mod groups;

use hashbrown::HashSet;
use target_avr::Device;

use self::groups::{Group, Use, address_index, steps};
use super::cost::Goal;
use super::pointers::{moved, split_sums};
use crate::avr::loops::{Loop, loops};
use crate::bridge::ir::Opcode::LLVMPHI;
use crate::bridge::ir::Predicate::{LLVMIntEQ, LLVMIntNE};
use crate::bridge::ir::{Block, Builder, Evolution, Module, Value, set_default};

/// Its name for `MI_DISABLE`.
pub const NAME: &str = "avr-induction";

/// A loop can keep this many pointers in X and Z.
const POINTERS: usize = 2;
/// The registers that a loop has for what it carries. The others are for what it works out on the way.
const REGISTERS: u64 = 22;
/// A formula of no more words is no dearer than a copy of a phi and a sum with a constant.
const CHEAP_FORMULA: f32 = 4.0;

pub fn prepare() {
    set_default("disable-lsr", "true");
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    if module.optimized().flat_map(loops).any(|body| body.edges().is_none()) {
        module.run_passes("function(loop-simplify)");
    }
    for function in module.optimized() {
        let (all, goal) = (loops(function), Goal::of(function));
        let Some(evolution) = &all.first().map(|_| Evolution::of(function)) else { continue };
        for body in all.iter().rev() {
            if let Some((entry, latch)) = body.edges() {
                Reducer { body, entry, latch, is_innermost: body.is_innermost(&all), goal, evolution }.run();
            }
        }
    }
}

struct Reducer<'l, 'm> {
    body: &'l Loop<'m>,
    entry: Block<'m>,
    latch: Block<'m>,
    is_innermost: bool,
    goal: Goal,
    evolution: &'l Evolution<'m>,
}

impl<'m> Reducer<'_, 'm> {
    fn run(&self) {
        let mut groups: Vec<(f32, Group<'m>)> =
            groups::find(self.body, self.evolution).into_iter().map(|group| (group.words(), group)).collect();
        if groups.is_empty() {
            return self.body.erase_unused();
        }
        groups.sort_by(|a, b| b.0.total_cmp(&a.0));
        let walked = groups.iter().filter(|(_, group)| !group.accesses.is_empty()).count();
        // Counting the other pointers is slow, and only matters to a group with accesses.
        let has_pointers = self.is_innermost
            && (1..=POINTERS).contains(&walked)
            && walked + self.other_pointers() <= POINTERS;
        let mut phis: Vec<Value<'m>> = self.body.header.instructions();
        phis.retain(|&inst| inst.has_opcode(LLVMPHI) && steps(inst, self.body, self.evolution));
        let mut taken = self.body.carried_bytes();
        for (words, group) in &groups {
            let distance = |&phi: &Value<'m>| Some((phi, self.evolution.distance(group.value, phi)?));
            let own: Vec<(Value<'m>, i64)> = phis.iter().filter_map(distance).collect();
            let bytes = group.value.ty().size();
            let is_wanted = match own[..] {
                [] => self.pays(group, *words, has_pointers, taken + bytes > REGISTERS),
                [(phi, _)] => {
                    !group.accesses.is_empty() || *words > CHEAP_FORMULA || !self.needs_step_early(phi)
                }
                _ => true,
            };
            if is_wanted && self.reduce(group, own.first().copied()).is_some() && own.is_empty() {
                taken += bytes;
            }
        }
        self.body.erase_unused();
    }

    /// Whether each round that goes on to the next runs `inst`.
    fn always_runs(&self, inst: Value<'m>) -> bool {
        self.body.defines(inst)
            && (inst.block() == self.latch || self.evolution.precedes(inst, self.latch.terminator()))
    }

    /// The latch's test, or else its jump.
    fn end_of_round(&self) -> Value<'m> {
        let jump = self.latch.terminator();
        jump.operands().find(|test| test.predicate().is_some() && test.block() == self.latch).unwrap_or(jump)
    }

    /// Whether `phi` steps by itself, and the round needs the result before its end.
    fn needs_step_early(&self, phi: Value<'m>) -> bool {
        let Some(next) = phi.incoming(self.latch).filter(|next| next.opcode().is_some()) else {
            return false;
        };
        let is_early =
            |user: Value<'m>| user != phi && user != self.end_of_round() && self.body.defines(user);
        next.operands().any(|input| input == phi) && next.users().into_iter().any(is_early)
    }

    /// How many pointers the loop needs that do not step with it.
    fn other_pointers(&self) -> usize {
        let addresses = self.body.instructions().filter_map(|inst| Some(inst.operand(address_index(inst)?)));
        let others = addresses.filter(|&address| !steps(address, self.body, self.evolution));
        let bases: HashSet<Value<'m>> = others.map(|address| split_sums(address).0).collect();
        bases.iter().filter(|base| !base.is_constant() && base.allocated_type().is_none()).count()
    }

    /// Whether a new phi is better than the `words` of the formula of `group`.
    fn pays(&self, group: &Group<'m>, words: f32, has_pointers: bool, is_spilled: bool) -> bool {
        let bytes = group.value.ty().size() as f32;
        // One in the frame is loaded and stored, and a pointer in X or Z steps with its access.
        let step = match () {
            _ if is_spilled => 4.0 * bytes,
            _ if has_pointers && !group.accesses.is_empty() => 1.0,
            _ => bytes + 0.5,
        };
        if self.goal == Goal::MinSize || self.goal == Goal::Size && !self.is_innermost {
            let start = bytes / 2.0;
            return words > step + start;
        }
        let chance = if group.uses.iter().any(|one| self.always_runs(one.place())) { 1.0 } else { 0.5 };
        words * chance > step
    }

    /// Where the phi of `group` is to step by `step`, and whether that is before its accesses.
    ///
    /// A step costs nothing right after the last access, or right before the first if it goes down past them all.
    fn place_of_step(&self, group: &Group<'m>, step: Option<i64>) -> (Builder<'m>, bool) {
        let is_certain = |access: Value<'m>| self.is_innermost && self.always_runs(access);
        if let (Some(&first), Some((&last, earlier)), Some((least, most))) =
            (group.accesses.first(), group.accesses.split_last(), group.reach)
        {
            if is_certain(first) && step.is_some_and(|step| most - least < -step) {
                return (Builder::before(first), true);
            }
            if is_certain(last) && earlier.iter().all(|&access| self.evolution.precedes(access, last)) {
                return (Builder::after(last), false);
            }
        }
        (Builder::before(self.end_of_round()), false)
    }

    /// Serves `group` by one new phi. `own` is a phi that the loop has for it already, with its distance.
    fn reduce(&self, group: &Group<'m>, own: Option<(Value<'m>, i64)>) -> Option<()> {
        let step = self.evolution.step(group.value, self.body.header);
        if step.is_none() && own.is_some() {
            return None;
        }
        let (amount, start) =
            (self.evolution.expand_step(group.value, self.entry)?, self.body.first(group.value, self.entry)?);
        let (out, is_early) = self.place_of_step(group, step);
        let base = match (group.reach, own) {
            (Some((least, _)), _) => least - step.filter(|_| is_early).unwrap_or(0),
            (None, Some((_, distance))) => distance,
            (None, None) => group.uses.iter().map(|one| one.distance).min()?,
        };
        let phi = Builder::before(self.body.header.first()).phi(start.ty());
        let next = if phi.ty().space().is_some() { out.offset(phi, amount) } else { out.add(phi, amount) };
        phi.add_incoming(moved(&Builder::before(self.entry.terminator()), start, base), self.entry);
        phi.add_incoming(next, self.latch);
        for one in &group.uses {
            // `counters.rs` sees to a test of order that reads the phi itself.
            let keeps_phi =
                one.distance == base && one.user.predicate().is_some() && self.bound(one).is_none();
            match step.filter(|_| !keeps_phi && self.evolution.precedes(next, one.place())) {
                Some(step) => self.serve(one, next, one.distance - base - step),
                None => self.serve(one, phi, one.distance - base),
            }
        }
        // The debugger follows.
        if let Some((old, _)) = own.filter(|&(_, distance)| distance == base) {
            old.replace_uses(phi);
        }
        Some(())
    }

    /// What the use is tested for equality with in the loop, if that comes from before.
    fn bound(&self, &Use { user, index, .. }: &Use<'m>) -> Option<Value<'m>> {
        let is_equality = matches!(user.predicate(), Some(LLVMIntEQ | LLVMIntNE)) && self.body.defines(user);
        is_equality.then(|| user.operand(1 - index)).filter(|&bound| !self.body.defines(bound))
    }

    /// Lets a use take `source` plus `offset`. A test for equality with a bound moves that instead.
    fn serve(&self, one: &Use<'m>, source: Value<'m>, offset: i64) {
        let &Use { user, index, .. } = one;
        if let Some((bound, predicate)) = self.bound(one).zip(user.predicate()) {
            let bound = moved(&Builder::before(self.entry.terminator()), bound, -offset);
            return user.replace(Builder::before(user).compare(predicate, source, bound));
        }
        // A phi must have one value for each block, however many edges come from there.
        let twin =
            (0..index).find(|&other| user.has_opcode(LLVMPHI) && user.source(other) == user.source(index));
        let new = twin
            .map_or_else(|| moved(&Builder::before(one.place()), source, offset), |twin| user.operand(twin));
        user.set_operand(index, new);
    }
}
