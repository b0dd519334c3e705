//! Finds timed sequences: a write to a device, and another access that follows within a few cycles.
//!
//! The watchdog, the EEPROM, the clock prescaler and XMEGA's protected registers all allow four cycles
//! between the two. `sei` in front of `sleep`, and the write of the stack pointer, have the same shape.

use mi_core::desc::Traits;
use mi_core::ir::{Block, Function, Inst, Operand};
use smallvec::SmallVec;

use crate::analysis::{Abi, Effects, cycles};
use crate::op::*;

const WINDOW: u32 = 4;

/// The instructions that must not be separated from their neighbours.
pub struct Timing {
    timed: Vec<bool>,
    /// Whether a sequence crosses the end of a block, so that the order of blocks matters to it.
    pub spans_blocks: bool,
}

impl Timing {
    pub fn new(function: &Function) -> Self {
        let mut timing = Self { timed: vec![false; function.inst_limit()], spans_blocks: false };
        let abi = Abi::of(function);
        for first in function.all_insts().filter(|&inst| opens_window(function, &abi, inst)) {
            let start = (function.block_of(first), function.next_inst(first));
            if timing.follow(function, &abi, start, 0, 0) {
                timing.timed[first.as_u32() as usize] = true;
            }
        }
        timing
    }

    pub fn is_timed(&self, inst: Inst) -> bool {
        self.timed.get(inst.as_u32() as usize).is_some_and(|&timed| timed)
    }

    /// Marks each way from `start` to an access inside the window, and tells whether there is one.
    fn follow(
        &mut self,
        function: &Function,
        abi: &Abi,
        (block, start): (Block, Option<Inst>),
        mut spent: u32,
        hops: u32,
    ) -> bool {
        let mut way: SmallVec<[Inst; 8]> = SmallVec::new();
        let mut found = false;
        for inst in std::iter::successors(start, |&inst| function.next_inst(inst)) {
            if spent > WINDOW || function.desc(inst).traits().intersects(Traits::CALL | Traits::RETURN) {
                return false;
            }
            way.push(inst);
            found = Effects::of(function, abi, inst).is_barrier;
            if found {
                self.spans_blocks |= hops > 0;
                break;
            }
            spent += cycles(function.opcode(inst));
        }
        if !found && hops < WINDOW {
            for next in function.successors(block).take(2) {
                found |= self.follow(function, abi, (next, function.first_inst(next)), spent, hops + 1);
            }
        }
        way.into_iter().for_each(|inst| self.timed[inst.as_u32() as usize] |= found);
        found
    }
}

/// A store to a named variable reaches no device.
fn opens_window(function: &Function, abi: &Abi, inst: Inst) -> bool {
    match function.opcode(inst) {
        OUTARr | SBIAb | CBIAb | BSETs | WDR | INLINEASM | INLINEASM_BR => true,
        STSKRr | STSKRrTiny if matches!(function.operands(inst)[0], Operand::Address(_)) => false,
        STSKRr | STSKRrTiny | STPtrRr | STPtrPiRr | STPtrPdRr | STDPtrQRr => {
            Effects::of(function, abi, inst).is_barrier
        }
        _ => false,
    }
}
