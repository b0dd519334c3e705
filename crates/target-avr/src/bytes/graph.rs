//! The graph: nodes, their steps, and the values that pass between them.
//!
//! The flags are no values. Nothing that changes them is put between two steps that pass one on, so a carry
//! reaches the step that it was made for.

use hashbrown::HashMap;
use mi_core::desc::Opcode;
use mi_core::ir::{Address, Block, Inst, Operand, StackSlot};
use smallvec::SmallVec;

use crate::body::Goal;
use crate::isa::{Byte, Regs, byte, pair};
use crate::op;

/// One byte. The first 256 stand for their own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

/// The low and the high byte of a word.
pub type Word = [Value; 2];

impl Value {
    pub const ZERO: Self = Self(0);
    /// A byte that may hold anything.
    pub const UNDEFINED: Self = Self(256);

    pub fn of(number: u8) -> Self {
        Self(number.into())
    }

    pub fn number(self) -> Option<u8> {
        self.0.try_into().ok()
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a load or a store accesses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Addressing {
    /// So many bytes after where the first input points.
    Pointer(i64),
    /// Where the first input points. The first output is the pointer after the byte.
    Ascending,
    /// The byte before where the first input points. The first output points to it.
    Descending,
    /// A byte of a stack object.
    Frame(StackSlot, i64),
    /// A number or a symbol in data space.
    Absolute(Operand),
    /// An address in I/O space.
    Io(i64),
    /// Program memory where the first input points.
    Flash,
    /// The same, and the first output is the pointer after the byte.
    FlashAscending,
}

impl Addressing {
    /// Whether the access moves its pointer, which is then its first output.
    pub fn steps_pointer(self) -> bool {
        matches!(self, Self::Ascending | Self::Descending | Self::FlashAscending)
    }
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    /// The arguments arrive.
    Entry,
    /// `add`, `adc`, `sub`, `sbc`, `and`, `or` or `eor`.
    Binary(Opcode),
    /// `cp` or `cpc`.
    Compare(Opcode),
    /// `subi`, `sbci`, `andi`, `ori` or `cpi`, with its constant. Only the allocator makes these.
    Immediate(Opcode, Value),
    /// `com`, `neg`, `lsr`, `asr`, `ror`, `swap`, `inc` or `dec`.
    Unary(Opcode),
    /// `tst`.
    Test,
    /// The top bit of the input, in all bits.
    Sign,
    /// The carry, in all bits.
    Borrow,
    /// `mul`, `muls` or `mulsu`. The outputs are the low and the high byte.
    Multiply(Opcode),
    /// `bst`.
    StoreBit(u8),
    /// `bld`.
    LoadBit(u8),
    /// The last output is the byte.
    Load(Addressing),
    /// The last input is the byte.
    Store(Addressing),
    /// The address of a byte of a stack object.
    Address(StackSlot, i64),
    /// Passes the input on the stack.
    Push,
    /// Takes so many bytes of arguments off the stack.
    Release(i64),
    /// The output is the stack pointer.
    ReadStack,
    /// The input becomes the stack pointer.
    WriteStack,
    /// Has its inputs in registers, and does nothing.
    Hold,
    /// The step's `origin` stays as it is, and only gets registers: a call, a return, assembly.
    Kept,
}

impl Op {
    /// The opcode that does the same with a constant.
    pub fn immediate_form(self) -> Option<Opcode> {
        Some(match self {
            Self::Binary(op::SUBRdRr) => op::SUBIRdK,
            Self::Binary(op::SBCRdRr) => op::SBCIRdK,
            Self::Binary(op::ANDRdRr) => op::ANDIRdK,
            Self::Binary(op::ORRdRr) => op::ORIRdK,
            Self::Compare(op::CPRdRr) => op::CPIRdK,
            _ => return None,
        })
    }
}

/// A byte or a word that a step reads or writes, with the registers that it can name.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub values: Word,
    pub width: u8,
    /// Where the first byte may be. A second one is in the next register.
    pub regs: Regs,
    /// For an output: the input whose registers it takes.
    pub tie: Option<u8>,
    /// For an output: whether it is written before the inputs are read.
    pub is_early: bool,
    /// For an input of assembly: whether the text may change it, against its constraint.
    pub is_overwritten: bool,
    /// For [`Op::Kept`]: the operand that is to name the register.
    pub operand: Option<u16>,
}

impl Port {
    pub fn new(values: &[Value], regs: Regs) -> Self {
        let (values, width) = ([values[0], values[values.len() - 1]], values.len() as u8);
        Self { values, width, regs, tie: None, is_early: false, is_overwritten: false, operand: None }
    }

    pub fn byte(value: Value) -> Self {
        Self::new(&[value], Regs::BYTES)
    }

    pub fn tied(self, input: u8) -> Self {
        Self { tie: Some(input), ..self }
    }

    pub fn values(&self) -> &[Value] {
        &self.values[..self.width.into()]
    }

    pub fn values_mut(&mut self) -> &mut [Value] {
        &mut self.values[..self.width.into()]
    }

    /// The first byte.
    pub fn value(&self) -> Value {
        self.values[0]
    }

    pub fn is_word(&self) -> bool {
        self.width == 2
    }

    /// The registers that it takes if it starts at `first`.
    pub fn span(&self, first: Byte) -> Regs {
        if self.is_word() { pair(first) } else { byte(first) }
    }

    /// Its first register, if there is no choice.
    pub fn fixed(&self) -> Option<Byte> {
        self.regs.first().filter(|&first| self.regs == byte(first))
    }

    /// Its registers if there is no choice, and else none.
    pub fn fixed_span(&self) -> Regs {
        self.fixed().map_or(Regs::NONE, |first| self.span(first))
    }
}

/// The inputs or the outputs of a step.
pub type Ports = SmallVec<[Port; 2]>;

/// One operation.
#[derive(Debug)]
pub struct Step {
    pub op: Op,
    pub inputs: Ports,
    pub outputs: Ports,
    /// What it overwrites besides its outputs.
    pub clobbers: Regs,
    /// The instruction that it came from, which has its debug location and memory operands.
    pub origin: Inst,
    /// The position of `origin` in its block.
    pub order: u32,
    /// The flags that are read later. The removal of dead code fills it in.
    pub live_flags: Regs,
}

impl Clone for Step {
    /// A derived one would add the ports one by one.
    #[inline]
    fn clone(&self) -> Self {
        Self { inputs: Ports::from_slice(&self.inputs), outputs: Ports::from_slice(&self.outputs), ..*self }
    }
}

impl Step {
    pub fn read(&self) -> impl Iterator<Item = Value> {
        self.inputs.iter().flat_map(Port::values).copied()
    }

    pub fn written(&self) -> impl Iterator<Item = Value> {
        self.outputs.iter().flat_map(Port::values).copied()
    }

    /// The first byte of the input at `index`, which is undefined if there is no such input.
    pub fn input(&self, index: usize) -> Value {
        self.inputs.get(index).map_or(Value::UNDEFINED, Port::value)
    }

    /// The input whose registers `output` takes.
    pub fn tied_input(&self, output: &Port) -> Option<&Port> {
        output.tie.map(|tie| &self.inputs[usize::from(tie)])
    }

    /// Whether its two inputs can change places.
    pub fn commutes(&self) -> bool {
        matches!(self.op, Op::Binary(op::ADDRdRr | op::ADCRdRr | op::ANDRdRr | op::ORRdRr | op::EORRdRr))
    }

    /// How far after its first input it accesses memory, if it does so and leaves that pointer as it is.
    pub fn displacement(&self) -> Option<i64> {
        let (Op::Load(Addressing::Pointer(offset)) | Op::Store(Addressing::Pointer(offset))) = self.op else {
            return None;
        };
        Some(offset)
    }

    /// Whether it overwrites registers that may hold values, as a call does.
    pub fn is_call_like(&self) -> bool {
        !Regs::PRODUCT.contains(self.clobbers)
    }

    /// Whether Y has to point to a frame for it.
    pub fn needs_frame(&self) -> bool {
        matches!(
            self.op,
            Op::Load(Addressing::Frame(..))
                | Op::Store(Addressing::Frame(..))
                | Op::Address(..)
                | Op::WriteStack
        )
    }
}

/// A value that depends on the way into its node.
#[derive(Clone, Debug)]
pub struct Phi {
    pub result: Value,
    /// In the order of the predecessors.
    pub inputs: SmallVec<[Value; 4]>,
    /// Whether it starts a live range of its own at the header of a loop, and so is not coalesced on the way in.
    pub is_split: bool,
}

/// A debug instruction, with the values of its register operands.
#[derive(Clone, Debug)]
pub struct DebugValue {
    pub inst: Inst,
    /// Its position in its block.
    pub order: u32,
    /// The index of its variable in [`Graph::last_described`].
    pub variable: usize,
    pub ports: SmallVec<[Port; 1]>,
}

/// The nodes at the other ends of some edges.
pub type Neighbours = SmallVec<[usize; 2]>;

/// A basic block.
#[derive(Clone, Debug)]
pub struct Node {
    pub block: Block,
    /// In rising order.
    pub predecessors: Neighbours,
    pub successors: Neighbours,
    pub phis: Vec<Phi>,
    pub steps: Vec<Step>,
    pub debug_values: Vec<DebugValue>,
    /// The direct branches that end it, which stay where they are.
    pub branches: SmallVec<[Inst; 2]>,
    /// Whether its last step picks the successor, so that no code can go on its edges.
    pub jumps_indirectly: bool,
    /// How often it runs for each call of the function.
    pub frequency: f32,
}

impl Node {
    /// Whether several paths meet at its start.
    pub fn is_join(&self) -> bool {
        self.predecessors.len() > 1
    }

    /// The index of `from` among its predecessors, and so among the inputs of its phis.
    pub fn edge_from(&self, from: usize) -> usize {
        self.predecessors.binary_search(&from).expect("a predecessor")
    }
}

/// The whole function. Its nodes are in reverse postorder.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// What it is optimised for, if it is.
    pub goal: Option<Goal>,
    /// By variable of the source: the last node with a debug instruction for it.
    pub last_described: Vec<usize>,
    /// Bytes that were the halves of one register, and may be cheaper to move as a pair.
    pub words: Vec<Word>,
    /// For each value after [`Value::UNDEFINED`]: the byte of an address that it is, if it is one.
    symbols: Vec<Option<Address>>,
    interned: HashMap<Address, Value>,
}

impl Graph {
    /// The steps of all nodes.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.nodes.iter().flat_map(|node| &node.steps)
    }

    /// At most how often control passes from the node `from` to `to`.
    pub fn edge_frequency(&self, from: usize, to: usize) -> f32 {
        self.nodes[from].frequency.min(self.nodes[to].frequency)
    }

    pub fn value_count(&self) -> usize {
        Value::UNDEFINED.index() + 1 + self.symbols.len()
    }

    pub fn fresh(&mut self) -> Value {
        self.symbols.push(None);
        Value(self.value_count() as u32 - 1)
    }

    /// The byte of an address that its flags select.
    pub fn intern(&mut self, address: Address) -> Value {
        let next = Value(self.value_count() as u32);
        *self.interned.entry(address).or_insert_with(|| {
            self.symbols.push(Some(address));
            next
        })
    }

    pub fn symbol(&self, value: Value) -> Option<Address> {
        self.symbols[value.index().checked_sub(Value::UNDEFINED.index() + 1)?]
    }

    /// The operand of an `ldi` that loads `value`.
    pub fn constant(&self, value: Value) -> Option<Operand> {
        value.number().map(|number| Operand::Imm(number.into())).or(self.symbol(value).map(Operand::Address))
    }

    /// Whether a step or a phi makes `value`.
    pub fn is_computed(&self, value: Value) -> bool {
        value > Value::UNDEFINED && self.symbol(value).is_none()
    }

    /// Replaces each value that is read by what `new` gives for it.
    pub fn rename(&mut self, mut new: impl FnMut(Value) -> Value) {
        let steps = self.nodes.iter_mut().flat_map(|node| &mut node.steps);
        for value in steps.flat_map(|step| &mut step.inputs).flat_map(Port::values_mut) {
            *value = new(*value);
        }
        self.rename_outside_steps(new);
    }

    /// The same for what phis, debug values and [words](Self::words) name.
    pub fn rename_outside_steps(&mut self, mut new: impl FnMut(Value) -> Value) {
        for node in &mut self.nodes {
            let ports = node.debug_values.iter_mut().flat_map(|debug_value| &mut debug_value.ports);
            let merged = node.phis.iter_mut().flat_map(|phi| &mut phi.inputs);
            for value in ports.flat_map(Port::values_mut).chain(merged) {
                *value = new(*value);
            }
        }
        for value in self.words.iter_mut().flatten() {
            *value = new(*value);
        }
    }

    /// Replaces each value that is read by the last of its chain of `replacements`.
    pub fn replace(&mut self, replacements: &HashMap<Value, Value>) {
        if !replacements.is_empty() {
            self.rename(|mut value| {
                while let Some(&next) = replacements.get(&value).filter(|&&next| next != value) {
                    value = next;
                }
                value
            });
        }
    }

    /// The phis of `to`, each with its input on the edge from `from`.
    pub fn phi_moves(&self, from: usize, to: usize) -> impl Iterator<Item = (Value, Value)> {
        let edge = self.nodes[to].edge_from(from);
        self.nodes[to].phis.iter().map(move |phi| (phi.result, phi.inputs[edge]))
    }
}
