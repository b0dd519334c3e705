//! Reordering a tied instruction and the last reader of its input, so that the input dies at the tie.

use mi_core::desc::{Reg, Tables, Traits};
use mi_core::ir::{Function, Inst, Operand, Position, RegOperand};
use mi_core::op;
use smallvec::SmallVec;

use super::hints::as_copy;
use super::history::is_copy_like;
use super::{Walk, ties};
use crate::flags::{add_kill, kills, remove_kill};

/// How many instructions one that is rescheduled may cross.
const RESCHEDULE_WINDOW: usize = 11;
/// How many instructions one that is sunk may cross.
const SINK_WINDOW: usize = 30;

type Regs = SmallVec<[Reg; 8]>;
type Insts = SmallVec<[Inst; 12]>;

/// The registers that the instructions being moved depend on, apart from the one whose kill moves.
struct Footprint {
    tables: &'static Tables,
    reads: Regs,
    kills: Regs,
    writes: Regs,
    live_writes: Regs,
}

impl Footprint {
    fn of(function: &Function, inst: Inst, input: Reg) -> Self {
        let regs = |wanted: fn(RegOperand) -> bool| {
            function
                .reg_operands(inst)
                .filter(move |&(_, operand)| wanted(operand))
                .map(|(_, operand)| operand.reg)
        };
        Self {
            tables: function.tables(),
            reads: regs(RegOperand::is_use).collect(),
            kills: regs(RegOperand::is_kill).filter(|&reg| reg != input).collect(),
            writes: regs(RegOperand::is_def).collect(),
            live_writes: regs(|operand| operand.is_def() && !operand.is_dead()).collect(),
        }
    }

    fn has(&self, regs: &Regs, reg: Reg) -> bool {
        regs.iter().any(|&listed| self.tables.overlap(listed, reg))
    }

    /// Whether it can move down past `other` with no change to any kill but that of `input`.
    fn can_sink_past(&self, function: &Function, other: Inst, input: Reg) -> bool {
        function.reg_operands(other).all(|(_, operand)| {
            let reg = operand.reg;
            if operand.is_def() {
                !self.has(&self.reads, reg) && (operand.is_dead() || !self.has(&self.writes, reg))
            } else if reg == input {
                true
            } else {
                !(self.has(&self.writes, reg)
                    || self.has(&self.kills, reg)
                    || operand.is_kill() && self.has(&self.reads, reg))
            }
        })
    }

    /// Whether it can move up past `crossed`, which is in program order.
    fn can_rise_past(mut self, function: &Function, crossed: impl Iterator<Item = Inst>) -> bool {
        for other in crossed {
            let operands = function.reg_operands(other).map(|(_, operand)| operand);
            let mut reads = operands.clone().filter(|operand| operand.is_use());
            if reads.any(|read| self.has(&self.writes, read.reg) || self.has(&self.kills, read.reg)) {
                return false;
            }
            for def in operands.filter(|operand| operand.is_def()) {
                if self.has(&self.reads, def.reg) || self.has(&self.live_writes, def.reg) {
                    return false;
                }
                // Later readers see this write, not ours.
                self.writes.retain(|reg| *reg != def.reg || def.sub.is_some());
            }
        }
        true
    }
}

fn is_barrier(function: &Function, inst: Inst) -> bool {
    function.has_trait(inst, Traits::SIDE_EFFECTS | Traits::CALL | Traits::BRANCH | Traits::TERMINATOR)
        || function.is_bundled(inst)
}

fn uses(function: &Function, inst: Inst, reg: Reg) -> bool {
    function
        .operands(inst)
        .iter()
        .any(|operand| matches!(operand, Operand::Reg(read) if read.reg == reg && read.is_use()))
}

/// The code after `start` up to the first instruction that `is_goal`, if that is near and no barrier
/// comes first.
fn path_to(function: &Function, start: Inst, window: usize, is_goal: impl Fn(Inst) -> bool) -> Option<Insts> {
    let is_code = |&inst: &Inst| !function.is_debug(inst) && function.opcode(inst) != op::PSEUDO_PROBE;
    let mut path = Insts::new();
    for inst in function.insts_after(start).filter(is_code).take(window) {
        path.push(inst);
        if is_goal(inst) {
            return path.iter().all(|&inst| !is_barrier(function, inst)).then_some(path);
        }
    }
    None
}

/// The first of the debug instructions before `inst`, or else `inst`.
fn with_leading_debug(function: &Function, inst: Inst) -> Inst {
    function.insts_before(inst).take_while(|&other| function.is_debug(other)).last().unwrap_or(inst)
}

/// Moves the instructions from `first` to `last`.
fn move_run(function: &mut Function, first: Inst, last: Inst, mut position: Position) {
    let mut next = Some(first);
    while let Some(inst) = next {
        next = function.next_inst(inst).filter(|_| inst != last);
        function.move_inst(inst, position);
        position = Position::After(inst);
    }
}

fn move_kill(function: &mut Function, reg: Reg, from: Inst, to: Inst) {
    remove_kill(function, from, reg);
    add_kill(function, to, reg);
}

impl Walk<'_, '_> {
    /// The path to the only other reader of `input`, if that is one from which the kill is worth taking:
    /// a copy may be coalesced, and a tie needs the kill itself.
    fn path_to_rival(&self, start: Inst, input: Reg) -> Option<(Insts, Inst)> {
        let function = &*self.function;
        let path = path_to(function, start, RESCHEDULE_WINDOW, |other| uses(function, other, input))?;
        let rival = *path.last()?;
        let is_worth =
            !is_copy_like(function, rival) && ties::result_tied_to(function, rival, input).is_none();
        (is_worth && kills(function, rival, input)).then_some((path, rival))
    }

    /// Moves `inst`, with the copies of its result that follow it, below the kill of `input`. Returns the
    /// first instruction that it crossed.
    pub(super) fn move_below_kill(&mut self, inst: Inst, input: Reg) -> Option<Inst> {
        let function = &*self.function;
        if !function.is_movable(inst) || is_barrier(function, inst) {
            return None;
        }
        let mut copied_to = Regs::new();
        let mut last = inst;
        for follower in function.insts_after(inst) {
            let copy = as_copy(function, follower).filter(|_| function.opcode(follower) == op::COPY);
            let is_result = |reg: Reg| {
                function.writes_reg(inst, reg)
                    || copied_to.iter().any(|&to| function.tables().overlap(to, reg))
            };
            match copy.filter(|&(_, source)| is_result(source)) {
                Some((result, _)) if !is_barrier(function, follower) => copied_to.push(result),
                _ if function.is_debug(follower) => {}
                _ => break,
            }
            last = follower;
        }
        let (path, kill) = self.path_to_rival(last, input)?;
        let mut footprint = Footprint::of(function, inst, input);
        footprint.writes.append(&mut copied_to);
        if self.hooks.latency(function, inst) > 1
            || !path.iter().all(|&other| footprint.can_sink_past(function, other, input))
        {
            self.context
                .missed(inst, || "its latency or a dependence keeps it above its input's last read".into());
            return None;
        }
        let (first, next) = (with_leading_debug(function, inst), function.next_inst(last));
        move_run(self.function, first, last, Position::After(kill));
        move_kill(self.function, input, kill, inst);
        self.context.count("instructions moved below a kill");
        self.context.remark(inst, || "moved below the last read of its tied input".into());
        next
    }

    /// Moves the instruction that kills `input` above `inst`, and returns it.
    pub(super) fn move_kill_above(&mut self, inst: Inst, input: Reg) -> Option<Inst> {
        let function = &*self.function;
        if is_barrier(function, inst) {
            return None;
        }
        let (path, kill) = self.path_to_rival(inst, input)?;
        let footprint = Footprint::of(function, kill, input);
        let crossed = std::iter::once(inst).chain(path.into_iter().filter(|&other| other != kill));
        if !function.is_movable(kill)
            || footprint.reads.iter().any(|&reg| self.is_not_ready(reg))
            || !footprint.can_rise_past(function, crossed)
        {
            self.context.missed(inst, || "the last read of its tied input cannot move above it".into());
            return None;
        }
        let (first, position) =
            (with_leading_debug(function, kill), Position::Before(with_leading_debug(function, inst)));
        move_run(self.function, first, kill, position);
        move_kill(self.function, input, kill, inst);
        self.context.count("kills moved above an instruction");
        self.context.remark(inst, || "moved the last read of its tied input above it".into());
        Some(kill)
    }

    /// Whether a read of `reg` in place of the current instruction would come too early for its producer.
    fn is_not_ready(&self, reg: Reg) -> bool {
        let function = &*self.function;
        let producer = self
            .trail
            .writers(function, reg)
            .last_computation()
            .filter(|&def| !function.is_removed(def) && !is_copy_like(function, def));
        producer.is_some_and(|def| {
            self.trail
                .distance(def)
                .is_none_or(|distance| distance == 0 || self.hooks.latency(function, def) > distance)
        })
    }

    /// Moves `inst`, which has no tie, below the kill of `input`, so that the two can share a register.
    pub(super) fn sink(&mut self, inst: Inst, input: Reg) -> bool {
        let function = &*self.function;
        let footprint = Footprint::of(function, inst, input);
        if kills(function, inst, input) || !function.is_movable(inst) || footprint.writes.len() != 1 {
            return false;
        }
        let path =
            path_to(function, inst, SINK_WINDOW, |other| kills(function, other, input)).unwrap_or_default();
        let Some(&kill) =
            path.last().filter(|_| path.iter().all(|&other| footprint.can_sink_past(function, other, input)))
        else {
            return false;
        };
        // Debug values of the result must not come before it.
        let describes_result =
            |&other: &Inst| function.is_debug(other) && uses(function, other, footprint.writes[0]);
        let crossed = function.insts_after(inst).take_while(|&other| other != kill);
        let moved: Insts = std::iter::once(inst).chain(crossed.filter(describes_result)).collect();
        for moved in moved.into_iter().rev() {
            self.function.move_inst(moved, Position::After(kill));
        }
        move_kill(self.function, input, kill, inst);
        self.trail.add(inst);
        self.context.count("converted instructions sunk");
        self.context.remark(inst, || "sunk below the last read of its input".into());
        true
    }
}
