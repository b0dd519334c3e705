//! Keeps LLVM's own record of liveness true: live-in lists, and the `killed`, `dead` and `undef` markers.
//!
//! This goes by the operands, as LLVM does. A missing `killed` or `dead` is always safe, so none is added.

use std::ops::Range;

use mi_core::ir::{Function, Inst, LiveIn, Operand, RegFlags, RegOperand};

use super::Abi;
use super::liveness::{Summary, index, live_out, solve};
use crate::reg;
use crate::semantics::Places;

/// Mends the record after any edits. New instructions need no markers.
pub fn refresh_markers(function: &mut Function) {
    Markers::default().refresh(function, &Abi::of(function));
}

/// What the operands of one instruction say.
#[derive(Clone, Copy, Default)]
struct Mentions {
    is_known: bool,
    has_mask: bool,
    reads: Places,
    writes: Places,
    killed: Places,
    dead: Places,
}

impl Mentions {
    fn of(function: &Function, inst: Inst) -> Self {
        let mut mentions = Self { is_known: true, ..Self::default() };
        for operand in function.operands(inst) {
            match *operand {
                Operand::Reg(own) if own.reg.is_physical() => {
                    let places = Places::of(own.reg);
                    let only_if = |holds: bool| if holds { places } else { Places::NONE };
                    mentions.reads |= only_if(own.reads());
                    mentions.writes |= only_if(own.is_def());
                    mentions.killed |= only_if(own.is_kill());
                    mentions.dead |= only_if(own.is_dead());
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

/// For mending one function several times, without reading the operands of its instructions again.
#[derive(Default)]
pub struct Markers {
    /// By instruction id.
    mentions: Vec<Mentions>,
    /// By block id: the live-in list that was written last.
    listed: Vec<Option<Places>>,
    code: Vec<Inst>,
}

impl Markers {
    /// Notes that the operands of `inst` changed.
    pub fn forget(&mut self, inst: Inst) {
        if let Some(mentions) = self.mentions.get_mut(inst.as_u32() as usize) {
            mentions.is_known = false;
        }
    }

    pub fn refresh(&mut self, function: &mut Function, abi: &Abi) {
        let reserved = Places::of(abi.zero) | Places::of(abi.temporary) | Places::STACK_POINTER;
        self.mentions.resize(function.inst_limit(), Mentions::default());
        self.listed.resize(function.block_limit(), None);
        self.code.clear();
        let mut spans = vec![0..0; function.block_limit()];
        let live_in = solve(function, |block| {
            let (mut summary, start) = (Summary::default(), self.code.len());
            for inst in function.code(block).rev() {
                let mentions = &mut self.mentions[inst.as_u32() as usize];
                if !mentions.is_known {
                    *mentions = Mentions::of(function, inst);
                }
                summary.prepend(mentions.reads, mentions.writes | mentions.clobbers(abi));
                self.code.push(inst);
            }
            spans[index(block)] = start..self.code.len();
            summary
        });
        let mut next = function.entry();
        while let Some(block) = next {
            let (live, span) = (live_in[index(block)], &spans[index(block)]);
            if self.listed[index(block)].replace(live) != Some(live) {
                let status = live.intersects(Places::FLAGS).then_some(reg::SREG);
                let list = &mut function.block_mut(block).live_ins;
                list.clear();
                list.reserve(live.0.count_ones() as usize);
                list.extend(status.into_iter().chain((live & !reserved).registers()).map(LiveIn::from));
            }
            self.drop_stale(function, abi, span.clone(), live_out(function, &live_in, block));
            self.mark_undefined(function, abi, span.clone(), live | reserved);
            next = function.next_block(block);
        }
    }

    /// `span` is a block's part of `code`, which has it from its end.
    fn drop_stale(&mut self, function: &mut Function, abi: &Abi, span: Range<usize>, mut live: Places) {
        for &inst in &self.code[span] {
            let mentions = &mut self.mentions[inst.as_u32() as usize];
            let surviving = live & !(mentions.writes | mentions.clobbers(abi));
            if mentions.dead.intersects(live) || mentions.killed.intersects(surviving) {
                *mentions = edit(function, inst, |own| {
                    let needed = if own.is_def() { live } else { surviving };
                    let is_stale = needed.intersects(Places::of(own.reg));
                    if is_stale { own.without(RegFlags::KILL | RegFlags::DEAD) } else { own }
                });
            }
            live = surviving | mentions.reads;
        }
    }

    /// Only a call's mask can leave a register undefined in front of a read, once the other markers are true.
    fn mark_undefined(
        &mut self,
        function: &mut Function,
        abi: &Abi,
        span: Range<usize>,
        mut defined: Places,
    ) {
        let reserved = Places::of(abi.zero) | Places::of(abi.temporary);
        for &inst in self.code[span].iter().rev() {
            let mentions = &mut self.mentions[inst.as_u32() as usize];
            if mentions.reads.intersects(!defined) {
                *mentions = edit(function, inst, |own| {
                    let is_undefined = own.reads() && !defined.intersects(Places::of(own.reg));
                    if is_undefined { own.with(RegFlags::UNDEF).without(RegFlags::KILL) } else { own }
                });
            }
            defined = defined & !mentions.clobbers(abi) | mentions.writes | reserved;
        }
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
