//! Simplifies steps by what is known of their inputs' bits and of the carry.
//!
//! A step whose result is known stays where it is, and only loses its readers. The sweep removes it once its
//! flags are not read either.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::ir::{Function, Operand};

use super::build::factor_registers;
use super::ssa::{Graph, Node, Op, Place, Port, Step, Value, flag};
use crate::device::Device;
use crate::op::*;
use crate::target::selector::{HIGH, LOW};

/// The bits of a byte that may be set, and those that are.
#[derive(Clone, Copy, PartialEq)]
struct Bits {
    possible: u8,
    certain: u8,
}

impl Bits {
    const UNKNOWN: Self = Self::at_most(0xff);

    const fn at_most(possible: u8) -> Self {
        Self { possible, certain: 0 }
    }

    fn exactly(number: u8) -> Self {
        Self { possible: number, certain: number }
    }

    /// Any number up to `limit`.
    fn up_to(limit: u32) -> Self {
        Self::at_most(((limit + 1).next_power_of_two() - 1).min(0xff) as u8)
    }

    fn of_flag(flag: Option<bool>) -> Self {
        flag.map_or(Self::at_most(1), |set| Self::exactly(set.into()))
    }

    fn map(self, change: impl Fn(u8) -> u8) -> Self {
        Self { possible: change(self.possible), certain: change(self.certain) }
    }

    fn or(self, other: Self) -> Self {
        Self { possible: self.possible | other.possible, certain: self.certain | other.certain }
    }

    fn bit(self, index: u8) -> Option<bool> {
        let Self { possible, certain } = self.map(|bits| bits >> index & 1);
        (possible == certain).then_some(certain != 0)
    }

    fn number(self) -> Option<u8> {
        (self.possible == self.certain).then_some(self.certain)
    }
}

/// Returns whether anything changed. The steps' live flags must be current.
pub fn fold(graph: &mut Graph, function: &mut Function) -> bool {
    let count = graph.value_count() as u32;
    let mut folder = Folder {
        aliases: (0..count).map(Value).collect(),
        bits: (0..count).map(|value| Value(value).number().map_or(Bits::UNKNOWN, Bits::exactly)).collect(),
        carry: None,
        is_zero: false,
        changed: false,
    };
    while graph.nodes.iter_mut().fold(false, |any, node| folder.remove_trivial_phis(node) | any) {}
    for index in 0..graph.nodes.len() {
        let mut steps = std::mem::take(&mut graph.nodes[index].steps);
        folder.merge_bits(&graph.nodes[index]);
        (folder.carry, folder.is_zero) = (None, false);
        for step in &mut steps {
            step.inputs
                .iter_mut()
                .flat_map(Port::values_mut)
                .for_each(|value| *value = folder.resolve(*value));
            folder.address_directly(graph, Device(function.subtarget()), step);
            folder.simplify(step);
            folder.evaluate(step);
        }
        graph.nodes[index].steps = steps;
        folder.drop_equal_bytes(&mut graph.nodes[index], function);
    }
    graph.rename(|value| folder.resolve(value));
    folder.changed
}

struct Folder {
    aliases: Vec<Value>,
    bits: Vec<Bits>,
    carry: Option<bool>,
    /// Whether Z is known to be set.
    is_zero: bool,
    changed: bool,
}

impl Folder {
    fn resolve(&self, mut value: Value) -> Value {
        while self.aliases[value.index()] != value {
            value = self.aliases[value.index()];
        }
        value
    }

    fn remove_trivial_phis(&mut self, node: &mut Node) -> bool {
        let count = node.phis.len();
        node.phis.retain(|phi| {
            let mut inputs =
                phi.inputs.iter().map(|&value| self.resolve(value)).filter(|&value| value != phi.result);
            let first = inputs.next().unwrap_or(Value::UNDEFINED);
            let differs = inputs.any(|value| value != first);
            self.aliases[phi.result.index()] = if differs { phi.result } else { first };
            differs
        });
        self.changed |= node.phis.len() < count;
        node.phis.len() < count
    }

    fn merge_bits(&mut self, node: &Node) {
        for phi in &node.phis {
            let inputs = phi.inputs.iter().map(|&value| self.bits[self.resolve(value).index()]);
            let either =
                |a: Bits, b: Bits| Bits { possible: a.possible | b.possible, certain: a.certain & b.certain };
            self.bits[phi.result.index()] = inputs.reduce(either).unwrap_or(Bits::UNKNOWN);
        }
    }

    // ldi Z, symbol; ldd a, Z+1  =>  lds a, symbol+1
    fn address_directly(&mut self, graph: &Graph, device: Device<'_>, step: &mut Step) {
        let (Op::Load(place) | Op::Store(place)) = &mut step.op else { return };
        let (Place::Pointer(offset), false) = (*place, device.is_reduced()) else { return };
        let [low, high] = [0, 1].map(|half| graph.constant(step.inputs[0].values()[half]));
        *place = Place::Absolute(match low.zip(high) {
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

    /// Picks a simpler operation that gives the same result and the same live flags.
    fn simplify(&mut self, step: &mut Step) {
        // `rol` of an undefined byte has a defined bit, but only if both inputs are the same.
        if matches!(step.op, Op::Binary(_) | Op::Compare(_))
            && step.inputs.iter().all(|port| port.value() == Value::UNDEFINED)
        {
            step.inputs.iter_mut().flat_map(Port::values_mut).for_each(|value| *value = Value::ZERO);
        }
        if step.commutes() && step.inputs[0].value().number().is_some() {
            step.inputs.swap(0, 1);
        }
        let input = |index: usize| step.inputs.get(index).map_or(Value::UNDEFINED, Port::value);
        let (a, b, no_carry) = (input(0), input(1), self.carry == Some(false));
        let starts_afresh = no_carry && (self.is_zero || step.live_flags & flag::ZERO == 0);
        let is_positive = |value: Value| self.bits[value.index()].bit(7) == Some(false);
        let is_alone = step.live_flags & flag::ARITHMETIC == 0;
        step.op = match step.op {
            Op::Binary(ADCRdRr) if no_carry => Op::Binary(ADDRdRr),
            Op::Binary(SBCRdRr) if starts_afresh => Op::Binary(SUBRdRr),
            Op::Compare(CPCRdRr) if starts_afresh => Op::Compare(CPRdRr),
            Op::Unary(RORRd) if no_carry => Op::Unary(LSRRd),
            Op::Unary(ASRRd) if is_positive(a) => Op::Unary(LSRRd),
            Op::Multiply(MULSRdRr) if is_positive(a) && is_positive(b) => {
                step.inputs.iter_mut().for_each(|port| port.regs = factor_registers(MULRdRr));
                Op::Multiply(MULRdRr)
            }
            Op::Binary(ADDRdRr) if is_alone && b.number().is_some() => {
                step.inputs[1] = Port::byte(Value::of((b.0 as u8).wrapping_neg()));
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
        self.changed = true;
    }

    /// Works out what is known of the results and of the flags.
    fn evaluate(&mut self, step: &Step) {
        let input = |index: usize| step.inputs.get(index).map_or(Value::UNDEFINED, Port::value);
        let (first, second) = (input(0), input(1));
        let (a, b) = (self.bits[first.index()], self.bits[second.index()]);
        let mut same = None;
        let mut is_zero = false;
        let (bits, carry) = match step.op {
            Op::Binary(opcode @ (ADDRdRr | ADCRdRr)) => {
                let carry = Bits::of_flag(if opcode == ADCRdRr { self.carry } else { Some(false) });
                let [least, most] =
                    [[a.certain, b.certain, carry.certain], [a.possible, b.possible, carry.possible]]
                        .map(|terms| terms.into_iter().map(u32::from).sum::<u32>());
                same = (b.possible | carry.possible == 0).then_some(first);
                let bits = match () {
                    _ if first == second => a.map(|bits| bits << 1).or(carry),
                    _ if least == most => Bits::exactly(most as u8),
                    _ => Bits::up_to(most),
                };
                (bits, (least >> 8 == most >> 8).then_some(most >> 8 != 0))
            }
            Op::Binary(opcode @ (SUBRdRr | SBCRdRr)) | Op::Compare(opcode) => {
                let continues = matches!(opcode, SBCRdRr | CPCRdRr);
                let borrow = if continues { self.carry } else { Some(false) };
                let difference = a.number().zip(b.number()).map(|(a, b)| i32::from(a) - i32::from(b));
                let difference = difference
                    .or((first == second).then_some(0))
                    .zip(borrow)
                    .map(|(own, borrow)| own - i32::from(borrow));
                is_zero = difference == Some(0) && (!continues || self.is_zero);
                same = (b.possible == 0 && borrow == Some(false)).then_some(first);
                let carry = difference.map(|own| own < 0).or(same.map(|_| false));
                (difference.map_or(Bits::UNKNOWN, |own| Bits::exactly(own as u8)), carry)
            }
            Op::Binary(ANDRdRr) => {
                same = (first == second || a.possible & !b.certain == 0).then_some(first);
                (Bits { possible: a.possible & b.possible, certain: a.certain & b.certain }, self.carry)
            }
            Op::Binary(ORRdRr) => {
                same = (first == second || b.possible & !a.certain == 0).then_some(first);
                (a.or(b), self.carry)
            }
            Op::Binary(EORRdRr) => {
                same = (b.possible == 0).then_some(first);
                let possible =
                    if first == second { 0 } else { (a.possible | b.possible) & !(a.certain & b.certain) };
                (Bits { possible, certain: a.certain & !b.possible | b.certain & !a.possible }, self.carry)
            }
            Op::Unary(opcode @ (LSRRd | ASRRd | RORRd)) => {
                let top = match opcode {
                    LSRRd => Some(false),
                    ASRRd => a.bit(7),
                    _ => self.carry,
                };
                (a.map(|bits| bits >> 1).or(Bits::of_flag(top).map(|bit| bit << 7)), a.bit(0))
            }
            Op::Unary(COMRd) => (Bits { possible: !a.certain, certain: !a.possible }, Some(true)),
            Op::Unary(SWAPRd) => (a.map(|bits| bits.rotate_left(4)), self.carry),
            Op::Unary(NEGRd) if let Some(a) = a.number() => (Bits::exactly(a.wrapping_neg()), Some(a != 0)),
            Op::Sign => (Bits::of_flag(a.bit(7)).map(u8::wrapping_neg), a.bit(7)),
            Op::Borrow => (Bits::of_flag(self.carry).map(u8::wrapping_neg), self.carry),
            Op::Multiply(MULRdRr) => return self.evaluate_product(step, [first, second]),
            _ => (Bits::UNKNOWN, None),
        };
        (self.carry, self.is_zero) = (carry, is_zero);
        if let [result] = &step.outputs[..] {
            self.learn(result.value(), bits, same);
        }
    }

    fn evaluate_product(&mut self, step: &Step, factors: [Value; 2]) {
        let [a, b] = factors.map(|value| self.bits[value.index()]);
        let most = u32::from(a.possible) * u32::from(b.possible);
        let same = (0..2).find(|&index| factors[index] == Value::of(1)).map(|index| factors[1 - index]);
        let halves = match a.number().and(b.number()) {
            Some(_) => (most as u16).to_le_bytes().map(Bits::exactly),
            None => [Bits::up_to(most), Bits::up_to(most >> 8)],
        };
        self.learn(step.outputs[0].value(), halves[0], same);
        self.learn(step.outputs[1].value(), halves[1], None);
        (self.carry, self.is_zero) = (None, false);
    }

    fn learn(&mut self, result: Value, bits: Bits, same: Option<Value>) {
        self.bits[result.index()] = bits;
        self.aliases[result.index()] = bits.number().map(Value::of).or(same).unwrap_or(result);
    }

    // cp a, b; cpc c, c; brlt  =>  cp a, b; brlo
    fn drop_equal_bytes(&mut self, node: &mut Node, function: &mut Function) {
        let is_idle =
            |step: &Step| step.op == Op::Compare(CPCRdRr) && step.inputs[0].value() == step.inputs[1].value();
        // No other instruction reads S, as LLVM compares anew for each branch.
        if let (Some(last), Some(&branch)) = (node.steps.last_mut(), node.branches.first())
            && is_idle(last)
            && last.live_flags == flag::SIGN
            && function.operands(branch).iter().any(|own| own.as_reg().is_some_and(|own| own.is_kill()))
            && let opcode @ (BRLTk | BRGEk) = function.opcode(branch)
        {
            function.set_opcode(branch, if opcode == BRLTk { BRLOk } else { BRSHk });
            last.live_flags = flag::CARRY;
        }
        // cpi a, 255; ldi t, 255; cpc b, t; breq  =>  cpi a, 255; cpc b, a; breq
        let mut equal: Option<(Value, Value)> = None;
        let only_equality = node.steps.last().is_some_and(|last| last.live_flags == flag::ZERO);
        let first =
            node.steps.iter().rposition(|step| step.op != Op::Compare(CPCRdRr)).filter(|_| only_equality);
        for step in node.steps[first.unwrap_or(0)..]
            .iter_mut()
            .take_while(|step| first.is_some() && matches!(step.op, Op::Compare(_)))
        {
            let (a, b) = (step.inputs[0].value(), step.inputs[1].value());
            match equal {
                Some((constant, holder)) if constant == b && holder != a => {
                    step.inputs[1] = Port::byte(holder)
                }
                _ if b.number() > Some(0) && a.number().is_none() => equal = Some((b, a)),
                _ => {}
            }
        }
        let count = node.steps.len();
        node.steps.retain(|step| !is_idle(step) || step.live_flags & (flag::NEGATIVE | flag::SIGN) != 0);
        self.changed |= node.steps.len() < count;
    }
}
