//! The core: registers, memory and the program counter. What an instruction does comes from `target-avr`.

use std::collections::HashMap;

use target_avr::machine_code::{
    Asm, Byte, Constant, Flow, Instruction, Location, X, Y, Z, flag, places_of, port,
};
use target_avr::mi_core::ir::RegOperand;
use target_avr::mi_core::semantics::{Access, Bits, Machine, Transfer, Value};

use super::input::mix;
use crate::Image;

/// The places of SPL and SPH.
const STACK_POINTER: usize = 40;

/// All that lies outside the core and its memories.
pub trait Peripherals {
    fn read(&mut self, address: u32) -> u8;
    fn write(&mut self, address: u32, value: u8);
    /// The core has run `wdr`, `sleep` or `spm`.
    fn signal(&mut self, name: &'static str);
    /// What `lpm` reads, if that is a fuse or a signature and not flash.
    fn fuse(&mut self) -> Option<u8>;
}

/// What tells one moment of a program from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub pc: u32,
    /// The registers, and from [`STACK_POINTER`] on the stack pointer.
    places: [u8; STACK_POINTER + 2],
    status: u8,
    memory_hash: u64,
}

pub struct Cpu<'i, P> {
    image: &'i Image,
    pub peripherals: P,
    pub state: State,
    pub cycles: u64,
    /// Data space, by address. It holds the RAM, and the registers that select banks.
    memory: Vec<u8>,
    /// The banks above the first.
    far_memory: HashMap<u32, u8>,
    /// The ports that select banks, as one bit for each address in I/O space.
    bank_ports: u64,
    io_base: u32,
    /// The bank of the data access that is under way.
    bank: u8,
    /// Whether the branch or the skip that is under way is taken.
    is_taken: bool,
}

impl<'i, P: Peripherals> Cpu<'i, P> {
    /// The core after a reset, with `filler` in each register and each byte of RAM.
    pub fn new(image: &'i Image, peripherals: P, filler: u8) -> Self {
        let device = image.core.device();
        let mut bank_ports = 0;
        for (port, exists) in [
            (port::RAMPD, device.has_rampd()),
            (port::RAMPX, device.has_rampd()),
            (port::RAMPY, device.has_rampd()),
            (port::RAMPZ, device.reads_flash(true)),
            (port::EIND, device.has_wide_program_counter()),
        ] {
            bank_ports |= u64::from(exists) << port;
        }
        let mut memory = vec![0; 0x1_0000];
        memory[image.ram.start as usize..].fill(filler);
        let state = State { pc: image.start, places: [filler; _], status: 0, memory_hash: 0 };
        let (io_base, far_memory) = (device.io_base() as u32, HashMap::new());
        let mut cpu = Self {
            image,
            peripherals,
            state,
            cycles: 0,
            memory,
            far_memory,
            bank_ports,
            io_base,
            bank: 0,
            is_taken: false,
        };
        cpu.set_stack_pointer(image.ram.end.wrapping_sub(1) as u16);
        cpu
    }

    /// The word in the registers from `low` up.
    pub fn word(&self, low: Byte) -> u16 {
        u16::from_le_bytes([self.state.places[usize::from(low)], self.state.places[usize::from(low) + 1]])
    }

    pub fn interrupts_are_on(&self) -> bool {
        self.state.status >> flag::I != 0
    }

    /// The address in data space that `asm` would read or write now.
    pub fn address_of(&self, asm: Asm) -> Option<u32> {
        let location = match asm {
            Asm::In(_, port) | Asm::Out(port, _) => return Some(self.io_base + u32::from(port)),
            Asm::Sbi(port, _) | Asm::Cbi(port, _) | Asm::Sbic(port, _) | Asm::Sbis(port, _) => {
                return Some(self.io_base + u32::from(port));
            }
            _ => asm.location()?,
        };
        Some(u32::from(match location {
            Location::Displaced(pointer, offset) => self.word(pointer).wrapping_add(offset.into()),
            Location::PostIncrement(pointer) => self.word(pointer),
            Location::PreDecrement(pointer) => self.word(pointer).wrapping_sub(1),
            Location::Direct(address) => address.as_imm()? as u16,
        }))
    }

    /// Whether `address` is that of a peripheral's register.
    pub fn is_peripheral(&self, address: u32) -> bool {
        matches!(self.resolve(address), Cell::Peripheral)
    }

    /// Runs `instruction`, which is the next.
    pub fn step(&mut self, instruction: &Instruction) {
        let (image, here) = (self.image, self.state.pc);
        let next = here + instruction.bytes;
        self.bank = instruction.asm.location().map_or(0, |location| self.bank_of(location));
        self.is_taken = false;
        image.core.execute(self, instruction);
        self.bank = 0;
        let indirect = |cpu: &Self, is_extended: bool| {
            let bank = if is_extended { cpu.memory[(cpu.io_base + port::EIND as u32) as usize] } else { 0 };
            2 * (u32::from(bank) << 16 | u32::from(cpu.word(Z)))
        };
        // The cycles are those of the classic core, which is where timed sequences count them.
        let (target, extra_cycles) = match instruction.flow {
            Flow::Branch(target) if self.is_taken => {
                self.skip_countdown(target, instruction.asm);
                (target, 1)
            }
            Flow::Skip if self.is_taken => (image.after(next), (image.after(next) - next) / 2),
            Flow::Next | Flow::Branch(_) | Flow::Skip => (next, 0),
            Flow::Jump(target) => (target, instruction.bytes / 2),
            Flow::IndirectJump { is_extended } => (indirect(self, is_extended), 1),
            Flow::Call(target) => {
                self.push_address(next);
                (target, 1 + instruction.bytes / 2)
            }
            Flow::IndirectCall { is_extended } => {
                self.push_address(next);
                (indirect(self, is_extended), 2)
            }
            Flow::Return => (self.pop_address(), 3),
        };
        self.cycles += instruction.asm.cycles() as u64 + u64::from(extra_cycles);
        self.state.pc = image.wrapped(target);
    }

    /// Enters the interrupt handler at `address`.
    pub fn interrupt(&mut self, address: u32) {
        self.push_address(self.state.pc);
        if !self.image.has_interrupt_levels() {
            self.state.status &= !(1 << flag::I);
        }
        self.state.pc = address;
    }

    /// Goes straight to the last round of a delay loop, which only counts down, if `branch` closes one at `start`.
    fn skip_countdown(&mut self, start: u32, branch: Asm) {
        if branch != Asm::Branch(flag::Z, false) || !(2..=8).contains(&self.state.pc.wrapping_sub(start)) {
            return;
        }
        let mut counter: Vec<Byte> = Vec::new();
        let (mut round_cycles, mut borrows) = (2, false);
        for address in (start..self.state.pc).step_by(2) {
            let Some(&Instruction { asm, .. }) = self.image.instruction(address) else { return };
            match asm {
                Asm::Dec(byte) | Asm::Subi(byte, Constant::Number(1)) if counter.is_empty() => {
                    counter.push(byte)
                }
                Asm::Adiw(low, -1) if counter.is_empty() => counter.extend([low, low + 1]),
                Asm::Sbci(byte, Constant::Number(0)) if borrows && !counter.contains(&byte) => {
                    counter.push(byte)
                }
                _ => return,
            }
            borrows = !matches!(asm, Asm::Dec(_));
            round_cycles += asm.cycles() as u64;
        }
        let mut rounds = 0;
        for (index, byte) in counter.into_iter().enumerate() {
            rounds |=
                u64::from(std::mem::replace(&mut self.state.places[usize::from(byte)], (index == 0).into()))
                    << (8 * index);
        }
        self.cycles += rounds.saturating_sub(1) * round_cycles;
    }

    fn bank_of(&self, location: Location) -> u8 {
        let port = match location {
            _ if self.bank_ports >> port::RAMPD & 1 == 0 => return 0,
            Location::Direct(_) => port::RAMPD,
            Location::Displaced(pointer, _)
            | Location::PostIncrement(pointer)
            | Location::PreDecrement(pointer) => match pointer {
                X => port::RAMPX,
                Y => port::RAMPY,
                _ => port::RAMPZ,
            },
        };
        self.memory[port as usize]
    }

    fn stack_pointer(&self) -> u16 {
        self.word(STACK_POINTER as Byte)
    }

    fn set_stack_pointer(&mut self, value: u16) {
        self.state.places[STACK_POINTER..].copy_from_slice(&value.to_le_bytes());
    }

    fn push_address(&mut self, address: u32) {
        for byte in (address / 2).to_le_bytes().into_iter().take(self.image.address_bytes()) {
            self.write_byte(self.stack_pointer().into(), byte);
            self.set_stack_pointer(self.stack_pointer().wrapping_sub(1));
        }
    }

    fn pop_address(&mut self) -> u32 {
        let mut words = 0;
        for _ in 0..self.image.address_bytes() {
            self.set_stack_pointer(self.stack_pointer().wrapping_add(1));
            words = words << 8 | u32::from(self.read_byte(self.stack_pointer().into()));
        }
        2 * words
    }

    #[inline]
    fn resolve(&self, address: u32) -> Cell {
        if self.image.ram.contains(&address) {
            return Cell::Memory;
        }
        match (i64::from(address) - i64::from(self.io_base), self.image.mapped_flash) {
            (..0, _) => Cell::Place(address as usize),
            (port::SREG, _) => Cell::Status,
            (port @ (port::SPL | port::SPH), _) => Cell::Place(STACK_POINTER + (port - port::SPL) as usize),
            (port @ ..=port::LAST, _) if self.bank_ports >> port & 1 != 0 => Cell::Memory,
            (_, Some((first, shown))) if address >= first => Cell::Flash(address - first + shown),
            _ => Cell::Peripheral,
        }
    }

    #[inline]
    fn read_byte(&mut self, address: u32) -> u8 {
        match self.resolve(address) {
            _ if self.bank != 0 => {
                self.far_memory.get(&(u32::from(self.bank) << 16 | address)).copied().unwrap_or(0)
            }
            Cell::Memory => self.memory[address as usize],
            Cell::Place(place) => self.state.places[place],
            Cell::Status => self.state.status,
            Cell::Flash(address) => self.image.byte(address),
            Cell::Peripheral => self.peripherals.read(address),
        }
    }

    #[inline]
    fn write_byte(&mut self, address: u32, value: u8) {
        match self.resolve(address) {
            _ if self.bank != 0 => {
                self.far_memory.insert(u32::from(self.bank) << 16 | address, value);
                self.peripherals.write(u32::from(self.bank) << 16 | address, value);
            }
            Cell::Memory => {
                let change = u64::from(value).wrapping_sub(self.memory[address as usize].into());
                self.state.memory_hash =
                    self.state.memory_hash.wrapping_add(change.wrapping_mul(mix(address.into())));
                self.memory[address as usize] = value;
            }
            Cell::Place(place) => self.state.places[place] = value,
            Cell::Status => self.state.status = value,
            // A write to flash fills the page buffer.
            Cell::Flash(_) | Cell::Peripheral => self.peripherals.write(address, value),
        }
    }
}

/// What an address in data space names.
enum Cell {
    Memory,
    /// A register or a half of the stack pointer.
    Place(usize),
    Status,
    Flash(u32),
    Peripheral,
}

impl<P: Peripherals> Machine for Cpu<'_, P> {
    type Value = Bits;

    #[inline]
    fn constant(&mut self, width: u32, bits: u128) -> Bits {
        Bits::new(width, bits)
    }

    fn undefined(&mut self, width: u32) -> Bits {
        Bits::new(width, 0)
    }

    #[inline]
    fn read(&mut self, operand: RegOperand) -> Bits {
        let places = places_of(operand);
        match places.len() {
            1 => Bits::new(8, self.state.places[places.start].into()),
            _ => Bits::new(16, self.word(places.start as Byte).into()),
        }
    }

    #[inline]
    fn write(&mut self, operand: RegOperand, value: Bits) {
        for (place, byte) in places_of(operand).zip((value.ones() as u16).to_le_bytes()) {
            self.state.places[place] = byte;
        }
    }

    #[inline]
    fn flag(&mut self, flag: u32) -> Bits {
        Bits::new(1, (self.state.status >> flag).into())
    }

    #[inline]
    fn set_flag(&mut self, flag: u32, value: Bits) {
        self.state.status = self.state.status & !(1 << flag) | (value.ones() as u8) << flag;
    }

    #[inline]
    fn load(&mut self, access: Access, address: Bits, width: u32) -> Bits {
        let address = address.ones() as u32;
        let byte = match access {
            Access::Program => {
                self.peripherals.fuse().unwrap_or_else(|| self.image.byte(self.image.wrapped(address)))
            }
            _ => self.read_byte(address),
        };
        Bits::new(width, byte.into())
    }

    #[inline]
    fn store(&mut self, _access: Access, address: Bits, value: Bits) {
        debug_assert_eq!(value.width(), 8);
        self.write_byte(address.ones() as u32, value.ones() as u8);
    }

    fn event(&mut self, name: &'static str, _inputs: &[Bits]) {
        if matches!(name, "wdr" | "sleep" | "spm") {
            self.peripherals.signal(name);
        }
    }

    #[inline]
    fn transfer(&mut self, transfer: Transfer<Bits>) {
        if let Transfer::Branch(condition, _) | Transfer::Skip(condition) = transfer {
            self.is_taken = condition.ones() != 0;
        }
    }
}
