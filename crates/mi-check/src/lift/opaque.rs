//! Instructions without a definition: uninterpreted functions, with the effects that the tables list.

use cranelift_entity::EntityRef;
use mi_core::desc::{Reg, Traits};
use mi_core::ir::{AddressBase, Block, Inst, JumpTable, Operand, RegOperand};
use mi_core::op;
use mi_core::semantics::{Expr, Value};

use super::effects::Inputs;
use super::registers::Chunks;
use super::{Lifter, Refusal};
use crate::generic;
use crate::names::{ADDRESS, Label, Name, OUTCOME, Signature};
use crate::program::{Action, Exit};
use crate::slots::{Slot, TOKEN_WIDTH};

/// The numbers of an instruction's results. Those below these belong to the slots of physical registers.
const FIRST_OPERAND: u32 = 1 << 28;
const FIRST_CHOICE: u32 = 2 << 28;

const TAKES_ADDRESS: Refusal = "takes the address of a block";

/// What an instruction's results are functions of.
struct Source<'t> {
    name: Name,
    inputs: Vec<Expr<'t>>,
}

impl<'t> Lifter<'_, 't> {
    pub(super) fn opaque(&mut self, inst: Inst) -> Result<(), Refusal> {
        let function = self.function;
        let traits =
            if function.is_inline_asm(inst) { function.traits(inst) } else { function.desc(inst).traits() };
        let (is_call, is_return) = (traits.contains(Traits::CALL), traits.contains(Traits::RETURN));
        let semantics = self.semantics;
        if let Some(index) = semantics.jump_table_index(self, function, inst) {
            return self.jump_through_table(inst, index);
        }
        let (mut signature, mut inputs) = self.describe(inst)?;
        log::trace!("no definition: {}", signature.text);
        if !is_call && !is_return {
            let slots = self.implicit_slots(inst, false);
            self.show(slots, &mut inputs);
        }
        let source = if is_call || self.is_event(inst, traits) {
            // The tables credit much arithmetic with side effects for want of a pattern, and each version other.
            let may_only_compute = function.desc(inst).def_count() > 0
                && !traits.intersects(Traits::MAY_LOAD | Traits::MAY_STORE);
            signature.is_movable = (may_only_compute
                || !traits.contains(Traits::SIDE_EFFECTS) && !self.is_ordered(inst))
                && !traits.intersects(Traits::CALL | Traits::RETURN)
                && !function.is_position(inst)
                && !(function.is_inline_asm(inst)
                    && (self.interrupt_flag().is_some() || self.may_mask_interrupts(inst)));
            let token = if is_call {
                if is_return {
                    self.release_frame()?;
                }
                self.call(inst, signature, inputs, is_return)?
            } else if self.leaves_memory_alone(inst, traits) {
                self.emit(signature, inputs)
            } else if self.interface.is_selecting && self.only_reads_memory(inst, traits) {
                self.show([Slot::MEMORY], &mut inputs);
                self.emit(signature, inputs)
            } else {
                self.emit_with_memory(signature, inputs)
            };
            Source { name: self.shared.names.intern(Signature::plain(OUTCOME)), inputs: vec![token] }
        } else {
            let values;
            (signature.inputs, values) = inputs.into_iter().unzip();
            let mut source = Source { name: self.shared.names.intern(signature), inputs: values };
            if traits.contains(Traits::MAY_LOAD) {
                let address = self.result(&source, ADDRESS, TOKEN_WIDTH);
                self.touch(inst, address, 1, false);
                source.inputs.extend((!function.is_invariant_load(inst)).then(|| self.get(Slot::MEMORY)));
            }
            source
        };
        self.write_results(inst, &source, is_call)?;
        if is_call && !is_return {
            return self.unwind(inst, source.inputs[0]);
        }
        self.opaque_control(inst, traits, &source)
    }

    /// The physical registers that `inst` implies. Passes list others besides, to keep them alive.
    fn implicit_slots(&mut self, inst: Inst, are_results: bool) -> Vec<Slot> {
        let (function, desc) = (self.function, self.function.desc(inst));
        let is_implied = |reg: Reg| {
            function.opcode(inst).is_shared()
                || desc.is(Traits::VARIADIC)
                || if are_results {
                    desc.implicit_defs().any(|implied| implied == reg)
                } else {
                    desc.implicit_uses().any(|implied| implied == reg)
                }
        };
        let listed = function
            .reg_operands(inst)
            .map(|(_, operand)| operand)
            .filter(|it| it.is_implicit() && it.is_def() == are_results);
        self.slots_of(
            listed.filter(|it| (are_results || !it.is_undef()) && is_implied(it.reg)).map(|it| it.reg),
        )
    }

    /// An input, without the bits that its class or an `undef` flag leaves out.
    fn read_input(&mut self, inst: Inst, index: usize, operand: RegOperand) -> Result<Chunks<'t>, Refusal> {
        let mut chunks =
            if operand.is_undef() { self.undefined_chunks(operand)? } else { self.read_register(operand)? };
        if let [only] = chunks.as_mut_slice() {
            *only = only.bits(0, self.operand_width(inst, index, only.width()));
        }
        Ok(chunks)
    }

    fn operand_width(&self, inst: Inst, index: usize, register_width: u32) -> u32 {
        let class = self.function.desc(inst).operand(index).and_then(|operand| operand.class());
        let bits = class
            .filter(|_| self.shared.convention.narrows_registers)
            .map(|class| self.function.tables().class_bits(class));
        bits.filter(|&bits| bits > 0).map_or(register_width, |bits| bits.min(register_width))
    }

    /// Passes move accesses past a label, and past assembly that neither clobbers memory nor may mask interrupts.
    fn leaves_memory_alone(&self, inst: Inst, traits: Traits) -> bool {
        self.function.opcode(inst) == op::EH_LABEL
            || self.only_reads_memory(inst, traits) && !traits.contains(Traits::MAY_LOAD)
    }

    fn only_reads_memory(&self, inst: Inst, traits: Traits) -> bool {
        self.function.is_inline_asm(inst)
            && !traits.contains(Traits::MAY_STORE)
            && self.interrupt_flag().is_none()
            && !self.may_mask_interrupts(inst)
    }

    fn may_mask_interrupts(&self, assembly: Inst) -> bool {
        let mut text = String::new();
        for &it in self.function.operands(assembly).iter().take(1) {
            self.speller.spell(it, &mut text);
        }
        // MIR writes a tab or a line break as an escape, which ends in a letter or a digit.
        let text = text.to_lowercase().replace("\\09", " ").replace("\\0a", " ");
        text.split(|letter: char| !letter.is_ascii_alphanumeric())
            .any(|word| self.shared.convention.interrupt_words.contains(&word))
    }

    fn is_event(&self, inst: Inst, traits: Traits) -> bool {
        let function = self.function;
        let may_trap = self.may_trap(inst);
        let is_jump = traits.contains(Traits::BRANCH)
            && (!traits.intersects(Traits::MAY_LOAD | Traits::MAY_STORE) || function.is_invariant_load(inst));
        // The tables credit many jumps with side effects, only because no pattern describes them.
        !is_jump
            && (traits.intersects(Traits::SIDE_EFFECTS | Traits::MAY_STORE | Traits::RETURN)
                || may_trap
                || self.is_ordered(inst)
                || function.is_position(inst))
            || function.is_inline_asm(inst) && !self.is_pure_assembly(inst, traits)
    }

    /// Assembly that is not volatile only computes its results, so passes move, merge and drop it.
    fn is_pure_assembly(&self, inst: Inst, traits: Traits) -> bool {
        self.function.opcode(inst) == op::INLINEASM && self.leaves_memory_alone(inst, traits)
    }

    /// The fixed part of `inst`, and the values of its inputs but for the implicit physical ones.
    fn describe(&mut self, inst: Inst) -> Result<(Signature, Inputs<'t>), Refusal> {
        let (function, opcode) = (self.function, self.function.opcode(inst));
        let commuting = self.semantics.commuting_operands(function, inst);
        let mut signature = Signature::plain(function.tables().opcode_name(opcode));
        signature.opcode = Some(opcode);
        signature.text.extend(generic::accesses(function, inst));
        let mut values: Vec<(usize, Chunks<'t>)> = Vec::new();
        for (index, &operand) in function.operands(inst).iter().enumerate() {
            let is_implied = operand.as_reg().is_some_and(|it| it.is_implicit() && !it.reg.is_virtual());
            if is_implied || self.semantics.is_hint(function, inst, index) {
                continue;
            }
            signature.text.push(' ');
            self.speller.spell(operand, &mut signature.text);
            match operand {
                Operand::Reg(operand) if !operand.reg.is_some() => signature.text.push_str("$noreg"),
                Operand::Reg(operand) => {
                    signature.text.push_str(
                        function
                            .register_type(operand.reg)
                            .filter(|_| function.desc(inst).is(Traits::PRE_ISEL))
                            .unwrap_or("_"),
                    );
                    if operand.is_use() {
                        values.push((index, self.read_input(inst, index, operand)?));
                    }
                }
                Operand::Address(address) if matches!(address.base(), AddressBase::Block(_)) => {
                    return Err(TAKES_ADDRESS);
                }
                _ => {}
            }
        }
        if let Some((first, second)) = commuting {
            self.forget_order(&mut values, first, second);
        }
        let labelled = values
            .into_iter()
            .flat_map(|(index, chunks)| chunks.into_iter().map(move |chunk| (Label::Operand(index), chunk)));
        Ok((signature, labelled.collect()))
    }

    /// Replaces two inputs with values that do not depend on their order, and that still identify the pair.
    fn forget_order(&self, values: &mut [(usize, Chunks<'t>)], first: usize, second: usize) {
        let find =
            |wanted: usize| values.iter().position(|(index, chunks)| *index == wanted && chunks.len() == 1);
        let Some((first, second)) = find(first).zip(find(second)) else { return };
        let (a, b) = (values[first].1[0], values[second].1[0]);
        if a.width() == b.width() {
            (values[first].1[0], values[second].1[0]) =
                (self.tape.push(Action::Lesser, &[a, b], a.width()), a ^ b);
        }
    }

    fn result(&self, source: &Source<'t>, part: u32, width: u32) -> Expr<'t> {
        self.tape.push(Action::Apply(source.name, part), &source.inputs, width)
    }

    fn write_results(&mut self, inst: Inst, source: &Source<'t>, is_call: bool) -> Result<(), Refusal> {
        let function = self.function;
        let results = || function.reg_operands(inst).filter(|(_, operand)| operand.is_def());
        if !is_call {
            let mut slots = self.implicit_slots(inst, true);
            // Only assembly turns interrupts on or off, and it does not say so.
            slots.retain(|&slot| Some(slot) != self.interrupt_flag());
            slots.extend(self.interrupt_flag().filter(|_| function.is_inline_asm(inst)));
            for slot in slots {
                self.set(slot, self.result(source, slot.index() as u32, self.shared.slots[slot].width));
            }
        }
        for (index, operand) in results().filter(|(_, it)| !it.is_implicit()) {
            let parts = self.chunk_widths(operand)?.into_iter().zip(FIRST_OPERAND + 256 * index as u32..);
            let mut chunks: Chunks<'t> = parts
                .map(|(width, part)| self.result(source, part, self.operand_width(inst, index, width)))
                .collect();
            if let ([only], Some(bits)) = (chunks.as_mut_slice(), self.semantics.loaded_bits(function, inst))
            {
                *only = only.zero_extend(bits).zero_extend(only.width());
            }
            self.write_register(operand, &chunks)?;
            if function.opcode(inst).is_shared() {
                self.note_upper_bits(operand, self.tape.number(1, 0));
            }
        }
        Ok(())
    }

    fn opaque_control(&mut self, inst: Inst, traits: Traits, source: &Source<'t>) -> Result<(), Refusal> {
        let function = self.function;
        let mut predicates = function.desc(inst).operands().zip(function.operands(inst)).enumerate().filter(
            |&(index, (desc, _))| desc.is_predicate() && !self.semantics.is_hint(function, inst, index),
        );
        let is_predicated = predicates.any(|(_, (_, operand))| operand.reg_or_none().is_some());
        let always_leaves = traits.contains(Traits::BARRIER) && !is_predicated;
        if traits.contains(Traits::RETURN) {
            return if is_predicated {
                Err("returns conditionally")
            } else {
                self.leave(inst, traits.contains(Traits::CALL))
            };
        }
        let mut targets: Vec<Block> =
            function.operands(inst).iter().filter_map(|operand| operand.as_block()).collect();
        if traits.contains(Traits::INDIRECT_BRANCH) {
            targets = self.indirect_targets(inst);
        } else if !targets.is_empty()
            && !traits.contains(Traits::TERMINATOR)
            && function.opcode(inst) != op::INLINEASM_BR
        {
            return Err(TAKES_ADDRESS);
        }
        let choices = targets.len() as u128 + u128::from(!always_leaves);
        for (number, &target) in targets.iter().enumerate() {
            if number as u128 + 1 == choices {
                return self.jump(target, inst);
            }
            let fraction = self.result(source, FIRST_CHOICE, 16).zero_extend(48);
            let choice = (fraction * fraction.like(choices)).bits(16, 32);
            self.branch(choice.equals(choice.like(number as u128)), target, inst)?;
        }
        if always_leaves {
            self.close(Exit::Unreachable);
        }
        Ok(())
    }

    /// No valid run has an `index` beyond the table.
    fn jump_through_table(&mut self, inst: Inst, index: Expr<'t>) -> Result<(), Refusal> {
        for (number, target) in (0..).zip(self.indirect_targets(inst)) {
            self.branch(index.equals(index.like(number)), target, inst)?;
        }
        self.close(Exit::Unreachable);
        Ok(())
    }

    /// The entries of the block's jump table. Failing that, its successors, after those of any other table.
    fn indirect_targets(&self, inst: Inst) -> Vec<Block> {
        let (function, block) = (self.function, self.function.block_of(inst));
        let mut operands = function.code(block).rev().flat_map(|inst| function.operands(inst));
        let table: Option<JumpTable> = operands.find_map(|operand| match operand {
            Operand::Address(address) if let AddressBase::JumpTable(table) = address.base() => Some(table),
            _ => None,
        });
        if let Some(table) = table {
            return function.jump_table(table).to_vec();
        }
        let leads_there = |entries: &&[Block]| {
            entries.iter().all(|&entry| function.successors(block).any(|it| it == entry))
        };
        let tables = function.jump_tables().map(|table| function.jump_table(table)).filter(leads_there);
        tables.flatten().copied().chain(function.successors(block)).collect()
    }
}
