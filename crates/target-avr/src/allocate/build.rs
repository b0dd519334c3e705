//! Writes steps as one would write assembly.

use mi_core::desc::Opcode;
use mi_core::ir::Inst;

use super::registers::{ANY, EVEN, MIDDLE, POINTERS, PRODUCT, Regs, UPPER, Z};
use super::ssa::{Graph, Op, Place, Port, Step, Value, Word, flag};
use crate::op;

/// Appends to a list of steps, on behalf of one instruction.
pub struct Builder<'g> {
    pub graph: &'g mut Graph,
    pub steps: Vec<Step>,
    pub origin: Inst,
    pub order: u32,
}

macro_rules! operations {
    ($kind:ident $inputs:tt: $($name:ident $opcode:ident),*) => {$(operations!(@one $kind $inputs $name $opcode);)*};
    (@one $kind:ident ($($input:ident),*) $name:ident $opcode:ident) => {
        pub fn $name(&mut self, $($input: Value),*) -> Value {
            self.modify(Op::$kind(op::$opcode), &[$($input),*])
        }
    };
}

impl Builder<'_> {
    operations!(Binary (a, b): add ADDRdRr, adc ADCRdRr, sub SUBRdRr, sbc SBCRdRr, eor EORRdRr);
    operations!(Unary (a): com COMRd, neg NEGRd, lsr LSRRd, asr ASRRd, ror RORRd, swap SWAPRd);

    pub fn step(&mut self, op: Op, inputs: &[Port], outputs: &[Port], clobbers: Regs) {
        let (inputs, outputs, Self { origin, order, .. }) = (inputs.into(), outputs.into(), &*self);
        let live_flags = flag::ARITHMETIC | flag::TRANSFER;
        self.steps.push(Step { op, inputs, outputs, clobbers, origin: *origin, order: *order, live_flags });
    }

    /// A step whose result replaces its first input.
    pub fn modify(&mut self, op: Op, inputs: &[Value]) -> Value {
        let (result, ports) = (self.graph.fresh(), [inputs[0], inputs[inputs.len() - 1]].map(Port::byte));
        self.step(op, &ports[..inputs.len()], &[Port::byte(result).tied(0)], 0);
        result
    }

    /// A step that has no result but the flags, or memory.
    pub fn consume(&mut self, op: Op, inputs: &[Value]) {
        let ports = [inputs[0], inputs[inputs.len() - 1]].map(Port::byte);
        self.step(op, &ports[..inputs.len()], &[], 0);
    }

    pub fn fresh_word(&mut self) -> Word {
        [self.graph.fresh(), self.graph.fresh()]
    }

    pub fn lsl(&mut self, a: Value) -> Value {
        self.add(a, a)
    }

    pub fn rol(&mut self, a: Value) -> Value {
        self.adc(a, a)
    }

    pub fn andi(&mut self, a: Value, mask: u8) -> Value {
        self.modify(Op::Binary(op::ANDRdRr), &[a, Value::of(mask)])
    }

    pub fn sign(&mut self, a: Value) -> Value {
        self.modify(Op::Sign, &[a])
    }

    pub fn borrow(&mut self) -> Value {
        let result = self.graph.fresh();
        self.step(Op::Borrow, &[], &[Port::byte(result)], 0);
        result
    }

    pub fn multiply(&mut self, opcode: Opcode, a: Value, b: Value) -> Word {
        let [low, high] = self.fresh_word();
        let inputs = [a, b].map(|value| Port::new(&[value], factor_registers(opcode)));
        self.step(Op::Multiply(opcode), &inputs, &[Port::new(&[low], 1), Port::new(&[high], 2)], PRODUCT);
        [low, high]
    }

    /// Loads a byte into one of `regs`. A `place` that moves its `pointer` updates it.
    pub fn load(&mut self, place: Place, pointer: Option<&mut Word>, regs: Regs) -> Value {
        let result = self.graph.fresh();
        let (inputs, mut outputs) = self.addressing(place, pointer);
        outputs.push(Port::new(&[result], regs));
        self.step(Op::Load(place), &inputs, &outputs, 0);
        result
    }

    pub fn store(&mut self, place: Place, pointer: Option<&mut Word>, value: Value) {
        let (mut inputs, outputs) = self.addressing(place, pointer);
        inputs.push(Port::new(&[value], ANY));
        self.step(Op::Store(place), &inputs, &outputs, 0);
    }

    fn addressing(&mut self, place: Place, pointer: Option<&mut Word>) -> (Vec<Port>, Vec<Port>) {
        let Some(pointer) = pointer else { return (Vec::new(), Vec::new()) };
        let regs = if matches!(place, Place::Flash | Place::FlashAscending) { 1 << Z } else { POINTERS };
        let (input, mut outputs) = (Port::new(pointer, regs), Vec::new());
        if matches!(place, Place::Ascending | Place::Descending | Place::FlashAscending) {
            *pointer = self.fresh_word();
            self.graph.words.push(*pointer);
            outputs.push(Port::new(pointer, EVEN).tied(0));
        }
        (vec![input], outputs)
    }
}

/// The registers that a multiplication can read.
pub fn factor_registers(opcode: Opcode) -> Regs {
    match opcode {
        op::MULRdRr => ANY,
        op::MULSRdRr => UPPER,
        _ => MIDDLE,
    }
}
