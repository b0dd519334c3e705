//! libgcc's arithmetic routines: what they really change, and cheaper ways to a 32-bit product.
//!
//! The registers are those under "Exceptions to the Calling Convention" in GCC's wiki page on avr-gcc.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use hashbrown::{HashMap, HashSet};
use mi_core::ir::{Address, AddressBase, Cursor, Function, Inst, Operand, RegFlags, RegOperand};

use super::build::Builder;
use super::registers::{Regs, Roles, X, both, byte, mask_keeping, members, range};
use super::ssa::{Graph, Op, Port, Step, Value};
use crate::body::Goal;
use crate::device::Device;
use crate::op::*;
use crate::{feature, reg};

/// Where `__mulsi3` takes its factors. The product replaces the left one.
const LEFT: u8 = 22;
const RIGHT: u8 = 18;
const RESULT: Regs = range(LEFT, LEFT + 3);

/// What the routine of this name changes, where that is less than any call may.
pub fn clobbers(name: &str) -> Option<Regs> {
    Some(match name {
        "__udivmodqi4" | "__divmodqi4" => range(22, 25),
        "__udivmodhi4" | "__divmodhi4" => range(21, 27),
        _ => return None,
    })
}

/// A factor, low byte first.
#[derive(Clone, Copy)]
struct Factor {
    bytes: [Value; 4],
    /// Whether its upper half is the sign of its lower half.
    is_signed_word: bool,
}

impl Factor {
    fn is_unsigned_word(self) -> bool {
        self.bytes[2..] == [Value::ZERO; 2]
    }

    fn is_word(self) -> bool {
        self.is_signed_word || self.is_unsigned_word()
    }
}

/// The graph must be folded, so that bytes that are zero show.
pub fn specialise(graph: &mut Graph, function: &mut Function, goal: Goal) {
    if Device(function.subtarget()).is_reduced() {
        return;
    }
    let steps = || graph.nodes.iter().flat_map(|node| &node.steps);
    let signs = steps()
        .filter(|step| step.op == Op::Sign)
        .map(|step| (step.outputs[0].value(), step.inputs[0].value()));
    let signs: HashMap<Value, Value> = signs.collect();
    let merged = graph.nodes.iter().flat_map(|node| &node.phis).flat_map(|phi| phi.inputs.iter().copied());
    let read: HashSet<Value> = steps().flat_map(Step::read).chain(merged).collect();
    let mut products: HashMap<Value, Value> = HashMap::new();
    for index in 0..graph.nodes.len() {
        let Some(&Step { origin, order, .. }) = graph.nodes[index].steps.first() else { continue };
        let (steps, is_hot) =
            (std::mem::take(&mut graph.nodes[index].steps), graph.nodes[index].frequency > 2.0);
        let mut out = Builder { graph, steps: Vec::new(), origin, order };
        for mut step in steps {
            let name = routine(function, &step).unwrap_or_default();
            if name != "__mulsi3" || !function.subtarget().has(feature::MUL) {
                if let Some(own) = clobbers(name) {
                    step.clobbers = own;
                    set_mask(function, step.origin, own);
                }
                out.steps.push(step);
                continue;
            }
            let at = |ports: &[Port], number: u8| {
                ports.iter().find(|port| port.fixed() == Some(number)).map(Port::value)
            };
            let mut factors = [LEFT, RIGHT].map(|first| {
                let bytes =
                    [0, 1, 2, 3].map(|index| at(&step.inputs, first + index).unwrap_or(Value::UNDEFINED));
                let is_negative =
                    bytes[1].number().is_some_and(|own| own >= 0x80) && bytes[2] == Value::of(0xff);
                let extends =
                    |byte: &Value| signs.get(byte) == Some(&bytes[1]) || is_negative && *byte == bytes[2];
                Factor { bytes, is_signed_word: bytes[2..].iter().all(extends) }
            });
            // The narrower one goes first, and of two words the signed one.
            factors.sort_by_key(|factor| (!factor.is_word(), !factor.is_signed_word));
            let results =
                [0, 1, 2, 3].map(|index| at(&step.outputs, LEFT + index).filter(|own| read.contains(own)));
            let width = results.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
            let count =
                if factors[1].is_word() { 4 } else { 10 }.min(partial_products(factors, width).count());
            let most = match goal {
                Goal::Speed => {
                    if is_hot {
                        10
                    } else {
                        4
                    }
                }
                Goal::Size if is_hot => 4,
                _ => 1,
            };
            (out.origin, out.order) = (step.origin, step.order);
            if count <= most {
                let product = if factors[0].is_signed_word && factors[1].is_word() {
                    out.multiply_signed(factors)
                } else {
                    out.multiply_long(factors, width)
                };
                products.extend(results.into_iter().zip(product).filter_map(|(old, new)| Some((old?, new))));
            } else {
                out.steps.push(call(function, step, factors));
            }
        }
        graph.nodes[index].steps = out.steps;
    }
    // A product may be a factor of the next.
    graph.rename(|value| {
        std::iter::successors(Some(value), |own| products.get(own).copied()).last().unwrap_or(value)
    });
}

/// The name of the library routine that `step` calls.
fn routine<'f>(function: &'f Function, step: &Step) -> Option<&'f str> {
    let &Operand::Address(callee) = function.operands(step.origin).first()? else { return None };
    let is_call = step.op == Op::Kept && [CALLk, RCALLk].contains(&function.opcode(step.origin));
    super::symbol_name(function, callee)
        .filter(|_| is_call && matches!(callee.base(), AddressBase::External(_)))
}

/// Makes `call` say that it changes just `clobbers` of the general registers.
pub fn set_mask(function: &mut Function, call: Inst, clobbers: Regs) {
    let mask = mask_keeping(function, Roles::of(function).general & !clobbers);
    if let Some(index) = function.operands(call).iter().position(|own| matches!(own, Operand::RegMask(_))) {
        function.set_operand(call, index, Operand::RegMask(mask));
    }
}

/// Turns a call of `__mulsi3` into one of the routine that suits its factors.
fn call(function: &mut Function, mut step: Step, [a, b]: [Factor; 2]) -> Step {
    let name = match (a.is_word(), a.is_signed_word, b.is_word(), b.is_signed_word) {
        (false, ..) => return step,
        (_, false, false, _) => "&__muluhisi3",
        (_, true, false, _) => "&__mulshisi3",
        (_, false, true, _) => "&__umulhisi3",
        (_, true, true, false) => "&__usmulhisi3",
        (_, true, true, true) => "&__mulhisi3",
    };
    let sources = (X..).zip(&a.bytes[..2]).chain((RIGHT..).zip(&b.bytes[..if b.is_word() { 2 } else { 4 }]));
    step.inputs = sources.map(|(number, &value)| Port::new(&[value], 1 << number)).collect();
    step.clobbers = RESULT | if a.is_signed_word { both(X) } else { 0 };

    let callee = Address::new(AddressBase::External(function.intern(name, 0)));
    let mask = mask_keeping(function, range(2, 31) & !step.clobbers);
    let inputs = step
        .inputs
        .iter()
        .flat_map(|port| members(port.regs))
        .map(byte)
        .chain([reg::R1])
        .map(RegOperand::read);
    let implicit = inputs
        .chain([reg::SP, reg::R23R22, reg::R25R24].map(RegOperand::def))
        .map(|own| own.with(RegFlags::IMPLICIT));
    let opcode = function.opcode(step.origin);
    let mut cursor = Cursor::before(function, step.origin);
    step.origin =
        cursor.build(opcode).operand(callee).operand(Operand::RegMask(mask)).operands(implicit).finish();
    step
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

    fn multiply_long(&mut self, factors: [Factor; 2], width: usize) -> [Value; 4] {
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
