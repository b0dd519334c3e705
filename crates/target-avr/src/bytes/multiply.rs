//! Calls of libgcc's arithmetic: what they really change, and cheaper ways to a 32-bit product.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use hashbrown::{HashMap, HashSet};
use mi_core::ir::{Address, AddressBase, Cursor, Function, Operand, RegFlags, RegOperand};

use super::builder::Builder;
use super::graph::{Graph, Op, Port, Step, Value};
use crate::body::Goal;
use crate::isa::device::Device;
use crate::isa::routines::{self, LEFT, MULSI3, RIGHT, Routine};
use crate::isa::{Abi, Byte, byte, mask_keeping, register, set_clobbers};
use crate::op::*;
use crate::{feature, reg};

/// A node that runs more often than this for each call is in a loop.
const HOT: f32 = 2.0;
/// One that runs more often than this is in an inner loop.
const HOTTEST: f32 = 50.0;

/// A factor, low byte first.
#[derive(Clone, Copy)]
struct Factor {
    bytes: [Value; 4],
    /// Whether its upper half is the sign of its lower half.
    is_signed_word: bool,
}

impl Factor {
    /// The factor that `call` takes from `first` up. `signs` has the byte that each sign byte comes from.
    fn of(call: &Step, first: Byte, signs: &HashMap<Value, Value>) -> Self {
        let bytes =
            [0, 1, 2, 3].map(|index| value_in(&call.inputs, first + index).unwrap_or(Value::UNDEFINED));
        let is_negative = bytes[1].number().is_some_and(|high| high >= 0x80) && bytes[2] == Value::of(0xff);
        let extends =
            |upper: &Value| signs.get(upper) == Some(&bytes[1]) || is_negative && *upper == bytes[2];
        Self { bytes, is_signed_word: bytes[2..].iter().all(extends) }
    }

    fn is_word(self) -> bool {
        self.is_signed_word || self.bytes[2..] == [Value::ZERO; 2]
    }

    /// Its bytes, and whether it is signed, as the table of routines has them.
    fn kind(self) -> (u8, bool) {
        if self.is_word() { (2, self.is_signed_word) } else { (4, false) }
    }
}

fn value_in(ports: &[Port], register: Byte) -> Option<Value> {
    ports.iter().find(|port| port.fixed() == Some(register)).map(Port::value)
}

/// The most `mul`s that a product may be written out with. One takes less flash than a call.
fn most_multiplications(goal: Option<Goal>, frequency: f32) -> usize {
    match goal {
        Some(Goal::Speed) if frequency > HOT => 10,
        Some(Goal::Size) if frequency > HOTTEST => 10,
        Some(Goal::Size) if frequency > HOT => 4,
        Some(Goal::Speed) => 4,
        _ => 1,
    }
}

/// The graph must be folded, so that bytes that are zero show. Returns whether any step has other inputs now.
pub fn specialise(graph: &mut Graph, function: &mut Function) -> bool {
    let routine_of = |function: &Function, step: &Step| {
        if step.op == Op::Kept { routines::called_by(function, step.origin) } else { None }
    };
    if Device(function.subtarget()).is_reduced() {
        return false;
    }
    let (abi, mut multiplies) = (Abi::of(function), false);
    for step in graph.nodes.iter_mut().flat_map(|node| &mut node.steps) {
        match routine_of(function, step) {
            Some(routine) if routine.name == MULSI3 && function.subtarget().has(feature::MUL) => {
                multiplies = true
            }
            Some(&Routine { clobbers: Some(clobbers), factors: None, .. }) => {
                step.clobbers = clobbers;
                set_clobbers(function, &abi, step.origin, clobbers);
            }
            _ => {}
        }
    }
    if !multiplies {
        return false;
    }
    let signs =
        graph.steps().filter(|step| step.op == Op::Sign).map(|step| (step.outputs[0].value(), step.input(0)));
    let signs: HashMap<Value, Value> = signs.collect();
    let merged = graph.nodes.iter().flat_map(|node| &node.phis).flat_map(|phi| phi.inputs.iter().copied());
    let read: HashSet<Value> = graph.steps().flat_map(Step::read).chain(merged).collect();
    let mut products = HashMap::new();
    for index in 0..graph.nodes.len() {
        let Some(&Step { origin, order, .. }) = graph.nodes[index].steps.first() else { continue };
        let most = most_multiplications(graph.goal, graph.nodes[index].frequency);
        let steps = std::mem::take(&mut graph.nodes[index].steps);
        let mut out = Builder { graph, steps: Vec::with_capacity(steps.len()), origin, order };
        for mut step in steps {
            if routine_of(function, &step).is_some_and(|routine| routine.name == MULSI3) {
                let mut factors = [LEFT, RIGHT].map(|first| Factor::of(&step, first, &signs));
                // The narrower one goes first, and of two words the signed one.
                factors.sort_by_key(|factor| (!factor.is_word(), !factor.is_signed_word));
                let results = [0, 1, 2, 3]
                    .map(|index| value_in(&step.outputs, LEFT + index).filter(|value| read.contains(value)));
                let width = results.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
                if partial_products(factors, width).count().min(if factors[1].is_word() { 4 } else { 10 })
                    <= most
                {
                    (out.origin, out.order) = (step.origin, step.order);
                    let product = out.multiply_wide(factors, width);
                    products
                        .extend(results.into_iter().zip(product).filter_map(|(old, new)| Some((old?, new))));
                    continue;
                }
                call_narrower(function, &abi, &mut step, factors);
            }
            out.steps.push(step);
        }
        graph.nodes[index].steps = out.steps;
    }
    graph.replace(&products);
    true
}

/// Turns a call of `__mulsi3` into one of the routine that suits its factors, if there is a better one.
fn call_narrower(function: &mut Function, abi: &Abi, step: &mut Step, factors: [Factor; 2]) {
    let routine = routines::multiplication(factors.map(Factor::kind));
    let Some(&Routine { name, clobbers: Some(clobbers), factors: Some(operands) }) = routine else { return };
    step.inputs.clear();
    for (operand, factor) in operands.iter().zip(factors) {
        let sources = (operand.first..).zip(&factor.bytes[..operand.bytes.into()]);
        step.inputs.extend(sources.map(|(number, &value)| Port::new(&[value], byte(number))));
    }
    step.clobbers = clobbers;

    let callee = Address::new(AddressBase::External(function.intern(&format!("&{name}"), 0)));
    let mask = mask_keeping(function, abi.allocatable - clobbers);
    let inputs = step
        .inputs
        .iter()
        .flat_map(|port| port.regs.bytes())
        .chain([abi.zero])
        .map(register)
        .map(RegOperand::read);
    let results = [reg::SP, reg::R23R22, reg::R25R24].map(RegOperand::def);
    let implicit = inputs.chain(results).map(|operand| operand.with(RegFlags::IMPLICIT));
    let opcode = function.opcode(step.origin);
    let mut cursor = Cursor::before(function, step.origin);
    step.origin =
        cursor.build(opcode).operand(callee).operand(Operand::RegMask(mask)).operands(implicit).finish();
}

/// The bytes of the two factors that matter to the low `width` bytes of the product. Those that need no sum
/// come first.
fn partial_products([a, b]: [Factor; 2], width: usize) -> impl Iterator<Item = (usize, usize)> {
    const ORDER: [(usize, usize); 10] =
        [(0, 0), (1, 1), (0, 2), (2, 0), (0, 3), (1, 2), (2, 1), (3, 0), (0, 1), (1, 0)];
    ORDER
        .into_iter()
        .filter(move |&(i, j)| i + j < width && a.bytes[i] != Value::ZERO && b.bytes[j] != Value::ZERO)
}

impl Builder<'_> {
    /// Adds `terms` to `sum`, and carries to its end.
    fn accumulate(&mut self, sum: &mut [Value], terms: &[Value]) {
        for (index, byte) in sum.iter_mut().enumerate() {
            let term = terms.get(index).copied().unwrap_or(Value::ZERO);
            *byte = if index == 0 { self.add(*byte, term) } else { self.adc(*byte, term) };
        }
    }

    /// A product of which the low `width` bytes are right.
    fn multiply_wide(&mut self, factors: [Factor; 2], width: usize) -> [Value; 4] {
        if factors[0].is_signed_word && factors[1].is_word() {
            return self.multiply_signed(factors);
        }
        let mut sum = [Value::ZERO; 4];
        for (i, j) in partial_products(factors, width) {
            let product = self.multiply(MULRdRr, factors[0].bytes[i], factors[1].bytes[j]);
            self.accumulate(&mut sum[i + j..], &product);
        }
        sum
    }

    /// Multiplies a signed word by another word.
    fn multiply_signed(&mut self, [a, b]: [Factor; 2]) -> [Value; 4] {
        let ([a0, a1, ..], [b0, b1, ..]) = (a.bytes, b.bytes);
        let low = self.multiply(MULRdRr, a0, b0);
        let high = match b1 {
            Value::ZERO => [b1; 2],
            _ => self.multiply(if b.is_signed_word { MULSRdRr } else { MULSURdRr }, a1, b1),
        };
        let mut sum = [low[0], low[1], high[0], high[1]];
        for (first, second, is_signed) in [(a1, b0, true), (b1, a0, b.is_signed_word)] {
            let [low, high] = self.multiply(if is_signed { MULSURdRr } else { MULRdRr }, first, second);
            // The carry is the product's sign.
            let extension = if is_signed { self.borrow() } else { Value::ZERO };
            self.accumulate(&mut sum[1..], &[low, high, extension]);
        }
        sum
    }
}
