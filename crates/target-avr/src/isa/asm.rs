//! Every real instruction, with its operands in the order of assembly language.

use mi_core::desc::Opcode;
use mi_core::ir::{Address, Operand};

use super::operands::{
    Constant, Encoding, FACTOR, Field, MOVING_POINTER, NUMBER, POINTER, READ, Reader, Role, UPDATE, WRITE,
};
use super::regs::{Byte, UPPER, WORDS, Y, Z};
use crate::op::*;

/// What a load or a store accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// So many bytes after where a pointer points.
    Displaced(Byte, u8),
    /// Where a pointer points, which then moves up.
    PostIncrement(Byte),
    /// Where a pointer points once it has moved down.
    PreDecrement(Byte),
    /// A number or a symbol.
    Direct(Operand),
}

/// Where a call leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A symbol.
    Direct(Address),
    /// The address in Z.
    Indirect,
}

/// Declares [`Asm`] from the instructions that have one opcode and plain operands, and from the others.
macro_rules! instructions {
    (
        $($name:ident $(($($field:ident: $type:ty = $role:expr),*))? => $opcode:ident,)*
        @others $($others:tt)*
    ) => {
        /// An instruction. A branch has no target: that is in the exit of its block.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Asm {
            $(#[doc = concat!("LLVM's `", stringify!($opcode), "`.")] $name $(($($type),*))?,)*
            $($others)*
        }

        impl Asm {
            #[inline]
            pub(super) fn decode_plain(opcode: Opcode, next: &mut Reader<'_>) -> Option<Self> {
                Some(match opcode {
                    $($opcode => Self::$name $(($(<$type>::read(next, $role)?),*))?,)*
                    _ => return None,
                })
            }

            #[inline]
            pub(super) fn encode_plain(self) -> Option<Encoding> {
                Some(match self {
                    $(Self::$name $(($($field),*))? => Encoding::new($opcode) $($(.with($field, $role))*)?,)*
                    _ => return None,
                })
            }

            /// Shows `visit` each register operand, which it may change.
            #[inline]
            pub(crate) fn for_each_register(&mut self, mut visit: impl FnMut(&mut Byte, Role)) {
                match self {
                    $(Self::$name $(($($field),*))? => { $($($field.visit($role, &mut visit);)*)? })*
                    Self::Clr(cleared) => visit(cleared, WRITE),
                    Self::Tst(tested) => visit(tested, READ),
                    Self::Adiw(low, _) => visit(low, UPDATE.pair().from(WORDS)),
                    Self::Ld(data, location) => location.visit(data, WRITE, visit),
                    Self::St(location, data) => location.visit(data, READ, visit),
                    _ => {}
                }
            }
        }
    };
}

instructions! {
    Mov(d: Byte = WRITE, r: Byte = READ) => MOVRdRr,
    Movw(d: Byte = WRITE.pair(), r: Byte = READ.pair()) => MOVWRdRr,
    Ldi(d: Byte = WRITE.from(UPPER), k: Constant = NUMBER) => LDIRdK,
    Add(d: Byte = UPDATE, r: Byte = READ) => ADDRdRr,
    Adc(d: Byte = UPDATE, r: Byte = READ) => ADCRdRr,
    Sub(d: Byte = UPDATE, r: Byte = READ) => SUBRdRr,
    Sbc(d: Byte = UPDATE, r: Byte = READ) => SBCRdRr,
    And(d: Byte = UPDATE, r: Byte = READ) => ANDRdRr,
    Or(d: Byte = UPDATE, r: Byte = READ) => ORRdRr,
    Eor(d: Byte = UPDATE, r: Byte = READ) => EORRdRr,
    Subi(d: Byte = UPDATE.from(UPPER), k: Constant = NUMBER) => SUBIRdK,
    Sbci(d: Byte = UPDATE.from(UPPER), k: Constant = NUMBER) => SBCIRdK,
    Andi(d: Byte = UPDATE.from(UPPER), k: Constant = NUMBER) => ANDIRdK,
    Ori(d: Byte = UPDATE.from(UPPER), k: Constant = NUMBER) => ORIRdK,
    Com(d: Byte = UPDATE) => COMRd,
    Neg(d: Byte = UPDATE) => NEGRd,
    Inc(d: Byte = UPDATE) => INCRd,
    Dec(d: Byte = UPDATE) => DECRd,
    Lsr(d: Byte = UPDATE) => LSRRd,
    Asr(d: Byte = UPDATE) => ASRRd,
    Ror(d: Byte = UPDATE) => RORRd,
    Swap(d: Byte = UPDATE) => SWAPRd,
    Bld(d: Byte = UPDATE, bit: u8 = NUMBER) => BLD,
    Bst(r: Byte = READ, bit: u8 = NUMBER) => BST,
    Cp(a: Byte = READ, b: Byte = READ) => CPRdRr,
    Cpc(a: Byte = READ, b: Byte = READ) => CPCRdRr,
    Cpi(a: Byte = READ.from(UPPER), k: Constant = NUMBER) => CPIRdK,
    Mul(a: Byte = READ, b: Byte = READ) => MULRdRr,
    Muls(a: Byte = READ.from(UPPER), b: Byte = READ.from(UPPER)) => MULSRdRr,
    Mulsu(a: Byte = FACTOR, b: Byte = FACTOR) => MULSURdRr,
    Fmul(a: Byte = FACTOR, b: Byte = FACTOR) => FMUL,
    Fmuls(a: Byte = FACTOR, b: Byte = FACTOR) => FMULS,
    Fmulsu(a: Byte = FACTOR, b: Byte = FACTOR) => FMULSU,
    Lpm(d: Byte = WRITE, z: Byte = READ.pair().from(Z)) => LPMRdZ,
    Elpm(d: Byte = WRITE, z: Byte = READ.pair().from(Z)) => ELPMRdZ,
    LpmIncrement(d: Byte = WRITE.within(0, Z - 1), z: Byte = READ.pair().fixed()) => LPMRdZPi,
    ElpmIncrement(d: Byte = WRITE.within(0, Z - 1), z: Byte = READ.pair().fixed()) => ELPMRdZPi,
    LpmR0 => LPM,
    ElpmR0 => ELPM,
    In(d: Byte = WRITE, port: u8 = NUMBER) => INRdA,
    Out(port: u8 = NUMBER, r: Byte = READ) => OUTARr,
    Sbi(port: u8 = NUMBER, bit: u8 = NUMBER) => SBIAb,
    Cbi(port: u8 = NUMBER, bit: u8 = NUMBER) => CBIAb,
    Push(r: Byte = READ.fixed()) => PUSHRr,
    Pop(d: Byte = WRITE.fixed()) => POPRd,
    Bset(flag: u8 = NUMBER) => BSETs,
    Bclr(flag: u8 = NUMBER) => BCLRs,
    Sbrc(r: Byte = READ, bit: u8 = NUMBER) => SBRCRrB,
    Sbrs(r: Byte = READ, bit: u8 = NUMBER) => SBRSRrB,
    Sbic(port: u8 = NUMBER, bit: u8 = NUMBER) => SBICAb,
    Sbis(port: u8 = NUMBER, bit: u8 = NUMBER) => SBISAb,
    Cpse(a: Byte = READ, b: Byte = READ) => CPSE,
    Nop => NOP,
    Wdr => WDR,
    Sleep => SLEEP,
    Ret => RET,
    Reti => RETI,
    @others
    /// `eor` of a register with itself.
    Clr(Byte),
    /// `and` of a register with itself.
    Tst(Byte),
    /// `adiw`, or `sbiw` unless the amount is positive.
    Adiw(Byte, i8),
    /// `ld`, `ldd` or `lds`.
    Ld(Byte, Location),
    /// `st`, `std` or `sts`.
    St(Location, Byte),
    /// A branch on a flag, which is taken if the flag has this value.
    Branch(u32, bool),
    /// A call.
    Call(Callee),
    /// A jump out of the function.
    Jump(Callee),
    /// An assembly statement.
    Assembly,
    /// A label, an indirect jump within the function, or one of `spm`, `des`, `break`, `xch` and its kin.
    Other,
    /// The place of an instruction that was removed.
    Removed,
}

impl Location {
    fn visit(&mut self, data: &mut Byte, role: Role, mut visit: impl FnMut(&mut Byte, Role)) {
        visit(data, role);
        match self {
            Self::Displaced(pointer, 0) => visit(pointer, POINTER),
            Self::Displaced(pointer, _) => visit(pointer, POINTER.from(Y)),
            Self::PostIncrement(pointer) | Self::PreDecrement(pointer) => visit(pointer, MOVING_POINTER),
            Self::Direct(_) => {}
        }
    }
}

impl Asm {
    /// The register that it computes from registers, flags and constants.
    pub fn result(self) -> Option<Byte> {
        use Asm::*;
        match self {
            Mov(d, _) | Add(d, _) | Adc(d, _) | Sub(d, _) | Sbc(d, _) | And(d, _) | Or(d, _) | Eor(d, _) => {
                Some(d)
            }
            Ldi(d, _) | Subi(d, _) | Sbci(d, _) | Andi(d, _) | Ori(d, _) | Bld(d, _) => Some(d),
            Clr(d) | Com(d) | Neg(d) | Inc(d) | Dec(d) | Lsr(d) | Asr(d) | Ror(d) | Swap(d) => Some(d),
            _ => None,
        }
    }

    /// The same instruction with each register as `new` gives it.
    pub fn renamed(mut self, mut new: impl FnMut(Byte) -> Byte) -> Self {
        self.for_each_register(|register, _| *register = new(*register));
        self
    }

    /// Whether each of its registers may stand where it does.
    pub fn is_encodable(mut self) -> bool {
        let mut fits = true;
        self.for_each_register(|&mut register, role| {
            fits &= role.allowed.is_empty() || role.allowed.has(register)
        });
        fits
    }

    /// Whether it reads one register for both of its inputs, as `lsl` does.
    pub fn has_equal_inputs(self) -> bool {
        use Asm::*;
        matches!(self, Add(d, r) | Adc(d, r) | Sub(d, r) | Sbc(d, r) | And(d, r) | Or(d, r) | Eor(d, r) if d == r)
    }

    /// What a load or a store accesses.
    pub fn location(self) -> Option<Location> {
        if let Self::Ld(_, location) | Self::St(location, _) = self { Some(location) } else { None }
    }

    /// The same load or store at `location`.
    pub fn at(self, location: Location) -> Self {
        match self {
            Self::Ld(data, _) => Self::Ld(data, location),
            Self::St(_, data) => Self::St(location, data),
            other => other,
        }
    }

    /// The symbol that it names.
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        use Asm::*;
        match self {
            Ldi(_, k) | Subi(_, k) | Sbci(_, k) | Andi(_, k) | Ori(_, k) | Cpi(_, k) => {
                if let Constant::Symbol(address) = k {
                    Some(address)
                } else {
                    None
                }
            }
            Ld(_, Location::Direct(Operand::Address(address)))
            | St(Location::Direct(Operand::Address(address)), _)
            | Call(Callee::Direct(address))
            | Jump(Callee::Direct(address)) => Some(address),
            _ => None,
        }
    }

    /// Whether it is `lpm` or `elpm`.
    pub fn is_program_read(self) -> bool {
        use Asm::*;
        matches!(self, Lpm(..) | Elpm(..) | LpmIncrement(..) | ElpmIncrement(..) | LpmR0 | ElpmR0)
    }

    /// Whether it may skip the next instruction.
    pub fn is_skip(self) -> bool {
        matches!(self, Self::Sbrc(..) | Self::Sbrs(..) | Self::Sbic(..) | Self::Sbis(..) | Self::Cpse(..))
    }

    /// The test with the opposite outcome. `cpse` has none.
    pub fn opposite(self) -> Option<Self> {
        Some(match self {
            Self::Branch(flag, value) => Self::Branch(flag, !value),
            Self::Sbrc(tested, bit) => Self::Sbrs(tested, bit),
            Self::Sbrs(tested, bit) => Self::Sbrc(tested, bit),
            Self::Sbic(port, bit) => Self::Sbis(port, bit),
            Self::Sbis(port, bit) => Self::Sbic(port, bit),
            _ => return None,
        })
    }

    /// Whether it leaves the function.
    pub fn is_exit(self) -> bool {
        matches!(self, Self::Ret | Self::Reti | Self::Jump(_))
    }

    /// Whether the value says all that there is to its operands. Otherwise the MIR instruction has more.
    pub fn is_complete(self) -> bool {
        !self.is_exit() && !matches!(self, Self::Call(_) | Self::Assembly | Self::Other | Self::Removed)
    }
}
