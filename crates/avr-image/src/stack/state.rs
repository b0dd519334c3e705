//! What is known of the registers and of the stack's contents at one instruction.

use target_avr::machine_code::{Asm, Byte as Register, Constant, Instruction, Location, port};

use crate::Image;

/// What is known of a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Byte {
    Unknown,
    Number(u8),
    /// What this register held when the function was entered.
    Entry(Register),
    /// A copy of SREG, in which the I flag is as it was.
    Status,
    /// The low byte of the stack pointer when so many bytes were pushed.
    Low(i32),
    /// The high byte of that.
    High(i32),
    /// A byte of a return address that leads here, or out of the function.
    Return(Option<u32>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub address: u32,
    pub registers: [Byte; 32],
    /// From the function's own return address down.
    pub stack: Vec<Byte>,
    /// If the carry comes from a sum that moved the low byte of a stack address: its register, and the amount.
    carry: Option<(Register, i32)>,
}

impl State {
    /// The state on entry to the function at `address`. Only a handler cannot count on the zero register.
    pub fn on_entry(image: &Image, address: u32, is_handler: bool) -> Self {
        let mut registers = std::array::from_fn(|number| Byte::Entry(number as Register));
        if !is_handler {
            registers[zero_register(image)] = Byte::Number(0);
        }
        Self { address, registers, stack: vec![Byte::Return(None); image.address_bytes()], carry: None }
    }

    /// The same state at another instruction.
    pub fn at(self, address: u32) -> Self {
        Self { address, ..self }
    }

    pub fn get(&self, register: Register) -> Byte {
        self.registers[usize::from(register)]
    }

    fn set(&mut self, register: Register, byte: Byte) {
        self.registers[usize::from(register)] = byte;
    }

    /// Keeps what `other` knows too. Returns whether anything was lost.
    pub fn merge(&mut self, other: &Self) -> bool {
        let mut is_changed = self.carry.take_if(|carry| other.carry != Some(*carry)).is_some();
        for (byte, other) in
            self.registers.iter_mut().chain(&mut self.stack).zip(other.registers.iter().chain(&other.stack))
        {
            if byte != other && *byte != Byte::Unknown {
                (*byte, is_changed) = (Byte::Unknown, true);
            }
        }
        is_changed
    }

    /// Takes note of a call that keeps the registers in the mask `kept`.
    pub fn call(&mut self, image: &Image, kept: u32) {
        for (number, byte) in self.registers.iter_mut().enumerate() {
            if kept >> number & 1 == 0 && number != zero_register(image) {
                *byte = Byte::Unknown;
            }
        }
        self.carry = None;
    }

    /// The mask of the registers that hold what they held on entry.
    pub fn kept(&self) -> u32 {
        (0..32)
            .filter(|&number| self.get(number) == Byte::Entry(number))
            .fold(0, |mask, number| mask | 1 << number)
    }

    /// The port that `asm` reads or writes, by its address in I/O space or in data space.
    pub fn port_of(&self, image: &Image, asm: Asm) -> Option<i64> {
        let address = match asm {
            Asm::In(_, port) | Asm::Out(port, _) => return Some(port.into()),
            _ => match asm.location()? {
                Location::Direct(address) => address.as_imm()?,
                Location::Displaced(pointer, offset) => self.number(pointer)? + i64::from(offset),
                Location::PostIncrement(pointer) => self.number(pointer)?,
                Location::PreDecrement(pointer) => self.number(pointer)? - 1,
            },
        };
        Some(address - image.core.device().io_base())
    }

    /// The word in the registers from `low` up, if it is known.
    pub fn number(&self, low: Register) -> Option<i64> {
        let (Byte::Number(low), Byte::Number(high)) = (self.get(low), self.get(low + 1)) else { return None };
        Some(u16::from_le_bytes([low, high]).into())
    }

    /// The index in `stack` of the byte at `location`.
    fn slot(&self, location: Location) -> Option<usize> {
        let (pointer, offset) = match location {
            Location::Displaced(pointer, offset) => (pointer, i32::from(offset)),
            Location::PostIncrement(pointer) => (pointer, 0),
            Location::PreDecrement(pointer) => (pointer, -1),
            Location::Direct(_) => return None,
        };
        let Byte::Low(pushed) = self.get(pointer) else { return None };
        usize::try_from(pushed - offset).ok().filter(|&slot| slot < self.stack.len())
    }

    /// Steps over an instruction that does not transfer control.
    pub fn compute(&mut self, image: &Image, instruction: &Instruction) {
        let before = self.clone_registers();
        let (asm, pushed) = (instruction.asm, self.stack.len() as i32);
        let (port, slot) =
            (self.port_of(image, asm), asm.location().and_then(|location| self.slot(location)));
        for register in image.core.written(instruction) {
            self.set(register, Byte::Unknown);
        }
        let keeps_carry = matches!(
            asm,
            Asm::Mov(..) | Asm::Ldi(..) | Asm::In(..) | Asm::Out(..) | Asm::Push(_) | Asm::Pop(_)
        );
        self.carry = before.carry.filter(|&(low, _)| keeps_carry && self.get(low) == before.get(low));
        match asm.location() {
            Some(Location::PostIncrement(pointer)) => self.move_address(&before, [pointer, pointer + 1], 1),
            Some(Location::PreDecrement(pointer)) => self.move_address(&before, [pointer, pointer + 1], -1),
            _ => {}
        }
        // A variable in the frame may change through any pointer, so only what is saved there is remembered.
        let saved = |byte: Byte| if matches!(byte, Byte::Number(_)) { Byte::Unknown } else { byte };
        match asm {
            Asm::Push(source) => self.stack.push(before.get(source)),
            Asm::Pop(target) => {
                let byte = self.stack.pop().unwrap_or(Byte::Unknown);
                self.set(target, byte);
            }
            Asm::Mov(target, source) => self.set(target, before.get(source)),
            Asm::Movw(target, source) => {
                self.set(target, before.get(source));
                self.set(target + 1, before.get(source + 1));
            }
            Asm::Ldi(target, Constant::Number(number)) => self.set(target, Byte::Number(number)),
            Asm::Clr(target) => self.set(target, Byte::Number(0)),
            Asm::In(target, _) | Asm::Ld(target, _) => match port {
                Some(port::SPL) => self.set(target, Byte::Low(pushed)),
                Some(port::SPH) => self.set(target, Byte::High(pushed)),
                Some(port::SREG) => self.set(target, Byte::Status),
                _ => self.set(target, slot.map_or(Byte::Unknown, |slot| saved(self.stack[slot]))),
            },
            Asm::St(_, source) if let Some(slot) = slot => self.stack[slot] = saved(before.get(source)),
            // Neither sets the I flag in a copy of SREG.
            Asm::Andi(target, _) | Asm::Ori(target, Constant::Number(..0x80))
                if before.get(target) == Byte::Status =>
            {
                self.set(target, Byte::Status);
            }
            Asm::Adiw(low, amount) => self.move_address(&before, [low, low + 1], amount.into()),
            Asm::Add(low, source) => self.add_low(&before, low, before.get(source), 1),
            Asm::Sub(low, source) => self.add_low(&before, low, before.get(source), -1),
            Asm::Subi(low, Constant::Number(amount)) => self.add_low(&before, low, Byte::Number(amount), -1),
            Asm::Inc(low) => self.add_low(&before, low, Byte::Number(1), 1),
            Asm::Dec(low) => self.add_low(&before, low, Byte::Number(1), -1),
            Asm::Adc(high, source) => self.add_high(&before, high, before.get(source), 1),
            Asm::Sbc(high, source) => self.add_high(&before, high, before.get(source), -1),
            Asm::Sbci(high, Constant::Number(amount)) => {
                self.add_high(&before, high, Byte::Number(amount), -1)
            }
            _ => {}
        }
    }

    fn clone_registers(&self) -> Self {
        Self { stack: Vec::new(), ..*self }
    }

    fn add_low(&mut self, before: &Self, low: Register, amount: Byte, sign: i32) {
        if let (Byte::Low(pushed), Byte::Number(amount)) = (before.get(low), amount) {
            self.carry = Some((low, sign * i32::from(amount)));
            // Without a high byte, it is the nearer of the two amounts that it may stand for.
            self.set(low, Byte::Low(pushed - sign * i32::from(amount as i8)));
        }
    }

    fn add_high(&mut self, before: &Self, high: Register, amount: Byte, sign: i32) {
        let Some((low, low_amount)) = before.carry else { return };
        match (before.get(high), amount) {
            (Byte::High(pushed), Byte::Number(amount)) => {
                let moved = pushed - i32::from((low_amount + 256 * sign * i32::from(amount)) as i16);
                self.set(low, Byte::Low(moved));
                self.set(high, Byte::High(moved));
            }
            // A device without SPH has a constant there, and the low byte says all.
            (Byte::Number(_), Byte::Number(_)) => {}
            _ => self.set(low, Byte::Unknown),
        }
    }

    fn move_address(&mut self, before: &Self, [low, high]: [Register; 2], amount: i32) {
        if let Byte::Low(pushed) = before.get(low) {
            self.set(low, Byte::Low(pushed - amount));
            self.set(high, Byte::High(pushed - amount));
        }
    }
}

fn zero_register(image: &Image) -> usize {
    usize::from(image.core.device().temporary_byte()) + 1
}
