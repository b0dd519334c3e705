//! Between [`Asm`] and LLVM's opcodes and operands.

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Address, Block, Operand, RegFlags, RegOperand};

use super::asm::{MOVING_POINTER, NUMBER, POINTER, READ, UPDATE, WRITE};
use super::{Asm, Byte, Callee, Constant, Location, Places, Role, flag, pair, register};
use crate::device::Device;
use crate::op::*;
use crate::reg::*;

const PAIRS: [Reg; 16] = [
    R1R0, R3R2, R5R4, R7R6, R9R8, R11R10, R13R12, R15R14, R17R16, R19R18, R21R20, R23R22, R25R24, R27R26,
    R29R28, R31R30,
];

/// The flags that have branches of their own: the one that is taken if the flag is set, and the other.
const BRANCHES: [(u32, Opcode, Opcode); 4] =
    [(flag::Z, BREQk, BRNEk), (flag::C, BRLOk, BRSHk), (flag::S, BRLTk, BRGEk), (flag::N, BRMIk, BRPLk)];

/// The jump that goes where `call` goes. Any other opcode stays.
pub fn as_jump(call: Opcode) -> Opcode {
    match call {
        CALLk => JMPk,
        RCALLk => RJMPk,
        ICALL => IJMP,
        EICALL => EIJMP,
        other => other,
    }
}

/// `operand` without the markers of liveness, which differ between two copies of one instruction.
pub fn unmarked(operand: Operand) -> Operand {
    let markers = RegFlags::KILL | RegFlags::DEAD | RegFlags::RENAMABLE;
    operand.as_reg().map_or(operand, |own| own.without(markers).into())
}

/// An opcode with its explicit operands.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub opcode: Opcode,
    operands: [Operand; 4],
    count: usize,
}

impl Encoding {
    #[inline]
    pub fn new(opcode: Opcode) -> Self {
        Self { opcode, operands: [Operand::Imm(0); 4], count: 0 }
    }

    #[inline]
    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.count]
    }

    #[inline]
    pub fn and(mut self, operand: impl Into<Operand>) -> Self {
        self.operands[self.count] = operand.into();
        self.count += 1;
        self
    }

    #[inline]
    pub(super) fn with(self, field: impl Field, role: Role) -> Self {
        field.write(self, role)
    }
}

/// Hands out operands from left to right.
pub(super) type Reader<'f> = std::slice::Iter<'f, Operand>;

/// What an [`Asm`] holds for one operand.
pub(super) trait Field: Sized {
    fn read(next: &mut Reader<'_>, role: Role) -> Option<Self>;
    fn write(self, out: Encoding, role: Role) -> Encoding;
    fn visit(&mut self, _role: Role, _visit: &mut impl FnMut(&mut Byte, Role)) {}
}

/// A register or a small number. One that is both written and read is two operands.
impl Field for u8 {
    #[inline]
    fn read(next: &mut Reader<'_>, role: Role) -> Option<Self> {
        if !role.is_register() {
            return next.next()?.as_imm()?.try_into().ok();
        }
        let reg = next.next()?.as_reg()?.reg;
        let low = Places::of(reg).bytes().next()?;
        let fits =
            if role.is_pair { low % 2 == 0 && Places::of(reg) == pair(low) } else { reg == register(low) };
        let is_tied = !(role.is_read && role.is_written) || next.next()?.reg_or_none() == reg;
        (fits && is_tied && (role.allowed.is_empty() || role.allowed.has(low))).then_some(low)
    }

    #[inline]
    fn write(self, out: Encoding, role: Role) -> Encoding {
        if !role.is_register() {
            return out.and(i64::from(self));
        }
        let reg = if role.is_pair { PAIRS[usize::from(self / 2)] } else { register(self) };
        let out = if role.is_written { out.and(RegOperand::def(reg)) } else { out };
        if role.is_read { out.and(RegOperand::read(reg)) } else { out }
    }

    #[inline]
    fn visit(&mut self, role: Role, visit: &mut impl FnMut(&mut Byte, Role)) {
        if role.is_register() {
            visit(self, role);
        }
    }
}

impl Field for Constant {
    #[inline]
    fn read(next: &mut Reader<'_>, _: Role) -> Option<Self> {
        match *next.next()? {
            Operand::Imm(value) => Some(Self::Number(value as u8)),
            Operand::Address(own) if own.flags & Address::UNKNOWN_FLAGS == 0 => Some(Self::Symbol(own)),
            _ => None,
        }
    }

    #[inline]
    fn write(self, out: Encoding, _: Role) -> Encoding {
        match self {
            Self::Number(value) => out.and(i64::from(value)),
            Self::Symbol(address) => out.and(address),
        }
    }
}

impl Asm {
    /// The instruction with this opcode and these operands, or [`Asm::Other`].
    ///
    /// An indirect jump is taken to leave the function.
    #[inline]
    pub fn decode(opcode: Opcode, operands: &[Operand]) -> Self {
        match Self::try_decode(opcode, &mut operands.iter()) {
            Some(Self::Eor(d, r)) if d == r => Self::Clr(d),
            Some(Self::And(d, r)) if d == r => Self::Tst(d),
            decoded => decoded.unwrap_or(Self::Other),
        }
    }

    #[inline]
    fn try_decode(opcode: Opcode, next: &mut Reader<'_>) -> Option<Self> {
        let first = next.clone().next().copied();
        let callee =
            || if let Operand::Address(address) = first? { Some(Callee::Direct(address)) } else { None };
        let field = |next: &mut Reader<'_>, role: Role| u8::read(next, role);
        let small = |next: &mut Reader<'_>| field(next, NUMBER).filter(|&value| value < 64);
        let word = Role { is_pair: true, ..UPDATE };
        Some(match opcode {
            ADIWRdK => Self::Adiw(field(next, word)?, small(next).filter(|&amount| amount > 0)? as i8),
            SBIWRdK => Self::Adiw(field(next, word)?, -(small(next)? as i8)),
            LDRdPtr => Self::Ld(field(next, WRITE)?, Location::Displaced(field(next, POINTER)?, 0)),
            LDDRdPtrQ => {
                Self::Ld(field(next, WRITE)?, Location::Displaced(field(next, POINTER)?, small(next)?))
            }
            LDRdPtrPi => Self::Ld(field(next, WRITE)?, Location::PostIncrement(field(next, MOVING_POINTER)?)),
            LDRdPtrPd => Self::Ld(field(next, WRITE)?, Location::PreDecrement(field(next, MOVING_POINTER)?)),
            LDSRdK | LDSRdKTiny => Self::Ld(field(next, WRITE)?, Location::Direct(*next.next()?)),
            STPtrRr => Self::St(Location::Displaced(field(next, POINTER)?, 0), field(next, READ)?),
            STDPtrQRr => {
                Self::St(Location::Displaced(field(next, POINTER)?, small(next)?), field(next, READ)?)
            }
            STPtrPiRr => Self::St(Location::PostIncrement(field(next, MOVING_POINTER)?), field(next, READ)?),
            STPtrPdRr => Self::St(Location::PreDecrement(field(next, MOVING_POINTER)?), field(next, READ)?),
            STSKRr | STSKRrTiny => Self::St(Location::Direct(*next.next()?), field(next, READ)?),
            BRBSsk | BRBCsk => Self::Branch(small(next).filter(|&flag| flag < 8)?.into(), opcode == BRBSsk),
            BREQk | BRNEk | BRLOk | BRSHk | BRLTk | BRGEk | BRMIk | BRPLk => {
                let &(flag, if_set, _) = BRANCHES.iter().find(|own| opcode == own.1 || opcode == own.2)?;
                Self::Branch(flag, opcode == if_set)
            }
            CALLk | RCALLk => Self::Call(callee()?),
            JMPk | RJMPk => Self::Jump(callee()?),
            ICALL | EICALL => Self::Call(Callee::Indirect),
            IJMP | EIJMP => Self::Jump(Callee::Indirect),
            INLINEASM | INLINEASM_BR => Self::Assembly,
            _ => return Self::decode_plain(opcode, next),
        })
    }

    /// Its opcode and explicit operands. A branch leads to block 0, and a call has its longest form.
    #[inline]
    pub(crate) fn encode(self, device: Device<'_>) -> Encoding {
        let new = Encoding::new;
        let direct = |full: Opcode, reduced: Opcode| new(if device.is_reduced() { reduced } else { full });
        let call = if device.has_long_jumps() { CALLk } else { RCALLk };
        match self {
            Self::Clr(d) => new(EORRdRr).with(d, UPDATE).with(d, READ),
            Self::Tst(d) => new(ANDRdRr).with(d, UPDATE).with(d, READ),
            Self::Adiw(d, amount) => new(if amount > 0 { ADIWRdK } else { SBIWRdK })
                .with(d, Role { is_pair: true, ..UPDATE })
                .with(amount.unsigned_abs(), NUMBER),
            Self::Ld(d, location) => match location {
                Location::Displaced(p, 0) => new(LDRdPtr).with(d, WRITE).with(p, POINTER),
                Location::Displaced(p, q) => new(LDDRdPtrQ).with(d, WRITE).with(p, POINTER).with(q, NUMBER),
                Location::PostIncrement(p) => new(LDRdPtrPi).with(d, WRITE).with(p, MOVING_POINTER),
                Location::PreDecrement(p) => new(LDRdPtrPd).with(d, WRITE).with(p, MOVING_POINTER),
                Location::Direct(address) => direct(LDSRdK, LDSRdKTiny).with(d, WRITE).and(address),
            },
            Self::St(location, r) => match location {
                Location::Displaced(p, 0) => new(STPtrRr).with(p, POINTER).with(r, READ),
                Location::Displaced(p, q) => new(STDPtrQRr).with(p, POINTER).with(q, NUMBER).with(r, READ),
                Location::PostIncrement(p) => new(STPtrPiRr).with(p, MOVING_POINTER).with(r, READ).and(1),
                Location::PreDecrement(p) => new(STPtrPdRr).with(p, MOVING_POINTER).with(r, READ).and(-1),
                Location::Direct(address) => direct(STSKRr, STSKRrTiny).and(address).with(r, READ),
            },
            Self::Branch(flag, value) => match BRANCHES.iter().find(|own| own.0 == flag) {
                Some(&(_, if_set, if_clear)) => new(if value { if_set } else { if_clear }),
                None => new(if value { BRBSsk } else { BRBCsk }).and(i64::from(flag)),
            }
            .and(Block::from_u32(0)),
            Self::Call(Callee::Direct(address)) => new(call).and(address),
            Self::Jump(Callee::Direct(address)) => new(as_jump(call)).and(address),
            Self::Jump(Callee::Indirect) => new(IJMP),
            _ => self.encode_plain().unwrap_or_else(|| unreachable!("{self:?} is only ever copied")),
        }
    }
}

#[cfg(test)]
mod tests {
    use mi_core::target::Subtarget;

    use super::*;
    use crate::Avr;
    use crate::tables::TABLES;

    #[test]
    fn each_real_instruction_comes_back_as_it_was() {
        let mut unknown = Vec::new();
        for opcode in TABLES.opcodes().filter(|&opcode| opcode >= ADCRdRr) {
            let (desc, name) = (TABLES.desc(opcode), TABLES.opcode_name(opcode));
            let subtarget =
                Subtarget::new(&Avr, "avr", if name.ends_with("Tiny") { "attiny10" } else { "avr6" }, "")
                    .unwrap();
            let mut operands: Vec<Operand> = Vec::new();
            for (index, listed) in desc.operands().enumerate() {
                let tied = listed.tied_to().map(|result| operands[result].reg_or_none());
                let free = |class| {
                    TABLES
                        .members(class)
                        .find(|&reg| operands.iter().all(|own| !TABLES.overlap(own.reg_or_none(), reg)))
                };
                operands.push(match tied.or_else(|| free(listed.class()?)) {
                    Some(reg) if index < desc.def_count() => RegOperand::def(reg).into(),
                    Some(reg) => RegOperand::read(reg).into(),
                    None if name.starts_with("BR") && index + 1 == desc.operands().len() => {
                        Block::from_u32(0).into()
                    }
                    None => Operand::Imm(if opcode == STPtrPdRr {
                        -1
                    } else if name.starts_with("BRB") {
                        6
                    } else {
                        1
                    }),
                });
            }
            match Asm::decode(opcode, &operands) {
                Asm::Other => unknown.push(name),
                asm if asm.is_complete() => {
                    let encoding = asm.encode(Device(&subtarget));
                    assert_eq!((encoding.opcode, encoding.operands()), (opcode, &operands[..]), "{name}");
                }
                _ => {}
            }
        }
        // A call or a jump is only understood with a symbol.
        assert_eq!(
            unknown.join(" "),
            "BREAK CALLk DESK JMPk LACZRd LASZRd LATZRd RCALLk RJMPk SPM SPMZPi XCHZRd"
        );
    }
}
