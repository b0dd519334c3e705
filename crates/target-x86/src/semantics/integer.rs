//! Integer instructions. LLVM names them by operation, width and kinds of operands, as in `ADD32mi8`.

use mi_core::desc::Reg;
use mi_core::ir::{MemFlags, Operand, RegOperand};
use mi_core::semantics::{Access, Expr, Value};

use super::cpu::Flag::{Carry, Overflow, Parity, Sign, Zero};
use super::cpu::{Cpu, Input};
use crate::op::*;
use crate::reg;

/// The accumulator and its upper half, by width.
const ACCUMULATORS: [(u32, Reg, Reg); 4] =
    [(8, reg::AL, reg::AH), (16, reg::AX, reg::DX), (32, reg::EAX, reg::EDX), (64, reg::RAX, reg::RDX)];

pub(super) fn execute(cpu: &mut Cpu) -> Option<()> {
    let value = match cpu.opcode {
        MOV32r0 => cpu.number(32, 0),
        MOV32r1 => cpu.number(32, 1),
        MOV32r_1 => cpu.number(32, -1),
        MOV32ImmSExti8 => cpu.get(0, 32)?,
        MOV64ImmSExti8 => cpu.get(0, 64)?,
        MOV32ri | MOV32ri64 if let Some(whole) = address_result(cpu) => {
            let address = cpu.get(0, 64)?;
            cpu.machine.write(whole, address);
            return Some(());
        }
        MOV32ri64 => cpu.get(0, 32)?.zero_extend(64),
        SETCCr | SETCCm => cpu.condition()?.zero_extend(8),
        SETB_C32r => cpu.flag(Carry).fill(32),
        SETB_C64r => cpu.flag(Carry).fill(64),
        LEA16r => effective_address(cpu, 16)?,
        LEA32r | LEA64_32r => effective_address(cpu, 32)?,
        LEA64r => effective_address(cpu, 64)?,
        CBW => return widen(cpu, reg::AL, reg::AX, |value| value.sign_extend(16)),
        CWDE => return widen(cpu, reg::AX, reg::EAX, |value| value.sign_extend(32)),
        CDQE => return widen(cpu, reg::EAX, reg::RAX, |value| value.sign_extend(64)),
        CWD => return widen(cpu, reg::AX, reg::DX, |value| value.ashr(15)),
        CDQ => return widen(cpu, reg::EAX, reg::EDX, |value| value.ashr(31)),
        CQO => return widen(cpu, reg::RAX, reg::RDX, |value| value.ashr(63)),
        _ => return by_name(cpu),
    };
    cpu.put(value)
}

/// The 64-bit register that a move of a symbol fills. The linker refuses a symbol that does not fit 32 bits.
fn address_result(cpu: &Cpu) -> Option<RegOperand> {
    let (tables, result) = (cpu.function.tables(), cpu.function.reg_operand(cpu.inst, 0)?);
    match cpu.inputs.first()? {
        Input::Operand(Operand::Address(address)) if address.flags == 0 && cpu.opcode == MOV32ri64 => {
            Some(result)
        }
        Input::Operand(Operand::Address(address)) if address.flags == 0 && result.reg.is_physical() => {
            tables.super_registers(result.reg).next().map(RegOperand::def)
        }
        _ => None,
    }
}

fn by_name(cpu: &mut Cpu) -> Option<()> {
    let name = cpu.function.tables().opcode_name(cpu.opcode);
    let is_locked = ["LOCK_", "LXADD", "LCMPXCHG", "XCHG"].iter().any(|start| name.starts_with(start));
    if is_locked { locked_update(cpu, name) } else { operate(cpu, name) }
}

/// An atomic update. Only its memory operand keeps other accesses from passing it.
fn locked_update(cpu: &mut Cpu, name: &str) -> Option<()> {
    let &[access] = cpu.function.memory(cpu.inst) else { return None };
    let width = 8 * u32::try_from(cpu.function.access_size(access)?).ok()?;
    let &(_, accumulator, _) =
        ACCUMULATORS.iter().find(|row| row.0 == width && access.flags.contains(MemFlags::ORDERED))?;
    cpu.machine.event("a locked update", &[]);
    if let Some(name) = name.strip_prefix("LOCK_") {
        return operate(cpu, name);
    }
    let (operation, form) = name.split_once(&width.to_string())?;
    let (memory, register) = if operation == "LCMPXCHG" { (0, 1) } else { (1, 0) };
    let Input::Memory(reference) = *cpu.inputs.get(memory)? else { return None };
    let (address, operand) = (cpu.address(reference, 64)?, cpu.get(register, width)?);
    let old = cpu.machine.load(Access::Data, address, width);
    let new = match (operation, form) {
        ("XCHG", "rm") => operand,
        ("LXADD", "") => binary(cpu, "ADD", old, operand),
        ("LCMPXCHG", "") => {
            let expected = cpu.machine.read(RegOperand::read(accumulator));
            binary(cpu, "CMP", expected, old);
            let succeeds = old.equals(expected);
            cpu.machine.store(Access::Data, address, succeeds.select(operand, old));
            // A success does not write the accumulator, and so clears nothing above EAX.
            let upper = cpu.machine.read(RegOperand::read(reg::RAX)).lane(32, 1);
            let (result, value) = match width {
                32 => (reg::RAX, succeeds.select(upper, upper.like(0)).concat(old)),
                _ => (accumulator, old),
            };
            cpu.machine.write(RegOperand::def(result), value);
            return Some(());
        }
        _ => return None,
    };
    cpu.machine.store(Access::Data, address, new);
    cpu.put(old)
}

fn operate(cpu: &mut Cpu, name: &str) -> Option<()> {
    let (name, variant) = name.split_once('_').unwrap_or((name, ""));
    let (operation, rest) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
    let (width, form) = rest.split_at(rest.find(['r', 'm'])?);
    let width = width.trim_end_matches('H').parse().ok().filter(|width| matches!(width, 8 | 16 | 32 | 64))?;
    if !matches!(variant, "" | "REV" | "NOREX" | "DB") {
        return None;
    }
    let is_binary = matches!(form, "rr" | "rm" | "mr" | "ri" | "ri8" | "ri32" | "mi" | "mi8" | "mi32");
    let is_unary = matches!(form, "r" | "m");
    let value = match operation {
        "MOV" if is_binary => cpu.get(cpu.inputs.len().checked_sub(1)?, width)?,
        "MOVZX" => cpu.get(0, form.get(2..)?.parse().ok()?)?.zero_extend(width),
        "MOVSX" => cpu.get(0, form.get(2..)?.parse().ok()?)?.sign_extend(width),
        "CMOV" if is_binary => {
            let [kept, moved] = pair(cpu, width)?;
            cpu.condition()?.select(moved, kept)
        }
        "ADD" | "ADC" | "SUB" | "SBB" | "CMP" | "AND" | "OR" | "XOR" | "TEST" if is_binary => {
            let [a, b] = pair(cpu, width)?;
            // This sum stands for an `or` of values with no bit in common, and becomes one later.
            if variant == "DB" {
                cpu.machine.assume((a & b).is_zero());
            }
            let value = binary(cpu, operation, a, b);
            if matches!(operation, "CMP" | "TEST") {
                return Some(());
            }
            value
        }
        "INC" | "DEC" if is_unary => {
            let (a, carry) = (cpu.get(0, width)?, cpu.flag(Carry));
            let value = binary(cpu, if operation == "INC" { "ADD" } else { "SUB" }, a, a.like(1));
            cpu.set_flag(Carry, carry);
            value
        }
        "NEG" if is_unary => cpu.get(0, width).map(|a| binary(cpu, "SUB", a.like(0), a))?,
        "NOT" if is_unary => !cpu.get(0, width)?,
        "BSWAP" if is_unary && width > 16 => {
            let (a, bytes) = (cpu.get(0, width)?, width / 8);
            Expr::from_lanes(bytes, |byte| a.lane(8, bytes - 1 - byte))
        }
        "MUL" | "IMUL" if is_unary => return long_product(cpu, width, operation == "IMUL"),
        "MULX" => return flagless_product(cpu, width),
        "DIV" | "IDIV" if is_unary => return quotient(cpu, width, operation == "IDIV"),
        "IMUL" if is_binary || form.starts_with("rri") || form.starts_with("rmi") => {
            let [a, b] = pair(cpu, width)?;
            product(cpu, a, b, Expr::sign_extend);
            a * b
        }
        "SHL" | "SHR" | "SAR" | "ROL" | "ROR" => shift(cpu, operation, form.get(1..)?, width)?,
        "SHLD" | "SHRD" if form.ends_with("ri8") => {
            let count = u32::try_from(cpu.immediate(2)?).ok().filter(|count| (1..width).contains(count))?;
            let [a, b] = pair(cpu, width)?;
            // LLVM swaps the two for each other, which only keeps the flags that describe the result.
            let value = if operation == "SHLD" {
                a.concat(b).bits(width - count, width)
            } else {
                b.concat(a).bits(count, width)
            };
            cpu.describe(value);
            cpu.undefine(&[Carry, Overflow]);
            value
        }
        "RORX" => cpu.get(0, width)?.rotate_right(cpu.byte()? as u32),
        "SHLX" | "SHRX" | "SARX" => {
            let [a, count] = pair(cpu, width)?;
            let shift = match operation {
                "SHLX" => Expr::shl_by,
                "SHRX" => Expr::lshr_by,
                _ => Expr::ashr_by,
            };
            shift(a, count.bits(0, width.ilog2()).zero_extend(width))
        }
        "ANDN" => {
            let [a, b] = pair(cpu, width)?;
            let value = binary(cpu, "AND", !a, b);
            cpu.undefine(&[Parity]);
            value
        }
        "BLSR" | "BLSI" | "BLSMSK" => {
            let a = cpu.get(0, width)?;
            let (value, carry) = match operation {
                "BLSR" => (a & (a - a.like(1)), a.is_zero()),
                "BLSI" => (a & -a, !a.is_zero()),
                _ => (a ^ (a - a.like(1)), a.is_zero()),
            };
            binary(cpu, "AND", value, value);
            cpu.set_flag(Carry, carry);
            cpu.undefine(&[Parity]);
            value
        }
        "BZHI" | "BEXTR" => {
            let [a, control] = pair(cpu, width)?;
            let [first, second] = [0, 1].map(|byte| control.lane(8, byte).zero_extend(width));
            let (source, count) = if operation == "BZHI" { (a, first) } else { (a.lshr_by(first), second) };
            let value = binary(cpu, "AND", source, !a.like(u128::MAX).shl_by(count));
            if operation == "BZHI" {
                cpu.set_flag(Carry, !count.is_below(a.like(width.into())));
            }
            cpu.undefine(if operation == "BZHI" { &[Parity] } else { &[Parity, Sign] });
            value
        }
        "POPCNT" => {
            let a = cpu.get(0, width)?;
            let clear = cpu.number(1, 0);
            for flag in [Carry, Parity, Sign, Overflow] {
                cpu.set_flag(flag, clear);
            }
            cpu.set_flag(Zero, a.is_zero());
            (0..width).map(|bit| a.bit(bit).zero_extend(width)).reduce(|sum, bit| sum + bit)?
        }
        "LZCNT" | "TZCNT" => {
            let a = cpu.get(0, width)?;
            let value =
                if operation == "LZCNT" { a } else { Expr::from_lanes(width, |bit| a.bit(width - 1 - bit)) }
                    .leading_zeros();
            cpu.set_flag(Carry, a.is_zero());
            cpu.set_flag(Zero, value.is_zero());
            cpu.undefine(&[Parity, Sign, Overflow]);
            value
        }
        "MOVBE" if matches!(form, "rm" | "mr") => {
            let (a, bytes) = (cpu.get(cpu.last(), width)?, width / 8);
            Expr::from_lanes(bytes, |byte| a.lane(8, bytes - 1 - byte))
        }
        "BT" if matches!(form, "rr" | "ri8") => {
            let [a, bit] = pair(cpu, width)?;
            cpu.set_flag(Carry, a.lshr_by(bit.bits(0, width.ilog2()).zero_extend(width)).bit(0));
            cpu.undefine(&[Parity, Sign, Overflow]);
            return Some(());
        }
        _ => return None,
    };
    cpu.put(value)
}

fn pair<'b>(cpu: &mut Cpu<'_, 'b>, width: u32) -> Option<[Expr<'b>; 2]> {
    Some([cpu.get(0, width)?, cpu.get(1, width)?])
}

fn effective_address<'b>(cpu: &mut Cpu<'_, 'b>, width: u32) -> Option<Expr<'b>> {
    let Input::Memory(reference) = *cpu.inputs.first()? else { return None };
    cpu.address(reference, width).filter(|_| !reference.segment.reg_or_none().is_some())
}

fn widen<'b>(cpu: &mut Cpu<'_, 'b>, from: Reg, to: Reg, change: fn(Expr<'b>) -> Expr<'b>) -> Option<()> {
    let value = cpu.machine.read(RegOperand::read(from));
    // The tables list the source as a result, though it stays as it is, and so do the bits above it.
    let whole = cpu.machine.read(RegOperand::read(reg::RAX));
    cpu.machine.write(RegOperand::def(reg::RAX), whole);
    cpu.machine.write(RegOperand::def(to), change(value));
    Some(())
}

/// The result of an operation that sets all flags.
fn binary<'b>(cpu: &mut Cpu<'_, 'b>, operation: &str, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let zero = cpu.number(1, 0);
    let carry = if matches!(operation, "ADC" | "SBB") { cpu.flag(Carry) } else { zero };
    let (value, carry, overflow) = match operation {
        "AND" | "TEST" => (a & b, zero, zero),
        "OR" => (a | b, zero, zero),
        "XOR" => (a ^ b, zero, zero),
        "ADD" | "ADC" => {
            let sum = a.add_with_carry(b, carry);
            (sum.value, sum.carry, sum.overflow)
        }
        _ => {
            let sum = a.add_with_carry(!b, !carry);
            (sum.value, !sum.carry, sum.overflow)
        }
    };
    cpu.describe(value);
    cpu.set_flag(Carry, carry);
    cpu.set_flag(Overflow, overflow);
    value
}

/// The product at twice the width. CF and OF say whether it needs that.
fn product<'b>(
    cpu: &mut Cpu<'_, 'b>,
    a: Expr<'b>,
    b: Expr<'b>,
    extend: fn(Expr<'b>, u32) -> Expr<'b>,
) -> Expr<'b> {
    let whole = extend(a, 2 * a.width()) * extend(b, 2 * a.width());
    let overflows = !whole.equals(extend(whole.bits(0, a.width()), 2 * a.width()));
    cpu.set_flag(Carry, overflows);
    cpu.set_flag(Overflow, overflows);
    cpu.undefine(&[Parity, Zero, Sign]);
    whole
}

/// `mulx` has the high half as its first result. Its pseudos, with an `H`, have no other.
fn flagless_product(cpu: &mut Cpu, width: u32) -> Option<()> {
    let &(_, _, source) = ACCUMULATORS.iter().find(|row| row.0 == width)?;
    let factors = [cpu.machine.read(RegOperand::read(source)), cpu.get(0, width)?];
    let product = factors[0].zero_extend(2 * width) * factors[1].zero_extend(2 * width);
    // If the two are one register, it gets the high half.
    for index in (0..cpu.function.desc(cpu.inst).def_count()).rev() {
        cpu.machine.write(cpu.function.reg_operand(cpu.inst, index)?, product.lane(width, 1 - index as u32));
    }
    Some(())
}

fn long_product(cpu: &mut Cpu, width: u32, is_signed: bool) -> Option<()> {
    let &(_, low, high) = ACCUMULATORS.iter().find(|row| row.0 == width)?;
    let (a, b) = (cpu.machine.read(RegOperand::read(low)), cpu.get(0, width)?);
    let whole = product(cpu, a, b, if is_signed { Expr::sign_extend } else { Expr::zero_extend });
    cpu.machine.write(RegOperand::def(low), whole.lane(width, 0));
    cpu.machine.write(RegOperand::def(high), whole.lane(width, 1));
    Some(())
}

fn quotient(cpu: &mut Cpu, width: u32, is_signed: bool) -> Option<()> {
    let &(_, low, high) = ACCUMULATORS.iter().find(|row| row.0 == width)?;
    let [upper, lower] = [high, low].map(|half| cpu.machine.read(RegOperand::read(half)));
    let extend = if is_signed { Expr::sign_extend } else { Expr::zero_extend };
    let divide = if is_signed { Expr::divide_signed_or_zero } else { Expr::divide_or_zero };
    let (dividend, divisor) = (upper.concat(lower), cpu.get(0, width)?);
    let whole = divide(dividend, extend(divisor, 2 * width));
    // Compiled code only extends the lower half, and z3 cannot see that the two widths then agree.
    let is_extended = dividend.equals(extend(lower, 2 * width));
    let quotient = is_extended.select(divide(lower, divisor), whole.bits(0, width));
    cpu.machine.event("a division, which may trap", &[]);
    cpu.machine.assume(!divisor.is_zero() & whole.equals(extend(quotient, 2 * width)));
    cpu.machine.write(RegOperand::def(low), quotient);
    cpu.machine.write(RegOperand::def(high), lower - quotient * divisor);
    Some(())
}

/// `count` is the end of the opcode's name. LLVM relies on no flag after a shift by CL, so none is defined.
fn shift<'b>(cpu: &mut Cpu<'_, 'b>, operation: &str, count: &str, width: u32) -> Option<Expr<'b>> {
    let count = match count {
        "1" => 1,
        "i" => u32::try_from(cpu.immediate(1)?).ok().filter(|count| (1..width).contains(count))?,
        "CL" => {
            let (a, count) = (cpu.get(0, width)?, cpu.machine.read(RegOperand::read(reg::CL)));
            let [count, turn] =
                [width.max(32), width].map(|span| count.bits(0, span.ilog2()).zero_extend(width));
            let rest = a.like(width.into()) - turn;
            return Some(match operation {
                "SHL" => a.shl_by(count),
                "SHR" => a.lshr_by(count),
                "SAR" => a.ashr_by(count),
                "ROL" => a.shl_by(turn) | a.lshr_by(rest),
                _ => a.lshr_by(turn) | a.shl_by(rest),
            });
        }
        _ => return None,
    };
    let a = cpu.get(0, width)?;
    let (value, carry) = match operation {
        "SHL" => (a.shl(count), a.bit(width - count)),
        "SHR" => (a.lshr(count), a.bit(count - 1)),
        "SAR" => (a.ashr(count), a.bit(count - 1)),
        "ROL" => (a.rotate_right(width - count), a.bit(width - count)),
        _ => (a.rotate_right(count), a.bit(count - 1)),
    };
    if operation.starts_with('S') {
        cpu.describe(value);
    }
    cpu.set_flag(Carry, carry);
    if count == 1 {
        cpu.set_flag(Overflow, a.sign() ^ value.sign())
    } else {
        cpu.undefine(&[Overflow])
    }
    Some(value)
}
