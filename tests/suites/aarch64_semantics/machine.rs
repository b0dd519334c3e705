//! Runs instructions by their definitions, on the state that `harness.s` loads and saves.

use std::ops::Range;

use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Access, Expr, Float, Machine, Transfer, Value, lanes};
use mi_core::target::Target;
use mi_tests::numbers::Numbers;
use target_aarch64::AArch64;

/// X0 to X9, the flags, Q0 to Q3, and memory.
pub type State = [u8; 512];
pub const INDEX: usize = 72;
pub const FLAGS: usize = 80;
const VECTORS: usize = 96;
pub const MEMORY: usize = 160;

/// Where the linker puts the state, as the symbol `state`. Both parts of the address are worth testing.
pub const ADDRESS: u64 = 0x100_0020;

/// What an instruction did.
pub struct Step {
    pub state: State,
    /// Whether it is a branch, and was taken.
    pub jumped: Option<bool>,
}

/// Runs `inst`, unless it has no definition or reaches outside the state's memory.
pub fn step(function: &Function, inst: Inst, state: State) -> Option<Step> {
    let numbers = Numbers::default();
    let mut cpu = Cpu { numbers: &numbers, step: Step { state, jumped: None }, faulted: false };
    AArch64.semantics().execute(&mut cpu, function, inst)?;
    (!cpu.faulted).then_some(cpu.step)
}

struct Cpu<'b> {
    numbers: &'b Numbers,
    step: Step,
    faulted: bool,
}

/// The bytes of the state that hold `reg`, and for a zero register only their number.
fn place(reg: Reg) -> Range<usize> {
    let tables = AArch64.tables();
    let (start, stride, size) = match &tables.register_name(reg)[..1] {
        "w" => (0, 8, 4),
        "x" => (0, 8, 8),
        letter => (VECTORS, 16, 1 << "bhsdq".find(letter).unwrap()),
    };
    let start = start + stride * usize::from(tables.encoding(reg));
    start..start + size
}

/// The registers of a tuple such as `$q0_q1`.
fn members(tuple: Reg) -> impl Iterator<Item = Reg> {
    let tables = AArch64.tables();
    tables.register_name(tuple).split('_').map(|name| tables.find_register(name).unwrap())
}

impl<'b> Cpu<'b> {
    fn fetch(&self, place: Range<usize>) -> Expr<'b> {
        let bytes = &self.step.state[place];
        self.numbers
            .expr(8 * bytes.len() as u32, bytes.iter().rfold(0, |high, &byte| high << 8 | u128::from(byte)))
    }

    fn put(&mut self, place: Range<usize>, value: Expr<'b>) {
        assert_eq!(value.width() as usize, 8 * place.len());
        self.step.state[place.clone()].copy_from_slice(&self.numbers.get(value).to_le_bytes()[..place.len()]);
    }

    fn memory(&mut self, address: Expr<'b>, width: u32) -> Range<usize> {
        let (offset, size) =
            ((self.numbers.get(address) as u64).wrapping_sub(ADDRESS) as usize, width as usize / 8);
        self.faulted |= !(MEMORY..=size_of::<State>() - size).contains(&offset);
        if self.faulted { 0..size } else { offset..offset + size }
    }
}

impl<'b> Machine for Cpu<'b> {
    type Value = Expr<'b>;

    fn float(&mut self, operation: Float, inputs: &[Expr<'b>], width: u32) -> Expr<'b> {
        let result = self.numbers.float(operation, inputs, width);
        self.faulted |= result.is_none();
        result.unwrap_or(self.numbers.expr(width, 0))
    }

    fn read_wide(&mut self, operand: RegOperand) -> Vec<Expr<'b>> {
        let members: Vec<Expr> = members(operand.reg).map(|reg| self.read(RegOperand::read(reg))).collect();
        let per_piece = (128 / members[0].width()) as usize;
        members.chunks(per_piece).filter_map(|piece| lanes::join(piece.iter().copied())).collect()
    }

    fn write_wide(&mut self, operand: RegOperand, pieces: &[Expr<'b>]) {
        let width = 8 * place(members(operand.reg).next().unwrap()).len() as u32;
        for (reg, value) in
            members(operand.reg).zip(pieces.iter().flat_map(|&piece| lanes::split(piece, width)))
        {
            let start = place(reg).start;
            self.put(start..start + 16, value.zero_extend(128));
        }
    }

    fn constant(&mut self, width: u32, bits: u128) -> Expr<'b> {
        self.numbers.expr(width, bits)
    }

    fn undefined(&mut self, _width: u32) -> Expr<'b> {
        panic!("no definition leaves bits undefined");
    }

    fn symbol(&mut self, operand: Operand, width: u32) -> Expr<'b> {
        let Operand::Address(address) = operand else { panic!("there is no stack frame") };
        self.constant(width, ADDRESS.wrapping_add_signed(address.offset).into())
    }

    /// There is no value to compare.
    fn uninterpreted(&mut self, _name: &'static str, _inputs: &[Expr<'b>], width: u32) -> Expr<'b> {
        self.faulted = true;
        self.constant(width, 0)
    }

    fn read(&mut self, operand: RegOperand) -> Expr<'b> {
        let value = self.fetch(place(operand.reg));
        if AArch64.tables().is_constant(operand.reg) { value.like(0) } else { value }
    }

    fn write(&mut self, operand: RegOperand, value: Expr<'b>) {
        if !AArch64.tables().is_constant(operand.reg) {
            self.put(place(operand.reg), value);
        }
    }

    fn flag(&mut self, flag: u32) -> Expr<'b> {
        self.fetch(FLAGS..FLAGS + 1).bit(flag)
    }

    fn set_flag(&mut self, flag: u32, value: Expr<'b>) {
        self.put(FLAGS..FLAGS + 1, self.fetch(FLAGS..FLAGS + 1).with_bits(flag, value));
    }

    fn load(&mut self, _access: Access, address: Expr<'b>, width: u32) -> Expr<'b> {
        let place = self.memory(address, width);
        self.fetch(place)
    }

    fn store(&mut self, _access: Access, address: Expr<'b>, value: Expr<'b>) {
        let place = self.memory(address, value.width());
        self.put(place, value);
    }

    fn event(&mut self, name: &'static str, _inputs: &[Expr<'b>]) {
        panic!("{name} cannot be run");
    }

    fn transfer(&mut self, transfer: Transfer<Expr<'b>>) {
        self.step.jumped = Some(match transfer {
            Transfer::Jump(_) => true,
            Transfer::Branch(condition, _) => self.numbers.get(condition) == 1,
            // A sequence that left its function could not be compared.
            _ => return self.faulted = true,
        });
    }
}
