//! Satisfying ties, by renaming where that is free and by a copy elsewhere.

use mi_core::desc::{Reg, SubReg};
use mi_core::ir::{Cursor, Function, Inst, RegFlags, RegOperand};
use mi_core::op;
use mi_core::pass::Error;
use smallvec::SmallVec;

use super::Walk;
use super::sequence::lane_index;
use super::tie_order::Inputs;
use crate::flags::{add_kill, kills};

/// The indices of two operands that must get the same register.
#[derive(Clone, Copy)]
pub struct Tie {
    pub result: usize,
    pub input: usize,
}

pub type Ties = SmallVec<[Tie; 2]>;

impl Tie {
    #[inline(always)]
    fn operands(self, function: &Function, inst: Inst) -> (RegOperand, RegOperand) {
        let operands = function.operands(inst);
        let at = |index: usize| operands[index].as_reg().unwrap_or(RegOperand::read(Reg::NONE));
        (at(self.result), at(self.input))
    }

    /// Whether the result is virtual, and no other operand names either register.
    #[inline(always)]
    fn is_alone(self, function: &Function, inst: Inst) -> bool {
        let (result, input) = self.registers(function, inst);
        let names = function.operands(inst).iter().map(|operand| operand.reg_or_none());
        result.is_virtual() && names.filter(|&reg| (reg == result) | (reg == input)).count() == 2
    }

    /// The result and the input.
    #[inline(always)]
    pub fn registers(self, function: &Function, inst: Inst) -> (Reg, Reg) {
        let (result, input) = self.operands(function, inst);
        (result.reg, input.reg)
    }
}

/// The ties of `inst`, in the order of their inputs.
#[inline]
pub fn of(function: &Function, inst: Inst) -> impl Iterator<Item = Tie> {
    function.ties(inst).zip(function.operands(inst)).enumerate().filter_map(|(input, (result, operand))| {
        let tie = Tie { result: result?, input };
        operand.as_reg().is_some_and(|input| input.is_use() && input.reg.is_some()).then_some(tie)
    })
}

/// The result of `inst` that a read of `reg` is tied to.
#[inline]
pub fn result_tied_to(function: &Function, inst: Inst, reg: Reg) -> Option<Reg> {
    of(function, inst)
        .map(|tie| tie.registers(function, inst))
        .find(|&(_, input)| input == reg)
        .map(|(result, _)| result)
}

/// The operand that reads all of `reg` in place of `read`.
fn renamed(read: RegOperand, reg: Reg) -> RegOperand {
    RegOperand { reg, sub: SubReg::NONE, flags: read.flags - RegFlags::KILL }
}

impl Walk<'_, '_> {
    /// The ties that need a copy. An undefined input needs none, and is renamed here.
    pub(super) fn open_ties(&mut self, inst: Inst) -> Ties {
        self.context.count("two-address instructions");
        let (mut open, mut has_undefined) = (Ties::new(), false);
        for tie in of(self.function, inst) {
            let (result, input) = tie.operands(self.function, inst);
            if result.reg != input.reg {
                open.push(tie);
                has_undefined |= input.is_undef();
            }
        }
        if has_undefined {
            open.retain(|&mut tie| !self.rename_undefined(inst, tie));
        }
        open
    }

    /// Satisfies `tie` if its input is undefined, and says whether it did.
    fn rename_undefined(&mut self, inst: Inst, tie: Tie) -> bool {
        let (result, input) = tie.operands(self.function, inst);
        if !input.is_undef() || result.sub.is_some() {
            return false;
        }
        self.narrow(result.reg, input.reg);
        self.function.set_operand(inst, tie.input, renamed(input, result.reg));
        // Two reads of one undefined register still agree, which `x ^ x` relies on.
        if !result.is_early_clobber() {
            self.rename_untied_reads(inst, input, result.reg);
        }
        true
    }

    /// Keeps `result` within the class of `input`, which is known to suit the operands that `result` takes.
    fn narrow(&mut self, result: Reg, input: Reg) {
        if let Some(class) =
            self.function.class(input).filter(|&class| self.function.class(result) != Some(class))
        {
            self.function.constrain_class(result, class);
        }
    }

    fn rename_untied_reads(&mut self, inst: Inst, old: RegOperand, new: Reg) {
        let operands = self.function.operands(inst);
        let Some(first) = operands.iter().position(|operand| operand.reg_or_none() == old.reg) else {
            return;
        };
        for index in first..operands.len() {
            let is_alike = |read: &RegOperand| {
                read.is_use()
                    && (read.reg, read.sub) == (old.reg, old.sub)
                    && (read.is_undef() || !old.is_undef())
            };
            if let Some(read) = self.function.reg_operand(inst, index).filter(is_alike)
                && self.function.tied_operand(inst, index).is_none()
            {
                self.function.set_operand(inst, index, renamed(read, new));
            }
        }
    }

    /// Satisfies the `open` ties of `inst`.
    pub(super) fn satisfy(&mut self, inst: Inst, open: &[Tie]) -> Result<(), Error> {
        if let [tie] = *open {
            self.satisfy_input(inst, tie.registers(self.function, inst).1, open)?;
        } else {
            let inputs: Inputs = open.iter().map(|tie| tie.registers(self.function, inst).1).collect();
            for reg in self.tie_order.arrange(&inputs) {
                let group: Ties = open
                    .iter()
                    .zip(&inputs)
                    .filter(|&(_, &input)| input == reg)
                    .map(|(&tie, _)| tie)
                    .collect();
                self.satisfy_input(inst, reg, &group)?;
            }
        }
        if self.function.opcode(inst) == op::INSERT_SUBREG {
            self.lower_insert(inst)?;
        }
        Ok(())
    }

    /// Gets `reg` into the result of each tie in `group`.
    fn satisfy_input(&mut self, inst: Inst, reg: Reg, group: &[Tie]) -> Result<(), Error> {
        if let (op::STATEPOINT, &[tie]) = (self.function.opcode(inst), group)
            && self.relocate_in_place(inst, tie)
        {
            return Ok(());
        }
        // Most instructions name `reg` and the result only in the tie, which spares the searches below.
        let is_alone = matches!(group, &[tie] if tie.is_alone(self.function, inst));
        let was_killed = kills(self.function, inst, reg);
        let mut last: Option<(Inst, RegOperand, Reg)> = None;
        for &tie in group {
            let (result, input) = tie.operands(self.function, inst);
            if result.reg == input.reg {
                continue;
            }
            if !is_alone {
                self.check_result_is_free(inst, result.reg)?;
            }
            if !input.sub.is_some() {
                self.narrow(result.reg, reg);
            }
            let source = RegOperand::read(reg).part(input.sub).with_if(RegFlags::UNDEF, input.is_undef());
            let copy = Cursor::before(self.function, inst).copy(RegOperand::def(result.reg), source);
            self.function.set_operand(inst, tie.input, renamed(input, result.reg));
            self.rename_inside_bundle(inst, reg, result.reg);
            if let Some((earlier, ..)) = last.replace((copy, input, result.reg)) {
                self.trail.insert(earlier);
            }
        }
        let Some((copy, input, result)) = last else { return Ok(()) };
        // Reading the result instead lets the input die at the copy.
        if !is_alone && !group.iter().any(|tie| tie.operands(self.function, inst).0.is_early_clobber()) {
            self.rename_untied_reads(inst, input, result);
        }
        let is_still_read =
            || self.function.reg_operands(inst).any(|(_, read)| read.reg == reg && read.is_use());
        if was_killed && (is_alone || !is_still_read()) {
            if self.options.has_liveness {
                add_kill(self.function, copy, reg);
            }
            self.hints.set_origin(result, reg);
        }
        self.context.add("copies inserted for ties", group.len() as u64);
        let source = self.improve_source(copy, inst);
        self.trail.insert(source);
        Ok(())
    }

    /// Out of SSA form, the copy could overwrite another input.
    fn check_result_is_free(&self, inst: Inst, result: Reg) -> Result<(), Error> {
        let overlaps =
            |reg: Reg| reg == result || result.is_physical() && self.function.tables().overlap(reg, result);
        let mut operands = self.function.reg_operands(inst).map(|(_, operand)| operand);
        if result.is_some() && !operands.any(|read| overlaps(read.reg) && read.is_use() && read.reads()) {
            return Ok(());
        }
        Err(Error::at(
            inst,
            "the tied input cannot be copied into a result that is missing or is also another input",
        ))
    }

    fn rename_inside_bundle(&mut self, head: Inst, old: Reg, new: Reg) {
        if self.function.opcode(head) == op::BUNDLE {
            for inst in self.function.bundle(head).skip(1).collect::<Vec<Inst>>() {
                for index in 0..self.function.operands(inst).len() {
                    let rename = |operand: RegOperand| {
                        if operand.reg == old { RegOperand { reg: new, ..operand } } else { operand }
                    };
                    self.function.edit_reg_operand(inst, index, rename);
                }
            }
        }
    }

    /// Renames the result of a statepoint to the pointer that it relocates, if that dies there.
    fn relocate_in_place(&mut self, inst: Inst, tie: Tie) -> bool {
        let (result, input) = tie.operands(self.function, inst);
        let function = &*self.function;
        let is_local =
            function.defs(input.reg).all(|def| function.block_of(def.inst) == function.block_of(inst));
        let dies = kills(function, inst, input.reg)
            || is_local && function.uses(input.reg).all(|read| read.inst == inst);
        let is_plain =
            input.reg.is_virtual() && !input.sub.is_some() && function.unique_def(result.reg).is_some();
        let Some(class) = function.class(result.reg).filter(|_| dies && is_plain) else { return false };
        if !self.function.constrain_class(input.reg, class) {
            return false;
        }
        self.function.replace_reg(result.reg, input.reg);
        if self.options.has_liveness && !result.is_dead() {
            self.function.set_reg_flags(inst, tie.input, RegFlags::KILL, false);
        }
        self.context.count("statepoint results renamed");
        true
    }

    /// Turns `result = INSERT_SUBREG result, value, index` into `result.index = COPY value`.
    fn lower_insert(&mut self, inst: Inst) -> Result<(), Error> {
        const BASE: usize = 1;
        const INDEX: usize = 3;
        let index = lane_index(self.function, inst, INDEX)?;
        let is_fresh = self.function.reg_operand(inst, BASE).is_some_and(RegOperand::is_undef);
        self.function
            .edit_reg_operand(inst, 0, |result| result.part(index).with_if(RegFlags::UNDEF, is_fresh));
        self.function.remove_operand(inst, INDEX);
        self.function.remove_operand(inst, BASE);
        self.function.set_opcode(inst, op::COPY);
        self.context.count("INSERT_SUBREGs lowered");
        Ok(())
    }
}
