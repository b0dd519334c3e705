//! I/O space, the stack and atomic accesses.

use super::emit::Emit;
use super::memory::{self, in_write_order};
use super::mnemonics::takes_immediates;
use super::operands::{Value, Word};
use crate::isa::device::{INTERRUPT_BIT, port};

/// The data address of `port` if `in` and `out` do not reach it, as for the high byte at the last port.
fn beyond_io_space(out: &mut Emit, port: i64) -> Option<i64> {
    (port > port::LAST).then(|| {
        out.correct("the high byte lies beyond I/O space");
        out.device.io_base() + port
    })
}

fn is_port(out: &mut Emit, port: i64) -> bool {
    let valid = (0..=port::LAST).contains(&port);
    if !valid {
        out.refuse("needs an I/O address from 0 to 63");
    }
    valid
}

pub fn input(out: &mut Emit, dst: Word, port: i64) {
    if is_port(out, port) {
        out.input(dst.lo, port).accessing_memory();
        match beyond_io_space(out, port + 1) {
            None => out.input(dst.hi, port + 1).accessing_memory(),
            Some(address) => out.lds(dst.hi, address.into()),
        }
    }
}

pub fn output(out: &mut Emit, port: i64, src: Word) {
    if is_port(out, port) {
        in_write_order(out, src, |out, index, byte| {
            let port = port + i64::from(index);
            match beyond_io_space(out, port) {
                None => out.output(port, byte).accessing_memory(),
                Some(address) => out.sts(address.into(), byte),
            }
        });
    }
}

pub fn push(out: &mut Emit, src: Word) {
    out.keep_inst_flags();
    out.push(src.lo);
    out.push(src.hi);
}

pub fn pop(out: &mut Emit, dst: Word) {
    out.keep_inst_flags();
    out.pop(dst.hi.plain());
    out.pop(dst.lo.plain());
}

pub fn read_stack_pointer(out: &mut Emit, dst: Word) {
    out.keep_inst_flags();
    out.input(dst.lo, port::SPL);
    if out.chip.has_sph() {
        out.input(dst.hi, port::SPH);
        return;
    }
    out.correct("this CPU has no SPH");
    // Not from the zero register: an interrupt handler only sets that up if it was in use before this pass.
    if takes_immediates(dst.hi) {
        out.ldi(dst.hi, 0);
    } else {
        out.keeping_flags(|out| _ = out.clr(dst.hi.ignored()));
    }
}

/// No interrupt may find one byte of the stack pointer changed and the other not.
pub fn write_stack_pointer(out: &mut Emit, src: Word) {
    out.keep_inst_flags();
    if out.chip.sets_stack_at_once() {
        out.output(port::SPL, src.lo);
    } else if out.device.guards_stack_pointer() {
        out.output(port::SPL, src.lo).output(port::SPH, src.hi);
    } else if (out.is_before_interrupts() || !out.chip.has_interrupts()) && out.chip.has_wide_stack() {
        out.output(port::SPH, src.hi).output(port::SPL, src.lo);
    } else if out.temporary_is_free() {
        let saved = Value::new(out.device.temporary());
        out.input(saved, port::SREG).cli();
        if out.chip.has_wide_stack() {
            out.output(port::SPH, src.hi);
        }
        // One more instruction runs before interrupts are back.
        out.output(port::SREG, saved.spent()).output(port::SPL, src.lo);
    } else {
        out.correct("the temporary register is in use");
        write_stack_pointer_without_scratch(out, src);
    }
}

/// Nothing can wait on a stack that is being moved, so the interrupt flag waits in the T flag.
fn write_stack_pointer_without_scratch(out: &mut Emit, src: Word) {
    if !out.chip.has_wide_stack() {
        out.output(port::SPL, src.lo);
        return;
    }
    if out.flags_are_live() {
        return out.refuse("SREG and the temporary register are both in use");
    }
    out.with_scratch(|out, status| {
        out.input(status, port::SREG).cli();
        out.bst(status, INTERRUPT_BIT);
    });
    out.output(port::SPH, src.hi).output(port::SPL, src.lo);
    let status = src.lo.plain();
    out.input(status, port::SREG).bld(status, INTERRUPT_BIT).unmarked();
    out.output(port::SREG, status).input(src.lo, port::SPL);
}

/// Runs `access` with interrupts off. As in LLVM, it loses its memory operands, so that nothing moves it.
fn atomically(out: &mut Emit, access: impl FnOnce(&mut Emit)) {
    out.with_scratch(|out, saved| {
        out.input(saved, port::SREG).cli();
        out.with_flags_saved(access);
        out.output(port::SREG, saved);
    });
    out.code.forget_memory();
}

pub fn atomic_load_byte(out: &mut Emit, dst: Value, pointer: Word) {
    atomically(out, |out| out.ld(dst, pointer.pair.keeping_undef(), None));
}

pub fn atomic_store_byte(out: &mut Emit, pointer: Word, src: Value) {
    atomically(out, |out| out.st(pointer.pair.keeping_undef(), None, src.keeping_undef()));
}

pub fn atomic_load(out: &mut Emit, dst: Word, pointer: Word) {
    atomically(out, |out| memory::load(out, dst, pointer, None));
}

pub fn atomic_store(out: &mut Emit, pointer: Word, src: Word) {
    atomically(out, |out| memory::store(out, pointer, None, src));
}
