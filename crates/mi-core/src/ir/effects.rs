//! What kind of instruction something is, and what it may do.
//!
//! The head of a bundle answers for the whole bundle, and inline assembly for its declared effects.

use super::inline_asm::{self, Effects};
use super::{Block, Function, Inst, InstFlags, MemFlags, Position};
use crate::desc::Traits;
use crate::op;

impl Function {
    /// What `inst` is or does.
    #[inline]
    pub fn traits(&self, inst: Inst) -> Traits {
        if self.is_inline_asm(inst) || self.is_bundle_head(inst) {
            self.combined_traits(inst)
        } else {
            self.desc(inst).traits()
        }
    }

    #[inline(never)]
    fn combined_traits(&self, inst: Inst) -> Traits {
        self.bundle(inst).fold(Traits::empty(), |traits, inst| traits | self.own_traits(inst))
    }

    fn own_traits(&self, inst: Inst) -> Traits {
        let mut traits = self.desc(inst).traits();
        if self.is_inline_asm(inst) {
            let effects = inline_asm::effects(self.operands(inst));
            for (effect, implied) in [
                (Effects::SIDE_EFFECTS, Traits::SIDE_EFFECTS),
                (Effects::MAY_LOAD, Traits::MAY_LOAD),
                (Effects::MAY_STORE, Traits::MAY_STORE),
                (Effects::CONVERGENT, Traits::CONVERGENT),
            ] {
                traits |= if effects.contains(effect) { implied } else { Traits::empty() };
            }
        }
        traits
    }

    /// Whether `inst` has any of `traits`.
    #[inline]
    pub fn has_trait(&self, inst: Inst, traits: Traits) -> bool {
        self.traits(inst).intersects(traits)
    }

    /// Whether `inst` is in a bundle, as its head or after it.
    #[inline]
    pub fn is_bundled(&self, inst: Inst) -> bool {
        self.info(inst).flags.intersects(InstFlags::BUNDLED)
    }

    /// Whether `inst` is the first of a bundle.
    #[inline]
    pub fn is_bundle_head(&self, inst: Inst) -> bool {
        self.info(inst).flags & InstFlags::BUNDLED == InstFlags::BUNDLED_WITH_NEXT
    }

    /// Whether `inst` is in a bundle, after its head.
    #[inline]
    pub fn is_inside_bundle(&self, inst: Inst) -> bool {
        self.info(inst).flags.contains(InstFlags::BUNDLED_WITH_PREVIOUS)
    }

    /// Whether `inst` only informs debuggers. It must never change what a pass does to other code.
    #[inline]
    pub fn is_debug(&self, inst: Inst) -> bool {
        matches!(
            self.opcode(inst),
            op::DBG_VALUE | op::DBG_VALUE_LIST | op::DBG_INSTR_REF | op::DBG_PHI | op::DBG_LABEL
        )
    }

    /// Whether `inst` marks an address: a label or a CFI directive.
    #[inline]
    pub fn is_position(&self, inst: Inst) -> bool {
        matches!(self.opcode(inst), op::EH_LABEL | op::GC_LABEL | op::ANNOTATION_LABEL | op::CFI_INSTRUCTION)
    }

    /// Whether `inst` may raise a floating-point exception that the program observes.
    pub fn may_raise_fp_exception(&self, inst: Inst) -> bool {
        self.desc(inst).is(Traits::MAY_RAISE_FP_EXCEPTION)
            && !self.info(inst).flags.contains(InstFlags::NO_FP_EXCEPTION)
    }

    /// Whether `inst` is an assembly statement.
    #[inline]
    pub fn is_inline_asm(&self, inst: Inst) -> bool {
        matches!(self.opcode(inst), op::INLINEASM | op::INLINEASM_BR)
    }

    /// Whether `inst` may make a volatile or ordered access. Without memory operands, any access may be.
    pub fn has_ordered_access(&self, inst: Inst) -> bool {
        let memory = self.memory(inst);
        self.has_trait(inst, Traits::MAY_LOAD | Traits::MAY_STORE | Traits::CALL | Traits::SIDE_EFFECTS)
            && (memory.is_empty()
                || memory
                    .iter()
                    .any(|access| access.flags.intersects(MemFlags::VOLATILE | MemFlags::ORDERED)))
    }

    /// Whether a memory operand says that `inst` makes a volatile access.
    #[inline]
    pub fn has_volatile_access(&self, inst: Inst) -> bool {
        self.memory(inst).iter().any(|access| access.flags.contains(MemFlags::VOLATILE))
    }

    /// Whether `inst` only loads from memory that is always valid and never changes.
    pub fn is_invariant_load(&self, inst: Inst) -> bool {
        let invariant = |flags: MemFlags| {
            !flags.intersects(MemFlags::STORE | MemFlags::VOLATILE | MemFlags::ORDERED)
                && (flags.contains(MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE)
                    || flags.contains(MemFlags::CONSTANT))
        };
        let memory = self.memory(inst);
        self.has_trait(inst, Traits::MAY_LOAD)
            && !memory.is_empty()
            && memory.iter().all(|access| invariant(access.flags))
    }

    /// Whether `inst` may be moved across anything that leaves its registers alone, stores included.
    pub fn is_movable(&self, inst: Inst) -> bool {
        let traits = self.traits(inst);
        let may_trap = traits.contains(Traits::MAY_RAISE_FP_EXCEPTION)
            && !self.info(inst).flags.contains(InstFlags::NO_FP_EXCEPTION);
        !(traits.intersects(Traits::MAY_STORE | Traits::CALL | Traits::TERMINATOR | Traits::SIDE_EFFECTS)
            || may_trap
            || matches!(self.opcode(inst), op::PHI | op::JUMP_TABLE_DEBUG_INFO)
            || self.is_position(inst)
            || self.is_debug(inst)
            || self.is_inline_asm(inst)
            || traits.contains(Traits::MAY_LOAD) && !self.is_invariant_load(inst))
    }

    /// The instructions of `block` that are not debug instructions.
    #[inline]
    pub fn code(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + Clone {
        self.insts(block).filter(|&inst| !self.is_debug(inst))
    }

    /// Whether `inst` is a `PHI`, or GlobalISel's `G_PHI`.
    #[inline]
    pub fn is_phi(&self, inst: Inst) -> bool {
        let opcode = self.opcode(inst);
        opcode == op::PHI || self.is_generic() && self.tables().opcode_name(opcode) == "G_PHI"
    }

    /// The PHIs at the start of `block`.
    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        self.insts(block).take_while(|&inst| self.is_phi(inst))
    }

    /// The first of the terminators that end `block`.
    pub fn first_terminator(&self, block: Block) -> Option<Inst> {
        let mut first = None;
        for inst in self.insts(block).rev() {
            if self.is_inside_bundle(inst) {
                continue;
            }
            if self.has_trait(inst, Traits::TERMINATOR) {
                first = Some(inst);
            } else if !self.is_debug(inst) {
                break;
            }
        }
        first
    }

    /// The position before the terminators of `block`.
    pub fn before_terminators(&self, block: Block) -> Position {
        self.first_terminator(block).map_or(Position::End(block), Position::Before)
    }

    /// Whether `block` ends in something other than a barrier, so that control may run off its end.
    pub fn may_fall_through(&self, block: Block) -> bool {
        let last = self.code(block).rev().find(|&inst| !self.is_inside_bundle(inst));
        !last.is_some_and(|inst| self.has_trait(inst, Traits::BARRIER))
    }
}
