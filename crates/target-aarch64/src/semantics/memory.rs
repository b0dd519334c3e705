//! Plain loads and stores, of one register or of a pair, on little-endian cores.

use std::ops::Range;

use mi_core::desc::Opcode;
use mi_core::ir::Operand;
use mi_core::semantics::{Access, Machine, Value};

use self::Direction::{Load, LoadSigned, Store};
use super::cpu::{Cpu, field};
use crate::op;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Load,
    LoadSigned,
    Store,
}

#[derive(Clone, Copy)]
enum Mode {
    /// An offset in units of the access, or the low bits of a symbol.
    Scaled,
    /// An offset in bytes.
    Unscaled,
    /// An index register of this many bits, which may be signed, and may count in units of the access.
    Indexed(u32),
    /// The base moves, then is the address.
    Pre,
    /// The base is the address, then moves.
    Post,
    /// Two registers, at a signed offset in units of one.
    Pair,
    /// As [`Mode::Pre`] and [`Mode::Post`], for two registers.
    PairPre,
    PairPost,
}

/// What an opcode moves.
#[derive(Clone, Copy)]
struct Form {
    direction: Direction,
    memory_bits: u32,
    register_bits: u32,
    mode: Mode,
}

macro_rules! forms {
    ($($direction:ident $memory_bits:literal $register_bits:literal:
       $scaled:ident $unscaled:ident $by_w:ident $by_x:ident $pre:ident $post:ident $($pair:ident $pair_pre:ident $pair_post:ident)?;)*) => {
        fn form(opcode: Opcode) -> Option<Form> {
            let ((direction, memory_bits, register_bits), mode) = match opcode {
                $(
                    op::$scaled => (($direction, $memory_bits, $register_bits), Mode::Scaled),
                    op::$unscaled => (($direction, $memory_bits, $register_bits), Mode::Unscaled),
                    op::$by_w => (($direction, $memory_bits, $register_bits), Mode::Indexed(32)),
                    op::$by_x => (($direction, $memory_bits, $register_bits), Mode::Indexed(64)),
                    op::$pre => (($direction, $memory_bits, $register_bits), Mode::Pre),
                    op::$post => (($direction, $memory_bits, $register_bits), Mode::Post),
                    $(op::$pair => (($direction, $memory_bits, $register_bits), Mode::Pair),
                      op::$pair_pre => (($direction, $memory_bits, $register_bits), Mode::PairPre),
                      op::$pair_post => (($direction, $memory_bits, $register_bits), Mode::PairPost),)?
                )*
                _ => return None,
            };
            Some(Form { direction, memory_bits, register_bits, mode })
        }
    };
}

forms! {
    Load 8 32: LDRBBui LDURBBi LDRBBroW LDRBBroX LDRBBpre LDRBBpost;
    Load 16 32: LDRHHui LDURHHi LDRHHroW LDRHHroX LDRHHpre LDRHHpost;
    Load 32 32: LDRWui LDURWi LDRWroW LDRWroX LDRWpre LDRWpost LDPWi LDPWpre LDPWpost;
    Load 64 64: LDRXui LDURXi LDRXroW LDRXroX LDRXpre LDRXpost LDPXi LDPXpre LDPXpost;
    Load 8 8: LDRBui LDURBi LDRBroW LDRBroX LDRBpre LDRBpost;
    Load 16 16: LDRHui LDURHi LDRHroW LDRHroX LDRHpre LDRHpost;
    Load 32 32: LDRSui LDURSi LDRSroW LDRSroX LDRSpre LDRSpost LDPSi LDPSpre LDPSpost;
    Load 64 64: LDRDui LDURDi LDRDroW LDRDroX LDRDpre LDRDpost LDPDi LDPDpre LDPDpost;
    Load 128 128: LDRQui LDURQi LDRQroW LDRQroX LDRQpre LDRQpost LDPQi LDPQpre LDPQpost;
    LoadSigned 8 32: LDRSBWui LDURSBWi LDRSBWroW LDRSBWroX LDRSBWpre LDRSBWpost;
    LoadSigned 8 64: LDRSBXui LDURSBXi LDRSBXroW LDRSBXroX LDRSBXpre LDRSBXpost;
    LoadSigned 16 32: LDRSHWui LDURSHWi LDRSHWroW LDRSHWroX LDRSHWpre LDRSHWpost;
    LoadSigned 16 64: LDRSHXui LDURSHXi LDRSHXroW LDRSHXroX LDRSHXpre LDRSHXpost;
    LoadSigned 32 64: LDRSWui LDURSWi LDRSWroW LDRSWroX LDRSWpre LDRSWpost LDPSWi LDPSWpre LDPSWpost;
    Store 8 32: STRBBui STURBBi STRBBroW STRBBroX STRBBpre STRBBpost;
    Store 16 32: STRHHui STURHHi STRHHroW STRHHroX STRHHpre STRHHpost;
    Store 32 32: STRWui STURWi STRWroW STRWroX STRWpre STRWpost STPWi STPWpre STPWpost;
    Store 64 64: STRXui STURXi STRXroW STRXroX STRXpre STRXpost STPXi STPXpre STPXpost;
    Store 8 8: STRBui STURBi STRBroW STRBroX STRBpre STRBpost;
    Store 16 16: STRHui STURHi STRHroW STRHroX STRHpre STRHpost;
    Store 32 32: STRSui STURSi STRSroW STRSroX STRSpre STRSpost STPSi STPSpre STPSpost;
    Store 64 64: STRDui STURDi STRDroW STRDroX STRDpre STRDpost STPDi STPDpre STPDpost;
    Store 128 128: STRQui STURQi STRQroW STRQroX STRQpre STRQpost STPQi STPQpre STPQpost;
}

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    opcode: Opcode,
    operands: &[Operand],
) -> Option<()> {
    let form = form(opcode).filter(|_| cpu.function.subtarget().architecture() != "aarch64_be")?;
    let bytes = i64::from(form.memory_bits / 8);
    match (form.mode, operands) {
        (Mode::Scaled, &[data, base, symbol @ Operand::Address(_)]) => {
            let address = cpu.get(base, 64)? + cpu.page_offset(symbol)?;
            cpu.access(form, data, address)
        }
        (Mode::Scaled, &[data, base, offset]) => {
            let address = cpu.offset(base, offset, 0..4096, bytes)?;
            cpu.access(form, data, address)
        }
        (Mode::Unscaled, &[data, base, offset]) => {
            let address = cpu.offset(base, offset, -256..256, 1)?;
            cpu.access(form, data, address)
        }
        (Mode::Indexed(bits), &[data, base, index, is_signed, is_scaled]) => {
            let extend = if field(is_signed, 0..2)? == 1 { V::sign_extend } else { V::zero_extend };
            let index = extend(cpu.get(index, bits)?, 64).shl(field(is_scaled, 0..2)? * bytes.ilog2());
            let address = cpu.get(base, 64)? + index;
            cpu.access(form, data, address)
        }
        (Mode::Pre | Mode::Post, &[new_base, data, base, offset]) if !cpu.overlap(new_base, data) => {
            let moved = cpu.offset(base, offset, -256..256, 1)?;
            let address = if matches!(form.mode, Mode::Pre) { moved } else { cpu.get(base, 64)? };
            cpu.access(form, data, address)?;
            cpu.set(new_base, moved)
        }
        (Mode::Pair, &[first, second, base, offset]) => {
            let address = cpu.offset(base, offset, -64..64, bytes)?;
            cpu.access_pair(form, [first, second], address)
        }
        (Mode::PairPre | Mode::PairPost, &[new_base, first, second, base, offset])
            if !cpu.overlap(new_base, first) && !cpu.overlap(new_base, second) =>
        {
            let moved = cpu.offset(base, offset, -64..64, bytes)?;
            let address = if matches!(form.mode, Mode::PairPre) { moved } else { cpu.get(base, 64)? };
            cpu.access_pair(form, [first, second], address)?;
            cpu.set(new_base, moved)
        }
        _ => None,
    }
}

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    /// The architecture leaves it open what happens when an instruction writes one register twice.
    fn overlap(&self, first: Operand, second: Operand) -> bool {
        let registers = first.as_reg().zip(second.as_reg());
        registers.is_some_and(|(first, second)| self.function.tables().overlap(first.reg, second.reg))
    }

    fn offset(&mut self, base: Operand, offset: Operand, range: Range<i64>, unit: i64) -> Option<V> {
        let offset = offset.as_imm().filter(|offset| range.contains(offset))?;
        Some(self.get(base, 64)? + self.number(64, offset * unit))
    }

    fn access_pair(&mut self, form: Form, [first, second]: [Operand; 2], address: V) -> Option<()> {
        if form.direction != Store && self.overlap(first, second) {
            return None;
        }
        self.access(form, first, address)?;
        self.access(form, second, address + address.like((form.memory_bits / 8).into()))
    }

    fn access(&mut self, form: Form, data: Operand, address: V) -> Option<()> {
        if form.direction == Store {
            let value = self.get(data, form.register_bits)?.bits(0, form.memory_bits);
            self.machine.store(Access::Data, address, value);
            return Some(());
        }
        let extend = if form.direction == LoadSigned { V::sign_extend } else { V::zero_extend };
        let value = self.machine.load(Access::Data, address, form.memory_bits);
        self.set(data, extend(value, form.register_bits))
    }
}
