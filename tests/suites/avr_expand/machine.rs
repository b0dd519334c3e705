//! A model of the CPU, which runs real instructions as the manual says and pseudos on whole words.

use std::collections::BTreeMap;

use mi_core::ir::{Function, Inst, Operand};

use mi_tests::avr_cases::{Cpu, byte_numbers};

pub const CARRY: u8 = 1 << 0;
pub const ZERO: u8 = 1 << 1;
pub const NEGATIVE: u8 = 1 << 2;
pub const TRANSFER: u8 = 1 << 6;
pub const INTERRUPTS: u8 = 1 << 7;

/// One access to data space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub address: u16,
    pub interruptible: bool,
}

#[derive(Clone)]
pub struct Machine {
    cpu: Cpu,
    pub registers: [u8; 32],
    pub sreg: u8,
    /// The flags that have a meaning.
    pub known_flags: u8,
    pub sp: u16,
    pub stack: Vec<u8>,
    pub stored: BTreeMap<u16, u8>,
    pub accesses: Vec<Access>,
    bank: u8,
}

fn noise(seed: u32) -> u8 {
    let mixed = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9);
    ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 24) as u8
}

/// An instruction's name and explicit operands. A register is the number of its low byte.
struct Decoded {
    name: &'static str,
    operands: Vec<i64>,
}

impl Decoded {
    fn new(function: &Function, inst: Inst) -> Self {
        let number = |operand: &Operand| match *operand {
            Operand::Reg(it) => {
                byte_numbers(function.tables().register_name(it.reg)).next().unwrap_or(0) as i64
            }
            other => other.as_imm().unwrap(),
        };
        let name = function.tables().opcode_name(function.opcode(inst));
        Self { name, operands: function.explicit_operands(inst).iter().map(number).collect() }
    }

    fn at(&self, index: usize) -> usize {
        self.operands.get(index).map_or(0, |&operand| operand as usize)
    }
}

fn require(condition: bool, otherwise: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Machine {
    /// The third byte of an address in Z, on the CPU that has more than 64 KiB of data space.
    pub fn data_bank(&self) -> u8 {
        if self.cpu.name == "atxmega128a1" { self.bank } else { 0 }
    }

    /// A state full of noise. Every other one has bytes that make carries.
    pub fn new(cpu: Cpu, seed: u32) -> Self {
        let byte = |index: usize| noise(seed * 64 + index as u32);
        let edgy = |index: usize| [0, 0xff, 0x80, 0xfe][usize::from(byte(index) % 4)];
        let mut registers =
            std::array::from_fn(|index| if seed.is_multiple_of(2) { byte(index) } else { edgy(index) });
        registers[cpu.zero()] = 0;
        Self {
            cpu,
            registers,
            sreg: byte(32) & !INTERRUPTS | if seed % 4 == 3 { 0 } else { INTERRUPTS },
            known_flags: !TRANSFER,
            sp: if cpu.wide_stack { 0x0130 } else { 0x0058 },
            stack: vec![byte(33), byte(34)],
            stored: BTreeMap::new(),
            accesses: Vec::new(),
            bank: 0,
        }
    }

    fn word(&self, low: usize) -> u16 {
        u16::from_le_bytes([self.registers[low % 32], self.registers[(low + 1) % 32]])
    }

    fn set_word(&mut self, low: usize, value: u16) {
        self.registers[low..low + 2].copy_from_slice(&value.to_le_bytes());
    }

    /// Moves a pointer, and returns where it was.
    fn advance(&mut self, pointer: usize, bytes: i16) -> u16 {
        let old = self.word(pointer);
        self.set_word(pointer, old.wrapping_add_signed(bytes));
        old
    }

    fn flag(&self, flag: u8) -> bool {
        self.sreg & flag != 0
    }

    fn set_flag(&mut self, flag: u8, on: bool) {
        self.sreg = self.sreg & !flag | if on { flag } else { 0 };
    }

    /// Sets N and Z from a result that is `bits` wide, and C from the bit above it.
    fn set_flags(&mut self, result: u32, bits: u32, which: u8) {
        let all = [(CARRY, result >> bits & 1), (NEGATIVE, result >> (bits - 1) & 1)];
        let all = all.into_iter().chain([(ZERO, u32::from(result & ((1 << bits) - 1) == 0))]);
        all.filter(|(flag, _)| which & flag != 0).for_each(|(flag, on)| self.set_flag(flag, on != 0));
    }

    fn load(&mut self, address: u16) -> u8 {
        self.accesses.push(Access { address, interruptible: self.flag(INTERRUPTS) });
        noise(address.into())
    }

    fn store(&mut self, address: u16, value: u8) {
        self.accesses.push(Access { address, interruptible: self.flag(INTERRUPTS) });
        self.stored.insert(address, value);
    }

    fn flash(&self, far: bool, address: u16) -> u8 {
        noise((if far { u32::from(self.bank) + 1 } else { 0 }) << 16 | u32::from(address))
    }

    fn port_address(&self, port: usize) -> u16 {
        port as u16 + if self.cpu.xmega || self.cpu.reduced { 0 } else { 0x20 }
    }
}

/// Real instructions.
impl Machine {
    /// Runs `function`, or tells why the CPU cannot.
    pub fn run(&mut self, function: &Function) -> Result<(), String> {
        function.all_insts().try_for_each(|inst| {
            let inst = Decoded::new(function, inst);
            self.step(&inst).map_err(|why| format!("{}: {why}", inst.name))
        })
    }

    fn step(&mut self, inst: &Decoded) -> Result<(), String> {
        let [a, b, c] = [0, 1, 2].map(|index| inst.at(index));
        let [first, second, third] = [a, b, c].map(|index| self.registers[index % 32]);
        let reach = if self.cpu.reduced { 0 } else { 63 };
        let apart = |byte: usize, pointer: usize| require(byte & !1 != pointer, "the result is undefined");
        match inst.name {
            "RET" | "IMPLICIT_DEF" => {}
            "MOVRdRr" => self.registers[a] = second,
            "LDIRdK" => self.registers[a] = b as u8,
            "SWAPRd" => self.registers[a] = first.rotate_left(4),
            "BCLRs" => self.set_flag(1 << a, false),
            "BST" => self.set_flag(TRANSFER, first >> b & 1 != 0),
            "BLD" => self.registers[a] = first & !(1 << c) | u8::from(self.flag(TRANSFER)) << c,
            "PUSHRr" => self.stack.push(first),
            "POPRd" => self.registers[a] = self.stack.pop().ok_or("the stack is empty")?,
            "ADIWRdK" | "SBIWRdK" => {
                self.advance(a, if inst.name == "ADIWRdK" { c as i16 } else { -(c as i16) });
                self.set_flags(self.word(a).into(), 16, CARRY | ZERO | NEGATIVE);
            }
            "INRdA" => self.registers[a] = self.input(b)?,
            "OUTARr" => self.output(a, second)?,
            "LDSRdK" | "LDSRdKTiny" => self.registers[a] = self.load(self.direct(inst.name, b)?),
            "STSKRr" | "STSKRrTiny" => self.store(self.direct(inst.name, a)?, second),
            "LDRdPtr" | "LDDRdPtrQ" => {
                require(c <= reach, "the offset is out of reach")?;
                self.registers[a] = self.load(self.word(b).wrapping_add(c as u16));
            }
            "STPtrRr" => self.store(self.word(a), second),
            "STDPtrQRr" => {
                require(b <= reach, "the offset is out of reach")?;
                self.store(self.word(a).wrapping_add(b as u16), third);
            }
            "LDRdPtrPi" | "LDRdPtrPd" => {
                apart(a, b)?;
                let address = self.walk(b, inst.name.ends_with("Pi"), 1);
                self.registers[a] = self.load(address);
            }
            "STPtrPiRr" | "STPtrPdRr" => {
                apart(c, a)?;
                let address = self.walk(a, inst.name.contains("Pi"), 1);
                self.store(address, third);
            }
            "LPM" | "ELPM" => self.registers[0] = self.flash(inst.name == "ELPM", self.word(30)),
            "LPMRdZ" | "ELPMRdZ" | "LPMRdZPi" | "ELPMRdZPi" => {
                require(self.cpu.lpmx, "this CPU lacks it")?;
                let increments = inst.name.ends_with("Pi");
                apart(if increments { a } else { 0 }, 30)?;
                let address = self.advance(30, increments.into());
                self.registers[a] = self.flash(inst.name.starts_with('E'), address);
            }
            "CPRdRr" | "CPCRdRr" => _ = self.compute(inst.name, first, second)?,
            name if name.ends_with("IRdK") => self.registers[a] = self.compute(name, first, c as u8)?,
            name => self.registers[a] = self.compute(name, first, third)?,
        }
        Ok(())
    }

    fn compute(&mut self, name: &str, left: u8, right: u8) -> Result<u8, String> {
        let (left, right, carry) = (u32::from(left), u32::from(right), u32::from(self.flag(CARRY)));
        let result = match name {
            "ADDRdRr" => left + right,
            "ADCRdRr" => left + right + carry,
            "SUBRdRr" | "SUBIRdK" | "CPRdRr" => left.wrapping_sub(right),
            "SBCRdRr" | "SBCIRdK" | "CPCRdRr" => left.wrapping_sub(right + carry),
            "ANDRdRr" | "ANDIRdK" => left & right | carry << 8,
            "ORRdRr" | "ORIRdK" => left | right | carry << 8,
            "EORRdRr" => left ^ right | carry << 8,
            "COMRd" => !left,
            "NEGRd" => left.wrapping_neg(),
            "LSRRd" => left >> 1 | left << 8,
            "ASRRd" => left >> 1 | left & 0x80 | left << 8,
            "RORRd" => left >> 1 | carry << 7 | left << 8,
            _ => return Err("not an instruction".to_owned()),
        };
        let stays_nonzero = matches!(name, "SBCRdRr" | "SBCIRdK" | "CPCRdRr") && !self.flag(ZERO);
        self.set_flags(result, 8, CARRY | NEGATIVE | if stays_nonzero { 0 } else { ZERO });
        Ok(result as u8)
    }

    /// The address of a post-incrementing or a pre-decrementing access.
    fn walk(&mut self, pointer: usize, up: bool, size: i16) -> u16 {
        let old = self.advance(pointer, if up { size } else { -size });
        if up { old } else { self.word(pointer) }
    }

    fn direct(&self, name: &str, address: usize) -> Result<u16, String> {
        require(name.ends_with("Tiny") == self.cpu.reduced, "this CPU lacks it")?;
        require(!self.cpu.reduced || (0x40..0xc0).contains(&address), "the address is out of reach")?;
        Ok(address as u16)
    }

    fn input(&mut self, port: usize) -> Result<u8, String> {
        require(port != 0x3e || self.cpu.sph, "there is no SPH")?;
        Ok(match port {
            0x3d | 0x3e => self.sp.to_le_bytes()[port - 0x3d],
            0x3f => self.sreg,
            _ => self.load(self.port_address(port)),
        })
    }

    fn output(&mut self, port: usize, value: u8) -> Result<(), String> {
        require(port != 0x3e || self.cpu.sph, "there is no SPH")?;
        require(port != 0x3e || self.cpu.xmega || !self.flag(INTERRUPTS), "an interrupt sees half of SP")?;
        require(!matches!(port, 0x3d | 0x3e) || self.stack.len() == 2, "something waits on the old stack")?;
        match port {
            0x3b => self.bank = value,
            0x3d => self.sp = self.sp & 0xff00 | u16::from(value),
            0x3e => self.sp = self.sp & 0x00ff | u16::from(value) << 8,
            0x3f => self.sreg = value,
            _ => self.store(self.port_address(port), value),
        }
        Ok(())
    }
}

/// Pseudos.
impl Machine {
    /// Does what the pseudo at the start of `function` stands for.
    pub fn run_pseudo(&mut self, function: &Function) {
        let inst = Decoded::new(function, function.all_insts().next().unwrap());
        let sreg = self.sreg;
        if inst.name.starts_with("Atomic") {
            self.set_flag(INTERRUPTS, false);
        }
        if self.move_data(&inst) {
            self.sreg = sreg;
        } else {
            self.compute_word(&inst);
        }
    }

    fn load_word(&mut self, dst: usize, address: u16) {
        let bytes = [0, 1].map(|index| self.load(address.wrapping_add(index)));
        self.set_word(dst, u16::from_le_bytes(bytes));
    }

    fn store_word(&mut self, address: u16, value: u16) {
        for index in if self.cpu.xmega { [0, 1] } else { [1, 0] } {
            self.store(address.wrapping_add(index), value.to_le_bytes()[usize::from(index)]);
        }
    }

    /// Runs `inst` if it is one that leaves the flags alone.
    fn move_data(&mut self, inst: &Decoded) -> bool {
        let [a, b, c] = [0, 1, 2].map(|index| inst.at(index));
        let [first, second, third] = [a, b, c].map(|index| self.word(index % 32));
        match inst.name {
            "AtomicFence" => {}
            "LDIWRdK" => self.set_word(a, b as u16),
            "LDSWRdK" => self.load_word(a, b as u16),
            "INWRdA" => self.load_word(a, self.port_address(b)),
            "LDWRdPtr" | "AtomicLoad16" | "LDDWRdPtrQ" | "LDDWRdYQ" => {
                self.load_word(a, second.wrapping_add(c as u16))
            }
            "LDWRdPtrPi" | "LDWRdPtrPd" => {
                let address = self.walk(b, inst.name.ends_with("Pi"), 2);
                self.load_word(a, address);
            }
            "AtomicLoad8" => self.registers[a] = self.load(second),
            "STSWKRr" => self.store_word(a as u16, second),
            "OUTWARr" => self.store_word(self.port_address(a), second),
            "STWPtrRr" | "AtomicStore16" => self.store_word(first, second),
            "STDWPtrQRr" => self.store_word(first.wrapping_add(b as u16), third),
            "STDWSPQRr" => self.store_word(self.word(28).wrapping_add(b as u16), third),
            "STDSPQRr" => self.store(self.word(28).wrapping_add(b as u16), third as u8),
            "STWPtrPiRr" | "STWPtrPdRr" => {
                let address = self.walk(a, inst.name.contains("Pi"), 2);
                self.store_word(address, third);
            }
            "AtomicStore8" => self.store(first, second as u8),
            "PUSHWRr" => self.stack.extend(first.to_le_bytes()),
            "POPWRd" => {
                let bytes = self.stack.split_off(self.stack.len() - 2);
                self.registers[a..a + 2].copy_from_slice(&bytes);
            }
            "SPREAD" => self.set_word(a, self.sp),
            "SPWRITE" => self.sp = if self.cpu.wide_stack { second } else { second & 0xff },
            name if name.contains("LPM") => {
                let size = if name.contains("LPMW") { 2 } else { 1 };
                let bank = std::mem::replace(&mut self.bank, third as u8);
                self.advance(30, if name.ends_with("Pi") { size as i16 } else { 0 });
                for index in 0..size {
                    self.registers[a + index] =
                        self.flash(name.starts_with('E'), second.wrapping_add(index as u16));
                }
                self.bank = if name.starts_with('E') { 0 } else { bank };
            }
            _ => return false,
        }
        true
    }

    fn compute_word(&mut self, inst: &Decoded) {
        let (dst, compares) = (inst.at(0), inst.name.starts_with("CP"));
        let (left, byte, bits) = (u32::from(self.word(dst)), self.registers[dst], inst.at(2) as u32);
        let constant = inst.name.ends_with("IWRdK");
        let right = u32::from(if constant {
            bits as u16
        } else {
            self.word(inst.at(2 - usize::from(compares)) % 32)
        });
        let (carry, high) = (u32::from(self.flag(CARRY)), left & 0xff00);
        let (source, signed) = (self.registers[inst.at(1)], i32::from(left as i16));
        let (result, flags) = match inst.name {
            "ADDWRdRr" => (left + right, CARRY | NEGATIVE),
            "ADCWRdRr" => (left + right + carry, CARRY | NEGATIVE),
            "SUBWRdRr" | "SUBIWRdK" | "CPWRdRr" => (left.wrapping_sub(right), CARRY | NEGATIVE | ZERO),
            "SBCWRdRr" | "SBCIWRdK" | "CPCWRdRr" => {
                (left.wrapping_sub(right + carry), CARRY | NEGATIVE | ZERO)
            }
            "ANDWRdRr" | "ANDIWRdK" => (left & right, NEGATIVE),
            "ORWRdRr" | "ORIWRdK" => (left | right, NEGATIVE),
            "EORWRdRr" => (left ^ right, NEGATIVE),
            "COMWRd" => (!left, NEGATIVE),
            "NEGWRd" => (left.wrapping_neg(), NEGATIVE),
            "LSLWRd" => (left << 1, CARRY),
            "ROLWRd" => (left << 1 | carry, CARRY),
            "LSRWRd" => (left >> 1 | left << 16, CARRY),
            "ASRWRd" => (left >> 1 | left & 0x8000 | left << 16, CARRY),
            "RORWRd" => (left >> 1 | carry << 15 | left << 16, CARRY),
            "LSLWHiRd" => (high << 1 | u32::from(byte), 0),
            "LSLWNRd" => (left << bits, 0),
            "LSRWNRd" => (left >> bits, 0),
            "ASRWNRd" => ((signed >> bits) as u32, 0),
            "SEXT" => (source as i8 as u32, 0),
            "ZEXT" => (source.into(), 0),
            name => (high | u32::from(shift_byte(name, byte, bits)), 0),
        };
        let chained = matches!(inst.name, "SBCWRdRr" | "SBCIWRdK" | "CPCWRdRr") && !self.flag(ZERO);
        self.set_flags(result, 16, flags & !if chained { ZERO } else { 0 });
        self.known_flags = flags | INTERRUPTS;
        if !compares {
            self.set_word(dst, result as u16);
        }
    }
}

fn shift_byte(name: &str, byte: u8, bits: u32) -> u8 {
    match name {
        "LSRWLoRd" => byte >> 1,
        "ASRWLoRd" => (byte as i8 >> 1) as u8,
        "LSLBNRd" => byte << bits,
        "LSRBNRd" => byte >> bits,
        "ASRBNRd" => (byte as i8 >> bits) as u8,
        "ROLBRdR1" => byte.rotate_left(1),
        "RORBRd" => byte.rotate_right(1),
        _ => panic!("the model lacks {name}"),
    }
}
