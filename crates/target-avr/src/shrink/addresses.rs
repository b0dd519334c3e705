//! Where the functions of a unit lie in their sections, and which of them a call leads to.

use std::ops::Range;

use hashbrown::HashMap;
use mi_core::ir::{AddressBase, Function, Inst, Operand};
use mi_core::pass::{Section, Unit};

use crate::branches::{JUMP_RANGE, function_bytes};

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

impl<'u> Addresses<'u> {
    pub fn new(unit: &'u Unit) -> Self {
        let (mut ends, mut named) = (HashMap::<Section, i64>::new(), HashMap::new());
        let mut spans = vec![0..0; unit.members().len()];
        for index in unit.order() {
            let member = &unit.members()[index];
            let end = ends.entry(member.linkage.section).or_default();
            let start = *end + i64::from(member.linkage.padding & !1);
            *end = start + function_bytes(&member.function);
            spans[index] = start..*end;
            if !member.linkage.is_replaceable && !member.function.name.is_empty() {
                named.insert(member.function.name.as_str(), index);
            }
        }
        Self { unit, spans, named }
    }

    /// The callee of `call`, which starts at `offset` in the function `caller`, if `rcall` would reach it.
    pub fn near_callee(&self, caller: usize, call: Inst, offset: i64) -> Option<usize> {
        let from = &self.unit.members()[caller];
        let (callee, entry) = self.callee(&from.function, call)?;
        let is_near = is_known(from.linkage.section)
            && self.unit.members()[callee].linkage.section == from.linkage.section
            && JUMP_RANGE.contains(&(self.spans[callee].start + entry - offset - 2));
        is_near.then_some(callee)
    }

    /// The function that `call` names, and the offset in it.
    fn callee(&self, function: &Function, call: Inst) -> Option<(usize, i64)> {
        let &Operand::Address(address) = function.operands(call).first()? else { return None };
        let AddressBase::Global(name) = address.base() else { return None };
        let name = function.payload_text(name).strip_prefix('@')?;
        let callee = *self.named.get(name.trim_matches('"')).filter(|_| !name.contains('\\'))?;
        let span = &self.spans[callee];
        (0..=span.end - span.start).contains(&address.offset).then_some((callee, address.offset))
    }
}
