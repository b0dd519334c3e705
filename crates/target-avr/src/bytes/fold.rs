//! Simplifies steps by what is known of their inputs' bits and of the flags.
//!
//! That comes from running each step's instruction on [`KnownBits`]. A step whose result is known stays where it
//! is, and only loses its readers. It is removed as dead once its flags are not read either.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use hashbrown::HashMap;
use mi_core::desc::Opcode;
use mi_core::ir::{Block, Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Bits, Value as _};
use smallvec::SmallVec;

use super::builder::factor_registers;
use super::flags::{ARITHMETIC, CARRY, NEGATIVE, SIGN, ZERO};
use super::graph::{Addressing, Graph, Node, Op, Port, Step, Value};
use crate::isa::device::Device;
use crate::isa::selector::{HIGH, LOW};
use crate::isa::{Asm, Regs, flag};
use crate::op::*;
use crate::reg;
use crate::semantics::{KnownBits, unchanged_input};

/// Returns whether anything changed. The steps' live flags must be current.
pub fn fold(graph: &mut Graph, function: &mut Function) -> bool {
    let values = (0..graph.value_count() as u32).map(Value);
    let bits_of =
        |value: Value| value.number().map_or(Bits::unknown(8), |number| Bits::new(8, number.into()));
    let mut folder = Folder {
        aliases: values.clone().collect(),
        bits: values.map(bits_of).collect(),
        state: KnownBits::default(),
        has_changed: false,
    };
    folder.remove_shifted_zeros(graph);
    folder.remove_trivial_phis(graph);
    for index in 0..graph.nodes.len() {
        let mut steps = std::mem::take(&mut graph.nodes[index].steps);
        folder.merge_equal_phis(&mut graph.nodes[index]);
        folder.merge_bits(&graph.nodes[index]);
        folder.state.forget(Regs::FLAGS);
        for step in &mut steps {
            for value in step.inputs.iter_mut().flat_map(Port::values_mut) {
                *value = folder.resolve(*value);
            }
            if !Device(function.subtarget()).is_reduced() {
                address_directly(graph, step);
            }
            folder.simplify(step);
            folder.evaluate(step, function);
        }
        let node = &mut graph.nodes[index];
        node.steps = steps;
        compare_unsigned(node, function);
        reuse_equal_constants(node);
        let count = node.steps.len();
        node.steps.retain(|step| !compares_itself(step) || step.live_flags.intersects(NEGATIVE | SIGN));
        folder.has_changed |= node.steps.len() < count;
    }
    // A step comes after the makers of its inputs, so it has seen their aliases.
    graph.rename_outside_steps(|value| folder.resolve(value));
    folder.has_changed
}

struct Folder {
    /// By value: one that it equals, or itself.
    aliases: Vec<Value>,
    /// By value.
    bits: Vec<Bits>,
    /// The flags after the last step. Each step runs on r16 and r17 of it.
    state: KnownBits,
    has_changed: bool,
}

impl Folder {
    fn resolve(&mut self, mut value: Value) -> Value {
        while self.aliases[value.index()] != value {
            let next = self.aliases[value.index()];
            self.aliases[value.index()] = self.aliases[next.index()];
            value = next;
        }
        value
    }

    fn flag(&self, flag: u32) -> Option<bool> {
        self.state.flag(flag).value().map(|value| value != 0)
    }

    /// Removes each phi that starts at zero and is only ever shifted by itself, as a byte of a variable shift is.
    fn remove_shifted_zeros(&mut self, graph: &mut Graph) {
        let shifts = graph.steps().filter(|step| {
            matches!(step.op, Op::Unary(LSRRd | ASRRd))
                || step.op == Op::Binary(ADDRdRr) && step.input(0) == step.input(1)
        });
        let sources: HashMap<Value, Value> =
            shifts.map(|step| (step.outputs[0].value(), step.input(0))).collect();
        for node in &mut graph.nodes {
            for phi in node.phis.extract_if(.., |phi| {
                phi.inputs
                    .iter()
                    .all(|input| *input == Value::ZERO || sources.get(input) == Some(&phi.result))
            }) {
                (self.aliases[phi.result.index()], self.has_changed) = (Value::ZERO, true);
            }
        }
    }

    /// Removes each phi that has one input besides itself.
    fn remove_trivial_phis(&mut self, graph: &mut Graph) {
        let mut has_removed = true;
        while std::mem::take(&mut has_removed) {
            for node in &mut graph.nodes {
                node.phis.retain(|phi| {
                    let mut inputs = phi
                        .inputs
                        .iter()
                        .map(|&value| self.resolve(value))
                        .filter(|&value| value != phi.result);
                    let first = inputs.next().unwrap_or(Value::UNDEFINED);
                    let differs = inputs.any(|value| value != first);
                    if !differs {
                        (self.aliases[phi.result.index()], has_removed) = (first, true);
                    }
                    differs
                });
            }
            self.has_changed |= has_removed;
        }
    }

    /// Keeps one of the phis of `node` that have the same inputs, as LLVM's loop for a shift has.
    fn merge_equal_phis(&mut self, node: &mut Node) {
        if node.phis.len() < 2 {
            return;
        }
        let mut seen: HashMap<SmallVec<[Value; 4]>, Value> = HashMap::new();
        node.phis.retain(|phi| {
            let inputs: SmallVec<[Value; 4]> = phi.inputs.iter().map(|&value| self.resolve(value)).collect();
            let first = *seen.entry(inputs).or_insert(phi.result);
            self.aliases[phi.result.index()] = first;
            self.has_changed |= first != phi.result;
            first == phi.result
        });
    }

    fn merge_bits(&mut self, node: &Node) {
        for phi in &node.phis {
            let mut merged = None;
            for &input in &phi.inputs {
                let input = self.resolve(input);
                let bits = self.bits[input.index()];
                merged = Some(merged.map_or(bits, |merged: Bits| merged.either(bits)));
            }
            self.bits[phi.result.index()] = merged.unwrap_or(Bits::unknown(8));
        }
    }

    /// Picks a simpler operation that gives the same result and the same live flags.
    fn simplify(&mut self, step: &mut Step) {
        // `rol` of an undefined byte has a defined bit, but only if both inputs are the same.
        if matches!(step.op, Op::Binary(_) | Op::Compare(_))
            && step.read().all(|value| value == Value::UNDEFINED)
        {
            step.inputs.fill(Port::byte(Value::ZERO));
        }
        // Of two constants zero goes last, as it has a register.
        if step.commutes()
            && step.input(0).number().is_some_and(|number| number == 0 || step.input(1).number().is_none())
        {
            step.inputs.swap(0, 1);
        }
        let (a, b, no_carry) = (step.input(0), step.input(1), self.flag(flag::C) == Some(false));
        let starts_afresh =
            no_carry && (self.flag(flag::Z) == Some(true) || !step.live_flags.intersects(ZERO));
        let is_positive = |value: Value| self.bits[value.index()].sign().value() == Some(0);
        let is_alone = !step.live_flags.intersects(ARITHMETIC);
        step.op = match step.op {
            Op::Binary(ADCRdRr) if no_carry => Op::Binary(ADDRdRr),
            Op::Binary(SBCRdRr) if starts_afresh => Op::Binary(SUBRdRr),
            Op::Compare(CPCRdRr) if starts_afresh => Op::Compare(CPRdRr),
            Op::Unary(RORRd) if no_carry => Op::Unary(LSRRd),
            Op::Unary(ASRRd) if is_positive(a) => Op::Unary(LSRRd),
            Op::Multiply(MULSRdRr) if is_positive(a) && is_positive(b) => {
                for port in &mut step.inputs {
                    port.regs = factor_registers(MULRdRr);
                }
                Op::Multiply(MULRdRr)
            }
            Op::Binary(ADDRdRr) if is_alone && let Some(number) = b.number() => {
                step.inputs[1] = Port::byte(Value::of(number.wrapping_neg()));
                Op::Binary(SUBRdRr)
            }
            Op::Binary(SUBRdRr) if a == Value::ZERO => {
                step.inputs.remove(0);
                Op::Unary(NEGRd)
            }
            Op::Binary(opcode @ (SUBRdRr | EORRdRr)) if is_alone => {
                let unary = match (opcode, b.number()) {
                    (SUBRdRr, Some(1)) => DECRd,
                    (SUBRdRr, Some(0xff)) => INCRd,
                    (EORRdRr, Some(0xff)) => COMRd,
                    _ => return,
                };
                step.inputs.pop();
                Op::Unary(unary)
            }
            _ => return,
        };
        self.has_changed = true;
    }

    /// Works out what is known of the results and of the flags.
    fn evaluate(&mut self, step: &Step, function: &Function) {
        let inputs = [step.input(0), step.input(1)];
        let (bits, carry) = (inputs.map(|value| self.bits[value.index()]), self.flag(flag::C));
        let result = Operand::from(RegOperand::def(reg::R16));
        let [a, b] = [reg::R16, if inputs[0] == inputs[1] { reg::R16 } else { reg::R17 }]
            .map(|reg| RegOperand::read(reg).into());
        let mut run = |opcode: Opcode, operands: &[Operand]| {
            self.state.set(reg::R16, bits[0]);
            self.state.set(reg::R17, bits[1]);
            self.state.step_over_encoded(function, opcode, operands);
        };
        let mut same = None;
        match step.op {
            Op::Binary(opcode) => {
                run(opcode, &[result, a, b]);
                // Of two bytes of which nothing is known, neither leaves the other as it is.
                if inputs[0] == inputs[1] || bits != [Bits::unknown(8); 2] {
                    same = unchanged_input(Asm::decode(opcode, &[result, a, b]), bits, carry)
                        .map(|index| inputs[index]);
                }
            }
            Op::Compare(opcode) => run(opcode, &[a, b]),
            Op::Unary(opcode) => run(opcode, &[result, a]),
            Op::Borrow => run(SBCRdRr, &[result, a, a]),
            Op::Sign => {
                run(ADDRdRr, &[result, a, a]);
                run(SBCRdRr, &[result, a, a]);
            }
            Op::Multiply(opcode) => {
                run(opcode, &[a, b]);
                let other_factor =
                    inputs.iter().position(|&factor| factor == Value::of(1)).map(|index| inputs[1 - index]);
                self.learn(step.outputs[0].value(), self.state.get(reg::R0), other_factor);
                self.learn(step.outputs[1].value(), self.state.get(reg::R1), None);
                return;
            }
            _ => return self.state.forget(Regs::FLAGS),
        }
        if let [output] = &step.outputs[..] {
            self.learn(output.value(), self.state.get(reg::R16), same);
        }
    }

    fn learn(&mut self, result: Value, bits: Bits, same: Option<Value>) {
        self.bits[result.index()] = bits;
        self.aliases[result.index()] =
            bits.value().map(|number| Value::of(number as u8)).or(same).unwrap_or(result);
    }
}

// ldi Z, symbol; ldd a, Z+1  =>  lds a, symbol+1
fn address_directly(graph: &Graph, step: &mut Step) {
    let (Op::Load(addressing) | Op::Store(addressing)) = &mut step.op else { return };
    let Addressing::Pointer(offset) = *addressing else { return };
    let [low, high] = step.inputs[0].values.map(|value| graph.constant(value));
    *addressing = Addressing::Absolute(match low.zip(high) {
        Some((Operand::Imm(low), Operand::Imm(high))) => (((high << 8) + low + offset) & 0xffff).into(),
        Some((Operand::Address(mut low), Operand::Address(high)))
            if (low.flags, high.flags) == (LOW, HIGH)
                && (low.base(), low.offset) == (high.base(), high.offset) =>
        {
            low.flags = 0;
            low.plus(offset).into()
        }
        _ => return,
    });
    step.inputs.remove(0);
}

/// Whether `step` is a `cpc` of a byte with itself, which passes C and Z on.
fn compares_itself(step: &Step) -> bool {
    step.op == Op::Compare(CPCRdRr) && step.input(0) == step.input(1)
}

// cp a, b; cpc c, c; brlt  =>  cp a, b; cpc c, c; brlo, of which the `cpc` can go
fn compare_unsigned(node: &mut Node, function: &mut Function) {
    // LLVM compares anew for each branch, so nothing else should read S.
    let reads_flags = |&inst: &Inst| function.reads_reg(inst, reg::SREG);
    let takes_flags = |to: Block| function.block(to).live_ins.iter().any(|live| live.reg == reg::SREG);
    if let (Some(last), Some(&branch)) = (node.steps.last_mut(), node.branches.first())
        && compares_itself(last)
        && last.live_flags == SIGN
        && !node.branches[1..].iter().any(reads_flags)
        && !function.successors(node.block).any(takes_flags)
        && let opcode @ (BRLTk | BRGEk) = function.opcode(branch)
    {
        function.set_opcode(branch, if opcode == BRLTk { BRLOk } else { BRSHk });
        last.live_flags = CARRY;
    }
}

// cpi a, 255; ldi t, 255; cpc b, t; breq  =>  cpi a, 255; cpc b, a; breq
fn reuse_equal_constants(node: &mut Node) {
    if node.steps.last().is_none_or(|last| last.live_flags != ZERO) {
        return;
    }
    let Some(first) = node.steps.iter().rposition(|step| step.op != Op::Compare(CPCRdRr)) else { return };
    // A constant, and a byte that equals it wherever the rest of the comparison matters.
    let mut equal: Option<(Value, Value)> = None;
    for step in node.steps[first..].iter_mut().take_while(|step| matches!(step.op, Op::Compare(_))) {
        let (a, b) = (step.input(0), step.input(1));
        match equal {
            Some((constant, holder)) if constant == b && holder != a => step.inputs[1] = Port::byte(holder),
            _ if b.number() > Some(0) && a.number().is_none() => equal = Some((b, a)),
            _ => {}
        }
    }
}
