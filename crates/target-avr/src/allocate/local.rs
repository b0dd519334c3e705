//! Walks through the steps, and brings each operand to a register that its instruction can name.
//!
//! Inside a block, and into a block with one predecessor, a value is wherever it was last needed, and may be
//! in several places. Only where paths join must it be at home; [`edges`](super::edges) sees to that.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::ir::{AddressBase, Inst, Operand};
use mi_core::pass::Error;
use smallvec::SmallVec;

use super::assignment::Assignment;
use super::contents::Contents;
use super::moves::{Line, ParallelMove, Storage};
use super::problem::Problem;
use super::webs::Web;
use crate::bytes::{Node, Op, Port, Step, Value, flags};
use crate::isa::{Byte, Regs, byte};
use crate::op::*;

/// The next use of a value that has none.
pub const NEVER: u32 = u32::MAX;

/// Instructions, each with the one whose debug location it takes.
pub type Lines = Vec<(Line, Option<Inst>)>;

/// Values, each with where it is to be copied to.
pub type Copies = SmallVec<[(Storage, Value); 4]>;

/// A function with registers.
pub struct Code {
    pub nodes: Vec<Lines>,
    /// The moves that need a block of their own, between two nodes.
    pub edges: Vec<(usize, usize, Lines)>,
    /// The steps that the lines name. Each port has one register.
    pub steps: Vec<Step>,
    /// The registers that it changes.
    used: Regs,
}

impl Code {
    /// The webs that need a stack slot, in rising order.
    pub fn spilled_webs(&self) -> Vec<Web> {
        let mut webs = Vec::new();
        for (line, _) in self.nodes.iter().chain(self.edges.iter().map(|(.., lines)| lines)).flatten() {
            if let Line::Move(Storage::Slot(web), _) | Line::Move(_, Storage::Slot(web)) = *line {
                webs.push(web);
            }
        }
        webs.sort_unstable();
        webs.dedup();
        webs
    }

    /// What its moves and saves cost.
    pub fn cost(&self, Problem { graph, prices, saved, .. }: &Problem<'_>) -> f32 {
        let nodes = self.nodes.iter().zip(&graph.nodes).map(|(lines, node)| (lines, node.frequency));
        let edges = self.edges.iter().map(|(from, to, lines)| (lines, graph.edge_frequency(*from, *to)));
        let jumps = edges.clone().map(|(_, frequency)| prices.access(frequency));
        let mut cost = jumps.sum::<f32>() + 2.0 * prices.access(1.0) * (self.used & *saved).count() as f32;
        for (lines, frequency) in nodes.chain(edges) {
            for (line, _) in lines {
                cost += match line {
                    Line::Move(Storage::Register(_), Storage::Register(_) | Storage::Constant(_)) => {
                        prices.operation(frequency)
                    }
                    Line::MoveWord(..) | Line::ClearZero => prices.operation(frequency),
                    Line::Move(..) => prices.access(frequency),
                    Line::Step(_) | Line::DebugValue(_) => 0.0,
                };
            }
        }
        cost
    }
}

pub struct LocalAllocator<'p> {
    pub problem: &'p Problem<'p>,
    pub assignment: &'p Assignment,
    pub code: Code,
    /// By node: the contents that its predecessors agree on so far.
    pub entries: Vec<Option<Contents>>,
    pub contents: Contents,
    pub node: usize,
    /// The index of the step that is being given registers.
    pub index: usize,
    pub origin: Option<Inst>,
    /// By value: the next step of this node that reads it after this one, or the node's length if it is only
    /// needed in other nodes.
    pub next_use: Vec<u32>,
    /// Whether the zero register holds a product.
    holds_product: bool,
    /// What [`LocalAllocator::order_copies`] has made, until it is put in its place.
    pub moves: Vec<Line>,
}

/// An operand of assembly that names a register which holds no values: r0, a frame's Y or a global variable.
struct Reserved {
    is_output: bool,
    index: usize,
    register: Byte,
}

/// Gives every operand of the problem's graph a register.
pub fn allocate(problem: &Problem<'_>, assignment: &Assignment) -> Result<Code, Error> {
    let count = problem.graph.nodes.len();
    let mut allocator = LocalAllocator {
        problem,
        assignment,
        code: Code {
            nodes: vec![Lines::new(); count],
            steps: Vec::with_capacity(problem.ranges.length() / 2 - count),
            edges: Vec::new(),
            used: assignment.used() | problem.clobbered,
        },
        entries: vec![None; count],
        contents: Contents::default(),
        node: 0,
        index: 0,
        origin: None,
        next_use: vec![NEVER; problem.graph.value_count()],
        holds_product: false,
        moves: Vec::new(),
    };
    for node in 0..count {
        allocator.allocate_node(node)?;
    }
    Ok(allocator.code)
}

impl<'p> LocalAllocator<'p> {
    pub fn current_node(&self) -> &'p Node {
        &self.problem.graph.nodes[self.node]
    }

    pub fn home(&self, value: Value) -> Option<Byte> {
        self.assignment.home(self.problem.webs.of(value))
    }

    pub fn slot(&self, value: Value) -> Storage {
        Storage::Slot(self.problem.webs.of(value))
    }

    /// Whether `value` is read after this step, and cannot be loaded as a constant.
    pub fn is_needed(&self, value: Value) -> bool {
        self.next_use[value.index()] != NEVER && self.problem.graph.is_computed(value)
    }

    pub fn leaves_node(&self, value: Value) -> bool {
        self.problem.ranges.live_out[self.node].binary_search(&value).is_ok()
    }

    /// What it costs to use `register`, unless the code does so already.
    pub fn first_use(&self, register: Byte) -> f32 {
        if self.code.used.has(register) { 0.0 } else { self.problem.first_use(register) }
    }

    fn emit(&mut self, line: Line) {
        self.code.nodes[self.node].push((line, self.origin));
    }

    fn allocate_node(&mut self, index: usize) -> Result<(), Error> {
        (self.node, self.origin) = (index, None);
        let (node, live_out) = (self.current_node(), &self.problem.ranges.live_out[index]);
        self.contents = self.contents_on_entry();
        self.code.nodes[index].reserve(2 * node.steps.len());
        for value in live_out {
            self.next_use[value.index()] = node.steps.len() as u32;
        }
        // For each operand, from the last step to the first: the next use after its step.
        let mut later_uses: Vec<(Value, u32)> = Vec::with_capacity(3 * node.steps.len());
        let mut starts: Vec<usize> = vec![0; node.steps.len()];
        for (number, step) in node.steps.iter().enumerate().rev() {
            starts[number] = later_uses.len();
            for ports in [&step.inputs, &step.outputs] {
                for port in ports {
                    later_uses
                        .extend(port.values().iter().map(|&value| (value, self.next_use[value.index()])));
                }
            }
            for value in step.written() {
                self.next_use[value.index()] = NEVER;
            }
            for value in step.read() {
                self.next_use[value.index()] = number as u32;
            }
        }
        self.follow_debug_values();
        let mut debug_values = node.debug_values.iter().enumerate().peekable();
        for (number, step) in node.steps.iter().enumerate() {
            while let Some((due, _)) = debug_values.next_if(|(_, debug_value)| debug_value.order < step.order)
            {
                self.describe(due);
            }
            (self.index, self.origin) = (number, Some(step.origin));
            if self.holds_product && !self.can_leave_product(step) {
                self.clear_product();
            }
            for (value, next) in later_uses.drain(starts[number]..) {
                self.next_use[value.index()] = next;
            }
            let mut step = step.clone();
            self.choose_form(&mut step);
            self.allocate_step(step)?;
            self.follow_debug_values();
        }
        self.index = node.steps.len();
        self.clear_product();
        for (due, _) in debug_values {
            self.describe(due);
        }
        self.leave_node();
        for value in live_out {
            self.next_use[value.index()] = NEVER;
        }
        Ok(())
    }

    /// Whether `step` can run while r0 and r1 hold a product, and a `clr` can still follow it.
    fn can_leave_product(&self, step: &Step) -> bool {
        let is_sum = matches!(step.op, Op::Binary(_) | Op::Borrow | Op::Multiply(_) | Op::Load(_));
        is_sum
            && !(step.live_flags | flags::live_before(step, self.problem.function)).intersects(flags::RESULT)
            && step.read().all(|value| value != Value::ZERO)
    }

    fn clear_product(&mut self) {
        if self.holds_product {
            let mut copies = Copies::new();
            self.rescue(self.contents.registers, Regs::PRODUCT, Regs::PRODUCT, &mut copies);
            self.copy(&copies, Regs::PRODUCT);
            self.contents.registers.forget(Regs::PRODUCT);
            self.emit(Line::ClearZero);
            self.holds_product = false;
        }
    }

    /// Orders the inputs, and takes the form with a constant where that saves an instruction.
    fn choose_form(&self, step: &mut Step) {
        let graph = self.problem.graph;
        let (Op::Binary(_) | Op::Compare(_)) = step.op else { return };
        let home = step.outputs.first().and_then(|port| self.home(port.value()));
        let holders = |value: Value| self.contents.registers.holders(value) - Regs::PRODUCT;
        // Whether the result can overwrite it with no copy.
        let is_spare = |value: Value| holders(value).count() > u32::from(self.is_needed(value));
        let is_at_home = |value: Value| is_spare(value) && home.is_some_and(|home| holders(value).has(home));
        let merit = |value: Value| (graph.is_computed(value), is_spare(value), is_at_home(value));
        if step.commutes() && merit(step.input(1)) > merit(step.input(0)) {
            step.inputs.swap(0, 1);
        }
        let (a, b) = (step.input(0), step.input(1));
        // Only `ldi` can take the address of a label.
        let is_label = |constant: Operand| matches!(constant, Operand::Address(address) if matches!(address.base(), AddressBase::IrBlock(_)));
        if b == Value::ZERO || graph.constant(b).is_none_or(is_label) {
            return;
        }
        let held_in = self.contents.registers.holders(a);
        let stays_low = !held_in.is_empty()
            && !held_in.intersects(Regs::UPPER)
            && (step.outputs.is_empty() || is_at_home(a));
        let opcode = match step.op.immediate_form() {
            Some(opcode) if !stays_low => opcode,
            // ldi t, 5; cpc a, t  =>  sbci a, 5
            None if step.op == Op::Compare(CPCRdRr)
                && held_in.intersects(Regs::UPPER)
                && is_spare(a)
                && graph.is_computed(a) =>
            {
                step.outputs.push(Port::byte(Value::UNDEFINED).tied(0));
                SBCIRdK
            }
            _ => return,
        };
        step.op = Op::Immediate(opcode, b);
        step.inputs.pop();
        step.inputs[0].regs = Regs::UPPER;
    }

    fn allocate_step(&mut self, mut step: Step) -> Result<(), Error> {
        let reserved = self.set_reserved_aside(&mut step);
        let after = self.choose_registers(&mut step)?;
        step.clobbers |=
            step.inputs.iter().filter(|port| port.is_overwritten).map(Port::fixed_span).collect();
        let read: Regs = step.inputs.iter().map(Port::fixed_span).collect();
        let destroyed = step.clobbers | step.outputs.iter().map(Port::fixed_span).collect();
        let mut copies = Copies::new();
        for (register, value) in defined_bytes(&step.inputs) {
            let copy = (Storage::Register(register), value);
            if self.contents.registers.at(register) != Some(value)
                && register != self.problem.abi.zero
                && !copies.contains(&copy)
            {
                copies.push(copy);
            }
        }
        self.rescue(after, destroyed, read | destroyed, &mut copies);
        self.copy(&copies, read);

        self.holds_product |= matches!(step.op, Op::Multiply(_));
        self.contents.registers.forget(destroyed);
        self.code.used |= destroyed;
        let mut results: SmallVec<[Value; 4]> = SmallVec::new();
        for (register, value) in defined_bytes(&step.outputs) {
            self.contents.registers.put(register, value);
            results.push(value);
        }
        self.emit_step(&mut step, &reserved);
        self.code.steps.push(step);
        let node = self.current_node();
        let is_last = node.jumps_indirectly && self.index + 1 == node.steps.len();
        // One store here serves all paths.
        for value in results {
            if self.home(value).is_none() && self.leaves_node(value) && !is_last {
                self.copy(&[(self.slot(value), value)], Regs::NONE);
            }
        }
        Ok(())
    }

    /// Lets the [`Reserved`] operands of `step` be in any register, from which they are then copied.
    fn set_reserved_aside(&self, step: &mut Step) -> Vec<Reserved> {
        let mut reserved = Vec::new();
        if step.op != Op::Kept {
            return reserved;
        }
        for (is_output, ports) in [(false, &mut step.inputs), (true, &mut step.outputs)] {
            for (index, port) in ports.iter_mut().enumerate() {
                if let Some(register) = port.fixed().filter(|&register| !self.problem.usable.has(register)) {
                    port.regs = if port.is_word() { Regs::EVEN } else { Regs::BYTES };
                    reserved.push(Reserved { is_output, index, register });
                }
            }
        }
        reserved
    }

    /// Adds the line for `step`, which is to be the next of the code's steps, with what its `reserved` operands need.
    fn emit_step(&mut self, step: &mut Step, reserved: &[Reserved]) {
        let line = Line::Step(self.code.steps.len());
        if reserved.is_empty() && step.clobbers.is_empty() {
            return self.emit(line);
        }
        let (mut before, mut after, mut named) = (Vec::new(), Vec::new(), step.clobbers);
        for &Reserved { is_output, index, register } in reserved {
            let port = if is_output { &mut step.outputs[index] } else { &mut step.inputs[index] };
            for (chosen, actual) in port.fixed_span().bytes().zip(register..) {
                let [chosen, actual] = [chosen, actual].map(Storage::Register);
                if is_output {
                    after.push(Line::Move(chosen, actual));
                } else {
                    before.push(Line::Move(actual, chosen));
                }
            }
            port.regs = byte(register);
            named |= port.fixed_span();
        }
        // A frame's Y waits on the stack.
        let borrowed: Vec<Storage> = (named & (self.problem.abi.allocatable - self.problem.usable))
            .bytes()
            .map(Storage::Register)
            .collect();
        let pushes = borrowed.iter().map(|&register| Line::Move(Storage::Stack, register));
        let pops = borrowed.iter().rev().map(|&register| Line::Move(register, Storage::Stack));
        for line in pushes.chain(before).chain([line]).chain(after).chain(pops) {
            self.emit(line);
        }
    }

    /// Where `value` is best read from for a move to `to`.
    fn source(&self, to: Storage, value: Value) -> Storage {
        let wanted = to.register().unwrap_or(0);
        // One of the same parity may share a `movw`.
        let holder = self
            .contents
            .registers
            .holders(value)
            .bytes()
            .min_by_key(|&register| (register != wanted, (register ^ wanted) & 1));
        match (self.problem.graph.constant(value), holder) {
            (Some(constant), _) if holder.is_none() || Regs::UPPER.has(wanted) && holder != Some(wanted) => {
                Storage::Constant(constant)
            }
            (_, Some(register)) => Storage::Register(register),
            _ => {
                assert!(self.contents.stored.contains(&value), "{value:?} is lost");
                self.slot(value)
            }
        }
    }

    /// Puts in `moves` the instructions that make the `copies` at once. They leave `locked` alone.
    pub fn order_copies(&mut self, copies: &[(Storage, Value)], locked: Regs) {
        let Problem { has_movw, abi, usable, saved, .. } = *self.problem;
        let (mut moves, mut open) = (SmallVec::new(), usable - locked - (saved - self.code.used));
        for &(to, value) in copies {
            let from = self.source(to, value);
            open -= to.register().map_or(Regs::NONE, byte) | from.register().map_or(Regs::NONE, byte);
            moves.push((to, from));
        }
        let is_spare = |&register: &Byte| {
            self.contents.registers.at(register).is_none_or(|value| !self.is_needed(value))
        };
        // Only a cycle or a constant has a use for a spare register.
        let is_plain = matches!(moves[..], [(_, Storage::Register(_) | Storage::Slot(_))]);
        let spare = open.only_if(!is_plain).bytes().filter(is_spare).map(byte).collect();
        let parallel = ParallelMove {
            moves,
            spare,
            holds_product: self.holds_product,
            has_movw,
            temporary: abi.temporary,
        };
        let overwritten = parallel.write(&mut self.moves);
        self.contents.registers.forget(overwritten);
        self.code.used |= overwritten;
        for &(to, value) in copies {
            if let Storage::Register(register) = to {
                self.contents.registers.put(register, value);
                self.code.used |= byte(register);
            } else {
                self.contents.stored.insert(value);
            }
        }
    }

    /// Adds the instructions for `copies` to this node.
    pub fn copy(&mut self, copies: &[(Storage, Value)], locked: Regs) {
        if !copies.is_empty() {
            self.order_copies(copies, locked);
            self.code.nodes[self.node].extend(self.moves.drain(..).map(|line| (line, self.origin)));
            self.follow_debug_values();
        }
    }
}

/// Each register of `ports`, which have theirs, with its value unless that is undefined.
pub fn defined_bytes(ports: &[Port]) -> impl Iterator<Item = (Byte, Value)> {
    let bytes = ports.iter().flat_map(|port| port.fixed_span().bytes().zip(port.values().iter().copied()));
    bytes.filter(|&(_, value)| value != Value::UNDEFINED)
}
