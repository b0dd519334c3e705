//! Loads from program memory, which all go through Z.

use mi_core::ir::RegFlags;

use super::emit::Emit;
use super::memory::refuse_overlap;
use super::operands::{Value, Word};
use crate::isa::device::port;
use crate::{op, reg};

pub fn load_byte(out: &mut Emit, dst: Value, from: Flash) {
    from.in_bank(out, |out| from.read(out, dst));
}

pub fn load_byte_incrementing(out: &mut Emit, dst: Value, from: Flash) {
    from.in_bank(out, |out| from.read_and_advance(out, dst));
}

pub fn load_word(out: &mut Emit, dst: Word, from: Flash) {
    from.in_bank(out, |out| {
        out.with_result(dst.lo.plain(), from.z.pair, |out, lo| {
            from.read_and_advance(out, lo);
            from.read(out, dst.hi);
        })
    });
    if !from.z.pair.is_killed() && !dst.pair.overlaps(from.z.pair) {
        from.step(out, -1);
    }
}

pub fn load_word_incrementing(out: &mut Emit, dst: Word, from: Flash) {
    from.in_bank(out, |out| {
        from.read_and_advance(out, dst.lo);
        from.read_and_advance(out, dst.hi);
    });
}

/// A place in program memory.
#[derive(Clone, Copy)]
pub struct Flash {
    z: Word,
    bank: Option<Value>,
}

impl Flash {
    /// In the first 64 KiB, which `lpm` reads.
    pub fn near(z: Word) -> Self {
        Self { z, bank: None }
    }

    /// In any bank, which takes `elpm`.
    pub fn far(z: Word, bank: Value) -> Self {
        Self { z, bank: Some(bank) }
    }

    fn is_far(self) -> bool {
        self.bank.is_some()
    }

    /// Runs `reads` with the bank selected.
    fn in_bank(self, out: &mut Emit, reads: impl FnOnce(&mut Emit)) {
        if !out.device.reads_flash(self.is_far()) {
            out.refuse(if self.is_far() { "needs a CPU with `elpm`" } else { "needs a CPU with `lpm`" });
        }
        if let Some(bank) = self.bank {
            out.output(port::RAMPZ, bank.plain());
        }
        reads(out);
        if self.is_far() && out.chip.has_rampd() {
            out.correct("RAMPZ also selects the bank of data on this CPU, so it must be zero again");
            out.with_zero(|out, zero| _ = out.output(port::RAMPZ, zero));
        }
    }

    fn read(self, out: &mut Emit, dst: Value) {
        if out.device.reads_flash_anywhere(self.is_far()) {
            let opcode = if self.is_far() { op::ELPMRdZ } else { op::LPMRdZ };
            return out.emit(opcode, [dst.plain().written(), self.z.pair.read()]).accessing_memory();
        }
        let r0 = Value::new(reg::R0);
        let through_r0 = |out: &mut Emit| {
            out.emit(if self.is_far() { op::ELPM } else { op::LPM }, []).accessing_memory();
            out.mov(dst.plain(), r0.spent());
        };
        if dst.reg == r0.reg { through_r0(out) } else { out.borrowing(r0, through_r0) }
    }

    fn read_and_advance(self, out: &mut Emit, dst: Value) {
        refuse_overlap(out, dst, self.z);
        if out.device.reads_flash_anywhere(self.is_far()) {
            let opcode = if self.is_far() { op::ELPMRdZPi } else { op::LPMRdZPi };
            out.emit(opcode, [dst.plain().written(), self.z.pair.plain().read()]).accessing_memory();
        } else {
            self.read(out, dst);
            self.step(out, 1);
        }
    }

    /// Moves Z by one byte, up or down.
    fn step(self, out: &mut Emit, direction: i64) {
        let Word { pair, lo, hi } = self.z;
        out.keeping_flags(|out| {
            match (out.device.has_word_immediates(), direction > 0) {
                (true, true) => out.adiw(pair, 1),
                (true, false) => out.sbiw(pair, 1),
                (false, true) => out.subi(lo, 0xff).sbci(hi, 0xff),
                (false, false) => out.subi(lo, 1).sbci(hi, 0),
            }
            .marking_sreg(RegFlags::DEAD, RegFlags::KILL);
        });
    }
}
