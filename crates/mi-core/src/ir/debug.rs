//! What keeps debug instructions true when other instructions are replaced or removed.

use super::{Block, Function, Inst, RegOperand, Use};
use crate::desc::{Reg, SubReg};

/// Says that a value that debug references know by one number now comes from another instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugSubstitution {
    /// The debug number and operand index that references use.
    pub old: (u32, u32),
    /// The debug number and operand index that has the value now.
    pub new: (u32, u32),
    /// The part of the new value that is meant.
    pub sub: SubReg,
}

/// Where a numbered PHI stood before it was eliminated. LLVM keeps these, but MIR text does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugPhi {
    /// The PHI's debug number.
    pub number: u32,
    /// Its block.
    pub block: Block,
    /// The register that holds its value on entry to the block.
    pub reg: Reg,
}

#[derive(Clone, Default)]
pub(super) struct DebugTables {
    last_number: u32,
    substitutions: Vec<DebugSubstitution>,
    phis: Vec<DebugPhi>,
}

impl Function {
    /// The debug number of `inst`, which gets a new one if it has none.
    pub fn ensure_debug_number(&mut self, inst: Inst) -> u32 {
        if self.info(inst).debug_number == 0 {
            self.debug.last_number = self.debug.last_number.saturating_add(1);
            self.info_mut(inst).debug_number = self.debug.last_number;
        }
        self.info(inst).debug_number
    }

    /// The highest debug number that was handed out or reserved.
    pub fn last_debug_number(&self) -> u32 {
        self.debug.last_number
    }

    /// Keeps new debug numbers above `number`.
    pub fn reserve_debug_number(&mut self, number: u32) {
        self.debug.last_number = self.debug.last_number.max(number);
    }

    /// The substitutions, in the order in which they were added.
    pub fn debug_substitutions(&self) -> &[DebugSubstitution] {
        &self.debug.substitutions
    }

    /// Adds a substitution.
    pub fn add_debug_substitution(&mut self, substitution: DebugSubstitution) {
        self.debug.substitutions.push(substitution);
    }

    /// Sends references to an operand of `old` to an operand of `new`, if `old` has a debug number.
    pub fn redirect_debug_references(&mut self, old: (Inst, usize), new: (Inst, usize)) {
        let number = self.info(old.0).debug_number;
        if number != 0 {
            let new = (self.ensure_debug_number(new.0), new.1 as u32);
            self.add_debug_substitution(DebugSubstitution {
                old: (number, old.1 as u32),
                new,
                sub: SubReg::NONE,
            });
        }
    }

    /// Removes `old`, whose first operand `new` now writes through its own. Debug references follow.
    pub fn supersede(&mut self, old: Inst, new: Inst) {
        self.redirect_debug_references((old, 0), (new, 0));
        self.remove_inst(old);
    }

    /// Removes `inst`, whose results no code reads. Debug values of its virtual results become unknown.
    pub fn discard(&mut self, inst: Inst) {
        self.remove_inst(inst);
        let results =
            self.reg_operands(inst).filter(|(_, operand)| operand.is_def() && operand.reg.is_virtual());
        let described: Vec<Use> = results.flat_map(|(_, result)| self.debug_uses(result.reg)).collect();
        for Use { inst, index, .. } in described {
            self.set_operand(inst, index, RegOperand::read(Reg::NONE));
        }
    }

    /// The numbered PHIs that were eliminated.
    pub fn debug_phis(&self) -> &[DebugPhi] {
        &self.debug.phis
    }

    /// Records a numbered PHI that is being eliminated.
    pub fn add_debug_phi(&mut self, phi: DebugPhi) {
        self.debug.phis.push(phi);
    }
}
