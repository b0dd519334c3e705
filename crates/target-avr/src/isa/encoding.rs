//! Between [`Asm`] and LLVM's opcodes and operands.

use mi_core::desc::Opcode;
use mi_core::ir::{Block, Operand, RegFlags};

use super::asm::{Asm, Callee, Location};
use super::operands::{Encoding, Field, MOVING_POINTER, NUMBER, POINTER, READ, Reader, Role, UPDATE, WRITE};
use super::regs::flag;
use crate::isa::device::Device;
use crate::op::*;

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
    operand.as_reg().map_or(operand, |register| register.without(markers).into())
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
                let &(flag, if_set, _) = BRANCHES.iter().find(|row| opcode == row.1 || opcode == row.2)?;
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
            Self::Branch(flag, value) => match BRANCHES.iter().find(|row| row.0 == flag) {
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
    use mi_core::ir::RegOperand;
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
                    TABLES.members(class).find(|&reg| {
                        operands.iter().all(|operand| !TABLES.overlap(operand.reg_or_none(), reg))
                    })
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
