//! Writes steps as one would write assembly.

use mi_core::desc::Opcode;
use mi_core::ir::Inst;

use super::graph::{Addressing, Graph, Op, Port, Ports, Step, Value, Word};
use crate::isa::{Regs, Z, byte};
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

    /// Adds a step that clobbers nothing, and after which any flag may be live.
    pub fn step(&mut self, op: Op, inputs: &[Port], outputs: &[Port]) -> &mut Step {
        let (inputs, outputs) = (Ports::from_slice(inputs), Ports::from_slice(outputs));
        let Self { origin, order, .. } = *self;
        self.steps.push_mut(Step {
            op,
            inputs,
            outputs,
            clobbers: Regs::NONE,
            origin,
            order,
            live_flags: Regs::FLAGS,
        })
    }

    /// A step whose result replaces its first input.
    pub fn modify(&mut self, op: Op, inputs: &[Value]) -> Value {
        let (result, ports) = (self.graph.fresh(), [inputs[0], inputs[inputs.len() - 1]].map(Port::byte));
        self.step(op, &ports[..inputs.len()], &[Port::byte(result).tied(0)]);
        result
    }

    /// A step that has no result but the flags, or memory.
    pub fn consume(&mut self, op: Op, inputs: &[Value]) {
        let ports = [inputs[0], inputs[inputs.len() - 1]].map(Port::byte);
        self.step(op, &ports[..inputs.len()], &[]);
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
        self.step(Op::Borrow, &[], &[Port::byte(result)]);
        result
    }

    pub fn multiply(&mut self, opcode: Opcode, a: Value, b: Value) -> Word {
        let [low, high] = self.fresh_word();
        let inputs = [a, b].map(|value| Port::new(&[value], factor_registers(opcode)));
        self.step(
            Op::Multiply(opcode),
            &inputs,
            &[Port::new(&[low], byte(0)), Port::new(&[high], byte(1))],
        )
        .clobbers = Regs::PRODUCT;
        [low, high]
    }

    /// Loads a byte. An `addressing` that moves its `pointer` updates it.
    pub fn load(&mut self, addressing: Addressing, pointer: Option<&mut Word>) -> Value {
        let result = self.graph.fresh();
        let (inputs, mut outputs) = self.pointer_ports(addressing, pointer);
        outputs.push(Port::byte(result));
        self.step(Op::Load(addressing), &inputs, &outputs);
        result
    }

    pub fn store(&mut self, addressing: Addressing, pointer: Option<&mut Word>, value: Value) {
        let (mut inputs, outputs) = self.pointer_ports(addressing, pointer);
        inputs.push(Port::byte(value));
        self.step(Op::Store(addressing), &inputs, &outputs);
    }

    fn pointer_ports(&mut self, addressing: Addressing, pointer: Option<&mut Word>) -> (Ports, Ports) {
        let Some(pointer) = pointer else { return (Ports::new(), Ports::new()) };
        let regs = if matches!(addressing, Addressing::Flash | Addressing::FlashAscending) {
            byte(Z)
        } else {
            Regs::POINTERS
        };
        let (input, mut outputs) = (Port::new(pointer, regs), Ports::new());
        if addressing.steps_pointer() {
            *pointer = self.fresh_word();
            self.graph.words.push(*pointer);
            outputs.push(Port::new(pointer, Regs::EVEN).tied(0));
        }
        (Ports::from_slice(&[input]), outputs)
    }
}

/// The registers that a multiplication can read.
pub fn factor_registers(opcode: Opcode) -> Regs {
    match opcode {
        op::MULRdRr => Regs::BYTES,
        op::MULSRdRr => Regs::UPPER,
        _ => Regs::MIDDLE,
    }
}
