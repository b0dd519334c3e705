//! The two-address pass: makes each tied input name the same register as its result.
//!
//! A copy before the instruction always does that. The rest of the pass tries to make the copy
//! needless, or one that the coalescer can remove because its source dies there. Each block is walked once
//! from the top, and nothing carries over to the next.
//!
//! The choices are LLVM's. LLVM makes them by searching use lists, which takes quadratic time; here
//! [`trail`] and [`hints`] bound those searches, and gather the same facts during the walk.
//!
//! Two accidents of LLVM's implementation steer its choices, and are reproduced so that the final code is the same: the
//! copies for several ties come in the order of its hash table, and the first instruction created after a three-address
//! conversion is taken to stand where the converted one stood.

mod commute;
mod hints;
mod history;
mod lanes;
mod motion;
mod reg_map;
mod sequence;
mod source;
mod tie_order;
mod ties;
mod trail;

use hashbrown::HashMap;
use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Block, Function, Inst, Properties};
use mi_core::op;
use mi_core::pass::{Context, Error, Pass, PassOption};
use mi_core::target::Hooks;

use crate::flags::kills;
use crate::liveness::Liveness;
use hints::Hints;
use tie_order::TieOrder;
use ties::Tie;
use trail::Trail;

/// Moves an instruction below the last read of its tied input, or that read above it.
pub const RESCHEDULE: PassOption = PassOption::switch(
    "twoaddr-reschedule",
    true,
    "Reorder instructions so that a tied input dies at its tie",
);

/// How many copies are followed from a result back to an input, to decide on commuting.
pub const DATAFLOW_EDGE_LIMIT: PassOption =
    PassOption::number("dataflow-edge-limit", 3, "Follow this many copies when deciding whether to commute");

/// Sinks an instruction that was converted to three addresses below the last read of its input.
pub const SINK: PassOption =
    PassOption::switch("twoaddr-sink", false, "Sink a converted instruction below its input's last read");

/// Recomputes a cheap constant into the result instead of copying it there.
pub const REMAT: PassOption =
    PassOption::switch("twoaddr-remat", false, "Recompute a cheap tied input instead of copying it");

/// Renames an input that dies at a `REG_SEQUENCE` to its lane of the result, which saves the copy.
pub const RENAME_SEQUENCE: PassOption =
    PassOption::switch("twoaddr-rename-sequence", false, "Rename a dying REG_SEQUENCE input to its lane");

/// Fuses the lane copies that a `REG_SEQUENCE` makes from one register into one wider copy.
pub const COALESCE_SUBREGS: PassOption = PassOption::switch(
    "twoaddr-coalesce-subregs",
    false,
    "Fuse lane copies from one source into a wider copy",
);

/// Lets the target lift a tie's copy out of a group of instructions, such as a Thumb-2 IT block.
pub const SCHEDULE_SOURCE: PassOption =
    PassOption::switch("twoaddr-schedule-source", false, "Keep a tie's copy out of an IT block");

/// Satisfies all ties, and turns `REG_SEQUENCE` and `INSERT_SUBREG` into copies. It only reorders
/// instructions after a liveness pass.
pub const TWO_ADDRESS: Pass = Pass::new("twoaddressinstruction", "Give tied operands one register", run)
    .with_aliases(&["two-address-instruction"])
    .with_options(&[
        RESCHEDULE,
        DATAFLOW_EDGE_LIMIT,
        SINK,
        REMAT,
        RENAME_SEQUENCE,
        COALESCE_SUBREGS,
        SCHEDULE_SOURCE,
    ])
    .keeping_analyses();

/// What this run may do.
struct Options {
    optimizes: bool,
    /// Whether kill flags are complete, and have to stay so.
    has_liveness: bool,
    reschedules: bool,
    copy_chain_limit: u32,
    sinks: bool,
    rematerializes: bool,
    renames_lanes: bool,
    fuses_lanes: bool,
    lifts_copies: bool,
}

impl Options {
    fn new(function: &Function, context: &Context<'_>, has_liveness: bool) -> Self {
        let optimizes = context.optimizes(function);
        let is_on = |option: &PassOption| optimizes && context.is_on(option);
        Self {
            optimizes,
            has_liveness,
            reschedules: has_liveness && is_on(&RESCHEDULE),
            copy_chain_limit: context.settings().get(&DATAFLOW_EDGE_LIMIT),
            sinks: has_liveness && is_on(&SINK),
            rematerializes: is_on(&REMAT),
            renames_lanes: is_on(&RENAME_SEQUENCE),
            fuses_lanes: is_on(&COALESCE_SUBREGS),
            lifts_copies: is_on(&SCHEDULE_SOURCE),
        }
    }
}

struct Walk<'a, 's> {
    function: &'a mut Function,
    context: &'a mut Context<'s>,
    hooks: &'static dyn Hooks,
    options: Options,
    trail: Trail,
    hints: Hints,
    tie_order: TieOrder,
    /// Whether the function reads a physical register just once, for those that were asked about.
    read_once: HashMap<Reg, bool>,
}

/// What became of an instruction with one tie.
enum Outcome {
    /// This instruction, the same or its replacement, still needs its copy.
    Tied(Inst),
    /// It was replaced by code without ties.
    Untied,
    /// Instructions were moved. The walk goes on here, and meets it again.
    Postponed(Option<Inst>),
}

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let liveness = Liveness::resume(function, context);
    let mut walk = Walk {
        hooks: function.target().hooks(),
        options: Options::new(function, context, liveness.is_some()),
        trail: Trail::new(function),
        hints: Hints::new(function),
        tie_order: TieOrder::default(),
        read_once: HashMap::new(),
        function,
        context,
    };
    let mut next = walk.function.entry();
    while let Some(block) = next {
        walk.block(block)?;
        next = walk.function.next_block(block);
    }
    if let Some(mut liveness) = liveness {
        liveness.forget_edges();
        liveness.suspend(function, context);
    }
    function.properties = (function.properties - Properties::SSA) | Properties::TIES_REWRITTEN;
    Ok(())
}

impl Walk<'_, '_> {
    fn block(&mut self, block: Block) -> Result<(), Error> {
        let function = &*self.function;
        if !function
            .insts(block)
            .any(|inst| function.opcode(inst) == op::REG_SEQUENCE || function.has_ties(inst))
        {
            return Ok(());
        }
        self.trail.enter(function, block);
        self.hints.enter(function);
        let mut next = function.first_inst(block);
        while let Some(inst) = next {
            let is_skipped = self.function.is_debug(inst) || self.function.is_inside_bundle(inst);
            next = if is_skipped { self.function.next_inst(inst) } else { self.visit(inst)? };
        }
        Ok(())
    }

    /// Lowers `inst`, and returns the instruction to visit next.
    fn visit(&mut self, mut inst: Inst) -> Result<Option<Inst>, Error> {
        // Not a debug instruction, which may move along with `inst`.
        let next = self.function.insts_after(inst).find(|&next| !self.function.is_debug(next));
        if self.function.opcode(inst) == op::REG_SEQUENCE {
            let Some(first_copy) = self.expand_sequence(inst)? else { return Ok(next) };
            inst = first_copy;
        }
        self.trail.arrive(inst);
        self.hints.note_copy(self.function, &self.trail, inst);
        if self.function.has_ties(inst) {
            let open = self.open_ties(inst);
            if let (&[tie], true) = (&open[..], self.options.optimizes) {
                match self.avoid_copy(inst, tie) {
                    Outcome::Tied(tied) => inst = tied,
                    Outcome::Untied => return Ok(next),
                    Outcome::Postponed(next) => {
                        self.trail.retreat(inst);
                        self.hints.note_writes(self.function, inst);
                        return Ok(next);
                    }
                }
            }
            self.satisfy(inst, &open)?;
        }
        self.pass(inst);
        Ok(next)
    }

    /// Leaves `inst` for good.
    fn pass(&mut self, inst: Inst) {
        self.trail.record(inst);
        self.hints.note_writes(self.function, inst);
    }

    /// Tries the rewrites in LLVM's order. After commuting, only conversion is still worth a try.
    fn avoid_copy(&mut self, inst: Inst, tie: Tie) -> Outcome {
        let (result, input) = tie.registers(self.function, inst);
        if !input.is_virtual() {
            return Outcome::Tied(inst);
        }
        self.hints.follow(self.function, &self.trail, result);
        let commuted = self.commute(inst, tie);
        let reschedules = self.options.reschedules && !commuted && !kills(self.function, inst, input);
        if reschedules && let Some(next) = self.move_below_kill(inst, input) {
            return Outcome::Postponed(Some(next));
        }
        if self.function.has_trait(inst, Traits::CONVERTIBLE_TO_THREE_ADDRESS) && self.convert(inst, tie) {
            return Outcome::Untied;
        }
        if commuted {
            return Outcome::Tied(inst);
        }
        if reschedules && let Some(kill) = self.move_kill_above(inst, input) {
            return Outcome::Postponed(Some(kill));
        }
        Outcome::Tied(self.unfold(inst, tie).unwrap_or(inst))
    }

    /// Swaps in the target's untied form, if the input lives on or is bound for another register.
    fn convert(&mut self, inst: Inst, tie: Tie) -> bool {
        let (result, input) = tie.registers(self.function, inst);
        let clashes = match (self.hints.origin(input), self.hints.destination(result)) {
            (Some(origin), Some(destination)) => !self.function.tables().overlap(origin, destination),
            _ => false,
        };
        if !clashes && self.tied_input_dies(inst, input) {
            return false;
        }
        let previous = self.function.previous_inst(inst);
        let Some(last) = self.hooks.write_three_address(self.function, inst) else {
            self.context
                .missed(inst, || "the target has no three-address form with these operands and flags".into());
            return false;
        };
        self.function.redirect_debug_references((inst, tie.result), (last, 0));
        self.function.remove_inst(inst);
        self.hints.forget_origin(result);
        self.context.count("instructions converted to three addresses");
        self.context.remark(inst, || "converted to a three-address form".into());

        let block = self.function.block_of(last);
        let first =
            previous.map_or(self.function.first_inst(block), |previous| self.function.next_inst(previous));
        if first == Some(last) && self.options.sinks && self.sink(last, input) {
            return true;
        }
        let mut next = first;
        while let Some(new) = next {
            self.trail.insert(new);
            next = self.function.next_inst(new).filter(|_| new != last);
        }
        self.trail.bequeath(self.trail.number(inst));
        true
    }

    /// Splits a load out of `inst`, if the tie then falls on a dying register. Returns the operation.
    fn unfold(&mut self, inst: Inst, tie: Tie) -> Option<Inst> {
        let (_, input) = tie.registers(self.function, inst);
        if !self.function.has_trait(inst, Traits::MAY_LOAD) || self.tied_input_dies(inst, input) {
            return None;
        }
        let [load, operation] = self.hooks.write_unfolded(self.function, inst)?;
        self.commute(operation, tie);
        if !self.function.reg_operand(operation, tie.input).is_some_and(|input| input.is_kill()) {
            self.function.remove_inst(load);
            self.function.remove_inst(operation);
            self.trail.bequeath(None);
            self.context.missed(inst, || "the load stays folded, since its value cannot take the tie".into());
            return None;
        }
        self.function.remove_inst(inst);
        self.trail.insert(load);
        self.trail.add(operation);
        self.context.count("loads unfolded");
        self.context.remark(inst, || "unfolded the load, whose value takes the tie".into());
        Some(operation)
    }
}
