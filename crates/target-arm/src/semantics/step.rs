//! One instruction on a machine: its inputs, its condition, and the writing of its results.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Expr, Machine, Value};

use crate::condition::Condition;
use crate::reg;
use crate::vector_predicate::VectorPredicate;

/// LLVM's target flags for the halves of an address.
const LOW_HALF: u16 = 1;
const HIGH_HALF: u16 = 2;
const BOTH_HALVES: u16 = LOW_HALF | HIGH_HALF;

/// A flag of CPSR.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    V,
    C,
    Z,
    N,
}

pub(super) static FLAG_NAMES: [&str; 4] = ["V", "C", "Z", "N"];

/// The condition that `inst` is predicated on.
pub(super) fn condition(function: &Function, inst: Inst) -> Option<Condition> {
    let predicate = function.desc(inst).predicate_index();
    predicate.map_or(Some(Condition::Always), |at| Condition::of(*function.operands(inst).get(at)?))
}

pub(super) fn has_condition(function: &Function, inst: Inst) -> bool {
    condition(function, inst).is_some_and(|condition| condition != Condition::Always)
}

/// An instruction that is being run.
pub(super) struct Step<'a, 'b> {
    pub machine: &'a mut dyn Machine<Value = Expr<'b>>,
    pub function: &'a Function,
    pub inst: Inst,
    /// The explicit operands between the results and the condition.
    pub inputs: &'a [Operand],
    pub condition: Condition,
    /// Whether it has the `s` suffix.
    pub sets_flags: bool,
    /// Whether the condition held on entry, unless it always does.
    runs: Option<Expr<'b>>,
}

impl<'a, 'b> Step<'a, 'b> {
    /// Nothing that reads PC has a definition. A [guarded](super::is_guarded) instruction counts as one that runs.
    pub fn new(
        machine: &'a mut dyn Machine<Value = Expr<'b>>,
        function: &'a Function,
        inst: Inst,
    ) -> Option<Self> {
        let (desc, operands) = (function.desc(inst), function.explicit_operands(inst));
        let predicate = desc.predicate_index();
        let condition =
            if super::is_guarded(function, inst) { Condition::Always } else { condition(function, inst)? };
        let end = predicate.or_else(|| VectorPredicate::of(function, inst).map(VectorPredicate::code_index));
        let inputs = operands.get(desc.def_count()..end.unwrap_or(operands.len()))?;
        let suffix = desc.operands().position(|operand| operand.is_optional_def());
        let sets_flags = match suffix {
            // Thumb-1 lists it among the results, and has no bit for it: an IT block is what turns it off.
            Some(at) if at < desc.def_count() => !has_condition(function, inst),
            _ => suffix.and_then(|at| function.reg_operand(inst, at)).is_some_and(|s| s.reg == reg::CPSR),
        };
        let names_pc = function
            .reg_operands(inst)
            .any(|(index, operand)| operand.reg == reg::PC && (operand.is_use() || index < desc.def_count()));
        (!names_pc).then_some(Self { machine, function, inst, inputs, condition, sets_flags, runs: None })
    }

    pub fn opcode(&self) -> Opcode {
        self.function.opcode(self.inst)
    }

    pub fn is_big_endian(&self) -> bool {
        self.function.subtarget().architecture().contains("eb")
    }

    pub fn is_conditional(&self) -> bool {
        self.condition != Condition::Always
    }

    /// The value of a register, a 32-bit number or an address.
    pub fn read(&mut self, operand: Operand) -> Option<Expr<'b>> {
        match operand {
            Operand::Reg(operand) if operand.reg == reg::ZR => Some(self.machine.constant(32, 0)),
            Operand::Reg(operand) => operand.reg.is_some().then(|| self.machine.read(operand)),
            Operand::Imm(value) => Some(self.machine.constant(32, value as u128)),
            Operand::Address(mut address)
                if let half @ (LOW_HALF | HIGH_HALF) = address.flags & BOTH_HALVES =>
            {
                address.flags ^= half;
                Some(
                    self.machine
                        .symbol(address.into(), 32)
                        .lane(16, (half == HIGH_HALF).into())
                        .zero_extend(32),
                )
            }
            Operand::Address(_) | Operand::Stack(_) => Some(self.machine.symbol(operand, 32)),
            _ => None,
        }
    }

    /// The values of the first `N` inputs.
    pub fn values<const N: usize>(&mut self) -> Option<[Expr<'b>; N]> {
        let values = self.inputs.first_chunk::<N>()?.map(|operand| self.read(operand));
        values.iter().all(Option::is_some).then(|| values.map(|value| value.expect("all were read")))
    }

    /// The input at `position`, which is a number from 0 to `most`.
    pub fn number(&self, position: usize, most: u32) -> Option<u32> {
        u32::try_from(self.inputs.get(position)?.as_imm()?).ok().filter(|&number| number <= most)
    }

    pub fn flag(&mut self, flag: Flag) -> Expr<'b> {
        self.machine.flag(flag as u32)
    }

    /// Whether the flags meet `condition`.
    pub fn holds(&mut self, condition: Condition) -> Expr<'b> {
        use Condition::*;
        match condition {
            Eq => self.flag(Flag::Z),
            Hs => self.flag(Flag::C),
            Mi => self.flag(Flag::N),
            Vs => self.flag(Flag::V),
            Hi => self.holds(Hs) & self.holds(Ne),
            Ge => !(self.flag(Flag::N) ^ self.flag(Flag::V)),
            Gt => self.holds(Ge) & self.holds(Ne),
            Always => self.machine.constant(1, 1),
            Ne | Lo | Pl | Vc | Ls | Lt | Le => !self.holds(condition.inverse().unwrap_or(Always)),
        }
    }

    /// Whether the instruction takes effect, unless it always does. The first call precedes any new flag.
    fn runs(&mut self) -> Option<Expr<'b>> {
        if self.runs.is_none() && self.condition != Condition::Always {
            self.runs = Some(self.holds(self.condition));
        }
        self.runs
    }

    /// What the result at `index` holds where it is not written: its tied input, or its register's value.
    pub fn previous(&mut self, index: usize, width: u32) -> Option<Expr<'b>> {
        let result = self.function.reg_operand(self.inst, index)?;
        Some(match self.function.tied_operand(self.inst, index) {
            Some(tied) => self.machine.read(self.function.reg_operand(self.inst, tied)?),
            None if result.reg.is_physical() => self.machine.read(RegOperand::read(result.reg)),
            None => self.machine.undefined(width),
        })
    }

    /// Writes the results, in the order of their operands, if the condition holds.
    pub fn write<const N: usize>(&mut self, mut values: [Expr<'b>; N]) -> Option<()> {
        if let Some(runs) = self.runs() {
            for (index, value) in values.iter_mut().enumerate() {
                *value = runs.select(*value, self.previous(index, value.width())?);
            }
        }
        for (index, value) in values.into_iter().enumerate() {
            self.machine.write(self.function.reg_operand(self.inst, index)?, value);
        }
        Some(())
    }

    /// Sets a flag, if the condition holds.
    pub fn set_flag(&mut self, flag: Flag, value: Expr<'b>) {
        let value = self.runs().map_or(value, |runs| runs.select(value, self.flag(flag)));
        self.machine.set_flag(flag as u32, value);
    }

    /// Sets N and Z from a result.
    pub fn set_sign_and_zero(&mut self, result: Expr<'b>) {
        self.set_flag(Flag::N, result.sign());
        self.set_flag(Flag::Z, result.is_zero());
    }
}
