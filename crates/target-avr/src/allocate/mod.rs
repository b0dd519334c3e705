//! `avr-allocate`: gives each byte a register of its own, where LLVM's allocator thinks in pairs.
//!
//! 1. [`lower`] turns the function into operations on single bytes, in SSA form.
//! 2. [`fold`] and [`sweep`] drop the bytes that are known or never read, and [`routines`] uses that for
//!    multiplications.
//! 3. [`homes`] gives each value a register or a stack slot, by the costs of [`wishes`].
//! 4. [`place`] walks through the code, and adds the moves that instructions need beyond that.
//!
//! Any function gets registers, unless one assembly statement asks for more than there are. Y is a general
//! register in a function without a frame. Stack arguments are pushed, so they need no pointer.

mod build;
mod calls;
mod choose;
mod edges;
mod flow;
mod fold;
mod frame;
mod homes;
mod lower;
mod moves;
mod notes;
mod place;
mod pointers;
mod prepare;
mod ranges;
mod registers;
mod restate;
mod routines;
mod shifts;
mod ssa;
mod state;
mod sweep;
mod variables;
mod walk;
mod webs;
mod windows;
mod wishes;
mod write;

use hashbrown::HashMap;
use mi_core::analysis::UnitLiveness;
use mi_core::ir::{Address, AddressBase, Function, Properties, StackSlot};
use mi_core::pass::{Context, Error, Pass, Unit};

use self::calls::Calls;
pub use self::calls::PRIVATE;
pub use self::frame::{FRAME, unsaved};
use self::homes::Homes;
pub use self::lower::RETURN_ADDRESS;
use self::moves::{Line, Location};
use self::place::Placed;
use self::ranges::{Ranges, Spans, overlap};
use self::registers::{Regs, Roles, Y, both, byte, has};
use self::ssa::{Graph, Op, Place};
use self::webs::{Web, Webs};
use self::wishes::Wishes;
use crate::body::Goal;
use crate::chip::Chip;
use crate::device::Device;
use crate::isa::{Z, pair};
use crate::{feature, op, reg};

/// Allocates registers byte by byte. [`FRAME`] must follow.
pub const ALLOCATE: Pass = Pass::over_unit("avr-allocate", "Allocate registers byte by byte", run)
    .requiring(Properties::NO_PHIS)
    .checked_through(restate::restate);

/// Folding rarely finds more after this many rounds.
const FOLDS: usize = 4;
/// What a first spill costs, as it takes a frame.
const FRAME_COST: f32 = 6.0;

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
    (0..unit.members().len()).for_each(|index| list_live_ins(unit.function_mut(index)));
}

fn allocate(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let (goal, fixed) = (Goal::of(function, context), Chip(function).fixed_registers());
    if fixed.intersects(pair(Z)) {
        return Err(Error::new("r30 and r31 cannot hold global variables: compiled code needs Z"));
    }
    let mut graph = lower::lower(function)?;
    simplify(&mut graph, function);
    routines::specialise(&mut graph, function, goal.unwrap_or(Goal::MinSize));
    simplify(&mut graph, function);
    pointers::share_bases(&mut graph);
    pointers::ascend_flash(&mut graph);
    prepare::branch_on_carry(&mut graph, function);
    prepare::sink_loads(&mut graph, function);
    sweep::sweep(&mut graph, function);
    prepare::sink_counters(&mut graph, function);
    prepare::sort_accesses(&mut graph, function);
    prepare::repeat_addresses(&mut graph, function);
    prepare::demote_phis(&mut graph, function);
    sweep::sweep(&mut graph, function);
    windows::tighten(&mut graph, function);

    // After `longjmp`, a slot must still hold what it held at `setjmp`.
    let shares_slots = !function.exposes_returns_twice();
    let ranges = Ranges::new(&graph);
    let webs = Webs::new(&graph, &ranges, shares_slots);
    let attempt = |has_frame: bool| {
        let problem = Problem::new(function, &graph, &ranges, &webs, goal, has_frame);
        place::place(&problem, &Homes::new(&problem, &Wishes::new(&problem)))
    };
    let is_framed = |op: Op| {
        matches!(
            op,
            Op::Load(Place::Frame(..)) | Op::Store(Place::Frame(..)) | Op::Address(..) | Op::WriteStack
        )
    };
    let needs_frame = graph.nodes.iter().flat_map(|node| &node.steps).any(|step| is_framed(step.op));
    let frameless = (!needs_frame).then(|| attempt(false)).transpose()?;
    let placed =
        frameless.filter(|placed| stored_webs(placed).is_empty()).map_or_else(|| attempt(true), Ok)?;

    let stored = stored_webs(&placed);
    if fixed.intersects(pair(Y)) && (needs_frame || !stored.is_empty()) {
        return Err(Error::new("it needs a stack frame, but r28 or r29 holds a global variable"));
    }
    context.add("bytes spilled", stored.len() as u64);
    let slots = assign_slots(function, &graph, &ranges, &webs, stored, shares_slots);
    write::write(function, &graph, placed, &slots);
    function.properties |= Properties::NO_VREGS;
    frame::allow_for_return_address(function);
    walk::reach_displacements(function, None);
    for block in function.blocks().collect::<Vec<_>>() {
        function.block_mut(block).call_frame_size = 0;
        let falls = |&last: &_| {
            function.opcode(last) == op::RJMPk
                && flow::branch_target(function, last) == function.next_block(block)
        };
        function.last_inst(block).filter(falls).into_iter().for_each(|jump| function.remove_inst(jump));
    }
    Ok(())
}

fn simplify(graph: &mut Graph, function: &mut Function) {
    sweep::sweep(graph, function);
    for _ in 0..FOLDS {
        if !(fold::fold(graph, function) | sweep::sweep(graph, function)) {
            break;
        }
    }
}

/// What bytes and cycles are worth, in the cost of one instruction.
#[derive(Clone, Copy)]
struct Prices {
    word: f32,
    cycle: f32,
}

impl Prices {
    fn of(goal: Option<Goal>) -> Self {
        match goal {
            Some(Goal::Speed) => Self { word: 0.3, cycle: 0.7 },
            Some(Goal::Size) => Self { word: 0.9, cycle: 0.1 },
            _ => Self { word: 1.0, cycle: 0.005 },
        }
    }

    fn operation(self, frequency: f32) -> f32 {
        self.word + self.cycle * frequency
    }

    /// A load, a store, a push or a pop.
    fn access(self, frequency: f32) -> f32 {
        1.1 * self.word + 2.0 * self.cycle * frequency
    }
}

/// All that one attempt at allocation goes by.
struct Problem<'f> {
    function: &'f Function,
    graph: &'f Graph,
    ranges: &'f Ranges,
    webs: &'f Webs,
    roles: Roles,
    usable: Regs,
    /// Those that must be saved if they are used.
    saved: Regs,
    /// Those that the code changes anyway.
    free: Regs,
    prices: Prices,
    /// What the use of memory costs beyond its loads and stores.
    frame_cost: f32,
    /// How often each web may look for a better home.
    rounds: usize,
    has_movw: bool,
    is_reduced: bool,
}

impl<'f> Problem<'f> {
    fn new(
        function: &'f Function,
        graph: &'f Graph,
        ranges: &'f Ranges,
        webs: &'f Webs,
        goal: Option<Goal>,
        has_frame: bool,
    ) -> Self {
        let device = Device(function.subtarget());
        let roles = Roles::of(function);
        let steps = graph.nodes.iter().flat_map(|node| &node.steps);
        let filled = steps
            .clone()
            .filter(|step| step.clobbers != 0)
            .flat_map(|step| &step.inputs)
            .filter(|port| port.fixed().is_some());
        Self {
            function,
            graph,
            ranges,
            webs,
            roles,
            usable: roles.general & !if has_frame { both(Y) } else { 0 },
            // Nothing saves them in a naked function, so they are its last resort.
            saved: if function.attributes.has("naked") { roles.saved } else { frame::owed(function) },
            free: steps
                .map(|step| step.clobbers)
                .chain(filled.map(|port| port.regs))
                .fold(0, |all, own| all | own),
            prices: Prices::of(goal),
            frame_cost: if has_frame { 0.0 } else { FRAME_COST },
            rounds: if goal.is_some() { 3 } else { 1 },
            has_movw: device.0.has(feature::MOVW),
            is_reduced: device.is_reduced(),
        }
    }

    /// What it costs to use a register at all. Even one that need not be saved is one that callers lose.
    fn first_use(&self, number: u8) -> f32 {
        // Of equals, those round r24 can do most. Shared prologues save from r17 down.
        let distance = 0.003 * f32::from(number.abs_diff(24));
        match () {
            _ if has(self.free, number) => 0.0,
            _ if has(self.saved, number) => 2.0 * self.prices.access(1.0) + distance,
            _ => 0.03 + distance,
        }
    }
}

fn stored_webs(placed: &Placed) -> Vec<Web> {
    let lines = placed.code.iter().chain(placed.edges.iter().map(|(.., lines)| lines)).flatten();
    let locations =
        lines.filter_map(|(line, _)| if let Line::Move(to, from) = *line { Some([to, from]) } else { None });
    let mut webs: Vec<Web> = locations
        .flatten()
        .filter_map(|own| if let Location::Slot(web) = own { Some(web) } else { None })
        .collect();
    webs.sort_unstable();
    webs.dedup();
    webs
}

/// Webs that are never live at once get the same slot, if slots are to be shared.
fn assign_slots(
    function: &mut Function,
    graph: &Graph,
    ranges: &Ranges,
    webs: &Webs,
    stored: Vec<Web>,
    shares: bool,
) -> HashMap<Web, StackSlot> {
    // A phi's slot is written before the jump to its node.
    let mut early: HashMap<Web, Spans> = stored.iter().map(|&web| (web, Spans::new())).collect();
    for node in &graph.nodes {
        for spans in node.phis.iter().map(|phi| webs.of(phi.result)) {
            let ends = node.predecessors.iter().map(|&from| ranges.starts[from + 1] - 1);
            early.entry(spans).and_modify(|own| own.extend(ends.map(|end| end..=end)));
        }
    }
    early.values_mut().for_each(|spans| spans.sort_by_key(|span| *span.start()));
    let mut slots: Vec<(StackSlot, Vec<&Spans>)> = Vec::new();
    let assign = |web: Web| {
        let own = [&webs.spans[web], &early[&web]];
        let fits = |(_, others): &(StackSlot, Vec<&Spans>)| {
            shares && !others.iter().any(|other| own.iter().any(|own| overlap(own, other)))
        };
        let index = slots.iter().position(fits).unwrap_or_else(|| {
            slots.push((frame::add_spill_slot(function), Vec::new()));
            slots.len() - 1
        });
        slots[index].1.extend(own);
        (web, slots[index].0)
    };
    stored.into_iter().map(assign).collect()
}

fn list_live_ins(function: &mut Function) {
    let liveness = UnitLiveness::new(function);
    for block in function.blocks().collect::<Vec<_>>() {
        let (live, tables) = (liveness.live_in(block), function.tables());
        let regs = (0..32).map(byte).chain([reg::SREG]).filter(|&own| live.overlaps(tables, own));
        function.block_mut(block).live_ins = regs.map(Into::into).collect();
    }
}

/// The name of a symbol, without its sigil and quotes.
fn symbol_name(function: &Function, address: Address) -> Option<&str> {
    let (AddressBase::Global(name) | AddressBase::External(name)) = address.base() else { return None };
    Some(function.payload_text(name).get(1..)?.trim_matches('"'))
}
