//! A pseudo's operands as bytes, words and constants.

use mi_core::desc::{Reg, RegClass};
use mi_core::ir::{Address, Operand, RegFlags, RegOperand};

use crate::class;
use crate::isa::Regs;
use crate::isa::device::halves;
use crate::isa::selector;
use crate::tables::TABLES;

/// Why a pseudo cannot be expanded. It completes a sentence that starts with the pseudo's name.
pub(super) type Refusal = &'static str;

/// A register, with the flags that its reads and writes get wherever they are true.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub reg: Reg,
    flags: RegFlags,
    was_undef: bool,
}

impl Value {
    pub const fn new(reg: Reg) -> Self {
        Self { reg, flags: RegFlags::empty(), was_undef: false }
    }

    /// Killed, even if the pseudo did not kill it.
    pub const fn spent(self) -> Self {
        Self { flags: self.flags.union(RegFlags::KILL), ..self }
    }

    /// Dead, even if the pseudo did not say so.
    pub const fn unwanted(self) -> Self {
        Self { flags: self.flags.union(RegFlags::DEAD), ..self }
    }

    /// Read by an instruction whose result does not depend on it.
    pub const fn ignored(self) -> Self {
        Self { flags: self.flags.union(RegFlags::UNDEF), ..self }
    }

    /// Neither killed nor dead.
    pub const fn plain(self) -> Self {
        Self { flags: RegFlags::empty(), ..self }
    }

    /// `undef` if the pseudo said so, even if the register holds something.
    pub const fn keeping_undef(self) -> Self {
        if self.was_undef { self.ignored() } else { self }
    }

    pub const fn is_killed(self) -> bool {
        self.flags.contains(RegFlags::KILL)
    }

    pub fn places(self) -> Regs {
        Regs::of(self.reg)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.places().intersects(other.places())
    }

    pub fn read(self) -> Operand {
        RegOperand::read(self.reg).with(self.flags - RegFlags::DEAD).into()
    }

    pub fn written(self) -> Operand {
        RegOperand::def(self.reg).with(self.flags & RegFlags::DEAD).into()
    }
}

/// A register pair and its bytes.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub pair: Value,
    pub lo: Value,
    pub hi: Value,
}

impl Word {
    /// The bytes of `pair`, with its flags.
    pub fn split(pair: Value) -> Self {
        let (lo, hi) = halves(pair.reg).unwrap_or_default();
        Self { pair, lo: Value { reg: lo, ..pair }, hi: Value { reg: hi, ..pair } }
    }

    /// See [`Value::spent`].
    pub fn spent(self) -> Self {
        Self { pair: self.pair.spent(), lo: self.lo.spent(), hi: self.hi.spent() }
    }

    /// See [`Value::plain`].
    pub fn plain(self) -> Self {
        Self { pair: self.pair.plain(), lo: self.lo.plain(), hi: self.hi.plain() }
    }
}

/// Sixteen bits that are known by link time.
#[derive(Clone, Copy)]
pub(super) enum Constant {
    Number(i64),
    Symbol(Address),
}

impl Constant {
    /// The low and the high byte.
    pub fn bytes(self) -> [Operand; 2] {
        match self {
            Self::Number(number) => [number & 0xff, number >> 8 & 0xff].map(Operand::from),
            Self::Symbol(address) => {
                [selector::LOW, selector::HIGH].map(|byte| address.with_flags(byte).into())
            }
        }
    }

    /// The address `bytes` further on. LLVM keeps numeric addresses as unsigned 32-bit numbers.
    pub fn plus(self, bytes: u32) -> Operand {
        match self {
            Self::Number(number) => i64::from((number as u32).wrapping_add(bytes)).into(),
            Self::Symbol(address) => address.plus(bytes.into()).into(),
        }
    }
}

/// Hands out a pseudo's operands from left to right.
pub(super) struct Operands<'f>(pub std::slice::Iter<'f, Operand>);

impl Operands<'_> {
    #[inline(always)]
    fn register(&mut self, class: RegClass, otherwise: Refusal) -> Result<Value, Refusal> {
        let operand = self.0.next().and_then(|operand| operand.as_reg());
        let operand = operand.filter(|operand| TABLES.class_contains(class, operand.reg)).ok_or(otherwise)?;
        let flags = operand.flags & (RegFlags::KILL | RegFlags::DEAD);
        Ok(Value { reg: operand.reg, flags, was_undef: operand.is_undef() })
    }

    /// A result, and the input that is tied to it.
    #[inline(always)]
    fn updated(&mut self, class: RegClass, otherwise: Refusal) -> Result<Value, Refusal> {
        let (result, input) = (self.register(class, otherwise)?, self.register(class, otherwise)?);
        if result.reg != input.reg {
            return Err("needs its result in the register that it is tied to");
        }
        Ok(Value { flags: result.flags | input.flags, ..result })
    }

    pub fn byte(&mut self) -> Result<Value, Refusal> {
        self.register(class::GPR8, NEEDS_BYTE)
    }

    pub fn updated_byte(&mut self) -> Result<Value, Refusal> {
        self.updated(class::GPR8, NEEDS_BYTE)
    }

    pub fn word(&mut self) -> Result<Word, Refusal> {
        self.register(class::DREGS, NEEDS_WORD).map(Word::split)
    }

    pub fn updated_word(&mut self) -> Result<Word, Refusal> {
        self.updated(class::DREGS, NEEDS_WORD).map(Word::split)
    }

    pub fn pointer(&mut self) -> Result<Word, Refusal> {
        self.register(class::PTRREGS, NEEDS_POINTER).map(Word::split)
    }

    pub fn updated_pointer(&mut self) -> Result<Word, Refusal> {
        self.updated(class::PTRREGS, NEEDS_POINTER).map(Word::split)
    }

    pub fn z(&mut self) -> Result<Word, Refusal> {
        self.register(class::ZREG, "needs its address in $r31r30").map(Word::split)
    }

    /// Passes over `$sp`.
    pub fn after_sp(&mut self) -> Result<&mut Self, Refusal> {
        self.register(class::GPRSP, "needs $sp as its stack pointer")?;
        Ok(self)
    }

    pub fn number(&mut self) -> Result<i64, Refusal> {
        self.0.next().and_then(|operand| operand.as_imm()).ok_or("needs a number as its constant")
    }

    /// A distance in the 16-bit address space.
    pub fn offset(&mut self) -> Result<i64, Refusal> {
        Ok((self.number()? as i16).into())
    }

    pub fn constant(&mut self) -> Result<Constant, Refusal> {
        match self.0.next() {
            Some(&Operand::Imm(number)) => Ok(Constant::Number(number)),
            Some(&Operand::Address(address)) => Ok(Constant::Symbol(address)),
            _ => Err("needs a number or an address as its constant"),
        }
    }
}

const NEEDS_BYTE: Refusal = "needs a byte register, such as $r24";
const NEEDS_WORD: Refusal = "needs a register pair, such as $r25r24";
const NEEDS_POINTER: Refusal = "needs its address in $r27r26, $r29r28 or $r31r30";
