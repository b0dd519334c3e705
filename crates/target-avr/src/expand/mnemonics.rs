//! The instructions that expansions are written in, named as in the instruction set manual.

use mi_core::desc::Opcode;
use mi_core::ir::Operand;

use super::emit::Emit;
use super::operands::Value;
use crate::isa::device::INTERRUPT_BIT;
use crate::tables::TABLES;
use crate::{class, op};

macro_rules! one_register {
    ($($name:ident: $opcode:ident,)*) => {$(
        pub fn $name(&mut self, dst: Value) -> &mut Self {
            self.emit(op::$opcode, [dst.written(), dst.read()])
        }
    )*};
}

macro_rules! two_registers {
    ($($name:ident: $opcode:ident,)*) => {$(
        pub fn $name(&mut self, dst: Value, src: Value) -> &mut Self {
            self.emit(op::$opcode, [dst.written(), dst.read(), src.read()])
        }
    )*};
}

macro_rules! with_immediate {
    ($($name:ident: $opcode:ident,)*) => {$(
        pub fn $name(&mut self, dst: Value, constant: impl Into<Operand>) -> &mut Self {
            self.in_upper_half(dst).emit(op::$opcode, [dst.written(), dst.read(), constant.into()])
        }
    )*};
}

/// Whether instructions with an 8-bit constant can name `byte`.
pub(super) fn takes_immediates(byte: Value) -> bool {
    TABLES.class_contains(class::LD8, byte.reg)
}

/// Arithmetic and moves.
impl Emit<'_, '_> {
    one_register! { asr: ASRRd, com: COMRd, lsr: LSRRd, neg: NEGRd, ror: RORRd, swap: SWAPRd, }
    two_registers! { adc: ADCRdRr, add: ADDRdRr, and: ANDRdRr, eor: EORRdRr, or: ORRdRr, sbc: SBCRdRr, sub: SUBRdRr, }
    with_immediate! { andi: ANDIRdK, ori: ORIRdK, sbci: SBCIRdK, subi: SUBIRdK, }

    fn in_upper_half(&mut self, byte: Value) -> &mut Self {
        if !takes_immediates(byte) {
            self.refuse("needs registers from $r16 up");
        }
        self
    }

    pub fn lsl(&mut self, dst: Value) -> &mut Self {
        self.add(dst, dst)
    }

    pub fn rol(&mut self, dst: Value) -> &mut Self {
        self.adc(dst, dst)
    }

    pub fn clr(&mut self, dst: Value) -> &mut Self {
        self.eor(dst, dst)
    }

    /// Copies the carry into all bits of `dst`.
    pub fn spread_carry(&mut self, dst: Value) -> &mut Self {
        self.sbc(dst, dst)
    }

    pub fn cp(&mut self, left: Value, right: Value) -> &mut Self {
        self.emit(op::CPRdRr, [left.read(), right.read()])
    }

    pub fn cpc(&mut self, left: Value, right: Value) -> &mut Self {
        self.emit(op::CPCRdRr, [left.read(), right.read()])
    }

    pub fn adiw(&mut self, pair: Value, amount: i64) -> &mut Self {
        self.emit(op::ADIWRdK, [pair.written(), pair.read(), amount.into()])
    }

    pub fn sbiw(&mut self, pair: Value, amount: i64) -> &mut Self {
        self.emit(op::SBIWRdK, [pair.written(), pair.read(), amount.into()])
    }

    pub fn bst(&mut self, src: Value, bit: i64) -> &mut Self {
        self.emit(op::BST, [src.read(), bit.into()])
    }

    pub fn bld(&mut self, dst: Value, bit: i64) -> &mut Self {
        self.emit(op::BLD, [dst.written(), dst.read(), bit.into()])
    }

    pub fn mov(&mut self, dst: Value, src: Value) {
        self.emit(op::MOVRdRr, [dst.written(), src.read()]);
    }

    pub fn ldi(&mut self, dst: Value, constant: impl Into<Operand>) {
        self.in_upper_half(dst).emit(op::LDIRdK, [dst.written(), constant.into()]);
    }
}

/// The stack and I/O space.
impl Emit<'_, '_> {
    pub fn push(&mut self, src: Value) {
        self.emit(op::PUSHRr, [src.read()]);
    }

    pub fn pop(&mut self, dst: Value) {
        self.emit(op::POPRd, [dst.written()]);
    }

    /// `in`.
    pub fn input(&mut self, dst: Value, port: i64) -> &mut Self {
        self.emit(op::INRdA, [dst.written(), port.into()])
    }

    /// `out`.
    pub fn output(&mut self, port: i64, src: Value) -> &mut Self {
        self.emit(op::OUTARr, [port.into(), src.read()])
    }

    pub fn cli(&mut self) {
        self.emit(op::BCLRs, [INTERRUPT_BIT.into()]);
    }
}

/// Data space. These get the pseudo's memory operands.
impl Emit<'_, '_> {
    fn access<const N: usize>(&mut self, opcode: Opcode, operands: [Operand; N]) {
        self.emit(opcode, operands).accessing_memory();
    }

    /// `ldd`, or `ld` if there is no displacement.
    pub fn ld(&mut self, dst: Value, pointer: Value, displacement: Option<i64>) {
        match displacement {
            None => self.access(op::LDRdPtr, [dst.written(), pointer.read()]),
            Some(offset) => self.access(op::LDDRdPtrQ, [dst.written(), pointer.read(), offset.into()]),
        }
    }

    /// `ld dst, pointer+`.
    pub fn ld_up(&mut self, dst: Value, pointer: Value) {
        self.access(op::LDRdPtrPi, [dst.written(), pointer.written(), pointer.spent().read()]);
    }

    /// `ld dst, -pointer`.
    pub fn ld_down(&mut self, dst: Value, pointer: Value) {
        self.access(op::LDRdPtrPd, [dst.written(), pointer.written(), pointer.spent().read()]);
    }

    pub fn lds(&mut self, dst: Value, address: Operand) {
        if self.device.is_reduced() {
            self.in_upper_half(dst).access(op::LDSRdKTiny, [dst.written(), address]);
        } else {
            self.access(op::LDSRdK, [dst.written(), address]);
        }
    }

    /// `std`, or `st` if there is no displacement.
    pub fn st(&mut self, pointer: Value, displacement: Option<i64>, src: Value) {
        match displacement {
            None => self.access(op::STPtrRr, [pointer.read(), src.read()]),
            Some(offset) => self.access(op::STDPtrQRr, [pointer.read(), offset.into(), src.read()]),
        }
    }

    /// `st pointer+, src`. LLVM's instruction carries a `tag` that is not encoded.
    pub fn st_up(&mut self, pointer: Value, src: Value, tag: i64) {
        self.access(op::STPtrPiRr, [pointer.written(), pointer.spent().read(), src.read(), tag.into()]);
    }

    /// `st -pointer, src`, with a `tag` as in [`Emit::st_up`].
    pub fn st_down(&mut self, pointer: Value, src: Value, tag: i64) {
        self.access(op::STPtrPdRr, [pointer.written(), pointer.spent().read(), src.read(), tag.into()]);
    }

    pub fn sts(&mut self, address: Operand, src: Value) {
        if self.device.is_reduced() {
            self.in_upper_half(src).access(op::STSKRrTiny, [address, src.read()]);
        } else {
            self.access(op::STSKRr, [address, src.read()]);
        }
    }
}
