//! Data processing: moves, logic, sums and compares, whose last input passes through the shifter.

use mi_core::desc::Opcode;
use mi_core::ir::Operand;
use mi_core::semantics::{Expr, Value};

use super::step::{Flag, Step};
use crate::{feature, op};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shift {
    Lsl,
    Lsr,
    Asr,
    Ror,
    Rrx,
}

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Mov,
    Mvn,
    Shift(Shift),
    /// The conditional moves have the value to keep as an extra first input.
    MovIf,
    MvnIf,
    ShiftIf(Shift),
    And,
    Bic,
    Orr,
    Orn,
    Eor,
    Add,
    Adc,
    Sub,
    Sbc,
    Rsb,
    Rsc,
    Neg,
}

impl Operation {
    /// A compare is the operation whose flags it sets.
    pub fn of(opcode: Opcode) -> Option<Self> {
        use op::*;
        Some(match opcode {
            MOVi | MOVi16 | MOVi32imm | MOVr | MOVsi | MOVsr | tMOVi8 | tMOVr | tMOVSr | tMOVi32imm
            | MOVr_TC | t2LEApcrel | t2LEApcrelJT | tLEApcrel | tLEApcrelJT | LEApcrel | LEApcrelJT => {
                Self::Mov
            }
            t2MOVi | t2MOVi16 | t2MOVi32imm | t2MOVr | VMOVS | VMOVD | VMOVRS | VMOVSR => Self::Mov,
            MVNi | MVNr | MVNsi | MVNsr | tMVN | t2MVNi | t2MVNr | t2MVNs => Self::Mvn,
            tLSLri | tLSLrr | t2LSLri | t2LSLrr => Self::Shift(Shift::Lsl),
            tLSRri | tLSRrr | t2LSRri | t2LSRrr => Self::Shift(Shift::Lsr),
            tASRri | tASRrr | t2ASRri | t2ASRrr => Self::Shift(Shift::Asr),
            tROR | t2RORri | t2RORrr => Self::Shift(Shift::Ror),
            MOVCCi | MOVCCi16 | MOVCCi32imm | MOVCCr | MOVCCsi | MOVCCsr => Self::MovIf,
            t2MOVCCi | t2MOVCCi16 | t2MOVCCi32imm | t2MOVCCr | VMOVHcc | VMOVScc | VMOVDcc => Self::MovIf,
            MVNCCi | t2MVNCCi => Self::MvnIf,
            t2MOVCClsl => Self::ShiftIf(Shift::Lsl),
            t2MOVCClsr => Self::ShiftIf(Shift::Lsr),
            t2MOVCCasr => Self::ShiftIf(Shift::Asr),
            t2MOVCCror => Self::ShiftIf(Shift::Ror),
            ANDri | ANDrr | ANDrsi | ANDrsr | tAND | t2ANDri | t2ANDrr | t2ANDrs => Self::And,
            TSTri | TSTrr | TSTrsi | TSTrsr | tTST | t2TSTri | t2TSTrr | t2TSTrs => Self::And,
            BICri | BICrr | BICrsi | BICrsr | tBIC | t2BICri | t2BICrr | t2BICrs => Self::Bic,
            ORRri | ORRrr | ORRrsi | ORRrsr | tORR | t2ORRri | t2ORRrr | t2ORRrs => Self::Orr,
            t2ORNri | t2ORNrr | t2ORNrs => Self::Orn,
            EORri | EORrr | EORrsi | EORrsr | tEOR | t2EORri | t2EORrr | t2EORrs => Self::Eor,
            TEQri | TEQrr | TEQrsi | TEQrsr | t2TEQri | t2TEQrr | t2TEQrs => Self::Eor,
            ADDri | ADDrr | ADDrsi | ADDrsr | tADDi3 | tADDi8 | tADDrr | tADDhirr => Self::Add,
            t2ADDri | t2ADDri12 | t2ADDrr | t2ADDrs | t2ADDspImm | t2ADDspImm12 | tADDrSP | tADDspr
            | tADDframe => Self::Add,
            CMNri | CMNzrr | CMNzrsi | CMNzrsr | tCMNz | t2CMNri | t2CMNzrr | t2CMNzrs => Self::Add,
            ADCri | ADCrr | ADCrsi | ADCrsr | tADC | t2ADCri | t2ADCrr | t2ADCrs => Self::Adc,
            SUBri | SUBrr | SUBrsi | SUBrsr | tSUBi3 | tSUBi8 | tSUBrr => Self::Sub,
            t2SUBri | t2SUBri12 | t2SUBrr | t2SUBrs | t2SUBspImm | t2SUBspImm12 | tCMPhir => Self::Sub,
            CMPri | CMPrr | CMPrsi | CMPrsr | tCMPi8 | tCMPr | t2CMPri | t2CMPrr | t2CMPrs => Self::Sub,
            SBCri | SBCrr | SBCrsi | SBCrsr | tSBC | t2SBCri | t2SBCrr | t2SBCrs => Self::Sbc,
            RSBri | RSBrr | RSBrsi | RSBrsr | t2RSBri | t2RSBrr | t2RSBrs => Self::Rsb,
            RSCri | RSCrr | RSCrsi | RSCrsr => Self::Rsc,
            tRSB => Self::Neg,
            _ => return None,
        })
    }
}

/// A result, with the flags C and V where the operation changes them.
struct Outcome<'b> {
    value: Expr<'b>,
    carry: Option<Expr<'b>>,
    overflow: Option<Expr<'b>>,
}

impl<'b> Outcome<'b> {
    fn new(value: Expr<'b>, carry: Option<Expr<'b>>) -> Self {
        Self { value, carry, overflow: None }
    }

    fn sum(a: Expr<'b>, b: Expr<'b>, carry: Expr<'b>) -> Self {
        let sum = a.add_with_carry(b, carry);
        Self { value: sum.value, carry: Some(sum.carry), overflow: Some(sum.overflow) }
    }

    fn map(self, change: impl FnOnce(Expr<'b>) -> Expr<'b>) -> Self {
        Self { value: change(self.value), ..self }
    }
}

pub(super) fn execute(step: &mut Step, operation: Operation) -> Option<()> {
    let is_compare = step.function.desc(step.inst).def_count() == 0;
    step.sets_flags |= is_compare || step.opcode() == op::tMOVSr;
    let Outcome { value, carry, overflow } = compute(step, operation)?;
    if !is_compare {
        step.write([value])?;
    }
    if step.sets_flags {
        step.set_sign_and_zero(value);
        for (flag, value) in [(Flag::C, carry), (Flag::V, overflow)] {
            if let Some(value) = value {
                step.set_flag(flag, value);
            }
        }
    }
    Some(())
}

fn compute<'b>(step: &mut Step<'_, 'b>, operation: Operation) -> Option<Outcome<'b>> {
    let (all, (&first, rest)) = (step.inputs, step.inputs.split_first()?);
    let [zero, one] = [0, 1].map(|bit| step.machine.constant(1, bit));
    match operation {
        Operation::Mov => return shifter(step, all),
        Operation::MovIf => return shifter(step, rest),
        Operation::Mvn => return Some(shifter(step, all)?.map(|value| !value)),
        Operation::MvnIf => return Some(shifter(step, rest)?.map(|value| !value)),
        Operation::Shift(shift) => return shifted(step, first, shift, *rest.first()?),
        Operation::ShiftIf(shift) => return shifted(step, *rest.first()?, shift, *rest.get(1)?),
        Operation::Neg => return step.read(first).map(|value| Outcome::sum(value.like(0), !value, one)),
        _ => {}
    }
    let (a, second) = (step.read(first)?, shifter(step, rest)?);
    let b = second.value;
    Some(match operation {
        Operation::And => second.map(|b| a & b),
        Operation::Bic => second.map(|b| a & !b),
        Operation::Orr => second.map(|b| a | b),
        Operation::Orn => second.map(|b| a | !b),
        Operation::Eor => second.map(|b| a ^ b),
        Operation::Add => Outcome::sum(a, b, zero),
        Operation::Adc => Outcome::sum(a, b, step.flag(Flag::C)),
        Operation::Sub => Outcome::sum(a, !b, one),
        Operation::Sbc => Outcome::sum(a, !b, step.flag(Flag::C)),
        Operation::Rsb => Outcome::sum(b, !a, one),
        Operation::Rsc => Outcome::sum(b, !a, step.flag(Flag::C)),
        _ => return None,
    })
}

/// The last input. LLVM packs a shift as its kind in three bits, below its amount.
fn shifter<'b>(step: &mut Step<'_, 'b>, operands: &[Operand]) -> Option<Outcome<'b>> {
    let kind = |packed: i64| {
        let kinds = [Shift::Asr, Shift::Lsl, Shift::Lsr, Shift::Ror, Shift::Rrx];
        kinds.get((packed as usize & 7).checked_sub(1)?).copied()
    };
    match *operands {
        [constant @ Operand::Imm(bits)] => {
            let value = step.read(constant)?;
            let is_thumb = step.function.subtarget().has(feature::THUMB_MODE);
            Some(Outcome::new(value, is_rotated(bits as u32, is_thumb).then(|| value.sign())))
        }
        [plain] => Some(Outcome::new(step.read(plain)?, None)),
        [source, Operand::Imm(packed)] => shifted(step, source, kind(packed)?, Operand::Imm(packed >> 3)),
        [source, amount, Operand::Imm(packed)] => shifted(step, source, kind(packed)?, amount),
        _ => None,
    }
}

/// Whether the last input of `opcode` is a constant that the shifter makes from a byte.
pub(super) fn has_modified_immediate(opcode: Opcode, name: &str) -> bool {
    let is_shift = matches!(Operation::of(opcode), None | Some(Operation::Shift(_)));
    !is_shift
        && (name.ends_with("ri")
            || name.ends_with("spImm")
            || matches!(opcode, op::MOVi | op::MVNi | op::t2MOVi | op::t2MVNi))
}

/// Whether a constant is encoded as a rotated byte, and so sets C. Thumb-2 can also repeat a byte.
pub(super) fn is_rotated(bits: u32, is_thumb: bool) -> bool {
    let [low, high, ..] = bits.to_le_bytes().map(u32::from);
    let repeats = [low * 0x0001_0001, high * 0x0100_0100, low * 0x0101_0101];
    bits > 0xff && !(is_thumb && repeats.contains(&bits))
}

fn shifted<'b>(
    step: &mut Step<'_, 'b>,
    source: Operand,
    shift: Shift,
    amount: Operand,
) -> Option<Outcome<'b>> {
    let value = step.read(source)?;
    let Operand::Imm(amount) = amount else {
        let amount = step.read(amount)?.bits(0, 8);
        let (value, carry) = shifted_by(value, shift, amount)?;
        let carry = step.sets_flags.then(|| amount.is_zero().select(step.flag(Flag::C), carry));
        return Some(Outcome::new(value, carry));
    };
    let (result, last_out) = match (shift, u32::try_from(amount).ok()?) {
        (Shift::Lsl, 0) => return Some(Outcome::new(value, None)),
        (Shift::Lsl, amount @ 1..32) => (value.shl(amount), 32 - amount),
        // The encoding spells 32 as 0, and LLVM takes both.
        (Shift::Lsr, 0 | 32) => (value.lshr(32), 31),
        (Shift::Asr, 0 | 32) => (value.ashr(32), 31),
        (Shift::Lsr, amount @ 1..32) => (value.lshr(amount), amount - 1),
        (Shift::Asr, amount @ 1..32) => (value.ashr(amount), amount - 1),
        (Shift::Ror, amount @ 1..32) => (value.rotate_right(amount), amount - 1),
        (Shift::Rrx, 0) => (step.flag(Flag::C).concat(value.bits(1, 31)), 0),
        _ => return None,
    };
    Some(Outcome::new(result, Some(value.bit(last_out))))
}

/// A shift by a register's low byte, and the last bit to leave. That bit travels in a 33rd place.
fn shifted_by<V: Value>(value: V, shift: Shift, amount: V) -> Option<(V, V)> {
    let (wide_amount, above_carry) = (amount.zero_extend(33), value.concat(value.constant(1, 0)));
    let split = |shifted: V| (shifted.bits(1, 32), shifted.bit(0));
    Some(match shift {
        Shift::Lsl => {
            let shifted = value.zero_extend(33).shl_by(wide_amount);
            (shifted.bits(0, 32), shifted.sign())
        }
        Shift::Lsr => split(above_carry.lshr_by(wide_amount)),
        Shift::Asr => split(above_carry.ashr_by(wide_amount)),
        Shift::Ror => {
            let rotated = value.concat(value).lshr_by(amount.bits(0, 5).zero_extend(64)).bits(0, 32);
            (rotated, rotated.sign())
        }
        Shift::Rrx => return None,
    })
}
