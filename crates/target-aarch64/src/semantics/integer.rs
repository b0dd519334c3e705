//! Data processing on the general registers.

use mi_core::desc::Opcode;
use mi_core::ir::Operand;
use mi_core::semantics::{Machine, Value};

use self::Operation::{Adc, Add, And, Bic, Eon, Eor, Orn, Orr, Sbc, Sub};
use self::Second::{Extended, Immediate, Mask, Register, Shifted};
use super::by_width;
use super::cpu::{Cpu, field};
use crate::immediate::{LogicalImmediate, Width};
use crate::op;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Add,
    Sub,
    Adc,
    Sbc,
    And,
    Bic,
    Orr,
    Orn,
    Eor,
    Eon,
}

/// How the operands after the first input make up the second.
#[derive(Clone, Copy)]
enum Second {
    Register,
    /// 12 bits, and a shift by 0 or 12.
    Immediate,
    /// An encoded bit pattern.
    Mask,
    /// A register, and a shift as `kind << 6 | amount`.
    Shifted,
    /// A register of this many bits, and an extension as `kind << 3 | left shift`.
    Extended(u32),
}

/// What a bitfield move leaves around the field.
#[derive(Clone, Copy)]
enum Fill {
    Zeros,
    Sign,
    Old,
}

type Extension<V> = fn(V, u32) -> V;

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    opcode: Opcode,
    operands: &[Operand],
) -> Option<()> {
    let (&result, inputs) = operands.split_first()?;
    let value = by_width! { opcode, bits;
        ADDWrr ADDXrr => cpu.alu(Add, Register, bits, inputs),
        ADDWri ADDXri => cpu.alu(Add, Immediate, bits, inputs),
        ADDWrs ADDXrs => cpu.alu(Add, Shifted, bits, inputs),
        ADDWrx ADDXrx => cpu.alu(Add, Extended(32), bits, inputs),
        SUBWrr SUBXrr => cpu.alu(Sub, Register, bits, inputs),
        SUBWri SUBXri => cpu.alu(Sub, Immediate, bits, inputs),
        SUBWrs SUBXrs => cpu.alu(Sub, Shifted, bits, inputs),
        SUBWrx SUBXrx => cpu.alu(Sub, Extended(32), bits, inputs),
        ADCWr ADCXr => cpu.alu(Adc, Register, bits, inputs),
        SBCWr SBCXr => cpu.alu(Sbc, Register, bits, inputs),
        ANDWrr ANDXrr => cpu.alu(And, Register, bits, inputs),
        ANDWri ANDXri => cpu.alu(And, Mask, bits, inputs),
        ANDWrs ANDXrs => cpu.alu(And, Shifted, bits, inputs),
        ORRWrr ORRXrr => cpu.alu(Orr, Register, bits, inputs),
        ORRWri ORRXri => cpu.alu(Orr, Mask, bits, inputs),
        ORRWrs ORRXrs => cpu.alu(Orr, Shifted, bits, inputs),
        EORWrr EORXrr => cpu.alu(Eor, Register, bits, inputs),
        EORWri EORXri => cpu.alu(Eor, Mask, bits, inputs),
        EORWrs EORXrs => cpu.alu(Eor, Shifted, bits, inputs),
        BICWrr BICXrr => cpu.alu(Bic, Register, bits, inputs),
        BICWrs BICXrs => cpu.alu(Bic, Shifted, bits, inputs),
        ORNWrr ORNXrr => cpu.alu(Orn, Register, bits, inputs),
        ORNWrs ORNXrs => cpu.alu(Orn, Shifted, bits, inputs),
        EONWrr EONXrr => cpu.alu(Eon, Register, bits, inputs),
        EONWrs EONXrs => cpu.alu(Eon, Shifted, bits, inputs),

        ADDSWrr ADDSXrr => cpu.alu_with_flags(Add, Register, bits, inputs),
        ADDSWri ADDSXri => cpu.alu_with_flags(Add, Immediate, bits, inputs),
        ADDSWrs ADDSXrs => cpu.alu_with_flags(Add, Shifted, bits, inputs),
        ADDSWrx ADDSXrx => cpu.alu_with_flags(Add, Extended(32), bits, inputs),
        SUBSWrr SUBSXrr => cpu.alu_with_flags(Sub, Register, bits, inputs),
        SUBSWri SUBSXri => cpu.alu_with_flags(Sub, Immediate, bits, inputs),
        SUBSWrs SUBSXrs => cpu.alu_with_flags(Sub, Shifted, bits, inputs),
        SUBSWrx SUBSXrx => cpu.alu_with_flags(Sub, Extended(32), bits, inputs),
        ADCSWr ADCSXr => cpu.alu_with_flags(Adc, Register, bits, inputs),
        SBCSWr SBCSXr => cpu.alu_with_flags(Sbc, Register, bits, inputs),
        ANDSWrr ANDSXrr => cpu.alu_with_flags(And, Register, bits, inputs),
        ANDSWri ANDSXri => cpu.alu_with_flags(And, Mask, bits, inputs),
        ANDSWrs ANDSXrs => cpu.alu_with_flags(And, Shifted, bits, inputs),
        BICSWrr BICSXrr => cpu.alu_with_flags(Bic, Register, bits, inputs),
        BICSWrs BICSXrs => cpu.alu_with_flags(Bic, Shifted, bits, inputs),

        MOVi32imm MOVi64imm => Some(cpu.number(bits, inputs.first()?.as_imm()?)),
        MOVZWi MOVZXi => { let zero = cpu.number(bits, 0); with_halfword(zero, inputs) },
        MOVNWi MOVNXi => { let zero = cpu.number(bits, 0); Some(!with_halfword(zero, inputs)?) },
        MOVKWi MOVKXi => with_halfword(cpu.get(*inputs.first()?, bits)?, &inputs[1..]),

        UBFMWri UBFMXri => cpu.bitfield(Fill::Zeros, bits, inputs),
        SBFMWri SBFMXri => cpu.bitfield(Fill::Sign, bits, inputs),
        BFMWri BFMXri => cpu.bitfield(Fill::Old, bits, inputs),
        EXTRWrri EXTRXrri => {
            let [high, low] = cpu.registers(inputs, [bits; 2])?;
            Some(high.concat(low).bits(field(*inputs.get(2)?, 0..bits)?, bits))
        },
        LSLVWr LSLVXr => cpu.shift_by_register(bits, inputs, V::shl_by),
        LSRVWr LSRVXr => cpu.shift_by_register(bits, inputs, V::lshr_by),
        ASRVWr ASRVXr => cpu.shift_by_register(bits, inputs, V::ashr_by),
        RORVWr RORVXr => cpu.shift_by_register(bits, inputs, |a, n| a.lshr_by(n) | a.shl_by(n.like(bits.into()) - n)),

        MADDWrrr MADDXrrr => cpu.registers(inputs, [bits; 3]).map(|[a, b, c]| c + a * b),
        MSUBWrrr MSUBXrrr => cpu.registers(inputs, [bits; 3]).map(|[a, b, c]| c - a * b),
        UDIVWr UDIVXr => cpu.registers(inputs, [bits; 2]).map(|[a, b]| a.divide_or_zero(b)),
        SDIVWr SDIVXr => cpu.registers(inputs, [bits; 2]).map(|[a, b]| a.divide_signed_or_zero(b)),

        CLZWr CLZXr => cpu.registers(inputs, [bits]).map(|[a]| a.leading_zeros()),
        RBITWr RBITXr => cpu.registers(inputs, [bits]).map(|[a]| reverse(a, 1, bits)),
        REV16Wr REV16Xr => cpu.registers(inputs, [bits]).map(|[a]| reverse(a, 8, 16)),
        REVWr REV32Xr => cpu.registers(inputs, [bits]).map(|[a]| reverse(a, 8, 32)),

        CSELWr CSELXr => cpu.select(bits, inputs, |other| other),
        CSINCWr CSINCXr => cpu.select(bits, inputs, |other| other + other.like(1)),
        CSINVWr CSINVXr => cpu.select(bits, inputs, |other| !other),
        CSNEGWr CSNEGXr => cpu.select(bits, inputs, |other| -other),

        CCMPWr CCMPXr => return cpu.compare_if(Sub, bits, operands),
        CCMPWi CCMPXi => return cpu.compare_if(Sub, bits, operands),
        CCMNWr CCMNXr => return cpu.compare_if(Add, bits, operands),
        CCMNWi CCMNXi => return cpu.compare_if(Add, bits, operands),

        _ => wide_only(cpu, opcode, inputs),
    }?;
    cpu.set(result, value)
}

/// The result of an instruction that has no 32-bit form.
fn wide_only<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    opcode: Opcode,
    inputs: &[Operand],
) -> Option<V> {
    let (signed, unsigned): (Extension<V>, Extension<V>) = (V::sign_extend, V::zero_extend);
    let product = |extend: Extension<V>, a: V, b: V| extend(a, 2 * a.width()) * extend(b, 2 * b.width());
    match opcode {
        op::ADDXrx64 => cpu.alu(Add, Extended(64), 64, inputs),
        op::SUBXrx64 => cpu.alu(Sub, Extended(64), 64, inputs),
        op::ADDSXrx64 => cpu.alu_with_flags(Add, Extended(64), 64, inputs),
        op::SUBSXrx64 => cpu.alu_with_flags(Sub, Extended(64), 64, inputs),
        op::SMADDLrrr => cpu.registers(inputs, [32, 32, 64]).map(|[a, b, c]| c + product(signed, a, b)),
        op::SMSUBLrrr => cpu.registers(inputs, [32, 32, 64]).map(|[a, b, c]| c - product(signed, a, b)),
        op::UMADDLrrr => cpu.registers(inputs, [32, 32, 64]).map(|[a, b, c]| c + product(unsigned, a, b)),
        op::UMSUBLrrr => cpu.registers(inputs, [32, 32, 64]).map(|[a, b, c]| c - product(unsigned, a, b)),
        op::SMULHrr => cpu.registers(inputs, [64; 2]).map(|[a, b]| product(signed, a, b).lane(64, 1)),
        op::UMULHrr => cpu.registers(inputs, [64; 2]).map(|[a, b]| product(unsigned, a, b).lane(64, 1)),
        op::REVXr => cpu.registers(inputs, [64]).map(|[a]| reverse(a, 8, 64)),
        op::G_ADD_LOW => Some(cpu.get(*inputs.first()?, 64)? + cpu.page_offset(*inputs.get(1)?)?),
        op::ADRP => cpu.page(*inputs.first()?),
        op::MOVaddr | op::MOVaddrJT | op::MOVaddrCP | op::MOVaddrEXT => {
            let &[page, offset] = inputs else { return None };
            Some(cpu.page(page)?.with_bits(0, cpu.page_offset(offset)?.bits(0, 12)))
        }
        _ => None,
    }
}

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    /// The first inputs, which are registers of these sizes.
    fn registers<const N: usize>(&mut self, inputs: &[Operand], bits: [u32; N]) -> Option<[V; N]> {
        let values: [Option<V>; N] = std::array::from_fn(|index| self.get(*inputs.get(index)?, bits[index]));
        values.iter().all(Option::is_some).then(|| values.map(Option::unwrap))
    }

    fn alu(&mut self, operation: Operation, second: Second, bits: u32, inputs: &[Operand]) -> Option<V> {
        let (left, right) = self.alu_inputs(operation, second, bits, inputs)?;
        Some(match operation {
            // Working out unwanted flags would only burden the checker.
            Add => left + right,
            Sub => left - right,
            _ => self.operate(operation, left, right).0,
        })
    }

    fn alu_with_flags(
        &mut self,
        operation: Operation,
        second: Second,
        bits: u32,
        inputs: &[Operand],
    ) -> Option<V> {
        let (left, right) = self.alu_inputs(operation, second, bits, inputs)?;
        let (value, carry_and_overflow) = self.operate(operation, left, right);
        self.set_flags(flags(value, carry_and_overflow));
        Some(value)
    }

    fn alu_inputs(
        &mut self,
        operation: Operation,
        second: Second,
        bits: u32,
        inputs: &[Operand],
    ) -> Option<(V, V)> {
        let (&left, rest) = inputs.split_first()?;
        let right = match (second, rest) {
            (Register, &[right]) => self.get(right, bits)?,
            (Immediate, &[symbol @ Operand::Address(_), Operand::Imm(0)]) => {
                self.page_offset(symbol)?.bits(0, bits)
            }
            (Immediate, &[number, Operand::Imm(shift @ (0 | 12))]) => {
                self.number(bits, field(number, 0..4096)? << shift)
            }
            (Mask, &[Operand::Imm(mask)]) => {
                self.number(bits, LogicalImmediate(mask).value(if bits == 32 { Width::W } else { Width::X })?)
            }
            (Shifted, &[right, shift]) => {
                let can_rotate = !matches!(operation, Add | Sub);
                let shift =
                    field(shift, 0..if can_rotate { 256 } else { 192 }).filter(|shift| shift % 64 < bits)?;
                [V::shl, V::lshr, V::ashr, V::rotate_right][shift as usize / 64](
                    self.get(right, bits)?,
                    shift % 64,
                )
            }
            (Extended(size), &[right, extension]) => {
                let extension = field(extension, 0..64).filter(|extension| extension % 8 <= 4)?;
                let (is_signed, kept) = (extension >= 32, bits.min(8 << (extension / 8 % 4)));
                let part = self.get(right, size).filter(|_| (kept == 64) == (size == 64))?.bits(0, kept);
                if is_signed { part.sign_extend(bits) } else { part.zero_extend(bits) }.shl(extension % 8)
            }
            _ => return None,
        };
        Some((self.get(left, bits)?, right))
    }

    /// The result, and the flags C and V as two bits.
    fn operate(&mut self, operation: Operation, left: V, right: V) -> (V, V) {
        let sum = |right: V, carry: V| {
            let sum = left.add_with_carry(right, carry);
            (sum.value, sum.carry.concat(sum.overflow))
        };
        let logical = |value: V| (value, value.constant(2, 0));
        match operation {
            Add => sum(right, left.constant(1, 0)),
            Sub => sum(!right, left.constant(1, 1)),
            Adc => sum(right, self.carry()),
            Sbc => sum(!right, self.carry()),
            And => logical(left & right),
            Bic => logical(left & !right),
            Orr => logical(left | right),
            Orn => logical(left | !right),
            Eor => logical(left ^ right),
            Eon => logical(left ^ !right),
        }
    }

    fn compare_if(&mut self, operation: Operation, bits: u32, operands: &[Operand]) -> Option<()> {
        let &[left, right, otherwise, condition] = operands else { return None };
        let right = self.get(right, bits).or_else(|| Some(self.number(bits, field(right, 0..32)?)))?;
        let (left, otherwise) = (self.get(left, bits)?, self.number(4, field(otherwise, 0..16)?));
        let (value, carry_and_overflow) = self.operate(operation, left, right);
        let chosen = self.condition(condition)?.select(flags(value, carry_and_overflow), otherwise);
        self.set_flags(chosen);
        Some(())
    }

    fn select(&mut self, bits: u32, inputs: &[Operand], change: fn(V) -> V) -> Option<V> {
        let [if_true, if_false] = self.registers(inputs, [bits; 2])?;
        Some(self.condition(*inputs.get(2)?)?.select(if_true, change(if_false)))
    }

    /// The count is taken modulo the width.
    fn shift_by_register(&mut self, bits: u32, inputs: &[Operand], shift: impl Fn(V, V) -> V) -> Option<V> {
        let [value, count] = self.registers(inputs, [bits; 2])?;
        Some(shift(value, count.bits(0, bits.ilog2()).zero_extend(bits)))
    }

    fn bitfield(&mut self, fill: Fill, bits: u32, inputs: &[Operand]) -> Option<V> {
        let &[ref old @ .., source, rotation, top] = inputs else { return None };
        let (source, rotation, top) =
            (self.get(source, bits)?, field(rotation, 0..bits)?, field(top, 0..bits)?);
        let (part, position) = if rotation <= top {
            (source.bits(rotation, top + 1 - rotation), 0)
        } else {
            (source.bits(0, top + 1), bits - rotation)
        };
        Some(match fill {
            Fill::Zeros => part.zero_extend(bits).shl(position),
            Fill::Sign => part.sign_extend(bits).shl(position),
            Fill::Old => self.get(*old.first()?, bits)?.with_bits(position, part),
        })
    }
}

fn flags<V: Value>(value: V, carry_and_overflow: V) -> V {
    value.sign().concat(value.is_zero()).concat(carry_and_overflow)
}

fn with_halfword<V: Value>(old: V, inputs: &[Operand]) -> Option<V> {
    let &[half, position] = inputs else { return None };
    let position = field(position, 0..old.width()).filter(|position| position % 16 == 0)?;
    Some(old.with_bits(position, old.constant(16, field(half, 0..1 << 16)?.into())))
}

/// Reverses the order of the pieces within each group. Both sizes are in bits.
fn reverse<V: Value>(value: V, piece: u32, group: u32) -> V {
    V::from_lanes(value.width() / piece, |index| value.lane(piece, index ^ (group / piece - 1)))
}
