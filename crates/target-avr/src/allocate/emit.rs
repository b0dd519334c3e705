//! From steps with registers back to machine instructions.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use hashbrown::HashMap;
use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{
    Cursor, Function, Inst, MemFlags, MemOperand, Operand, Position, RegFlags, RegOperand, StackSlot,
};
use smallvec::{SmallVec, smallvec};

use super::local::{Code, Lines};
use super::moves::{Line, Storage};
use super::webs::Web;
use crate::bytes::{Addressing, Graph, Op, Port, Step, Value, flags, split_edge};
use crate::isa::device::Device;
use crate::isa::{Byte, Regs, pair_register, register};
use crate::op::*;
use crate::reg;

type Operands = SmallVec<[Operand; 4]>;

/// As of `add`: a result, two inputs and the flags.
const USUAL_OPERANDS: usize = 4;

/// Replaces the code of `function`. `slots` has a stack object for each web that is stored.
pub fn emit(function: &mut Function, graph: &Graph, code: Code, slots: &HashMap<Web, StackSlot>) {
    let mut is_kept = vec![false; function.inst_limit()];
    for branch in graph.nodes.iter().flat_map(|node| &node.branches) {
        is_kept[branch.as_u32() as usize] = true;
    }
    let old: Vec<Inst> = function.all_insts().collect();
    let lines: usize = code.nodes.iter().map(Vec::len).sum();
    // The frame's code and the moves of pointers come on top.
    let lines = lines + lines / 4;
    function.reserve(lines, USUAL_OPERANDS * lines);
    let [reload, spill] = [(MemFlags::LOAD, "(load (s8))"), (MemFlags::STORE, "(store (s8))")]
        .map(|(flags, text)| MemOperand::new(flags, function.intern(text, 0)));
    let mut writer = Writer { function, graph, steps: &code.steps, slots, is_kept, reload, spill };
    for (node, lines) in graph.nodes.iter().zip(code.nodes) {
        let position =
            node.branches.first().map_or(Position::End(node.block), |&branch| Position::Before(branch));
        writer.write_lines(position, lines);
    }
    for (from, to, lines) in code.edges {
        let between = split_edge(writer.function, graph.nodes[from].block, graph.nodes[to].block);
        writer.write_lines(writer.function.before_terminators(between), lines);
    }
    for inst in old.into_iter().filter(|inst| !writer.is_kept[inst.as_u32() as usize]) {
        writer.function.remove_inst(inst);
    }
}

struct Writer<'f> {
    function: &'f mut Function,
    graph: &'f Graph,
    steps: &'f [Step],
    slots: &'f HashMap<Web, StackSlot>,
    /// By old instruction.
    is_kept: Vec<bool>,
    /// What describes the accesses to slots, which would otherwise count as volatile.
    reload: MemOperand,
    spill: MemOperand,
}

fn def(number: Byte) -> Operand {
    RegOperand::def(register(number)).into()
}

fn read(number: Byte) -> Operand {
    RegOperand::read(register(number)).into()
}

/// The operand that reads a port with its register.
fn reading(port: &Port) -> RegOperand {
    let first = port.fixed().expect("a port with its register");
    let is_undefined = port.values().iter().all(|&value| value == Value::UNDEFINED);
    RegOperand::read(if port.is_word() { pair_register(first) } else { register(first) })
        .with_if(RegFlags::UNDEF, is_undefined)
}

impl Writer<'_> {
    fn write_lines(&mut self, position: Position, lines: Lines) {
        let steps = self.steps;
        for (line, origin) in lines {
            let (opcode, operands): (Opcode, Operands) = match &line {
                &Line::Step(index) => match &steps[index] {
                    Step { op: Op::Entry | Op::Hold, .. } => continue,
                    step @ Step { op: Op::Kept, .. } => {
                        self.keep(position, step);
                        continue;
                    }
                    step => self.step(step),
                },
                Line::DebugValue(changes) => {
                    let mut operands = self.function.operands(origin.expect("a debug instruction")).to_vec();
                    for &(index, location) in changes {
                        match location {
                            Storage::Register(number) => operands[index] = read(number),
                            Storage::Constant(operand) => operands[index] = operand,
                            Storage::Slot(web) if self.slots.contains_key(&web) => {
                                (operands[0], operands[1]) =
                                    (Operand::Stack(self.slots[&web]), Operand::Imm(0));
                            }
                            _ => operands[index] = RegOperand::read(Reg::NONE).into(),
                        }
                    }
                    (origin.map_or(DBG_VALUE, |inst| self.function.opcode(inst)), operands.into())
                }
                &Line::Move(to, from) => self.transfer(to, from),
                &Line::MoveWord(to, from) => (
                    MOVWRdRr,
                    smallvec![
                        RegOperand::def(pair_register(to)).into(),
                        RegOperand::read(pair_register(from)).into()
                    ],
                ),
                // It may stand between an `add` and its `adc`, so it passes the carry on.
                Line::ClearZero => {
                    let flags = RegOperand::read(reg::SREG).with(RegFlags::IMPLICIT).into();
                    (EORRdRr, smallvec![def(1), read(1), read(1), flags])
                }
            };
            let mut cursor = Cursor::at(self.function, position);
            cursor = if let Some(origin) = origin { cursor.located_like(origin) } else { cursor };
            let inst = cursor.build(opcode).operands(operands.iter().copied()).finish();
            // Operands know SREG only as a whole, so a step that lets some flags through must read it.
            if let Line::Step(index) = line
                && let step = &steps[index]
                && !flags::written(step, self.function).contains(step.live_flags)
                && self.function.writes_reg(inst, reg::SREG)
            {
                self.function.push_operand(inst, RegOperand::read(reg::SREG).with(RegFlags::IMPLICIT));
            }
            match line {
                Line::Step(index)
                    if let Step { op: Op::Load(_) | Op::Store(_), origin, .. } = steps[index]
                        && !self.function.memory(origin).is_empty() =>
                {
                    self.function.share_memory(inst, origin);
                }
                Line::Move(_, Storage::Slot(_)) => self.function.set_memory(inst, &[self.reload]),
                Line::Move(Storage::Slot(_), _) => self.function.set_memory(inst, &[self.spill]),
                _ => {}
            }
        }
    }

    fn keep(&mut self, position: Position, step: &Step) {
        self.is_kept[step.origin.as_u32() as usize] = true;
        self.function.move_inst(step.origin, position);
        for port in step.inputs.iter().chain(&step.outputs) {
            if let Some(index) = port.operand.map(usize::from) {
                let flags = self
                    .function
                    .reg_operand(step.origin, index)
                    .map_or(RegFlags::empty(), |operand| operand.flags);
                self.function.set_operand(
                    step.origin,
                    index,
                    reading(port).without(RegFlags::UNDEF).with(flags),
                );
            }
        }
        for port in step.inputs.iter().filter(|port| port.is_overwritten) {
            for reg in port.fixed_span().bytes().map(register) {
                if !self.function.writes_reg(step.origin, reg) {
                    self.function.push_operand(step.origin, RegOperand::def(reg).with(RegFlags::IMPLICIT));
                }
            }
        }
        for (index, _) in self.function.reg_operands(step.origin).collect::<Vec<_>>() {
            self.function.set_reg_flags(step.origin, index, RegFlags::KILL, false);
        }
    }

    fn transfer(&self, to: Storage, from: Storage) -> (Opcode, Operands) {
        let slot = |web: Web| Operand::Stack(self.slots[&web]);
        match (to, from) {
            (Storage::Register(to), Storage::Register(from)) => (MOVRdRr, smallvec![def(to), read(from)]),
            (Storage::Register(to), Storage::Constant(constant)) => (LDIRdK, smallvec![def(to), constant]),
            (Storage::Register(to), Storage::Slot(web)) => {
                (LDDRdPtrQ, smallvec![def(to), slot(web), 0.into()])
            }
            (Storage::Register(to), Storage::Stack) => (POPRd, smallvec![def(to)]),
            (Storage::Slot(web), Storage::Register(from)) => {
                (STDPtrQRr, smallvec![slot(web), 0.into(), read(from)])
            }
            (Storage::Stack, Storage::Register(from)) => (PUSHRr, smallvec![read(from)]),
            _ => unreachable!("a move has a register on one side"),
        }
    }

    fn step(&self, step: &Step) -> (Opcode, Operands) {
        let mut ports = Operands::new();
        for port in &step.outputs {
            ports.push(RegOperand::def(reading(port).reg).into());
        }
        for port in &step.inputs {
            ports.push(reading(port).into());
        }
        let (outputs, inputs) = ports.split_at(step.outputs.len());
        let all = |more: &[Operand]| {
            let mut operands = Operands::from_slice(&ports);
            operands.extend_from_slice(more);
            operands
        };
        let constant = |value: Value| self.graph.constant(value).expect("a constant");
        let stack_pointer = RegOperand::read(reg::SP);
        // The form with a constant does not need the zero register, and may become `sbiw`.
        if let (Some(opcode), [a, b]) = (step.op.immediate_form(), &step.inputs[..])
            && b.value() == Value::ZERO
            && a.fixed().is_some_and(|number| Regs::UPPER.has(number))
        {
            return (opcode, outputs.iter().copied().chain([inputs[0], 0.into()]).collect());
        }
        match step.op {
            Op::Binary(opcode) | Op::Compare(opcode) | Op::Unary(opcode) => (opcode, all(&[])),
            Op::Immediate(opcode, value) => (opcode, all(&[constant(value)])),
            Op::Test => (
                ANDRdRr,
                smallvec![RegOperand::def(reading(&step.inputs[0]).reg).into(), inputs[0], inputs[0]],
            ),
            Op::Borrow => {
                let any = reading(&step.outputs[0]).with(RegFlags::UNDEF).into();
                (SBCRdRr, all(&[any, any]))
            }
            Op::Sign => (ASRBNRd, all(&[7.into()])),
            Op::Multiply(opcode) => (opcode, Operands::from_slice(inputs)),
            Op::StoreBit(bit) => (BST, all(&[i64::from(bit).into()])),
            Op::LoadBit(bit) => (BLD, all(&[i64::from(bit).into()])),
            Op::Load(addressing) => self.load(addressing, outputs, inputs.first().copied()),
            Op::Store(addressing) => self.store(addressing, inputs, outputs.first().copied()),
            Op::Address(slot, offset) => (FRMIDX, all(&[Operand::Stack(slot), offset.into()])),
            Op::Push => (PUSHRr, all(&[])),
            Op::Release(count) => (ADJCALLSTACKUP, smallvec![count.into(), 0.into()]),
            Op::ReadStack => (SPREAD, all(&[stack_pointer.into()])),
            Op::WriteStack => (SPWRITE, smallvec![stack_pointer.with(RegFlags::DEF).into(), inputs[0]]),
            Op::Entry | Op::Hold | Op::Kept => unreachable!("these make no new instruction"),
        }
    }

    fn load(
        &self,
        addressing: Addressing,
        outputs: &[Operand],
        pointer: Option<Operand>,
    ) -> (Opcode, Operands) {
        let (moved, pointer) = (outputs[0], pointer.unwrap_or(0.into()));
        let (opcode, rest): (Opcode, &[Operand]) = match addressing {
            Addressing::Pointer(0) => (LDRdPtr, &[pointer]),
            Addressing::Pointer(offset) => (LDDRdPtrQ, &[pointer, offset.into()]),
            Addressing::Ascending => (LDRdPtrPi, &[moved, pointer]),
            Addressing::Descending => (LDRdPtrPd, &[moved, pointer]),
            Addressing::Frame(slot, offset) => (LDDRdPtrQ, &[Operand::Stack(slot), offset.into()]),
            Addressing::Absolute(address) => {
                (if self.is_reduced() { LDSRdKTiny } else { LDSRdK }, &[address])
            }
            Addressing::Io(port) => (INRdA, &[port.into()]),
            Addressing::Flash => (LPMRdZ, &[pointer]),
            Addressing::FlashAscending => (LPMRdZPi, &[pointer]),
        };
        (opcode, outputs.last().into_iter().chain(rest).copied().collect())
    }

    fn store(
        &self,
        addressing: Addressing,
        inputs: &[Operand],
        moved: Option<Operand>,
    ) -> (Opcode, Operands) {
        let (pointer, value, moved) = (inputs[0], inputs[inputs.len() - 1], moved.unwrap_or(0.into()));
        match addressing {
            Addressing::Pointer(0) => (STPtrRr, smallvec![pointer, value]),
            Addressing::Pointer(offset) => (STDPtrQRr, smallvec![pointer, offset.into(), value]),
            Addressing::Ascending => (STPtrPiRr, smallvec![moved, pointer, value, 1.into()]),
            Addressing::Descending => (STPtrPdRr, smallvec![moved, pointer, value, (-1).into()]),
            Addressing::Frame(slot, offset) => {
                (STDPtrQRr, smallvec![Operand::Stack(slot), offset.into(), value])
            }
            Addressing::Absolute(address) => {
                (if self.is_reduced() { STSKRrTiny } else { STSKRr }, smallvec![address, value])
            }
            Addressing::Io(port) => (OUTARr, smallvec![port.into(), value]),
            Addressing::Flash | Addressing::FlashAscending => unreachable!("program memory is not written"),
        }
    }

    fn is_reduced(&self) -> bool {
        Device(self.function.subtarget()).is_reduced()
    }
}
