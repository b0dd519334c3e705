//! When a generic value is no poison. A branch on poison is undefined behaviour, and selection counts on that.

use mi_core::ir::{Inst, Operand};
use mi_core::semantics::{Expr, Machine, Value};

use super::Lifter;

/// The opcodes whose result is poison if an input is, or if one of their own promises fails.
#[rustfmt::skip]
const SPREADING: [&str; 16] = [
    "G_ADD", "G_SUB", "G_MUL", "G_AND", "G_OR", "G_XOR", "G_SHL", "G_LSHR", "G_ASHR", "G_UDIV", "G_SDIV", "G_TRUNC",
    "G_ZEXT", "G_SEXT", "G_ICMP", "G_FCMP",
];

impl<'t> Lifter<'_, 't> {
    /// What must hold for `operand` not to be poison, as far as the open segment shows.
    fn definedness(&self, operand: &Operand) -> Option<Expr<'t>> {
        self.definedness.get(&operand.as_reg()?.reg).copied()
    }

    /// Follows poison through `inst`, which has just been run.
    pub(super) fn follow_poison(&mut self, inst: Inst) {
        let (function, promises) = (self.function, std::mem::take(&mut self.promises));
        let name = function.tables().opcode_name(function.opcode(inst));
        match (name, function.explicit_operands(inst)) {
            ("G_BRCOND", [condition, _]) if let Some(holds) = self.definedness(condition) => {
                self.invariant(holds)
            }
            ("G_SELECT", [Operand::Reg(result), inputs @ ..]) if let &[Operand::Reg(test), _, _] = inputs => {
                let parts = [0, 1, 2].map(|index| self.definedness(&inputs[index]));
                if parts.iter().any(Option::is_some)
                    && let test = self.read(test)
                    && test.width() == 1
                {
                    let [of_test, yes, no] = parts.map(|part| part.unwrap_or(test.like(1)));
                    self.definedness.insert(result.reg, of_test & test.select(yes, no));
                }
            }
            (_, [Operand::Reg(result), inputs @ ..]) if SPREADING.contains(&name) => {
                let is_scalar = function.register_type(result.reg).is_some_and(|kind| kind.starts_with('s'));
                let all = inputs.iter().filter_map(|input| self.definedness(input)).chain(promises);
                if let Some(holds) = all.reduce(|all, more| all & more).filter(|_| is_scalar) {
                    self.definedness.insert(result.reg, holds);
                }
            }
            _ => {}
        }
    }
}
