//! Where the functions of a unit lie in their sections, and which of them a call leads to.

use std::ops::Range;

use hashbrown::HashMap;
use mi_core::ir::{Address, AddressBase, Block, Function, Inst};
use mi_core::pass::{Section, Unit};

use crate::isa::{JUMP_RANGE, most_bytes};

/// Offsets from upper bounds of all sizes, so that no distance is larger in the object file.
pub struct Addresses<'u> {
    unit: &'u Unit,
    /// By index in the unit.
    pub spans: Vec<Range<i64>>,
    /// The functions whose names are certain to lead to them.
    named: HashMap<&'u str, usize>,
}

/// Whether distances within `section` are known.
pub fn is_known(section: Section) -> bool {
    matches!(section, Section::Common | Section::Own(_))
}

fn padding(function: &Function, block: Block) -> i64 {
    function.block(block).alignment.saturating_sub(2).min(1 << 24) as i64
}

/// An upper bound on the bytes of `function`.
pub fn function_bytes(function: &Function) -> i64 {
    let code = function.all_insts().map(|inst| i64::from(most_bytes(function, inst)));
    code.chain(function.blocks().map(|block| padding(function, block))).sum()
}

/// Shows `visit` each instruction with an upper bound on its offset, if the function starts at `offset`.
pub fn for_each_offset(function: &Function, mut offset: i64, mut visit: impl FnMut(Inst, i64)) {
    for block in function.blocks() {
        offset += padding(function, block);
        for inst in function.insts(block) {
            visit(inst, offset);
            offset += i64::from(most_bytes(function, inst));
        }
    }
}

impl<'u> Addresses<'u> {
    pub fn new(unit: &'u Unit) -> Self {
        Self::with_sizes(unit, |index| function_bytes(&unit.members()[index].function))
    }

    /// The same, for a caller that knows better how many `bytes` each function has.
    pub fn with_sizes(unit: &'u Unit, bytes: impl Fn(usize) -> i64) -> Self {
        let (mut ends, mut named) = (HashMap::<Section, i64>::new(), HashMap::new());
        let mut spans = vec![0..0; unit.members().len()];
        for index in unit.order() {
            let member = &unit.members()[index];
            let end = ends.entry(member.linkage.section).or_default();
            let start = *end + i64::from(member.linkage.padding & !1);
            *end = start + bytes(index);
            spans[index] = start..*end;
            if !member.linkage.is_replaceable && !member.function.name.is_empty() {
                named.insert(member.function.name.as_str(), index);
            }
        }
        Self { unit, spans, named }
    }

    /// The function that `address` leads into, if a call from `offset` in `caller` would reach it by `rcall`.
    pub fn near_callee(&self, caller: usize, address: Address, offset: i64) -> Option<usize> {
        let (callee, section) = (self.callee(caller, address)?, self.unit.members()[caller].linkage.section);
        let span = &self.spans[callee];
        let is_near = is_known(section)
            && self.unit.members()[callee].linkage.section == section
            && (0..=span.end - span.start).contains(&address.offset)
            && JUMP_RANGE.contains(&(span.start + address.offset - offset - 2));
        is_near.then_some(callee)
    }

    /// The function that `caller` names by `address`.
    pub fn callee(&self, caller: usize, address: Address) -> Option<usize> {
        let AddressBase::Global(name) = address.base() else { return None };
        let name = self.unit.members()[caller].function.payload_text(name).strip_prefix('@')?;
        self.named.get(name.trim_matches('"')).copied().filter(|_| !name.contains('\\'))
    }
}
