//! Runs a function by its definitions, on the record of state that `harness.s` loads and saves.

use std::ops::Range;

use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Operand, RegOperand};
use mi_core::semantics::{Access, Builder, Expr, Float, Machine, Transfer, Value};
use mi_core::target::Target;
use mi_tests::numbers::Numbers;
use target_arm::{Arm, reg};

/// Where things are in a record. R0 to R9 come first.
pub const FLAGS: usize = 40;
pub const PREDICATE: usize = 44;
pub const VECTORS: usize = 48;
/// LR, which only the definitions keep here.
pub const COUNTER: usize = 112;
pub const MEMORY: usize = 128;

pub type Record = [u8; 256];

struct Cpu<'b> {
    numbers: &'b Numbers,
    record: Record,
    address: u32,
    jump: Option<Block>,
    has_returned: bool,
    /// The counter of rounds, and FPSCR.
    ghost: Option<Expr<'b>>,
    status: Expr<'b>,
    /// A register to set once the instruction is done.
    pending: Option<(RegOperand, Expr<'b>)>,
    /// Whether it has met floating point on which CPUs differ.
    is_unsure: bool,
}

impl<'b> Cpu<'b> {
    fn place(reg: Reg) -> Range<usize> {
        let name = Arm.tables().register_name(reg);
        let (start, size) = match (reg, &name[..1]) {
            (reg::VPR, _) => return PREDICATE..PREDICATE + 4,
            (reg::LR, _) => return COUNTER..COUNTER + 4,
            (reg::R12, _) => return COUNTER + 4..COUNTER + 8,
            (reg::SP, _) => return COUNTER + 8..COUNTER + 12,
            (_, "r") => (0, 4),
            (_, "s") => (VECTORS, 4),
            (_, "d") => (VECTORS, 8),
            _ => (VECTORS, 16),
        };
        let start = start + size * name[1..].parse::<usize>().unwrap();
        start..start + size
    }

    /// The vectors of a tuple such as `q0_q1`.
    fn members(tuple: RegOperand) -> impl Iterator<Item = Range<usize>> {
        let names = Arm.tables().register_name(tuple.reg).split('_');
        names.map(|name| Self::place(Arm.tables().find_register(name).unwrap()))
    }

    fn memory(&self, address: Expr, width: u32) -> Range<usize> {
        let start = self.numbers.get(address) as usize - self.address as usize;
        assert!(start >= MEMORY);
        start..start + width as usize / 8
    }

    fn get(&mut self, place: Range<usize>) -> Expr<'b> {
        let bits =
            self.record[place.clone()].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        self.constant(8 * place.len() as u32, bits)
    }

    fn set(&mut self, place: Range<usize>, value: Expr) {
        let bytes = self.numbers.get(value).to_le_bytes();
        self.record[place].copy_from_slice(&bytes[..value.width() as usize / 8]);
    }
}

impl<'b> Machine for Cpu<'b> {
    type Value = Expr<'b>;

    fn constant(&mut self, width: u32, bits: u128) -> Expr<'b> {
        Expr::new(self.numbers, self.numbers.constant(width, bits), width)
    }

    fn undefined(&mut self, _: u32) -> Expr<'b> {
        panic!("every register has a value")
    }

    fn symbol(&mut self, _: Operand, _: u32) -> Expr<'b> {
        panic!("no sequence names a symbol")
    }

    fn uninterpreted(&mut self, name: &'static str, _: &[Expr<'b>], _: u32) -> Expr<'b> {
        panic!("{name} cannot be computed")
    }

    fn float(&mut self, operation: Float, inputs: &[Expr<'b>], width: u32) -> Expr<'b> {
        let result = self.numbers.float(operation, inputs, width);
        self.is_unsure |= result.is_none();
        result.unwrap_or(self.numbers.expr(width, 0))
    }

    fn ghost(&mut self) -> Expr<'b> {
        self.ghost.unwrap()
    }

    fn set_ghost(&mut self, value: Expr<'b>) {
        self.ghost = Some(value);
    }

    fn invariant(&mut self, condition: Expr<'b>) {
        assert_eq!(self.numbers.get(condition), 1);
    }

    fn read(&mut self, operand: RegOperand) -> Expr<'b> {
        if operand.reg == reg::FPSCR_NZCV { self.status } else { self.get(Self::place(operand.reg)) }
    }

    fn write(&mut self, operand: RegOperand, value: Expr<'b>) {
        if operand.reg == reg::FPSCR_NZCV {
            self.status = value
        } else {
            self.set(Self::place(operand.reg), value)
        }
    }

    fn read_wide(&mut self, operand: RegOperand) -> Vec<Expr<'b>> {
        Self::members(operand).map(|place| self.get(place)).collect()
    }

    fn write_wide(&mut self, operand: RegOperand, pieces: &[Expr<'b>]) {
        for (place, &piece) in Self::members(operand).zip(pieces) {
            self.set(place, piece);
        }
    }

    fn flag(&mut self, flag: u32) -> Expr<'b> {
        self.get(FLAGS..FLAGS + 4).bit(28 + flag)
    }

    fn set_flag(&mut self, flag: u32, value: Expr<'b>) {
        let flags = self.get(FLAGS..FLAGS + 4).with_bits(28 + flag, value);
        self.set(FLAGS..FLAGS + 4, flags);
    }

    fn load(&mut self, _: Access, address: Expr<'b>, width: u32) -> Expr<'b> {
        self.get(self.memory(address, width))
    }

    fn store(&mut self, _: Access, address: Expr<'b>, value: Expr<'b>) {
        self.set(self.memory(address, value.width()), value);
    }

    fn event(&mut self, name: &'static str, _: &[Expr<'b>]) {
        panic!("no sequence does {name}")
    }

    fn transfer(&mut self, transfer: Transfer<Expr<'b>>) {
        self.jump = match transfer {
            Transfer::Jump(block) => Some(block),
            Transfer::Branch(taken, block) => (self.numbers.get(taken) == 1).then_some(block),
            Transfer::Repeat { condition, target, counter, next } if self.numbers.get(condition) == 1 => {
                self.pending = Some((counter, next));
                Some(target)
            }
            Transfer::Repeat { .. } => None,
            Transfer::Return => return self.has_returned = true,
            _ => panic!("no sequence calls"),
        };
    }
}

/// The record that `function` leaves, when the record lies at `address`, unless that depends on the CPU.
pub fn interpret(function: &Function, record: Record, address: u32) -> Option<Record> {
    let numbers = Numbers::default();
    let mut cpu = Cpu {
        numbers: &numbers,
        record,
        address,
        jump: None,
        has_returned: false,
        ghost: None,
        pending: None,
        status: numbers.expr(32, 0),
        is_unsure: false,
    };
    let mut next = function.entry();
    while let Some(block) = next {
        for inst in function.insts(block) {
            let guard = Arm.semantics().guard(&mut cpu, function, inst);
            let runs = cpu.jump.is_none() && guard.is_none_or(|condition| numbers.get(condition) == 1);
            if runs && Arm.semantics().execute(&mut cpu, function, inst).is_none() {
                panic!("`{}` has no definition", function.display_inst(inst));
            }
            if let Some((counter, next)) = cpu.pending.take() {
                cpu.write(counter, next);
            }
            if cpu.has_returned {
                return (!cpu.is_unsure).then_some(cpu.record);
            }
        }
        next = cpu.jump.take().or(function.next_block(block));
    }
    (!cpu.is_unsure).then_some(cpu.record)
}
