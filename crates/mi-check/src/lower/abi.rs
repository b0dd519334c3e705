//! The C calling conventions of the four targets, and what else lowering must know of them.

use std::ops::Range;

use mi_core::desc::Reg;
use mi_core::ir::Function;

use super::Result;
use super::syntax::{Layout, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    AArch64,
    Arm,
    Avr,
    X86,
}

/// Instructions are templates, in which `{}` stands for an operand.
pub struct Abi {
    pub family: Family,
    pub layout: Layout,
    pub stack_pointer: &'static str,
    pub direct_call: &'static str,
    pub indirect_call: &'static str,
    pub indirect_jump: &'static str,
    /// The registers in which a landing pad gets the exception and its selector.
    pub landing: Option<[&'static str; 2]>,
    pub call_frame: [&'static str; 2],
    pub leave: &'static str,
}

const AARCH64: Abi = Abi {
    family: Family::AArch64,
    layout: Layout { pointer_bits: 64, largest_alignment: 16 },
    stack_pointer: "$sp",
    direct_call: "BL {}, csr_aarch64_aapcs, implicit-def $lr, implicit $sp",
    indirect_call: "BLR {}, csr_aarch64_aapcs, implicit-def $lr, implicit $sp",
    indirect_jump: "BR {}",
    landing: Some(["$x0", "$w1"]),
    call_frame: [
        "ADJCALLSTACKDOWN {}, 0, implicit-def $sp, implicit $sp",
        "ADJCALLSTACKUP {}, 0, implicit-def $sp, implicit $sp",
    ],
    leave: "RET_ReallyLR",
};
const ARM: Abi = Abi {
    family: Family::Arm,
    layout: Layout { pointer_bits: 32, largest_alignment: 8 },
    stack_pointer: "$sp",
    direct_call: "BL {}, csr_aapcs, implicit-def $lr, implicit $sp",
    indirect_call: "BLX {}, csr_aapcs, implicit-def $lr, implicit $sp",
    indirect_jump: "BX {}",
    landing: Some(["$r0", "$r1"]),
    call_frame: [
        "ADJCALLSTACKDOWN {}, 0, 14, $noreg, implicit-def $sp, implicit $sp",
        "ADJCALLSTACKUP {}, 0, 14, $noreg, implicit-def $sp, implicit $sp",
    ],
    leave: "BX_RET 14, $noreg",
};
const AVR: Abi = Abi {
    family: Family::Avr,
    layout: Layout { pointer_bits: 16, largest_alignment: 1 },
    stack_pointer: "$sp",
    direct_call: "CALLk {}, csr_normal, implicit $sp",
    indirect_call: "$r31r30 = COPY {}\n    ICALL csr_normal, implicit $sp, implicit $r31r30",
    indirect_jump: "$r31r30 = COPY {}\n    IJMP implicit $r31r30",
    landing: None,
    call_frame: [
        "ADJCALLSTACKDOWN {}, 0, implicit-def $sp, implicit-def $sreg, implicit $sp",
        "ADJCALLSTACKUP {}, 0, implicit-def $r31r30, implicit $sp",
    ],
    leave: "RET",
};
const X86: Abi = Abi {
    family: Family::X86,
    layout: Layout { pointer_bits: 64, largest_alignment: 16 },
    stack_pointer: "$rsp",
    direct_call: "CALL64pcrel32 {}, csr_64, implicit $rsp, implicit $ssp",
    indirect_call: "CALL64r {}, csr_64, implicit $rsp, implicit $ssp",
    indirect_jump: "JMP64r {}",
    landing: Some(["$rax", "$edx"]),
    call_frame: [
        "ADJCALLSTACKDOWN64 {}, 0, 0, implicit-def $rsp, implicit-def $eflags, implicit-def $ssp, implicit $rsp, implicit $ssp",
        "ADJCALLSTACKUP64 {}, 0, implicit-def $rsp, implicit-def $eflags, implicit-def $ssp, implicit $rsp, implicit $ssp",
    ],
    leave: "RET 0",
};

impl Abi {
    pub fn of(function: &Function) -> Result<&'static Self> {
        let triple = function.subtarget().triple();
        let is_foreign = ["apple", "darwin", "windows", "mingw", "uefi", "x32", "ilp32", "_be", "eb-"]
            .iter()
            .any(|word| triple.contains(word));
        match function.subtarget().architecture() {
            _ if is_foreign => None,
            "aarch64" | "arm64" => Some(&AARCH64),
            "x86_64" => Some(&X86),
            // The reduced core, which passes arguments in other registers, lacks the low sixteen.
            "avr" if function.reserved_registers().iter().count() < 16 => Some(&AVR),
            name if (name.starts_with("arm") || name.starts_with("thumb")) && triple.contains("eabi") => {
                Some(&ARM)
            }
            _ => None,
        }
        .ok_or_else(|| format!("the calling convention of {triple} is not known"))
    }
}

/// The registers of Arm or AVR in which a call passes integers of these widths, or gets them back.
pub fn integer_registers(function: &Function, widths: &[u32], is_result: bool) -> Option<Vec<Vec<Reg>>> {
    let abi = Abi::of(function).ok().filter(|abi| matches!(abi.family, Family::Arm | Family::Avr))?;
    let mut assigner = Assigner::new(abi, is_result, false, false);
    let register = |(location, _): (Location, u32)| match location {
        Location::Register(name) => function.tables().find_register(&name[1..]),
        Location::Stack(_) => None,
    };
    let registers =
        |&bits: &u32| assigner.assign(&Type::Integer(bits), bits).ok()?.into_iter().map(register).collect();
    widths.iter().map(registers).collect()
}

/// Where a value, or a part of one, is passed.
pub enum Location {
    Register(String),
    /// An offset among the arguments on the stack.
    Stack(u64),
}

/// Where an object that is passed by value goes.
pub struct CopyPlace {
    /// The numbers of Arm's registers that take its first words.
    pub registers: Range<u32>,
    /// The offset and the size of the rest, on the stack.
    pub offset: u64,
    pub bits: u32,
}

/// Hands out the locations of one list of arguments or results.
pub struct Assigner {
    abi: &'static Abi,
    is_result: bool,
    has_float_registers: bool,
    /// How many core registers are taken, and which of those for floats and vectors.
    cores: u32,
    floats: u32,
    pub stack_bytes: u64,
}

impl Assigner {
    pub fn new(abi: &'static Abi, is_result: bool, is_variadic: bool, is_hard_float: bool) -> Self {
        let has_float_registers = match abi.family {
            Family::Arm => is_hard_float && !is_variadic,
            family => family != Family::Avr,
        };
        let cores = if abi.family == Family::Avr && is_variadic && !is_result { 18 } else { 0 };
        Self { abi, is_result, has_float_registers, cores, floats: 0, stack_bytes: 0 }
    }

    pub fn core_registers_taken(&self) -> u32 {
        self.cores
    }

    pub fn vector_registers(&self) -> u32 {
        self.floats.count_ones()
    }

    /// The locations of a scalar or a vector of `bits`, lowest part first, each with its width.
    pub fn assign(&mut self, kind: &Type, bits: u32) -> Result<Vec<(Location, u32)>> {
        let is_vector = matches!(kind, Type::Vector(..));
        let is_whole = bits == 128 || bits == 64 && self.abi.family != Family::X86;
        if is_vector && (!self.has_float_registers || !is_whole || *kind.lane() == Type::Integer(1)) {
            return Err("passing this type has no definition".to_owned());
        }
        let registers = if is_vector || matches!(kind, Type::Float(_)) && self.has_float_registers {
            self.float_register(bits)
        } else {
            self.core_registers(bits)?
        };
        match registers {
            Some(registers) => {
                Ok(registers.into_iter().map(|(name, width)| (Location::Register(name), width)).collect())
            }
            None if self.is_result => Err("a result goes through memory".to_owned()),
            None => {
                let (word, bytes) =
                    (u64::from(self.abi.layout.pointer_bits / 8), u64::from(bits.div_ceil(8)));
                let slot = if self.abi.family == Family::Avr { bytes } else { bytes.next_multiple_of(word) };
                let offset = self.stack_bytes.next_multiple_of(slot.min(self.abi.layout.largest_alignment));
                self.stack_bytes = offset + slot;
                Ok(vec![(Location::Stack(offset), 8 * bytes as u32)])
            }
        }
    }

    /// Makes room for an object that is passed by value.
    pub fn reserve(&mut self, mut bytes: u64, alignment: u64) -> Result<CopyPlace> {
        let (word, mut registers) = (u64::from(self.abi.layout.pointer_bits / 8), 0..0);
        if self.abi.family == Family::Arm {
            if bytes <= 16 || alignment > 8 {
                return Err("`byval` of this type has no definition".to_owned());
            }
            // It is only split if nothing lies between its two parts.
            if self.stack_bytes == 0 {
                registers = self.cores.next_multiple_of(if alignment == 8 { 2 } else { 1 }).min(4)..4;
            }
            (self.cores, bytes) = (4, bytes - word * registers.len() as u64);
        }
        let offset = self.stack_bytes.next_multiple_of(alignment.max(word));
        self.stack_bytes = offset + bytes.next_multiple_of(word);
        Ok(CopyPlace { registers, offset, bits: 8 * bytes as u32 })
    }

    fn float_register(&mut self, bits: u32) -> Option<Vec<(String, u32)>> {
        // Arm's singles fill the gaps that doubles leave, and a half takes the place of a single.
        let bits = if self.abi.family == Family::Arm { bits.max(32) } else { bits };
        let (size, count) = if self.abi.family == Family::Arm {
            (bits / 32, 16)
        } else {
            (1, if self.is_result && self.abi.family == Family::X86 { 2 } else { 8 })
        };
        let taken = |number: u32| ((1 << size) - 1) << (number * size);
        let Some(number) = (0..count / size).find(|&number| self.floats & taken(number) == 0) else {
            self.floats = (1 << count) - 1;
            return None;
        };
        self.floats |= taken(number);
        let prefix = match (self.abi.family, bits) {
            (Family::X86, _) => "xmm",
            (_, 16) => "h",
            (_, 32) => "s",
            (_, 64) => "d",
            _ => "q",
        };
        Some(vec![(format!("${prefix}{number}"), bits)])
    }

    fn core_registers(&mut self, bits: u32) -> Result<Option<Vec<(String, u32)>>> {
        let family = self.abi.family;
        if family == Family::Avr {
            let bytes = bits.div_ceil(8);
            self.cores +=
                if self.is_result { bytes.next_power_of_two().max(2) } else { bytes.next_multiple_of(2) };
            let fits = self.cores <= if self.is_result { 8 } else { 18 };
            return Ok(
                fits.then(|| (0..bytes).map(|byte| (format!("$r{}", 26 - self.cores + byte), 8)).collect())
            );
        }
        if bits > 64 {
            return Err("passing this type has no definition".to_owned());
        }
        let names: &[&str] = match (family, self.is_result, bits) {
            (Family::Arm, ..) => &["r0", "r1", "r2", "r3"],
            (Family::AArch64, _, ..=32) => &["w0", "w1", "w2", "w3", "w4", "w5", "w6", "w7"],
            (Family::AArch64, ..) => &["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"],
            (_, true, ..=8) => &["al", "dl"],
            (_, true, ..=16) => &["ax", "dx"],
            (_, true, ..=32) => &["eax", "edx"],
            (_, true, _) => &["rax", "rdx"],
            (_, false, ..=32) => &["edi", "esi", "edx", "ecx", "r8d", "r9d"],
            (_, false, _) => &["rdi", "rsi", "rdx", "rcx", "r8", "r9"],
        };
        let (count, width) = match family {
            Family::Arm => (bits.div_ceil(32), 32),
            Family::X86 if self.is_result => (1, bits.next_power_of_two().max(8)),
            _ => (1, bits.next_power_of_two().max(32)),
        };
        let first = self.cores.next_multiple_of(count);
        self.cores = first + count;
        Ok(names
            .get(first as usize..self.cores as usize)
            .map(|names| names.iter().map(|name| (format!("${name}"), width)).collect()))
    }
}
