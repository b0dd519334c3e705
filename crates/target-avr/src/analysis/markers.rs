//! Keeps LLVM's own record of liveness true: live-in lists, and the `killed`, `dead` and `undef` markers.
//!
//! This goes by the operands, as LLVM does. A missing `killed` or `dead` is always safe, so none is added.

use mi_core::ir::{Function, Inst, LiveIn, Operand, RegFlags, RegOperand};
use mi_core::pass::Context;

use super::Abi;
use super::liveness::{Summary, index, live_out, solve};
use crate::optimize::DATAFLOW_PASSES;
use crate::reg;
use crate::semantics::Places;

/// Left in the context by a pass that did not mend the record.
pub struct StaleMarkers;

/// Mends the record, or leaves that to the next pass if it is one that takes over [`StaleMarkers`].
pub fn refresh_markers_in_time(function: &mut Function, context: &mut Context<'_>) {
    if DATAFLOW_PASSES.iter().any(|pass| context.is_followed_by(pass)) {
        context.keep(StaleMarkers);
    } else {
        refresh_markers(function);
    }
}

/// Mends the record after any edits. New instructions need no markers.
pub fn refresh_markers(function: &mut Function) {
    let abi = Abi::of(function);
    let reserved = Places::of(abi.zero) | Places::of(abi.temporary) | Places::STACK_POINTER;
    // Each block has its part of `code`, from its end.
    let mut code: Vec<Mentions> = Vec::with_capacity(function.inst_limit());
    let mut spans = vec![0..0; function.block_limit()];
    let live_in = solve(function, |block| {
        let (mut summary, start) = (Summary::default(), code.len());
        for inst in function.code(block).rev() {
            let mentions = Mentions::of(function, inst);
            summary.prepend(mentions.reads, mentions.writes | mentions.clobbers(&abi));
            code.push(mentions);
        }
        spans[index(block)] = start..code.len();
        summary
    });
    let mut next = function.entry();
    while let Some(block) = next {
        let (live, code) = (live_in[index(block)], &mut code[spans[index(block)].clone()]);
        let status = live.intersects(Places::FLAGS).then_some(reg::SREG);
        let list = &mut function.block_mut(block).live_ins;
        if list.capacity() < live.0.count_ones() as usize {
            *list = Vec::with_capacity(live.0.count_ones() as usize);
        }
        list.clear();
        list.extend(status.map(LiveIn::from));
        list.extend((live & !reserved).registers().map(LiveIn::from));
        drop_stale(function, &abi, code, live_out(function, &live_in, block));
        mark_undefined(function, &abi, code, live | reserved);
        next = function.next_block(block);
    }
}

/// What the operands of one instruction say.
#[derive(Clone, Copy)]
struct Mentions {
    inst: Inst,
    has_mask: bool,
    reads: Places,
    writes: Places,
    killed: Places,
    dead: Places,
}

impl Mentions {
    #[inline]
    fn of(function: &Function, inst: Inst) -> Self {
        let [reads, writes, killed, dead] = [Places::NONE; 4];
        let mut mentions = Self { inst, has_mask: false, reads, writes, killed, dead };
        for operand in function.operands(inst) {
            match *operand {
                Operand::Reg(own) if own.is_def() => {
                    mentions.writes |= Places::of(own.reg);
                    mentions.dead |= if own.is_dead() { Places::of(own.reg) } else { Places::NONE };
                }
                Operand::Reg(own) => {
                    mentions.reads |= if own.reads() { Places::of(own.reg) } else { Places::NONE };
                    mentions.killed |= if own.is_kill() { Places::of(own.reg) } else { Places::NONE };
                }
                Operand::RegMask(_) => mentions.has_mask = true,
                _ => {}
            }
        }
        mentions
    }

    fn clobbers(&self, abi: &Abi) -> Places {
        if self.has_mask { abi.clobbered } else { Places::NONE }
    }
}

fn drop_stale(function: &mut Function, abi: &Abi, backwards: &mut [Mentions], mut live: Places) {
    for mentions in backwards {
        let surviving = live & !(mentions.writes | mentions.clobbers(abi));
        if mentions.dead.intersects(live) || mentions.killed.intersects(surviving) {
            *mentions = edit(function, mentions.inst, |own| {
                let needed = if own.is_def() { live } else { surviving };
                let is_stale = needed.intersects(Places::of(own.reg));
                if is_stale { own.without(RegFlags::KILL | RegFlags::DEAD) } else { own }
            });
        }
        live = surviving | mentions.reads;
    }
}

/// Only a call's mask can leave a register undefined in front of a read, once the other markers are true.
fn mark_undefined(function: &mut Function, abi: &Abi, backwards: &[Mentions], mut defined: Places) {
    let reserved = Places::of(abi.zero) | Places::of(abi.temporary);
    for mentions in backwards.iter().rev() {
        if mentions.reads.intersects(!defined) {
            edit(function, mentions.inst, |own| {
                let is_undefined = own.reads() && !defined.intersects(Places::of(own.reg));
                if is_undefined { own.with(RegFlags::UNDEF).without(RegFlags::KILL) } else { own }
            });
        }
        defined = defined & !mentions.clobbers(abi) | mentions.writes | reserved;
    }
}

fn edit(function: &mut Function, inst: Inst, change: impl Fn(RegOperand) -> RegOperand) -> Mentions {
    for position in 0..function.operands(inst).len() {
        function.edit_reg_operand(
            inst,
            position,
            |own| if own.reg.is_physical() { change(own) } else { own },
        );
    }
    Mentions::of(function, inst)
}
