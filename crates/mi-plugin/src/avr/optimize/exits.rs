//! The cheapest test for the end of a loop: of one byte where that tells, and against zero where a counter only counts.

use hashbrown::HashSet;
use target_avr::Device;

use crate::avr::loops::{Loop, MOST_ROUNDS, loops, successors};
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::Predicate::*;
use crate::bridge::ir::{Block, Builder, Evolution, Module, Rounds, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        let all = loops(function);
        let Some(evolution) = all.first().map(|_| Evolution::of(function)) else { continue };
        // The analysis must not see a loop that is half rewritten.
        let exits: Vec<Exit<'_, '_>> = (all.iter())
            .flat_map(|body| body.blocks.iter().filter_map(|&block| Exit::at(block, body, &evolution)))
            .collect();
        for exit in exits {
            exit.rewrite();
        }
    }
}

/// A branch out of a loop that each round reaches, and that a number of rounds decides.
struct Exit<'l, 'm> {
    body: &'l Loop<'m>,
    entry: Block<'m>,
    latch: Block<'m>,
    branch: Value<'m>,
    /// The two sides of its comparison.
    moving: Value<'m>,
    bound: Value<'m>,
    /// What each round adds to `moving`.
    step: i64,
    /// How often it stays in the loop.
    stays: Rounds,
    /// The phis of the header that step by a constant, each with that.
    phis: Vec<(Value<'m>, i64)>,
}

/// Whether steps of this size bring the low byte back to where it was within `count` of them.
fn low_byte_repeats(step: i64, count: u64) -> bool {
    count >= MOST_ROUNDS >> step.trailing_zeros().min(8)
}

fn low_byte<'m>(out: &Builder<'m>, value: Value<'m>) -> Value<'m> {
    out.convert(value, out.module.int(8))
}

impl<'l, 'm> Exit<'l, 'm> {
    fn at(block: Block<'m>, body: &'l Loop<'m>, evolution: &Evolution<'m>) -> Option<Self> {
        let ((entry, latch), branch) = (body.edges()?, block.terminator());
        if !branch.has_opcode(LLVMBr) || successors(block).all(|to| body.contains(to)) {
            return None;
        }
        let test = branch.operand(0);
        if test.predicate().is_none() || test.has_several_uses() {
            return None;
        }
        let (moving, bound) = match (test.operand(0), test.operand(1)) {
            (left, right) if !body.defines(right) => (left, right),
            (left, right) if !body.defines(left) => (right, left),
            _ => return None,
        };
        let (step, stays) = (evolution.step(moving, body.header)?, evolution.stays(block, body.header)?);
        let phis = body
            .header
            .instructions()
            .into_iter()
            .filter(|inst| inst.has_opcode(LLVMPHI) && inst.ty().bits().or(inst.ty().space()).is_some());
        // LLVM's analysis is the slower test by far.
        let phis = phis.filter(|phi| phi.incoming(latch).is_some_and(|next| body.has_formula(next)));
        let phis = phis.filter_map(|phi| Some((phi, evolution.step(phi, body.header)?))).collect();
        Some(Self { body, entry, latch, branch, moving, bound, step, stays, phis })
    }

    fn test(&self) -> Value<'m> {
        self.branch.operand(0)
    }

    fn rewrite(&self) {
        let stays_unequal = if self.stays_if_true() { LLVMIntNE } else { LLVMIntEQ };
        // A loop of two rounds may instead stay while the sides are equal.
        let ends_at_bound = self.test().predicate() == Some(stays_unequal);
        let counter = self.phis.iter().map(|&(phi, _)| phi).find(|&phi| self.only_counts(phi));
        let out = Builder::before(self.branch);
        let sides = if let (Some(counter), true) = (counter, self.stays.is_exact) {
            self.other_end(&out, counter).or_else(|| {
                let count = out.module.int(64).number(self.stays.most as i64 + 1);
                self.count_down(&out, count)
            })
        } else if let Some(count) = counter.filter(|_| ends_at_bound).and_then(|_| self.rounds()) {
            self.count_down(&out, count)
        } else if ends_at_bound && self.drop_maximum(&out).is_some() {
            None
        } else if ends_at_bound
            && self.moving.ty().size() > 1
            && !low_byte_repeats(self.step, self.stays.most)
        {
            Some((low_byte(&out, self.moving), low_byte(&out, self.bound)))
        } else {
            None
        };
        if let Some((left, right)) = sides {
            self.test().replace(out.compare(stays_unequal, left, right));
        }
    }

    fn stays_if_true(&self) -> bool {
        // The last operand is where a true condition leads.
        self.branch.operand(2).as_block().is_some_and(|to| self.body.contains(to))
    }

    // `for (i = a; i != max(a, n); i++)` => `for (i = a; i < n; i++)`, as it was before LLVM counted the rounds
    fn drop_maximum(&self, out: &Builder<'m>) -> Option<()> {
        let [stays, leaves] = match self.bound.callee()?.name().get(..9)? {
            "llvm.smax" => [LLVMIntSLT, LLVMIntSGE],
            "llvm.umax" => [LLVMIntULT, LLVMIntUGE],
            _ => return None,
        };
        let is_counter = self.step == 1 && self.phis.iter().any(|&(phi, _)| phi == self.moving);
        let first = is_counter.then(|| self.moving.incoming(self.entry))??;
        let side = (0..2).find(|&side| self.bound.operand(side) == first)?;
        if !self.bound.has_one_use() {
            return None;
        }
        let predicate = if self.stays_if_true() { stays } else { leaves };
        self.test().replace(out.compare(predicate, self.moving, self.bound.operand(1 - side)));
        self.bound.erase();
        Some(())
    }

    /// Whether `phi` is there for the test and nothing else.
    fn only_counts(&self, phi: Value<'m>) -> bool {
        let (mut seen, mut work) = (HashSet::<_>::from([phi]), vec![phi]);
        while let Some(value) = work.pop() {
            for user in value.users().into_iter().filter(|&user| user != self.test() && seen.insert(user)) {
                let is_step = matches!(
                    user.opcode(),
                    Some(LLVMAdd | LLVMGetElementPtr | LLVMZExt | LLVMSExt | LLVMTrunc)
                );
                if !is_step {
                    return false;
                }
                work.push(user);
            }
        }
        seen.contains(&self.moving)
    }

    /// The low byte of another phi than `counter` that starts at a constant, and what that is at the end alone.
    fn other_end(&self, out: &Builder<'m>, counter: Value<'m>) -> Option<(Value<'m>, Value<'m>)> {
        let is_stepped = self.branch.block() == self.latch;
        if !is_stepped && self.branch.block() != self.body.header {
            return None;
        }
        let &(phi, step) = self.phis.iter().find(|&&(phi, step)| {
            phi != counter
                && phi.ty().size() <= 2
                && phi.ty().bits().is_none_or(|bits| bits >= 8)
                && phi.has_several_uses()
                && phi.incoming(self.entry).is_some_and(Value::is_constant)
                && !low_byte_repeats(step, self.stays.most)
        })?;
        let (start, distance) =
            (phi.incoming(self.entry)?, step * (self.stays.most as i64 + i64::from(is_stepped)));
        let end = match phi.ty().space() {
            Some(_) => out.offset(start, out.module.int(16).number(distance)),
            None => out.add(start, phi.ty().number(distance)),
        };
        Some((low_byte(out, if is_stepped { phi.incoming(self.latch)? } else { phi }), low_byte(out, end)))
    }

    /// How often a test for equality is made, if what it compares goes up by one.
    fn rounds(&self) -> Option<Value<'m>> {
        if self.step != 1 || self.moving.ty().bits().is_none() {
            return None;
        }
        let out = Builder::before(self.entry.terminator());
        let first = self.body.first(self.moving, self.entry)?;
        let before = out.add(first, first.ty().number(-1));
        Some(if before.is_null() { self.bound } else { out.sub(self.bound, before) })
    }

    /// A new counter that reaches zero when the test is made for the `count`th time, and that zero.
    fn count_down(&self, out: &Builder<'m>, count: Value<'m>) -> Option<(Value<'m>, Value<'m>)> {
        let bits = (self.stays.most.max(1).ilog2() + 1).next_power_of_two().max(8);
        let ty = out.module.int(bits.min(count.ty().bits()?));
        let phi = Builder::before(self.body.header.first()).phi(ty);
        let next = out.add(phi, ty.number(-1));
        phi.add_incoming(Builder::before(self.entry.terminator()).convert(count, ty), self.entry);
        phi.add_incoming(next, self.latch);
        Some((next, ty.number(0)))
    }
}
