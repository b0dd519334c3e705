//! `avr-allocate`: gives each byte a register of its own, where LLVM's allocator thinks in pairs.
//!
//! `docs/avr-allocator.md` follows one function through these steps.
//!
//! 1. [`bytes`] turns the function into operations on single bytes, in SSA form.
//! 2. [`live_ranges`] finds where each value is live, and [`webs`] coalesces those that do not interfere.
//! 3. [`costs`] prices each register, and memory, for each web. [`assignment`] gives each the cheapest as its home.
//! 4. [`local`] walks through the code, and adds the moves, spills and reloads that instructions need beyond that.
//! 5. If a loop reloads what is spilled, [`split`] gives it live ranges of its own, and steps 2 to 4 run again.
//!
//! A poor assignment makes poor code, but no wrong code: only step 4 has to be right. Any function gets
//! registers, unless one assembly statement asks for more than there are. Y is a general register in a function
//! without a frame. Stack arguments are pushed, so they need no pointer.

mod assignment;
mod base;
mod calls;
mod choices;
mod comparable;
mod contents;
mod copies;
mod costs;
mod debug_values;
mod edges;
mod emit;
mod live_ranges;
mod local;
mod moves;
mod occupancy;
mod problem;
mod slots;
mod split;
mod webs;

use mi_core::ir::{Function, Properties};
use mi_core::pass::{Context, Error, Pass, Unit};

use self::assignment::Assignment;
use self::base::Base;
use self::calls::Calls;
pub use self::copies::LOWER_COPIES;
use self::costs::Costs;
use self::live_ranges::LiveRanges;
use self::local::Code;
use self::problem::Problem;
use self::webs::Webs;
use crate::body::Goal;
use crate::bytes::{self, Graph, Step, Value};
use crate::isa::{Abi, Y, Z, pair};
use crate::{frame, op};

/// Allocates registers byte by byte, for a function in SSA form or not. [`FRAME`](crate::FRAME) must follow.
pub const ALLOCATE: Pass = Pass::over_unit("avr-allocate", "Allocate registers byte by byte", run)
    .ignoring_use_order()
    .with_options(&[bytes::PRINT, bytes::VERIFY])
    .checked_through(comparable::make_comparable);

fn run(unit: &mut Unit, context: &mut Context<'_>) {
    let mut calls = Calls::new(unit);
    for index in calls.order.clone() {
        context.turn_to(index);
        let function = unit.function_mut(index);
        calls.inform(index, function);
        if let Err(error) = allocate(function, context) {
            return context.fail(error);
        }
        calls.learn(index, function);
    }
    calls.settle(unit);
    for index in 0..unit.members().len() {
        frame::list_live_ins(unit.function_mut(index));
    }
}

fn allocate(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let fixed = Abi::of(function).fixed;
    if fixed.intersects(pair(Z)) {
        return Err(Error::new("r30 and r31 cannot hold global variables: compiled code needs Z"));
    }
    let graph = bytes::build(function, context)?;
    let mut allocation = Allocation::new(function, graph, false)?;
    if allocation.has_frame && fixed.intersects(pair(Y)) {
        return Err(Error::new("it needs a stack frame, but r28 or r29 holds a global variable"));
    }
    if let Some(split) = allocation.split_at_loops(function)?
        && split.cost < allocation.cost
    {
        context.count("functions with live ranges split at loops");
        allocation = split;
    }
    let Allocation { graph, ranges, webs, code, base, .. } = allocation;
    let slots = slots::assign(function, &graph, &ranges, &webs, code.spilled_webs());
    context.add("bytes spilled", slots.len() as u64);
    function.forget_use_order();
    emit::emit(function, &graph, code, &slots);
    if let Some(base) = base {
        base.claim(function);
    }
    function.properties |= Properties::NO_VREGS | Properties::NO_PHIS | Properties::TIES_REWRITTEN;
    function.properties -= Properties::SSA;
    frame::allow_for_return_address(function);
    frame::reach_displacements(function, None);
    for block in function.blocks().collect::<Vec<_>>() {
        function.block_mut(block).call_frame_size = 0;
        if let Some(last) = function.last_inst(block)
            && function.opcode(last) == op::RJMPk
            && bytes::branch_target(function, last) == function.next_block(block)
        {
            function.remove_inst(last);
        }
    }
    Ok(())
}

/// A graph with registers.
struct Allocation {
    graph: Graph,
    ranges: LiveRanges,
    webs: Webs,
    assignment: Assignment,
    code: Code,
    has_frame: bool,
    base: Option<Base>,
    /// What the code costs, by the prices of its goal.
    cost: f32,
}

impl Allocation {
    /// Tries to do without a frame first, as Y is then free, unless `graph` is known to spill.
    fn new(function: &Function, graph: Graph, spills: bool) -> Result<Self, Error> {
        let ranges = LiveRanges::new(&graph);
        // After `longjmp`, a slot must still hold what it held at `setjmp`.
        let webs = Webs::new(&graph, &ranges, !function.exposes_returns_twice());
        let is_crowded = || webs.most_live(&ranges) > Abi::of(function).allocatable.count();
        let mut has_frame = spills || graph.steps().any(Step::needs_frame) || is_crowded();
        loop {
            let problem = Problem::new(function, &graph, &ranges, &webs, has_frame);
            let assignment = Assignment::new(&problem, &Costs::new(&problem));
            let code = local::allocate(&problem, &assignment)?;
            if has_frame || code.spilled_webs().is_empty() {
                let (cost, base) = (code.cost(&problem), problem.base);
                return Ok(Self { graph, ranges, webs, assignment, code, has_frame, base, cost });
            }
            has_frame = true;
        }
    }

    fn is_spilled(&self, value: Value) -> bool {
        self.webs.get(value).is_some_and(|web| self.assignment.home(web).is_none())
    }

    /// Another allocation, in which the spilled values that loops use have live ranges of their own there.
    fn split_at_loops(&self, function: &Function) -> Result<Option<Self>, Error> {
        if !self.has_frame
            || !matches!(self.graph.goal, Some(Goal::Speed | Goal::Size))
            || function.exposes_returns_twice()
        {
            return Ok(None);
        }
        let mut splits = split::candidates(&self.graph, &self.ranges, |value| self.is_spilled(value));
        if splits.is_empty() {
            return Ok(None);
        }
        let (graph, inner_values) = split::apply(&self.graph, &splits);
        let all = Self::new(function, graph, true)?;
        // A split whose inner part is spilled again only adds a copy.
        let mut pays = inner_values.iter().map(|&value| !all.is_spilled(value));
        splits.retain(|_| pays.next() == Some(true));
        if splits.is_empty() || splits.len() == inner_values.len() {
            return Ok(Some(all));
        }
        let (graph, _) = split::apply(&self.graph, &splits);
        debug_assert_eq!(bytes::verify(&graph, function), Ok(()));
        let some = Self::new(function, graph, true)?;
        Ok(Some(if some.cost <= all.cost { some } else { all }))
    }
}
