//! A typed view of the instructions that the dataflow passes rewrite.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Address, Function, Inst, InstFlags, Operand, RegFlags, RegOperand};
use smallvec::{SmallVec, smallvec};

use crate::device::{Device, port};
use crate::op::*;
use crate::reg::{self, *};
use crate::semantics::Places;

/// The number of a byte register. A pair goes by the number of its low byte, which is even.
pub type Byte = u8;

pub const X: Byte = 26;
pub const Y: Byte = 28;
pub const Z: Byte = 30;
/// The first register that takes immediates.
pub const UPPER: Byte = 16;
/// The first pair that `adiw` and `sbiw` take.
pub const WORDS: Byte = 24;

const PAIRS: [Reg; 16] = [
    R1R0, R3R2, R5R4, R7R6, R9R8, R11R10, R13R12, R15R14, R17R16, R19R18, R21R20, R23R22, R25R24, R27R26,
    R29R28, R31R30,
];

pub fn register(byte: Byte) -> Reg {
    Reg::from_bits(reg::R0.bits() + u32::from(byte))
}

pub fn number(reg: Reg) -> Byte {
    (reg.bits() - reg::R0.bits()) as Byte
}

pub fn byte(byte: Byte) -> Places {
    Places(1 << byte)
}

pub fn pair(low: Byte) -> Places {
    Places(3 << low)
}

/// An immediate byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    Number(u8),
    Symbol(Address),
}

/// What a load or a store accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Displaced(Byte, u8),
    PostIncrement(Byte),
    PreDecrement(Byte),
    Direct(Operand),
    /// An I/O register other than SREG and SP.
    Port(u8),
}

/// An instruction, with its operands in the order of assembly language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asm {
    Mov(Byte, Byte),
    Movw(Byte, Byte),
    Ldi(Byte, Constant),
    Clr(Byte),
    Tst(Byte),
    /// `add`, `adc`, `sub`, `sbc`, `and`, `or` or `eor`.
    Binary(Opcode, Byte, Byte),
    /// `subi`, `sbci`, `andi` or `ori`.
    Immediate(Opcode, Byte, Constant),
    /// `com`, `neg`, `inc`, `dec`, `lsr`, `asr`, `ror` or `swap`.
    Unary(Opcode, Byte),
    /// `adiw`, or `sbiw` unless the amount is positive.
    AddWord(Byte, i8),
    /// `cp` or `cpc`.
    Compare(Opcode, Byte, Byte),
    Cpi(Byte, Constant),
    /// `mul` or `muls`.
    Multiply(Opcode, Byte, Byte),
    Load(Byte, Location),
    Store(Location, Byte),
    /// Anything else. Its registers stay as they are.
    Other,
    /// The place of an instruction that was removed.
    Removed,
}

/// How an instruction uses a register operand.
#[derive(Clone, Copy)]
pub struct Role {
    pub is_read: bool,
    pub is_written: bool,
    pub is_pair: bool,
    /// The lowest register that the encoding has room for.
    pub lowest: Byte,
}

impl Role {
    const READ: Self = Self { is_read: true, is_written: false, is_pair: false, lowest: 0 };
    const WRITE: Self = Self { is_read: false, is_written: true, ..Self::READ };
    const UPDATE: Self = Self { is_written: true, ..Self::READ };

    const fn from(self, lowest: Byte) -> Self {
        Self { lowest, ..self }
    }

    const fn pair(self) -> Self {
        Self { is_pair: true, ..self }
    }
}

impl Location {
    fn pointer(&mut self) -> Option<(&mut Byte, Role)> {
        match self {
            Self::Displaced(pointer, 0) => Some((pointer, Role::READ.pair().from(X))),
            Self::Displaced(pointer, _) => Some((pointer, Role::READ.pair().from(Y))),
            Self::PostIncrement(pointer) | Self::PreDecrement(pointer) => {
                Some((pointer, Role::UPDATE.pair().from(X)))
            }
            Self::Direct(_) | Self::Port(_) => None,
        }
    }
}

impl Asm {
    pub fn of(function: &Function, inst: Inst) -> Self {
        let info = function.info(inst);
        // The prologue keeps its shape, but a handler's `clr r1` must be seen for what it is.
        let is_free =
            |asm: &Self| !info.flags.contains(InstFlags::FRAME_SETUP) || matches!(asm, Self::Clr(_));
        let decoded = Self::decode(function.opcode(inst), function.operands(inst));
        decoded.filter(|asm| is_free(asm) && info.attachments.is_none()).unwrap_or(Self::Other)
    }

    fn decode(opcode: Opcode, operands: &[Operand]) -> Option<Self> {
        let reg = |index: usize| Some(operands.get(index)?.as_reg()?.reg);
        let byte = |index: usize| reg(index).filter(|reg| (R0..=R31).contains(reg)).map(number);
        let pair = |index: usize| {
            let reg = reg(index)?;
            Some(2 * PAIRS.iter().rposition(|&pair| pair == reg)? as Byte)
        };
        let pointer = |index: usize| pair(index).filter(|&pair| pair >= X);
        let below = |index: usize, limit: i64| {
            operands.get(index)?.as_imm().filter(|value| (0..limit).contains(value)).map(|value| value as u8)
        };
        let constant = |index: usize| match *operands.get(index)? {
            Operand::Imm(value) => Some(Constant::Number(value as u8)),
            Operand::Address(own) if own.flags & Address::UNKNOWN_FLAGS == 0 => Some(Constant::Symbol(own)),
            _ => None,
        };
        let updated = || byte(0).filter(|&own| Some(own) == byte(1));
        let port = |index: usize| below(index, port::SPL).map(Location::Port);
        Some(match opcode {
            MOVRdRr => Self::Mov(byte(0)?, byte(1)?),
            MOVWRdRr => Self::Movw(pair(0)?, pair(1)?),
            LDIRdK => Self::Ldi(byte(0)?, constant(1)?),
            EORRdRr if updated() == byte(2) => Self::Clr(updated()?),
            ANDRdRr if updated() == byte(2) => Self::Tst(updated()?),
            ADDRdRr | ADCRdRr | SUBRdRr | SBCRdRr | ANDRdRr | ORRdRr | EORRdRr => {
                Self::Binary(opcode, updated()?, byte(2)?)
            }
            SUBIRdK | SBCIRdK | ANDIRdK | ORIRdK => Self::Immediate(opcode, updated()?, constant(2)?),
            COMRd | NEGRd | INCRd | DECRd | LSRRd | ASRRd | RORRd | SWAPRd => Self::Unary(opcode, updated()?),
            ADIWRdK => Self::AddWord(pair(0)?, below(2, 64).filter(|&amount| amount > 0)? as i8),
            SBIWRdK => Self::AddWord(pair(0)?, -(below(2, 64)? as i8)),
            CPRdRr | CPCRdRr => Self::Compare(opcode, byte(0)?, byte(1)?),
            CPIRdK => Self::Cpi(byte(0)?, constant(1)?),
            MULRdRr | MULSRdRr => Self::Multiply(opcode, byte(0)?, byte(1)?),
            LDRdPtr => Self::Load(byte(0)?, Location::Displaced(pointer(1)?, 0)),
            LDDRdPtrQ => Self::Load(byte(0)?, Location::Displaced(pointer(1)?, below(2, 64)?)),
            LDRdPtrPi => Self::Load(byte(0)?, Location::PostIncrement(pointer(1)?)),
            LDRdPtrPd => Self::Load(byte(0)?, Location::PreDecrement(pointer(1)?)),
            LDSRdK | LDSRdKTiny => Self::Load(byte(0)?, Location::Direct(*operands.get(1)?)),
            INRdA => Self::Load(byte(0)?, port(1)?),
            STPtrRr => Self::Store(Location::Displaced(pointer(0)?, 0), byte(1)?),
            STDPtrQRr => Self::Store(Location::Displaced(pointer(0)?, below(1, 64)?), byte(2)?),
            STPtrPiRr => Self::Store(Location::PostIncrement(pointer(0)?), byte(2)?),
            STPtrPdRr => Self::Store(Location::PreDecrement(pointer(0)?), byte(2)?),
            STSKRr | STSKRrTiny => Self::Store(Location::Direct(*operands.first()?), byte(1)?),
            OUTARr => Self::Store(port(0)?, byte(1)?),
            _ => return None,
        })
    }

    /// The opcode and the explicit operands.
    pub fn encode(self, device: Device<'_>) -> (Opcode, SmallVec<[Operand; 4]>) {
        let def = |byte: Byte| Operand::from(RegOperand::def(register(byte)));
        let read = |byte: Byte| Operand::from(RegOperand::read(register(byte)));
        let ignored = |byte: Byte| Operand::from(RegOperand::read(register(byte)).with(RegFlags::UNDEF));
        let def_pair = |low: Byte| Operand::from(RegOperand::def(PAIRS[usize::from(low / 2)]));
        let read_pair = |low: Byte| Operand::from(RegOperand::read(PAIRS[usize::from(low / 2)]));
        let imm = |value: u8| Operand::Imm(value.into());
        let constant = |constant: Constant| match constant {
            Constant::Number(value) => imm(value),
            Constant::Symbol(address) => address.into(),
        };
        match self {
            Self::Mov(d, r) => (MOVRdRr, smallvec![def(d), read(r)]),
            Self::Movw(d, r) => (MOVWRdRr, smallvec![def_pair(d), read_pair(r)]),
            Self::Ldi(d, k) => (LDIRdK, smallvec![def(d), constant(k)]),
            Self::Clr(d) => (EORRdRr, smallvec![def(d), ignored(d), ignored(d)]),
            Self::Tst(d) => (ANDRdRr, smallvec![def(d), read(d), read(d)]),
            Self::Binary(opcode, d, r) => (opcode, smallvec![def(d), read(d), read(r)]),
            Self::Immediate(opcode, d, k) => (opcode, smallvec![def(d), read(d), constant(k)]),
            Self::Unary(opcode, d) => (opcode, smallvec![def(d), read(d)]),
            Self::AddWord(d, k) => (
                if k > 0 { ADIWRdK } else { SBIWRdK },
                smallvec![def_pair(d), read_pair(d), imm(k.unsigned_abs())],
            ),
            Self::Compare(opcode, a, b) | Self::Multiply(opcode, a, b) => {
                (opcode, smallvec![read(a), read(b)])
            }
            Self::Cpi(a, k) => (CPIRdK, smallvec![read(a), constant(k)]),
            Self::Load(d, location) => match location {
                Location::Displaced(p, 0) => (LDRdPtr, smallvec![def(d), read_pair(p)]),
                Location::Displaced(p, q) => (LDDRdPtrQ, smallvec![def(d), read_pair(p), imm(q)]),
                Location::PostIncrement(p) => (LDRdPtrPi, smallvec![def(d), def_pair(p), read_pair(p)]),
                Location::PreDecrement(p) => (LDRdPtrPd, smallvec![def(d), def_pair(p), read_pair(p)]),
                Location::Direct(k) => {
                    (if device.is_reduced() { LDSRdKTiny } else { LDSRdK }, smallvec![def(d), k])
                }
                Location::Port(a) => (INRdA, smallvec![def(d), imm(a)]),
            },
            Self::Store(location, r) => match location {
                Location::Displaced(p, 0) => (STPtrRr, smallvec![read_pair(p), read(r)]),
                Location::Displaced(p, q) => (STDPtrQRr, smallvec![read_pair(p), imm(q), read(r)]),
                Location::PostIncrement(p) => {
                    (STPtrPiRr, smallvec![def_pair(p), read_pair(p), read(r), imm(1)])
                }
                Location::PreDecrement(p) => {
                    (STPtrPdRr, smallvec![def_pair(p), read_pair(p), read(r), Operand::Imm(-1)])
                }
                Location::Direct(k) => {
                    (if device.is_reduced() { STSKRrTiny } else { STSKRr }, smallvec![k, read(r)])
                }
                Location::Port(a) => (OUTARr, smallvec![imm(a), read(r)]),
            },
            Self::Other | Self::Removed => unreachable!("{self:?} has no encoding"),
        }
    }

    /// The register operands, for reading and for editing.
    pub fn operands(&mut self) -> [Option<(&mut Byte, Role)>; 2] {
        let (read, write, update) = (Role::READ, Role::WRITE, Role::UPDATE);
        match self {
            Self::Mov(d, r) => [Some((d, write)), Some((r, read))],
            Self::Movw(d, r) => [Some((d, write.pair())), Some((r, read.pair()))],
            Self::Ldi(d, _) => [Some((d, write.from(UPPER))), None],
            Self::Clr(d) => [Some((d, write)), None],
            Self::Tst(d) => [Some((d, read)), None],
            Self::Binary(_, d, r) => [Some((d, update)), Some((r, read))],
            Self::Immediate(_, d, _) => [Some((d, update.from(UPPER))), None],
            Self::Unary(_, d) => [Some((d, update)), None],
            Self::AddWord(d, _) => [Some((d, update.pair().from(WORDS))), None],
            Self::Multiply(MULSRdRr, a, b) => [Some((a, read.from(UPPER))), Some((b, read.from(UPPER)))],
            Self::Compare(_, a, b) | Self::Multiply(_, a, b) => [Some((a, read)), Some((b, read))],
            Self::Cpi(a, _) => [Some((a, read.from(UPPER))), None],
            Self::Load(d, location) => [Some((d, write)), location.pointer()],
            Self::Store(location, r) => [Some((r, read)), location.pointer()],
            Self::Other | Self::Removed => [None, None],
        }
    }

    /// What a load or a store accesses.
    pub fn location(self) -> Option<Location> {
        if let Self::Load(_, location) | Self::Store(location, _) = self { Some(location) } else { None }
    }

    /// The same load or store at `location`.
    pub fn at(self, location: Location) -> Self {
        match self {
            Self::Load(d, _) => Self::Load(d, location),
            Self::Store(_, r) => Self::Store(location, r),
            other => other,
        }
    }
}
