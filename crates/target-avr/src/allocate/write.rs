//! From placed steps back to machine instructions.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use hashbrown::HashMap;
use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{
    Cursor, Function, Inst, MemFlags, MemOperand, Operand, Position, RegFlags, RegOperand, StackSlot,
};
use smallvec::{SmallVec, smallvec};

use super::flow::split_edge;
use super::moves::{Line, Location};
use super::place::{Lines, Placed, immediate_form};
use super::registers::{Roles, UPPER, byte, has, members, pair};
use super::ssa::{Graph, Op, Place, Port, Step, Value};
use super::sweep::written_flags;
use super::webs::Web;
use crate::device::Device;
use crate::op::*;
use crate::reg;

type Operands = SmallVec<[Operand; 4]>;

/// Replaces the code of `function`. `slots` has a stack object for each web that is stored.
pub fn write(function: &mut Function, graph: &Graph, placed: Placed, slots: &HashMap<Web, StackSlot>) {
    let mut is_kept = vec![false; function.inst_limit()];
    graph
        .nodes
        .iter()
        .flat_map(|node| &node.branches)
        .for_each(|inst| is_kept[inst.as_u32() as usize] = true);
    let old: Vec<Inst> = function.all_insts().collect();
    let roles = Roles::of(function);
    let mut writer = Writer { function, graph, slots, roles, is_kept };
    for (node, lines) in graph.nodes.iter().zip(placed.code) {
        let position =
            node.branches.first().map_or(Position::End(node.block), |&branch| Position::Before(branch));
        writer.write_lines(position, lines);
    }
    let is_kept = std::mem::take(&mut writer.is_kept);
    for (from, to, lines) in placed.edges {
        let between = split_edge(writer.function, graph.nodes[from].block, graph.nodes[to].block);
        writer.write_lines(writer.function.before_terminators(between), lines);
    }
    old.into_iter()
        .filter(|inst| !is_kept[inst.as_u32() as usize])
        .for_each(|inst| function.remove_inst(inst));
}

struct Writer<'f> {
    function: &'f mut Function,
    graph: &'f Graph,
    slots: &'f HashMap<Web, StackSlot>,
    roles: Roles,
    /// By old instruction.
    is_kept: Vec<bool>,
}

fn def(number: u8) -> Operand {
    RegOperand::def(byte(number)).into()
}

fn read(number: u8) -> Operand {
    RegOperand::read(byte(number)).into()
}

/// The operand that reads a placed port.
fn reading(port: &Port) -> RegOperand {
    let first = port.fixed().expect("a placed port");
    let is_undefined = port.values().iter().all(|&value| value == Value::UNDEFINED);
    RegOperand::read(if port.values().len() == 1 { byte(first) } else { pair(first) })
        .with_if(RegFlags::UNDEF, is_undefined)
}

impl Writer<'_> {
    fn write_lines(&mut self, position: Position, lines: Lines) {
        for (line, origin) in lines {
            let (opcode, operands): (Opcode, Operands) = match &line {
                Line::Step(step) if matches!(step.op, Op::Entry | Op::Hold) => continue,
                Line::Step(step) if step.op == Op::Kept => {
                    self.keep(position, step);
                    continue;
                }
                Line::Note(changes) => {
                    let mut operands = self.function.operands(origin.expect("a debug instruction")).to_vec();
                    for &(index, location) in changes {
                        match location {
                            Location::Register(number) => operands[index] = read(number),
                            Location::Constant(operand) => operands[index] = operand,
                            Location::Slot(web) if self.slots.contains_key(&web) => {
                                (operands[0], operands[1]) =
                                    (Operand::Stack(self.slots[&web]), Operand::Imm(0));
                            }
                            _ => operands[index] = RegOperand::read(Reg::NONE).into(),
                        }
                    }
                    (origin.map_or(DBG_VALUE, |inst| self.function.opcode(inst)), operands.into())
                }
                Line::Step(step) => self.step(step),
                &Line::Move(to, from) => self.transfer(to, from),
                &Line::MoveWord(to, from) => (
                    MOVWRdRr,
                    smallvec![RegOperand::def(pair(to)).into(), RegOperand::read(pair(from)).into()],
                ),
                // It may stand between an `add` and its `adc`, so it passes the carry on.
                Line::ClearZero => {
                    let flags = RegOperand::read(reg::SREG).with(RegFlags::IMPLICIT).into();
                    (
                        EORRdRr,
                        smallvec![def(self.roles.zero), read(self.roles.zero), read(self.roles.zero), flags],
                    )
                }
            };
            let mut cursor = Cursor::at(self.function, position);
            cursor = if let Some(origin) = origin { cursor.located_like(origin) } else { cursor };
            let inst = cursor.build(opcode).operands(operands).finish();
            // Operands know SREG only as a whole, so a step that lets some flags through must read it.
            if let Line::Step(step) = &line
                && step.live_flags & !written_flags(step, self.function) != 0
                && self.function.writes_reg(inst, reg::SREG)
            {
                self.function.push_operand(inst, RegOperand::read(reg::SREG).with(RegFlags::IMPLICIT));
            }
            match line {
                Line::Step(Step { op: Op::Load(_) | Op::Store(_), origin, .. })
                    if !self.function.memory(origin).is_empty() =>
                {
                    self.function.share_memory(inst, origin);
                }
                Line::Move(_, Location::Slot(_)) => self.describe_access(inst, MemFlags::LOAD, "(load (s8))"),
                Line::Move(Location::Slot(_), _) => {
                    self.describe_access(inst, MemFlags::STORE, "(store (s8))")
                }
                _ => {}
            }
        }
    }

    /// Without a description, an access counts as volatile.
    fn describe_access(&mut self, inst: Inst, flags: MemFlags, text: &str) {
        let payload = self.function.intern(text, 0);
        self.function.set_memory(inst, &[MemOperand::new(flags, payload)]);
    }

    fn keep(&mut self, position: Position, step: &Step) {
        self.is_kept[step.origin.as_u32() as usize] = true;
        self.function.move_inst(step.origin, position);
        for port in step.inputs.iter().chain(&step.outputs) {
            if let Some(index) = port.operand.map(usize::from) {
                let flags =
                    self.function.reg_operand(step.origin, index).map_or(RegFlags::empty(), |own| own.flags);
                self.function.set_operand(
                    step.origin,
                    index,
                    reading(port).without(RegFlags::UNDEF).with(flags),
                );
            }
        }
        for port in step.inputs.iter().filter(|port| port.is_overwritten) {
            for reg in members(port.span(port.fixed().expect("a placed port"))).map(byte) {
                if !self.function.writes_reg(step.origin, reg) {
                    self.function.push_operand(step.origin, RegOperand::def(reg).with(RegFlags::IMPLICIT));
                }
            }
        }
        for (index, _) in self.function.reg_operands(step.origin).collect::<Vec<_>>() {
            self.function.set_reg_flags(step.origin, index, RegFlags::KILL, false);
        }
    }

    fn transfer(&self, to: Location, from: Location) -> (Opcode, Operands) {
        let slot = |web: Web| Operand::Stack(self.slots[&web]);
        match (to, from) {
            (Location::Register(to), Location::Register(from)) => (MOVRdRr, smallvec![def(to), read(from)]),
            (Location::Register(to), Location::Constant(constant)) => (LDIRdK, smallvec![def(to), constant]),
            (Location::Register(to), Location::Slot(web)) => {
                (LDDRdPtrQ, smallvec![def(to), slot(web), 0.into()])
            }
            (Location::Register(to), Location::Stack) => (POPRd, smallvec![def(to)]),
            (Location::Slot(web), Location::Register(from)) => {
                (STDPtrQRr, smallvec![slot(web), 0.into(), read(from)])
            }
            (Location::Stack, Location::Register(from)) => (PUSHRr, smallvec![read(from)]),
            _ => unreachable!("a move has a register on one side"),
        }
    }

    fn step(&self, step: &Step) -> (Opcode, Operands) {
        let inputs: Operands = step.inputs.iter().map(|port| reading(port).into()).collect();
        let outputs: Operands =
            step.outputs.iter().map(|port| RegOperand::def(reading(port).reg).into()).collect();
        let all = |more: &[Operand]| outputs.iter().chain(&inputs).chain(more).copied().collect::<Operands>();
        let constant = |value: Value| self.graph.constant(value).expect("a constant");
        let stack_pointer = RegOperand::read(reg::SP);
        // The form with a constant does not need the zero register, and may become `sbiw`.
        if let (Some(opcode), [a, b]) = (immediate_form(step.op), &step.inputs[..])
            && b.value() == Value::ZERO
            && a.fixed().is_some_and(|number| has(UPPER, number))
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
            Op::Multiply(opcode) => (opcode, inputs),
            Op::StoreBit(bit) => (BST, all(&[i64::from(bit).into()])),
            Op::LoadBit(bit) => (BLD, all(&[i64::from(bit).into()])),
            Op::Load(place) => self.load(place, &outputs, inputs.first().copied()),
            Op::Store(place) => self.store(place, &inputs, outputs.first().copied()),
            Op::Address(slot, offset) => (FRMIDX, all(&[Operand::Stack(slot), offset.into()])),
            Op::Push => (PUSHRr, inputs),
            Op::Release(count) => (ADJCALLSTACKUP, smallvec![count.into(), 0.into()]),
            Op::ReadStack => (SPREAD, all(&[stack_pointer.into()])),
            Op::WriteStack => (SPWRITE, smallvec![stack_pointer.with(RegFlags::DEF).into(), inputs[0]]),
            Op::Entry | Op::Hold | Op::Kept => unreachable!("these make no new instruction"),
        }
    }

    fn load(&self, place: Place, outputs: &[Operand], pointer: Option<Operand>) -> (Opcode, Operands) {
        let (moved, pointer) = (outputs[0], pointer.unwrap_or(0.into()));
        let (opcode, rest): (Opcode, &[Operand]) = match place {
            Place::Pointer(0) => (LDRdPtr, &[pointer]),
            Place::Pointer(offset) => (LDDRdPtrQ, &[pointer, offset.into()]),
            Place::Ascending => (LDRdPtrPi, &[moved, pointer]),
            Place::Descending => (LDRdPtrPd, &[moved, pointer]),
            Place::Frame(slot, offset) => (LDDRdPtrQ, &[Operand::Stack(slot), offset.into()]),
            Place::Absolute(address) => (if self.is_reduced() { LDSRdKTiny } else { LDSRdK }, &[address]),
            Place::Io(port) => (INRdA, &[port.into()]),
            Place::Flash => (LPMRdZ, &[pointer]),
            Place::FlashAscending => (LPMRdZPi, &[pointer]),
        };
        (opcode, outputs.last().into_iter().chain(rest).copied().collect())
    }

    fn store(&self, place: Place, inputs: &[Operand], moved: Option<Operand>) -> (Opcode, Operands) {
        let (pointer, value, moved) = (inputs[0], inputs[inputs.len() - 1], moved.unwrap_or(0.into()));
        match place {
            Place::Pointer(0) => (STPtrRr, smallvec![pointer, value]),
            Place::Pointer(offset) => (STDPtrQRr, smallvec![pointer, offset.into(), value]),
            Place::Ascending => (STPtrPiRr, smallvec![moved, pointer, value, 1.into()]),
            Place::Descending => (STPtrPdRr, smallvec![moved, pointer, value, (-1).into()]),
            Place::Frame(slot, offset) => (STDPtrQRr, smallvec![Operand::Stack(slot), offset.into(), value]),
            Place::Absolute(address) => {
                (if self.is_reduced() { STSKRrTiny } else { STSKRr }, smallvec![address, value])
            }
            Place::Io(port) => (OUTARr, smallvec![port.into(), value]),
            Place::Flash | Place::FlashAscending => unreachable!("program memory is not written"),
        }
    }

    fn is_reduced(&self) -> bool {
        Device(self.function.subtarget()).is_reduced()
    }
}
