//! Runs instructions by their definitions, on the state that `harness.s` loads and saves.

use std::ops::Range;

use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Access, Expr, Float, Machine, Transfer, Value};
use mi_core::target::Target;
use mi_tests::numbers::Numbers;
use target_aarch64::AArch64;

/// X0 to X9, the flags, P0 to P3, Z0 to Z3, and memory. Vectors and predicates have room for 512 bits.
pub type State = [u8; 1024];
pub const INDEX: usize = 72;
pub const FLAGS: usize = 80;
pub const PREDICATES: usize = 96;
pub const VECTORS: usize = 128;
/// Z3, which often holds indices for gathers.
pub const INDICES: Range<usize> = 320..MEMORY;
pub const MEMORY: usize = 384;

/// Where the linker puts the state, as the symbol `state`. Both parts of the address are worth testing.
pub const ADDRESS: u64 = 0x100_0020;

/// What an instruction did.
pub struct Step {
    pub state: State,
    /// Whether it is a branch, and was taken.
    pub jumped: Option<bool>,
    /// Whether it has computed something that the definitions leave open, such as a NaN.
    pub is_open: bool,
}

/// Runs `inst`, unless it has no definition or reaches outside the state's memory.
pub fn step(function: &Function, inst: Inst, state: State) -> Option<Step> {
    let numbers = Numbers::default();
    let scale = function.vector_scale()? as usize;
    let mut cpu =
        Cpu { numbers: &numbers, scale, step: Step { state, jumped: None, is_open: false }, faulted: false };
    AArch64.semantics().execute(&mut cpu, function, inst)?;
    (!cpu.faulted).then_some(cpu.step)
}

struct Cpu<'b> {
    numbers: &'b Numbers,
    scale: usize,
    step: Step,
    faulted: bool,
}

/// The bytes of the state that hold `reg`, and for a zero register only their number.
fn place(reg: Reg, scale: usize) -> Range<usize> {
    let tables = AArch64.tables();
    let (start, stride, size) = match &tables.register_name(reg)[..1] {
        "w" => (0, 8, 4),
        "x" => (0, 8, 8),
        "p" => (PREDICATES, 8, 2 * scale),
        "z" => (VECTORS, 64, 16 * scale),
        letter => (VECTORS, 64, 1 << "bhsdq".find(letter).unwrap()),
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
        self.number(&self.step.state[place])
    }

    fn number(&self, bytes: &[u8]) -> Expr<'b> {
        self.numbers
            .expr(8 * bytes.len() as u32, bytes.iter().rfold(0, |high, &byte| high << 8 | u128::from(byte)))
    }

    fn put(&mut self, place: Range<usize>, value: Expr<'b>) {
        assert_eq!(value.width() as usize, 8 * place.len());
        self.step.state[place.clone()].copy_from_slice(&self.numbers.get(value).to_le_bytes()[..place.len()]);
    }

    fn clear_above(&mut self, reg: Reg) {
        let Range { start, end } = place(reg, self.scale);
        if start >= VECTORS {
            self.step.state[end..start + 16 * self.scale].fill(0);
        }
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
        self.step.is_open |= result.is_none();
        result.unwrap_or(self.numbers.expr(width, 0))
    }

    fn read_wide(&mut self, operand: RegOperand) -> Vec<Expr<'b>> {
        let bytes: Vec<u8> =
            members(operand.reg).flat_map(|reg| &self.step.state[place(reg, self.scale)]).copied().collect();
        bytes.chunks(16).map(|piece| self.number(piece)).collect()
    }

    fn write_wide(&mut self, operand: RegOperand, pieces: &[Expr<'b>]) {
        let numbers = self.numbers;
        let mut bytes = pieces
            .iter()
            .flat_map(|&it| numbers.get(it).to_le_bytes().into_iter().take(it.width() as usize / 8));
        for reg in members(operand.reg) {
            for (byte, value) in place(reg, self.scale).zip(&mut bytes) {
                self.step.state[byte] = value;
            }
            self.clear_above(reg);
        }
    }

    fn constant(&mut self, width: u32, bits: u128) -> Expr<'b> {
        self.numbers.expr(width, bits)
    }

    fn undefined(&mut self, _width: u32) -> Expr<'b> {
        panic!("no definition of a real instruction leaves bits undefined");
    }

    fn symbol(&mut self, operand: Operand, width: u32) -> Expr<'b> {
        let Operand::Address(address) = operand else { panic!("there is no stack frame") };
        self.constant(width, ADDRESS.wrapping_add_signed(address.offset).into())
    }

    /// There is no value to compare.
    fn uninterpreted(&mut self, _name: &'static str, _inputs: &[Expr<'b>], width: u32) -> Expr<'b> {
        self.step.is_open = true;
        self.constant(width, 0)
    }

    fn read(&mut self, operand: RegOperand) -> Expr<'b> {
        let value = self.fetch(place(operand.reg, self.scale));
        if AArch64.tables().is_constant(operand.reg) { value.like(0) } else { value }
    }

    fn write(&mut self, operand: RegOperand, value: Expr<'b>) {
        if !AArch64.tables().is_constant(operand.reg) {
            self.put(place(operand.reg, self.scale), value);
            self.clear_above(operand.reg);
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
