//! Keeps LLVM's own record of liveness true: live-in lists, and the `killed`, `dead` and `undef` markers.
//!
//! This goes by the operands, as LLVM does. A missing `killed` or `dead` is always safe, so none is added.

use mi_core::ir::{Block, Function, Inst, LiveIn, Operand, RegFlags};

use super::Abi;
use super::liveness::{Summary, index, live_out, solve};
use crate::reg;
use crate::semantics::Places;

/// Mends the record after any edits. New instructions need no markers.
pub fn refresh_markers(function: &mut Function) {
    let abi = Abi::of(function);
    let reserved = Places::of(abi.zero) | Places::of(abi.temporary) | Places::STACK_POINTER;
    let live_in = solve(function, |block| {
        let mut summary = Summary::default();
        for inst in function.code(block).rev() {
            let Mentions { reads, writes, clobbers } = Mentions::of(function, &abi, inst);
            summary.prepend(reads, writes | clobbers);
        }
        summary
    });
    let mut next = function.entry();
    while let Some(block) = next {
        let live = live_in[index(block)];
        let status = live.intersects(Places::FLAGS).then_some(reg::SREG);
        let list = &mut function.block_mut(block).live_ins;
        list.clear();
        list.extend(status.into_iter().chain((live & !reserved).registers()).map(LiveIn::from));
        drop_stale_markers(function, &abi, block, live_out(function, &live_in, block));
        mark_undefined_reads(function, &abi, block, live | reserved);
        next = function.next_block(block);
    }
}

#[derive(Default)]
struct Mentions {
    reads: Places,
    writes: Places,
    clobbers: Places,
}

impl Mentions {
    fn of(function: &Function, abi: &Abi, inst: Inst) -> Self {
        let mut mentions = Self::default();
        for operand in function.operands(inst) {
            match *operand {
                Operand::Reg(own) if own.is_def() => mentions.writes |= Places::of(own.reg),
                Operand::Reg(own) if own.reads() && own.reg.is_some() => {
                    mentions.reads |= Places::of(own.reg)
                }
                Operand::RegMask(_) => mentions.clobbers = abi.clobbered,
                _ => {}
            }
        }
        mentions
    }
}

fn drop_stale_markers(function: &mut Function, abi: &Abi, block: Block, mut live: Places) {
    let mut next = function.last_inst(block);
    while let Some(inst) = next {
        next = function.previous_inst(inst);
        if function.is_debug(inst) {
            continue;
        }
        let Mentions { reads, writes, clobbers } = Mentions::of(function, abi, inst);
        let surviving = live & !(writes | clobbers);
        for position in 0..function.operands(inst).len() {
            let Some(own) = function.reg_operand(inst, position) else { continue };
            if own.is_dead() && live.intersects(Places::of(own.reg))
                || own.is_kill() && surviving.intersects(Places::of(own.reg))
            {
                function.set_operand(inst, position, own.without(RegFlags::KILL | RegFlags::DEAD));
            }
        }
        live = surviving | reads;
    }
}

/// Only a call's mask can leave a register undefined in front of a read, once the other markers are true.
fn mark_undefined_reads(function: &mut Function, abi: &Abi, block: Block, on_entry: Places) {
    let reserved = Places::of(abi.zero) | Places::of(abi.temporary);
    let (mut defined, mut next) = (on_entry, function.first_inst(block));
    while let Some(inst) = next {
        next = function.next_inst(inst);
        if function.is_debug(inst) {
            continue;
        }
        let Mentions { reads, writes, clobbers } = Mentions::of(function, abi, inst);
        if reads.intersects(!defined) {
            for position in 0..function.operands(inst).len() {
                function.edit_reg_operand(inst, position, |own| {
                    let is_undefined =
                        own.reads() && own.reg.is_some() && !defined.intersects(Places::of(own.reg));
                    if is_undefined { own.with(RegFlags::UNDEF).without(RegFlags::KILL) } else { own }
                });
            }
        }
        defined = defined & !clobbers | writes | reserved;
    }
}
