//! Forms without a tie: `lea` for additions and small shifts, and a blend for a masked move.

use mi_core::desc::{Opcode, Reg, RegClass, SubReg};
use mi_core::ir::{Cursor, Function, Inst, Operand, RegFlags, RegOperand};
use smallvec::SmallVec;

use crate::address::MemoryReference;
use crate::rewrites::BLENDS;
use crate::rows::find_row;
use crate::{class, op, reg, sub};

/// What an instruction does to its tied input.
#[derive(Clone, Copy)]
enum Operation {
    Scale(i64),
    /// Adds a number or an address.
    Displace(Operand),
    /// Adds or subtracts one. LLVM keeps the stack pointer out of these.
    Step(i64),
    Add(RegOperand),
}

/// The operation of `inst`, if an address can express it.
fn operation(function: &Function, inst: Inst, bits: u32) -> Option<Operation> {
    let second = function.explicit_operands(inst).get(2).copied();
    Some(match function.opcode(inst) {
        op::SHL8ri
        | op::SHL16ri
        | op::SHL32ri
        | op::SHL64ri
        | op::SHL8ri_NF
        | op::SHL16ri_NF
        | op::SHL32ri_NF
        | op::SHL64ri_NF => {
            let count = second?.as_imm()? & if bits == 64 { 63 } else { 31 };
            (1..=3).contains(&count).then(|| Operation::Scale(1 << count))?
        }
        op::INC8r
        | op::INC16r
        | op::INC32r
        | op::INC64r
        | op::INC8r_NF
        | op::INC16r_NF
        | op::INC32r_NF
        | op::INC64r_NF => Operation::Step(1),
        op::DEC8r
        | op::DEC16r
        | op::DEC32r
        | op::DEC64r
        | op::DEC8r_NF
        | op::DEC16r_NF
        | op::DEC32r_NF
        | op::DEC64r_NF => Operation::Step(-1),
        op::ADD8ri | op::ADD16ri | op::ADD8ri_DB | op::ADD16ri_DB | op::ADD8ri_NF | op::ADD16ri_NF => {
            Operation::Displace(second?.as_imm()?.into())
        }
        op::ADD32ri
        | op::ADD64ri32
        | op::ADD32ri_DB
        | op::ADD64ri32_DB
        | op::ADD32ri_NF
        | op::ADD64ri32_NF => Operation::Displace(second?),
        op::SUB32ri | op::SUB64ri32 | op::SUB32ri_NF | op::SUB64ri32_NF => {
            Operation::Displace(i64::from(i32::try_from(second?.as_imm()?.checked_neg()?).ok()?).into())
        }
        op::ADD8rr
        | op::ADD16rr
        | op::ADD32rr
        | op::ADD64rr
        | op::ADD8rr_DB
        | op::ADD16rr_DB
        | op::ADD32rr_DB
        | op::ADD64rr_DB
        | op::ADD8rr_NF
        | op::ADD16rr_NF
        | op::ADD32rr_NF
        | op::ADD64rr_NF => Operation::Add(second?.as_reg().filter(|addend| addend.reg.is_virtual())?),
        _ => return None,
    })
}

/// Writes the form of `inst` without a tie before it, and returns the instruction with the result.
pub fn write(function: &mut Function, inst: Inst) -> Option<Inst> {
    let is_obstacle =
        |operand: RegOperand| operand.reg == reg::EFLAGS && operand.is_def() && !operand.is_dead();
    let is_undefined = |index: usize| function.reg_operand(inst, index).is_some_and(RegOperand::is_undef);
    if function.reg_operands(inst).any(|(_, operand)| is_obstacle(operand))
        || is_undefined(1)
        || is_undefined(2)
    {
        return None;
    }
    if let Some(&(_, blend)) = find_row(BLENDS, function.opcode(inst), |row| row.0) {
        // The mask comes first in a blend.
        let mut operands: SmallVec<[Operand; 8]> = function.explicit_operands(inst).into();
        operands.get_mut(1..3)?.reverse();
        return Some(Cursor::before(function, inst).build(Opcode::new(blend)).operands(operands).finish());
    }
    let (result, input) = (function.reg_operand(inst, 0)?, function.reg_operand(inst, 1)?);
    let bits = function.tables().class_bits(function.desc(inst).operand(0)?.class()?);
    let operation = operation(function, inst, bits)?;
    let mut lea = Lea { out: Cursor::before(function, inst), bits, sum: None };
    let address = lea.address(input, operation)?;
    Some(lea.finish(result, address))
}

/// Writes a `lea` for an operation of some width. Addresses are always made of 64-bit registers.
struct Lea<'f> {
    out: Cursor<'f>,
    bits: u32,
    /// Where the `lea` of an 8- or 16-bit operation puts its 32 bits.
    sum: Option<Reg>,
}

impl Lea<'_> {
    fn address(&mut self, input: RegOperand, operation: Operation) -> Option<MemoryReference> {
        let zero = MemoryReference::ZERO;
        Some(match operation {
            Operation::Scale(scale) => MemoryReference {
                scale: scale.into(),
                index: self.widen(input, class::GR64_NOSP)?.into(),
                ..zero
            },
            Operation::Step(step) => MemoryReference {
                base: self.widen(input, class::GR64_NOSP)?.into(),
                displacement: step.into(),
                ..zero
            },
            Operation::Displace(displacement) => {
                MemoryReference { base: self.widen(input, class::GR64)?.into(), displacement, ..zero }
            }
            Operation::Add(addend) => {
                let (base, index) = self.widen_both(input, addend)?;
                MemoryReference { base: base.into(), index: index.into(), ..zero }
            }
        })
    }

    /// The base and the index for a sum.
    fn widen_both(&mut self, input: RegOperand, addend: RegOperand) -> Option<(RegOperand, RegOperand)> {
        let is_narrow = self.bits < 32;
        let dies = input.reg == addend.reg && (input.is_kill() || addend.is_kill());
        let (first, second) = if is_narrow { (input, addend) } else { (addend, input) };
        let last_read = |operand: RegOperand| if dies { operand.with(RegFlags::KILL) } else { operand };
        if (input.reg, input.sub) == (addend.reg, addend.sub) {
            let both = self.widen(last_read(first), class::GR64_NOSP)?;
            return Some((both, both.with_if(RegFlags::KILL, both.is_kill() && !is_narrow)));
        }
        let first = self.widen(first.with_if(RegFlags::KILL, first.is_kill() && !dies), class::GR64_NOSP)?;
        let second = self.widen(last_read(second), class::GR64)?;
        Some(if is_narrow { (first, second) } else { (second, first) })
    }

    fn low_part(&self) -> SubReg {
        match self.bits {
            8 => sub::sub_8bit,
            16 => sub::sub_16bit,
            _ => sub::sub_32bit,
        }
    }

    /// A register of `class` with `value` in its low bits. The other bits cannot reach those of the result.
    fn widen(&mut self, value: RegOperand, class: RegClass) -> Option<RegOperand> {
        if self.bits == 64 {
            return self.out.function.constrain_class(value.reg, class).then_some(value);
        }
        let wide = self.out.function.create_vreg(if self.bits == 32 { class } else { class::GR64_NOSP });
        if self.bits < 32 {
            self.sum.get_or_insert_with(|| self.out.function.create_vreg(class::GR32));
            self.out.build(op::IMPLICIT_DEF).def(wide).finish();
        }
        self.out.copy(
            RegOperand::def(wide).part(self.low_part()).with_if(RegFlags::UNDEF, self.bits == 32),
            value,
        );
        Some(RegOperand::read(wide).with(RegFlags::KILL))
    }

    fn finish(mut self, result: RegOperand, address: MemoryReference) -> Inst {
        let opcode = if self.bits == 64 { op::LEA64r } else { op::LEA64_32r };
        let Some(sum) = self.sum else {
            return self.out.build(opcode).operand(result).operands(address.operands()).finish();
        };
        self.out.build(opcode).def(sum).operands(address.operands()).finish();
        self.out.copy(result, RegOperand::read(sum).part(self.low_part()).with(RegFlags::KILL))
    }
}
