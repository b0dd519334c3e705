//! Atomic operations that selection has made too weak.
//!
//! No run of one thread shows that, and a stronger instruction than the usual one would be right too. So an operation
//! is only called wrong if no instruction of its whole block could do what it needs.

use mi_core::desc::Traits;
use mi_core::ir::Inst;

use super::abi::Family;
use super::selected::callee;
use super::{Against, Lowerer};
use crate::verdict::Difference;

/// What an operation needs, or what an instruction gives.
#[derive(Clone, Copy, Default)]
pub struct Strength {
    /// So many bits are accessed at once.
    pub bits: u32,
    /// Nothing comes between a load and a store, or on AVR between the bytes.
    pub is_indivisible: bool,
    pub acquires: Level,
    pub releases: bool,
    pub barrier: Level,
}

/// Only the full level keeps a store before a later load.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    None,
    Partial,
    Full,
}

impl Level {
    pub fn full_if(holds: bool) -> Self {
        if holds { Self::Full } else { Self::None }
    }

    /// That of an Arm barrier with this domain, whose low bits say which accesses it orders.
    pub fn of_domain(domain: i64) -> Self {
        if domain & 3 == 3 { Self::Full } else { Self::Partial }
    }
}

const ANYTHING: Strength = Strength {
    bits: u32::MAX,
    is_indivisible: true,
    acquires: Level::Full,
    releases: true,
    barrier: Level::Full,
};

/// How the names of AArch64's atomic updates start.
const UPDATES: [&str; 10] =
    ["SWP", "CAS", "LDADD", "LDCLR", "LDEOR", "LDSET", "LDSMAX", "LDSMIN", "LDUMAX", "LDUMIN"];
/// Parts of the names of instructions that may do anything for an atomic operation.
const STRONGEST: [&str; 10] =
    ["INLINEASM", "CMP_SWAP", "Atomic", "MCR", "MFENCE", "Locked", "LOCK_", "LXADD", "LCMPXCHG", "XCHG"];

impl Lowerer<'_> {
    /// Notes a fault if nothing in the selected block gives the current instruction what it `needs`.
    pub(super) fn require(&mut self, needs: Strength, ordering: &str) {
        if self.against == Against::Ir || self.selected.is_generic() || self.fault.is_some() {
            return;
        }
        let given: Vec<Strength> =
            self.selected_insts().into_iter().map(|inst| self.strength(inst)).collect();
        let barrier = given.iter().map(|it| it.barrier).max().unwrap_or_default();
        let is_wide = |it: &&Strength| it.bits >= needs.bits && it.is_indivisible >= needs.is_indivisible;
        let is_ordered = |it: &Strength| it.acquires >= needs.acquires && it.releases >= needs.releases;
        let lack = if needs.bits > 0 && !given.iter().any(|it| is_wide(&it)) {
            format!("no instruction accesses its {} bits as one", needs.bits)
        } else if barrier < needs.barrier
            || barrier == Level::None && !given.iter().filter(is_wide).any(is_ordered)
        {
            "no instruction orders accesses that strongly".to_owned()
        } else {
            return;
        };
        let instruction = self.line.split(", !").next().unwrap_or_default().trim();
        let subject = format!("the atomicity of `{instruction}`");
        self.fault = Some(Difference::of_declarations(subject, ordering.to_owned(), lack));
    }

    fn strength(&self, inst: Inst) -> Strength {
        let (function, name) = (self.selected, self.opcode_name(inst));
        if let Some(outlined) = callee(function, inst).and_then(|name| name.strip_prefix("&__aarch64_")) {
            let acquires = Level::full_if(outlined.contains("_acq"));
            return Strength {
                acquires,
                releases: outlined.ends_with("_rel"),
                barrier: Level::None,
                ..ANYTHING
            };
        }
        if function.desc(inst).is(Traits::CALL)
            || function.tables().is_foreign(function.opcode(inst))
            || STRONGEST.iter().any(|part| name.contains(part))
        {
            return ANYTHING;
        }
        let name = name.trim_start_matches("t2");
        if name.starts_with("DMB") || name.starts_with("DSB") {
            let domain = function.operands(inst).first().and_then(|operand| operand.as_imm());
            return Strength { barrier: domain.map_or(Level::Full, Level::of_domain), ..Strength::default() };
        }
        let may_access = function.desc(inst).traits().intersects(Traits::MAY_LOAD | Traits::MAY_STORE);
        let sizes = function.memory(inst).iter().map(|&access| function.access_size(access).unwrap_or(16));
        let bits = sizes.max().map_or(if may_access { u32::MAX } else { 0 }, |bytes| 8 * bytes as u32);
        let mut strength = Strength { bits, ..Strength::default() };
        if !matches!(self.abi.family, Family::Arm | Family::AArch64) {
            return strength;
        }
        if let Some(letters) = UPDATES.iter().find_map(|start| name.strip_prefix(start)) {
            (strength.acquires, strength.releases) =
                (Level::full_if(letters.contains('A')), letters.contains('L'));
            strength.is_indivisible = true;
        } else if name.starts_with("LDAP") || name.starts_with("LDIAP") {
            strength.acquires = Level::Partial;
        } else {
            (strength.acquires, strength.releases) = (
                Level::full_if(name.starts_with("LDA")),
                name.starts_with("STL") || name.starts_with("STIL"),
            );
        }
        strength
    }
}
