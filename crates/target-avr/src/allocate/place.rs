//! Walks through the steps, and brings each operand to a register that its instruction can name.
//!
//! Inside a block, and into a block with one predecessor, a value is wherever it was last needed, and may be
//! in several places. Only where paths join must it be at home; [`edges`](super::edges) sees to that.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::desc::Opcode;
use mi_core::ir::{AddressBase, Inst, Operand};
use mi_core::pass::Error;
use smallvec::SmallVec;

use super::Problem;
use super::homes::Homes;
use super::moves::{Line, Location, Shuffle};
use super::registers::{self, PRODUCT, Regs, UPPER, has, members};
use super::ssa::{Op, Port, Step, Value, flag};
use super::state::State;
use super::sweep::live_before;
use crate::op::*;

/// The next use of a value that has none.
pub const NEVER: u32 = u32::MAX;

/// Instructions, each with the one whose debug location it takes.
pub type Lines = Vec<(Line, Option<Inst>)>;

/// A function with registers.
#[derive(Default)]
pub struct Placed {
    /// By node.
    pub code: Vec<Lines>,
    /// The moves that need a block of their own, between two nodes.
    pub edges: Vec<(usize, usize, Lines)>,
}

pub struct Placer<'p> {
    pub problem: &'p Problem<'p>,
    pub homes: &'p Homes,
    pub placed: Placed,
    /// By node: the state that its predecessors agree on so far.
    pub entries: Vec<Option<State>>,
    pub state: State,
    pub node: usize,
    /// The index of the step that is being placed.
    pub index: usize,
    pub origin: Option<Inst>,
    /// By value: the next step of this node that reads it after this one, or the node's length if it is only
    /// needed in other nodes.
    pub next: Vec<u32>,
    /// The registers that cost nothing more to use.
    pub used: Regs,
    /// Whether the zero register holds a product.
    pub holds_product: bool,
}

pub fn place(problem: &Problem<'_>, homes: &Homes) -> Result<Placed, Error> {
    let count = problem.graph.nodes.len();
    let mut placer = Placer {
        problem,
        homes,
        placed: Placed { code: vec![Lines::new(); count], edges: Vec::new() },
        entries: vec![None; count],
        state: State::default(),
        node: 0,
        index: 0,
        origin: None,
        next: vec![NEVER; problem.graph.value_count()],
        used: homes.used() | problem.free,
        holds_product: false,
    };
    (0..count).try_for_each(|node| placer.place_node(node))?;
    Ok(placer.placed)
}

/// The opcode that does `op` with a constant.
pub fn immediate_form(op: Op) -> Option<Opcode> {
    Some(match op {
        Op::Binary(SUBRdRr) => SUBIRdK,
        Op::Binary(SBCRdRr) => SBCIRdK,
        Op::Binary(ANDRdRr) => ANDIRdK,
        Op::Binary(ORRdRr) => ORIRdK,
        Op::Compare(CPRdRr) => CPIRdK,
        _ => return None,
    })
}

impl Placer<'_> {
    pub fn home(&self, value: Value) -> Option<u8> {
        self.homes.of(self.problem.webs.of(value))
    }

    pub fn is_needed(&self, value: Value) -> bool {
        self.next[value.index()] != NEVER && self.problem.graph.is_computed(value)
    }

    pub fn leaves_node(&self, value: Value) -> bool {
        self.problem.ranges.live_out[self.node].binary_search(&value).is_ok()
    }

    pub fn emit(&mut self, line: Line) {
        self.placed.code[self.node].push((line, self.origin));
    }

    fn place_node(&mut self, index: usize) -> Result<(), Error> {
        let Problem { graph, ranges, .. } = self.problem;
        let node = &graph.nodes[index];
        (self.node, self.origin) = (index, None);
        self.state = self.state_on_entry();
        ranges.live_out[index].iter().for_each(|value| self.next[value.index()] = node.steps.len() as u32);
        let mut later_uses: Vec<u32> = Vec::new();
        for (number, step) in node.steps.iter().enumerate().rev() {
            later_uses.extend(step.read().chain(step.written()).map(|value| self.next[value.index()]));
            step.written().for_each(|value| self.next[value.index()] = NEVER);
            step.read().for_each(|value| self.next[value.index()] = number as u32);
        }
        self.follow_notes();
        let mut notes = node.notes.iter().enumerate().peekable();
        for (number, step) in node.steps.iter().enumerate() {
            while let Some((note, _)) = notes.next_if(|(_, note)| note.order < step.order) {
                self.describe(index, note);
            }
            (self.index, self.origin) = (number, Some(step.origin));
            if !self.can_leave_product(step) {
                self.clear_product();
            }
            let uses = later_uses.drain(later_uses.len() - step.read().chain(step.written()).count()..);
            step.read()
                .chain(step.written())
                .zip(uses)
                .for_each(|(value, next)| self.next[value.index()] = next);
            self.place_step(self.best_form(step))?;
            self.follow_notes();
        }
        self.index = node.steps.len();
        self.clear_product();
        notes.for_each(|(note, _)| self.describe(index, note));
        self.leave_node();
        ranges.live_out[index].iter().for_each(|value| self.next[value.index()] = NEVER);
        Ok(())
    }

    /// Whether `step` can run while r0 and r1 hold a product, and a `clr` can still follow it.
    fn can_leave_product(&self, step: &Step) -> bool {
        let is_sum = matches!(step.op, Op::Binary(_) | Op::Borrow | Op::Multiply(_) | Op::Load(_));
        let flags = step.live_flags | live_before(step, self.problem.function);
        is_sum && flags & flag::RESULT == 0 && step.read().all(|value| value != Value::ZERO)
    }

    fn clear_product(&mut self) {
        if self.holds_product {
            let mut targets = Vec::new();
            let mut after = self.state.clone();
            self.rescue(&mut after, PRODUCT, PRODUCT, &mut targets);
            self.carry_out(&targets, PRODUCT);
            self.state.forget(PRODUCT);
            self.emit(Line::ClearZero);
            self.holds_product = false;
        }
    }

    /// Orders the inputs, and takes the form with a constant where that saves an instruction.
    fn best_form(&self, step: &Step) -> Step {
        let mut step = step.clone();
        let (Op::Binary(_) | Op::Compare(_)) = step.op else { return step };
        let home = step.outputs.first().and_then(|port| self.home(port.value()));
        let merit = |value: Value| {
            let holders = self.state.holders(value) & !PRODUCT;
            let is_spare = !self.is_needed(value) && holders != 0 || holders.count_ones() > 1;
            (
                self.problem.graph.is_computed(value),
                is_spare,
                is_spare && home.is_some_and(|home| has(holders, home)),
            )
        };
        if step.commutes() && merit(step.inputs[1].value()) > merit(step.inputs[0].value()) {
            step.inputs.swap(0, 1);
        }
        let (a, b) = (step.inputs[0].value(), step.inputs[1].value());
        // Only `ldi` can take the address of a label.
        let is_label = |own: Operand| matches!(own, Operand::Address(own) if matches!(own.base(), AddressBase::IrBlock(_)));
        if b == Value::ZERO || self.problem.graph.constant(b).is_none_or(is_label) {
            return step;
        }
        let holders = self.state.holders(a);
        let stays_low = holders != 0 && holders & UPPER == 0 && (step.outputs.is_empty() || merit(a).2);
        let opcode = match immediate_form(step.op) {
            Some(opcode) if !stays_low => opcode,
            // ldi t, 5; cpc a, t  =>  sbci a, 5
            None if step.op == Op::Compare(CPCRdRr) && holders & UPPER != 0 && merit(a).1 && merit(a).0 => {
                step.outputs.push(Port::byte(Value::UNDEFINED).tied(0));
                SBCIRdK
            }
            _ => return step,
        };
        step.op = Op::Immediate(opcode, b);
        step.inputs.pop();
        step.inputs[0].regs = UPPER;
        step
    }

    fn place_step(&mut self, mut step: Step) -> Result<(), Error> {
        let reserved = self.set_reserved_aside(&mut step);
        let mut after = self.choose(&mut step)?;
        for port in step.inputs.iter().filter(|port| port.is_overwritten) {
            step.clobbers |= port.span(port.fixed().unwrap_or(0));
        }
        let assigned = |ports: &[Port]| -> SmallVec<[(u8, Value); 8]> {
            ports
                .iter()
                .flat_map(|port| (port.fixed().unwrap_or(0)..).zip(port.values().iter().copied()))
                .collect()
        };
        let (inputs, outputs) = (assigned(&step.inputs), assigned(&step.outputs));
        let all = |ports: &[(u8, Value)]| ports.iter().fold(0, |regs, &(number, _)| regs | 1 << number);
        let destroyed = all(&outputs) | step.clobbers;
        let is_missing = |&&(number, value): &&(u8, Value)| {
            value != Value::UNDEFINED
                && self.state.at(number) != Some(value)
                && number != self.problem.roles.zero
        };
        let mut targets: Vec<_> =
            inputs.iter().filter(is_missing).map(|&(to, value)| (Location::Register(to), value)).collect();
        targets.dedup();
        self.rescue(&mut after, destroyed, all(&inputs) | destroyed, &mut targets);
        self.carry_out(&targets, all(&inputs));
        self.holds_product |= matches!(step.op, Op::Multiply(_));
        let is_last = self.problem.graph.nodes[self.node].jumps_indirectly && self.index + 1 == self.length();
        self.emit_step(step, &reserved);
        self.state.forget(destroyed);
        self.used |= destroyed;
        for (number, value) in outputs.into_iter().filter(|&(_, value)| value != Value::UNDEFINED) {
            self.state.put(number, Some(value));
            // One store here serves all paths.
            if self.home(value).is_none() && self.leaves_node(value) && !is_last {
                self.carry_out(&[(Location::Slot(self.problem.webs.of(value)), value)], 0);
            }
        }
        Ok(())
    }

    pub fn length(&self) -> usize {
        self.problem.graph.nodes[self.node].steps.len()
    }

    /// Lets the operands of assembly that names r0, a frame's Y or a global variable's register be anywhere. Returns each of them, as
    /// whether it is an output, its index and the register that it is to be copied to.
    fn set_reserved_aside(&self, step: &mut Step) -> Vec<(bool, usize, u8)> {
        let mut reserved = Vec::new();
        for (is_output, ports) in [(false, &mut step.inputs), (true, &mut step.outputs)] {
            for (index, port) in ports.iter_mut().enumerate().filter(|_| step.op == Op::Kept) {
                if let Some(number) = port.fixed().filter(|&number| !has(self.problem.usable, number)) {
                    port.regs = if port.values().len() == 1 { registers::ANY } else { registers::EVEN };
                    reserved.push((is_output, index, number));
                }
            }
        }
        reserved
    }

    fn emit_step(&mut self, mut step: Step, reserved: &[(bool, usize, u8)]) {
        let (mut before, mut after, mut named) = (Vec::new(), Vec::new(), step.clobbers);
        for &(is_output, index, number) in reserved {
            let port = if is_output { &mut step.outputs[index] } else { &mut step.inputs[index] };
            for (own, actual) in members(port.span(port.fixed().unwrap_or(0))).zip(number..) {
                let [own, actual] = [own, actual].map(Location::Register);
                if is_output { after.push((own, actual)) } else { before.push((actual, own)) }
            }
            named |= port.span(number);
            port.regs = 1 << number;
        }
        let borrowed =
            members(named & self.problem.roles.general & !self.problem.usable).map(Location::Register);
        let borrowed: Vec<Location> = borrowed.collect();
        before.splice(..0, borrowed.iter().map(|&own| (Location::Stack, own)));
        after.extend(borrowed.iter().rev().map(|&own| (own, Location::Stack)));
        before.into_iter().for_each(|(to, from)| self.emit(Line::Move(to, from)));
        self.emit(Line::Step(step));
        after.into_iter().for_each(|(to, from)| self.emit(Line::Move(to, from)));
    }

    /// Where `value` is best read from for a move to `to`.
    fn source(&self, to: Location, value: Value) -> Location {
        let holders = self.state.holders(value);
        let (wanted, takes_constant) = match to {
            Location::Register(number) => (number, has(UPPER, number)),
            _ => (0, false),
        };
        let holder = members(holders).min_by_key(|&number| (number != wanted, (number ^ wanted) & 1));
        match (self.problem.graph.constant(value), holder) {
            (Some(constant), _) if holder.is_none() || takes_constant && holder != Some(wanted) => {
                Location::Constant(constant)
            }
            (_, Some(number)) => Location::Register(number),
            _ => {
                debug_assert!(self.state.stored.contains(&value), "{value:?} is lost");
                Location::Slot(self.problem.webs.of(value))
            }
        }
    }

    /// The instructions that put each value in its location at once. They leave `locked` alone.
    pub fn shuffle(&mut self, targets: &[(Location, Value)], locked: Regs) -> Vec<Line> {
        let moves: Vec<_> = targets.iter().map(|&(to, value)| (to, self.source(to, value))).collect();
        let named = moves.iter().flat_map(|&(to, from)| [to, from]);
        let named =
            named.fold(
                locked,
                |all, own| if let Location::Register(number) = own { all | 1 << number } else { all },
            );
        let is_spare = |&number: &u8| self.state.at(number).is_none_or(|value| !self.is_needed(value));
        let open = self.problem.usable & !named & (self.used | !self.problem.saved);
        let spare = members(open).filter(is_spare).fold(0, |all, number| all | 1 << number);
        let Problem { has_movw, roles, .. } = *self.problem;
        let (lines, overwritten) =
            Shuffle { moves, spare, holds_product: self.holds_product, has_movw, roles }.lines();
        self.state.forget(overwritten);
        self.used |= overwritten;
        for &(to, value) in targets {
            match to {
                Location::Register(number) => {
                    self.state.put(number, Some(value));
                    self.used |= 1 << number;
                }
                _ => self.state.stored.push(value),
            }
        }
        lines
    }

    pub fn carry_out(&mut self, targets: &[(Location, Value)], locked: Regs) {
        if !targets.is_empty() {
            self.shuffle(targets, locked).into_iter().for_each(|line| self.emit(line));
            self.follow_notes();
        }
    }
}
