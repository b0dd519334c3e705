//! Events, calls and returns: where a function meets the world.

use cranelift_entity::EntityRef;
use mi_core::desc::Reg;
use mi_core::ir::{Inst, Operand, RegOperand};
use mi_core::semantics::{Expr, Value};

use super::{Lifter, Refusal, Routine};
use crate::lower::calls_mathematics;
use crate::names::{Label, OUTCOME, Signature};
use crate::program::{Action, Exit};
use crate::slots::{Holder, Slot, TOKEN_WIDTH};

/// The inputs of an event or of an uninterpreted instruction.
pub(super) type Inputs<'t> = Vec<(Label, Expr<'t>)>;

impl<'t> Lifter<'_, 't> {
    /// Adds an event, and gives its token.
    pub(super) fn emit(&mut self, mut signature: Signature, mut inputs: Inputs<'t>) -> Expr<'t> {
        self.before_disabling = None;
        let interrupts = self.interrupt_flag().map(|slot| (Label::Slot(slot), self.get(slot)));
        inputs.splice(..0, interrupts);
        let values: Vec<Expr<'t>>;
        (signature.inputs, values) = inputs.into_iter().unzip();
        let name = self.shared.names.intern(signature);
        let inst = self.inst.expect("only instructions cause events");
        self.tape.push(Action::Event(name, inst), &values, TOKEN_WIDTH)
    }

    /// One numbered part of what the world does in answer to an event.
    pub(super) fn outcome(&mut self, token: Expr<'t>, part: u32, width: u32) -> Expr<'t> {
        let name = self.shared.names.intern(Signature::plain(OUTCOME));
        self.tape.push(Action::Apply(name, part), &[token], width)
    }

    pub(super) fn show(&mut self, slots: impl IntoIterator<Item = Slot>, inputs: &mut Inputs<'t>) {
        inputs.extend(slots.into_iter().map(|slot| (Label::Slot(slot), self.get(slot))));
    }

    /// The slots of some physical registers, each once, in rising order.
    pub(super) fn slots_of(&mut self, regs: impl Iterator<Item = Reg>) -> Vec<Slot> {
        let regs = regs.filter(|reg| reg.is_physical());
        let mut slots: Vec<Slot> = regs.flat_map(|reg| self.shared.slots.layout(reg).to_vec()).collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// An event that sees memory and may change it.
    pub(super) fn emit_with_memory(&mut self, signature: Signature, mut inputs: Inputs<'t>) -> Expr<'t> {
        self.show([Slot::MEMORY], &mut inputs);
        let token = self.emit(signature, inputs);
        self.set(Slot::MEMORY, self.tape.push(Action::Clobber, &[token], TOKEN_WIDTH));
        token
    }

    pub(super) fn clobber(&mut self, slots: impl IntoIterator<Item = Slot>, token: Expr<'t>) {
        for slot in slots {
            let value = self.outcome(token, slot.index() as u32, self.shared.slots[slot].width);
            self.set(slot, value);
        }
    }

    /// Calls out with `inputs`, which hold all but the physical registers that `inst` passes.
    pub(super) fn call(
        &mut self,
        inst: Inst,
        mut signature: Signature,
        mut inputs: Inputs<'t>,
        is_tail_call: bool,
    ) -> Result<Expr<'t>, Refusal> {
        let (function, side) = (self.function, self.side);
        let (status, zero) = (self.shared.convention.status, self.shared.convention.zero);
        let stack_pointer = self.shared.convention.stack_pointer;
        let operands =
            || function.reg_operands(inst).map(|(_, operand)| operand).filter(|it| it.reg != stack_pointer);
        // AVR's indirect calls have their arguments among the explicit operands.
        let listed = function.desc(inst).operands().len();
        let passed = function
            .reg_operands(inst)
            .filter(|&(index, it)| (it.is_implicit() || index >= listed) && it.is_use())
            .filter(|(_, it)| it.reg != status && it.reg != stack_pointer && (!it.is_undef() || side == 1))
            .map(|(_, operand)| operand.reg);
        let undefined = self.slots_of(operands().filter(|it| it.is_use() && it.is_undef()).map(|it| it.reg));
        let defined = self.slots_of(operands().filter(|it| it.is_use() && !it.is_undef()).map(|it| it.reg));
        let passed = self.slots_of(
            passed.chain([zero]).chain(self.interface.shows_stack_pointer.then_some(stack_pointer)),
        );
        self.show(
            passed.into_iter().chain(self.interface.shows_pushes.then_some(Slot::ARGUMENTS)),
            &mut inputs,
        );

        for (label, value) in &mut inputs {
            if matches!(label, Label::Slot(slot) if undefined.contains(slot) && !defined.contains(slot)) {
                *value = self.undefined_value(value.width());
            }
        }
        let mask = function.operands(inst).iter().find_map(|operand| match *operand {
            Operand::RegMask(mask) => Some(function.mask_words(mask)),
            _ => None,
        });
        signature.preserved = mask.unwrap_or(&self.interface.usual_mask).to_vec();
        let is_kept = |reg: Reg| {
            signature.preserved.get(reg.index() / 32).is_some_and(|word| word >> (reg.index() % 32) & 1 != 0)
        };
        let slots = &self.shared.slots;
        let mut clobbered: Vec<Slot> = slots.physical().to_vec();
        clobbered.retain(|&slot| match slots[slot].holder {
            Holder::Physical(reg) => !is_kept(reg) && !slots.of(stack_pointer).contains(&slot),
            _ => !is_kept(status),
        });
        clobbered
            .extend(self.slots_of(operands().filter(|operand| operand.is_def()).map(|operand| operand.reg)));

        if let Some(preserved) = self.interface.preserved.as_ref().filter(|_| is_tail_call) {
            clobbered.retain(|slot| !preserved.contains(slot));
        }

        signature.is_call = true;
        let routine = Routine::called_by(function, inst).filter(|_| self.interface.is_selecting);
        let results = routine.and_then(|routine| self.routine_results(inst, routine));
        let token = if results.is_some() || self.interface.is_selecting && calls_mathematics(function, inst) {
            // Selection moves, merges and drops these like the operations that they stand for.
            clobbered.retain(|&slot| Some(slot) != self.interrupt_flag());
            let stack = self.slots_of([stack_pointer].into_iter());
            inputs.retain(|(label, _)| !matches!(label, Label::Slot(it) if stack.contains(it) || *it == Slot::ARGUMENTS));
            let name = self.shared.names.intern(Signature::plain("a routine of the compiler's library"));
            let values: Vec<Expr<'t>> = inputs.into_iter().map(|it| it.1).collect();
            if results.is_some() {
                self.undefined_value(TOKEN_WIDTH)
            } else {
                self.tape.push(Action::Apply(name, 0), &values, TOKEN_WIDTH)
            }
        } else {
            self.emit_with_memory(signature, inputs)
        };
        self.clobber(clobbered, token);
        for (reg, value) in results.unwrap_or_default() {
            self.write_register(RegOperand::def(reg), &[value])?;
        }
        self.clear_zero_register()?;
        Ok(token)
    }

    /// A call whose definition has worked out the callee.
    pub(super) fn call_address(
        &mut self,
        inst: Inst,
        callee: Expr<'t>,
        is_tail_call: bool,
    ) -> Result<Expr<'t>, Refusal> {
        let mut inputs = vec![(Label::Role("the callee"), callee)];
        for (index, operand) in self
            .function
            .reg_operands(inst)
            .filter(|(_, it)| it.reg.is_virtual() && (it.is_implicit() || it.is_def()))
        {
            if operand.is_def() {
                return Err("is a call with a virtual result");
            }
            inputs
                .extend(self.read_register(operand)?.into_iter().map(|chunk| (Label::Operand(index), chunk)));
        }
        self.call(inst, Signature::plain("a call"), inputs, is_tail_call)
    }

    /// Ends the segment with a return. A tail call passes its operands on, and returns what its callee does.
    pub(super) fn leave(&mut self, inst: Inst, is_tail_call: bool) -> Result<(), Refusal> {
        if !is_tail_call {
            self.release_frame()?;
        }
        self.undo_stack_shift()?;
        // Where the flags are a predicate's operand, they are no result.
        let predicate = self.function.desc(inst).predicate_index().map(|_| self.shared.convention.status);
        let is_result = |operand: &RegOperand| {
            operand.is_use() && !operand.is_undef() && !is_tail_call && Some(operand.reg) != predicate
        };
        let operands = self.function.reg_operands(inst).map(|(_, operand)| operand).filter(is_result);
        let mut slots = self.slots_of(operands.map(|operand| operand.reg));
        // Once registers are allocated, the caller finds its results whether or not the return lists them.
        if self.side == 0 {
            self.interface.results.extend(&slots);
        } else if self.interface.is_allocated || is_tail_call {
            slots.extend(&self.interface.results);
        }
        match &self.interface.preserved {
            Some(preserved) => slots.extend(preserved),
            None => slots.extend(self.shared.slots.physical()),
        }
        slots.extend(self.interrupt_flag().into_iter().chain([Slot::MEMORY]));
        slots.sort_unstable();
        slots.dedup();
        self.close(Exit::Return(slots, inst));
        Ok(())
    }
}
