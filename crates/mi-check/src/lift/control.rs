//! Cutting blocks into segments, and linking them.

use mi_core::desc::Traits;
use mi_core::ir::{Block, BlockFlags, Inst, RegOperand};
use mi_core::op;
use mi_core::semantics::{Expr, Transfer, Value};

use super::{Lifter, Refusal};
use crate::program::{Assignment, Exit, Segment, SegmentId};

/// The part of a call's outcome that says whether it threw.
const UNWINDS: u32 = u32::MAX;

impl<'t> Lifter<'_, 't> {
    pub(super) fn lift_function(&mut self) -> Result<(), Refusal> {
        let function = self.function;
        let entry = self.segments.push(Segment::default());
        for block in function.blocks() {
            self.starts[block] = self.new_segment(block);
            self.segments[self.starts[block]].label = Some(function.block(block).number);
        }
        self.open(entry);
        self.enter()?;
        self.close(function.entry().map_or(Exit::Unreachable, |block| Exit::Jump(self.starts[block])));
        function.blocks().try_for_each(|block| self.lift_block(block))
    }

    fn lift_block(&mut self, block: Block) -> Result<(), Refusal> {
        let function = self.function;
        self.open(self.starts[block]);
        let mut skips_exit = false;
        for inst in function.code(block) {
            if self.open.is_some() {
                self.lift_inst(inst)?;
                self.clear_after_product(inst)?;
            }
            if let Some(resumption) = self.resumptions.remove(&inst) {
                let ends_code = function.code(block).next_back() == Some(inst);
                if ends_code && function.edges(block).is_empty() {
                    // What was skipped is a call that does not return.
                    self.close(Exit::Unreachable);
                }
                skips_exit |= self.open.is_none();
                self.close(Exit::Jump(resumption));
                self.open(resumption);
            }
        }
        // A block that leads nowhere ends in a call that does not return.
        let leads_on = skips_exit || function.successors(block).any(|next| !self.is_landing_pad(next));
        match function.next_block(block).filter(|_| leads_on && self.open.is_some()) {
            Some(next) => self.follow_edge(block, next)?,
            None => self.close(Exit::Unreachable),
        }
        Ok(())
    }

    pub(super) fn transfer_control(
        &mut self,
        inst: Inst,
        transfer: Transfer<Expr<'t>>,
    ) -> Result<(), Refusal> {
        match transfer {
            Transfer::Jump(target) => self.jump(target, inst),
            Transfer::Branch(condition, target) => self.branch(condition, target, inst),
            Transfer::Repeat { condition, target, counter, next } => {
                self.branch_with(condition, target, inst, Some((counter, next)))
            }
            Transfer::Skip(condition) => self.skip(condition, inst),
            Transfer::Call(callee) => {
                let token = self.call_address(inst, callee, false)?;
                self.unwind(inst, token)
            }
            Transfer::TailCall(callee) => {
                self.release_frame()?;
                self.call_address(inst, callee, true)?;
                self.leave(inst, true)
            }
            Transfer::Return => self.leave(inst, false),
            _ => Err("transfers control in a way that the checker does not know"),
        }
    }

    /// Lifts an instruction that only runs if `condition` holds.
    pub(super) fn lift_guarded(&mut self, inst: Inst, condition: Expr<'t>) -> Result<(), Refusal> {
        let block = self.function.block_of(inst);
        let (body, rest) = (self.new_segment(block), self.new_segment(block));
        self.segments[rest].ends_guard = true;
        self.close(Exit::Branch(condition.id(), [body, rest], inst));
        self.open(body);
        self.lift_by_definition(inst)?;
        self.close(Exit::Jump(rest));
        self.open(rest);
        Ok(())
    }

    pub(super) fn jump(&mut self, target: Block, inst: Inst) -> Result<(), Refusal> {
        self.follow_edge(self.function.block_of(inst), target)
    }

    pub(super) fn branch(&mut self, condition: Expr<'t>, target: Block, inst: Inst) -> Result<(), Refusal> {
        self.branch_with(condition, target, inst, None)
    }

    /// A branch that sets a register if it is taken.
    fn branch_with(
        &mut self,
        condition: Expr<'t>,
        target: Block,
        inst: Inst,
        update: Option<(RegOperand, Expr<'t>)>,
    ) -> Result<(), Refusal> {
        // A step belongs to one segment, so the value crosses in a slot.
        let update = update.map(|(register, value)| {
            let slot = self.shared.slots.scratch(value.width());
            self.set(slot, value);
            (register, slot)
        });
        let block = self.function.block_of(inst);
        let (taken, rest) = (self.new_segment(target), self.new_segment(block));
        self.close(Exit::Branch(condition.id(), [taken, rest], inst));
        self.open(taken);
        if let Some((register, slot)) = update {
            let value = self.get(slot);
            self.write_register(register, &[value])?;
        }
        self.follow_edge(block, target)?;
        self.open(rest);
        Ok(())
    }

    fn skip(&mut self, condition: Expr<'t>, inst: Inst) -> Result<(), Refusal> {
        let (function, block) = (self.function, self.function.block_of(inst));
        let later_blocks =
            std::iter::successors(function.next_block(block), |&block| function.next_block(block));
        let mut later =
            function.insts_after(inst).chain(later_blocks.flat_map(|block| function.insts(block)));
        let is_code =
            |&inst: &Inst| !function.desc(inst).is(Traits::META) && function.opcode(inst) != op::BUNDLE;
        let is_single =
            |&inst: &Inst| !function.desc(inst).is(Traits::PSEUDO) && !function.opcode(inst).is_shared();
        let skipped =
            later.find(is_code).filter(is_single).ok_or("is not followed by one real instruction")?;
        let (resumption, rest) = (self.new_segment(function.block_of(skipped)), self.new_segment(block));
        self.resumptions.insert(skipped, resumption);
        self.close(Exit::Branch(condition.id(), [resumption, rest], inst));
        self.open(rest);
        Ok(())
    }

    /// Lets the last call of a block throw into the block's landing pads.
    pub(super) fn unwind(&mut self, call: Inst, token: Expr<'t>) -> Result<(), Refusal> {
        let function = self.function;
        let pad = function.successors(function.block_of(call)).find(|&next| self.is_landing_pad(next));
        let is_last = || !function.insts_after(call).any(|inst| function.has_trait(inst, Traits::CALL));
        let Some(pad) = pad.filter(|_| is_last()) else { return Ok(()) };
        if function.successors(function.block_of(call)).any(|next| next != pad && self.is_landing_pad(next)) {
            return Err("can throw into more than one landing pad");
        }
        let throws = self.outcome(token, UNWINDS, 1);
        self.branch(throws, pad, call)
    }

    fn is_landing_pad(&self, block: Block) -> bool {
        self.function.block(block).flags.contains(BlockFlags::LANDING_PAD)
    }

    /// Ends the segment with the moves that the PHIs of `to` ask for, all at once, and a jump.
    fn follow_edge(&mut self, from: Block, to: Block) -> Result<(), Refusal> {
        let (function, origin) = (self.function, self.inst);
        let mut moves = Vec::new();
        for phi in function.code(to).filter(|&inst| function.is_phi(inst)) {
            self.begin(phi);
            let result = function.reg_operand(phi, 0).ok_or("has no result")?;
            let input = function.phi_inputs(phi).find(|&(_, _, block)| block == from);
            moves.push((phi, result, input.map(|(_, input, _)| self.pick_up(input)).transpose()?));
        }
        for (phi, result, moved) in moves {
            self.begin(phi);
            match moved {
                Some(moved) => self.put_down(result, moved)?,
                None => self.undefine(result)?,
            }
        }
        self.inst = origin;
        self.close(Exit::Jump(self.starts[to]));
        Ok(())
    }

    fn new_segment(&mut self, block: Block) -> SegmentId {
        self.segments.push(Segment { block: Some(block), ..Segment::default() })
    }

    fn open(&mut self, segment: SegmentId) {
        self.open = Some((segment, self.tape.len()));
    }

    /// Ends the open segment, if there is one.
    pub(super) fn close(&mut self, exit: Exit) {
        let Some((id, start)) = self.open.take() else { return };
        self.before_disabling = None;
        self.definedness.clear();
        let segment = &mut self.segments[id];
        self.touched.sort_unstable();
        for slot in self.touched.drain(..) {
            if let Some(held) = self.values[slot].take().filter(|held| held.is_assigned) {
                segment.assignments.push(Assignment { slot, value: held.value.id(), inst: held.inst });
            }
        }
        segment.steps = (start..self.tape.len()).collect();
        segment.results = std::mem::take(&mut self.results);
        segment.exit = exit;
    }
}
