//! Linked machine code: decoding it, and running it on the definitions in [`semantics`].
//!
//! The encodings are those of the AVR Instruction Set Manual.
//!
//! ```
//! use target_avr::machine_code::{Asm, Core, Flow};
//!
//! let core = Core::of_family("avr5").unwrap();
//! assert_eq!(core.decode(0, [0x0f86, 0]).unwrap().asm, Asm::Add(24, 22));
//! assert_eq!(core.decode(0x100, [0xcfff, 0]).unwrap().flow, Flow::Jump(0x100));
//! ```

use std::sync::Arc;

use mi_core::ir::{Function, Operand, RegOperand};
use mi_core::semantics::Machine;
use mi_core::target::Subtarget;

use crate::isa::chip::Chip;
use crate::isa::device::Device;
pub use crate::isa::device::port;
pub use crate::isa::{Asm, Byte, Callee, Constant, Location, X, Y, Z, flag};
use crate::isa::{Encoding, Regs, register};
use crate::semantics::Effects;
use crate::{Avr, feature, op, reg, semantics};

/// Where control goes after an instruction. Addresses are in bytes, and relative ones are not wrapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// There, or to the next instruction.
    Branch(u32),
    /// To the next instruction, or past it.
    Skip,
    /// There.
    Jump(u32),
    /// There, with a return address pushed.
    Call(u32),
    /// To the word that Z names.
    IndirectJump {
        /// Whether EIND counts too.
        is_extended: bool,
    },
    /// The same, with a return address pushed.
    IndirectCall {
        /// Whether EIND counts too.
        is_extended: bool,
    },
    /// To the address on the stack, by `ret` or `reti`.
    Return,
}

/// One decoded instruction.
#[derive(Clone, Copy)]
pub struct Instruction {
    /// What it is. Jumps and calls are [`Asm::Other`], as `flow` says all of them.
    pub asm: Asm,
    /// Where it leads.
    pub flow: Flow,
    /// Its size: 2 or 4.
    pub bytes: u32,
    encoding: Encoding,
}

/// A family of cores.
pub struct Core {
    /// Empty. Definitions ask it for the CPU's features.
    model: Function,
}

/// Hands out the fields of an instruction word.
#[derive(Clone, Copy)]
struct Word(u16);

impl Word {
    fn bits(self, low: u32, count: u32) -> u8 {
        (self.0 >> low & ((1 << count) - 1)) as u8
    }

    fn signed(self, low: u32, count: u32) -> i32 {
        i32::from((self.0 << (16 - low - count)) as i16 >> (16 - count))
    }

    fn target(self) -> Byte {
        self.bits(4, 5)
    }

    fn source(self) -> Byte {
        self.bits(9, 1) << 4 | self.bits(0, 4)
    }

    fn upper(self) -> Byte {
        16 + self.bits(4, 4)
    }

    fn constant(self) -> Constant {
        Constant::Number(self.bits(8, 4) << 4 | self.bits(0, 4))
    }
}

impl Core {
    /// The core that avr-gcc and LLVM call `name`, such as `avr5`, `avrxmega3` or `avrtiny`.
    pub fn of_family(name: &str) -> Option<Self> {
        // Only some members of a family have these, and an image does not say which it is for.
        let features = if name.starts_with("avrxmega") { "+rmw" } else { "" };
        let subtarget = Subtarget::new(&Avr, "avr", name, features).ok()?;
        Some(Self { model: Function::new(String::new(), Arc::new(subtarget)) })
    }

    /// The facts about it.
    pub fn device(&self) -> Device<'_> {
        Device(self.model.subtarget())
    }

    /// Whether `word` starts an instruction of four bytes.
    pub fn is_long(&self, word: u16) -> bool {
        word & 0xfe0c == 0x940c || word & 0xfc0f == 0x9000 && !self.device().is_reduced()
    }

    /// The instruction at `address` that starts with `words`, unless this core has no such thing.
    pub fn decode(&self, address: u32, words: [u16; 2]) -> Option<Instruction> {
        let (word, bytes) = (Word(words[0]), if self.is_long(words[0]) { 4 } else { 2 });
        let relative = |words: i32| (address + 2).wrapping_add_signed(2 * words);
        let absolute = 2 * (u32::from(word.bits(4, 5) << 1 | word.bits(0, 1)) << 16 | u32::from(words[1]));
        let (is_extended, has_long_jumps) = (word.bits(4, 1) == 1, self.device().has_long_jumps());
        // LLVM's tables deny the reduced core its `icall`.
        let has_icall = self.device().0.has(feature::IJMPCALL) || self.device().is_reduced();
        let has_indirect = has_icall && (!is_extended || Chip(&self.model).has_eind());
        let flow = match word.0 {
            0x9409 | 0x9419 => has_indirect.then_some(Flow::IndirectJump { is_extended })?,
            0x9509 | 0x9519 => has_indirect.then_some(Flow::IndirectCall { is_extended })?,
            bits if bits & 0xfe0e == 0x940c => has_long_jumps.then_some(Flow::Jump(absolute))?,
            bits if bits & 0xfe0e == 0x940e => has_long_jumps.then_some(Flow::Call(absolute))?,
            0xc000..=0xcfff => Flow::Jump(relative(word.signed(0, 12))),
            0xd000..=0xdfff => Flow::Call(relative(word.signed(0, 12))),
            _ => Flow::Next,
        };
        if flow != Flow::Next {
            return Some(Instruction { asm: Asm::Other, flow, bytes, encoding: Encoding::new(op::RJMPk) });
        }
        let (asm, encoding) = match self.decode_usual(word, words[1]) {
            Some(asm) => (asm, asm.encode(self.device())),
            None => (Asm::Other, decode_rare(word)?),
        };
        let flow = match asm {
            Asm::Branch(..) => Flow::Branch(relative(word.signed(3, 7))),
            Asm::Ret | Asm::Reti => Flow::Return,
            _ if asm.is_skip() => Flow::Skip,
            _ => Flow::Next,
        };
        semantics::is_encodable(&self.model, encoding.opcode, encoding.operands()).then_some(Instruction {
            asm,
            flow,
            bytes,
            encoding,
        })
    }

    fn decode_usual(&self, word: Word, second: u16) -> Option<Asm> {
        use Asm::*;
        let (d, r, upper, bit) = (word.target(), word.source(), word.upper(), word.bits(0, 3));
        let (port, low_port) = (word.bits(9, 2) << 4 | word.bits(0, 4), word.bits(3, 5));
        let access =
            |is_store: bool, location: Location| if is_store { St(location, d) } else { Ld(d, location) };
        Some(match word.0 {
            0x0000 => Nop,
            0x0100..=0x01ff => Movw(2 * word.bits(4, 4), 2 * word.bits(0, 4)),
            0x0200..=0x02ff => Muls(upper, 16 + word.bits(0, 4)),
            0x0300..=0x03ff => [Mulsu, Fmul, Fmuls, Fmulsu]
                [usize::from(word.bits(7, 1) << 1 | word.bits(3, 1))](
                16 + word.bits(4, 3), 16 + bit
            ),
            0x2000..=0x23ff if d == r => Tst(d),
            0x2400..=0x27ff if d == r => Clr(d),
            0x0400..=0x2fff => [Cpc, Sbc, Add, Cpse, Cp, Sub, Adc, And, Eor, Or, Mov]
                [usize::from(word.bits(10, 4) - 1)](d, r),
            0x3000..=0x7fff => {
                [Cpi, Sbci, Subi, Ori, Andi][usize::from(word.bits(12, 4) - 3)](upper, word.constant())
            }
            0xa000..=0xafff if self.device().is_reduced() => {
                let high = if word.bits(8, 1) == 1 { 0x40 } else { 0x80 };
                let address =
                    Location::Direct(i64::from(high | word.bits(9, 2) << 4 | word.bits(0, 4)).into());
                if word.bits(11, 1) == 1 { St(address, upper) } else { Ld(upper, address) }
            }
            0x8000..=0x8fff | 0xa000..=0xafff => {
                let displacement = word.bits(13, 1) << 5 | word.bits(10, 2) << 3 | bit;
                access(
                    word.bits(9, 1) == 1,
                    Location::Displaced(if word.bits(3, 1) == 1 { Y } else { Z }, displacement),
                )
            }
            0x9000..=0x93ff => match (word.bits(9, 1) == 1, word.bits(0, 4)) {
                (is_store, 0) if !self.device().is_reduced() => {
                    access(is_store, Location::Direct(i64::from(second).into()))
                }
                (is_store, mode @ (1 | 9 | 13)) => {
                    access(is_store, Location::PostIncrement(pointer_of(mode)))
                }
                (is_store, mode @ (2 | 10 | 14)) => {
                    access(is_store, Location::PreDecrement(pointer_of(mode)))
                }
                (is_store, 12) => access(is_store, Location::Displaced(X, 0)),
                (false, mode @ 4..=7) => {
                    [Lpm, LpmIncrement, Elpm, ElpmIncrement][usize::from(mode - 4)](d, Z)
                }
                (false, 15) => Pop(d),
                (true, 15) => Push(d),
                _ => return None,
            },
            0x9508 => Ret,
            0x9518 => Reti,
            0x9588 => Sleep,
            0x95a8 => Wdr,
            0x95c8 => LpmR0,
            0x95d8 => ElpmR0,
            bits if bits & 0xff8f == 0x9408 => Bset(word.bits(4, 3)),
            bits if bits & 0xff8f == 0x9488 => Bclr(word.bits(4, 3)),
            0x9400..=0x95ff => match word.bits(0, 4) {
                kind @ 0..=3 => [Com, Neg, Swap, Inc][usize::from(kind)](d),
                kind @ 5..=7 => [Asr, Lsr, Ror][usize::from(kind - 5)](d),
                10 => Dec(d),
                _ => return None,
            },
            // `adiw` of nothing sets the flags as `sbiw` does.
            0x9600..=0x97ff => {
                let amount = (word.bits(6, 2) << 4 | word.bits(0, 4)) as i8;
                Adiw(24 + 2 * word.bits(4, 2), if word.bits(8, 1) == 0 { amount } else { -amount })
            }
            0x9800..=0x9bff => [Cbi, Sbic, Sbi, Sbis][usize::from(word.bits(8, 2))](low_port, bit),
            0x9c00..=0x9fff => Mul(d, r),
            0xb000..=0xb7ff => In(d, port),
            0xb800..=0xbfff => Out(port, d),
            0xe000..=0xefff => Ldi(upper, word.constant()),
            0xf000..=0xf7ff => Branch(bit.into(), word.bits(10, 1) == 0),
            0xf800..=0xffff if word.bits(3, 1) == 0 => {
                [Bld, Bst, Sbrc, Sbrs][usize::from(word.bits(9, 2))](d, bit)
            }
            _ => return None,
        })
    }

    /// Runs `instruction` on `machine`. Jumps and calls do nothing here, and a return pops nothing.
    #[inline]
    pub fn execute<M: Machine>(&self, machine: &mut M, instruction: &Instruction) {
        let Instruction { encoding, .. } = instruction;
        semantics::execute_encoded(machine, &self.model, encoding.opcode, encoding.operands());
    }

    /// The registers that `instruction` may change.
    pub fn written(&self, instruction: &Instruction) -> impl Iterator<Item = Byte> + use<> {
        let mut effects = Effects::default();
        self.execute(&mut effects, instruction);
        let tested =
            if let Asm::Tst(tested) = instruction.asm { crate::isa::byte(tested) } else { Regs::NONE };
        (effects.writes - tested).bytes()
    }
}

/// The pointer that the low four bits of an `ld` or an `st` name.
fn pointer_of(mode: u8) -> Byte {
    match mode {
        ..4 => Z,
        8..12 => Y,
        _ => X,
    }
}

/// The instructions that compiled code never has, and that [`Asm`] lacks.
fn decode_rare(word: Word) -> Option<Encoding> {
    let pointer = Operand::from(RegOperand::read(reg::R31R30));
    Some(match word.0 {
        0x9598 => Encoding::new(op::BREAK),
        0x95e8 => Encoding::new(op::SPM),
        0x95f8 => Encoding::new(op::SPMZPi),
        bits if bits & 0xff0f == 0x940b => Encoding::new(op::DESK).and(i64::from(word.bits(4, 4))),
        bits if bits & 0xfe0c == 0x9204 => {
            let opcode = [op::XCHZRd, op::LASZRd, op::LACZRd, op::LATZRd][usize::from(word.bits(0, 2))];
            Encoding::new(opcode).and(RegOperand::def(register(word.target()))).and(pointer)
        }
        _ => return None,
    })
}

/// The places in `machine`'s state that make up `operand`: 0 to 31 are the registers, and 40 and 41 SPL and SPH.
#[inline]
pub fn places_of(operand: RegOperand) -> std::ops::Range<usize> {
    let places = Regs::of(operand.reg).0;
    let first = places.trailing_zeros() as usize;
    first..first + places.count_ones() as usize
}
