//! What lowering looks up in the selected code, where the IR leaves the back end a choice.
//!
//! Each choice that is found here is one that the IR allows, so a wrong guess can only make a proof fail.

use mi_core::desc::{Feature, Traits};
use mi_core::ir::{AddressBase, Function, Inst, MemFlags, Operand};

use super::Lowerer;
use crate::lift::Routine;

/// The name of what `inst` calls directly, with its sigil.
pub fn callee(function: &Function, inst: Inst) -> Option<&str> {
    function.operands(inst).iter().find_map(|operand| match operand {
        Operand::Address(address)
            if let AddressBase::Global(name) | AddressBase::External(name) = address.base() =>
        {
            function.desc(inst).is(Traits::CALL).then(|| function.payload_text(name))
        }
        _ => None,
    })
}

/// The names of what `function` calls, without their sigils and in alphabetical order. Arithmetic does not count.
pub fn callees(function: &Function) -> Vec<&str> {
    let calls = function.all_insts().filter(|&inst| Routine::called_by(function, inst).is_none());
    let mut names: Vec<&str> = calls.filter_map(|inst| callee(function, inst)?.get(1..)).collect();
    names.sort_unstable();
    names
}

/// The offset from its pointer and the size of each volatile access among `insts`, in bytes.
pub fn volatile_accesses(function: &Function, insts: &[Inst]) -> Vec<(u32, u32)> {
    let accesses = insts.iter().flat_map(|&inst| function.memory(inst));
    let volatile = accesses.filter(|access| access.flags.contains(MemFlags::VOLATILE));
    volatile
        .map(|&access| {
            let after_plus =
                function.payload_text(access.payload).rsplit_once(" + ").map_or("", |(_, it)| it);
            let offset = after_plus.split([',', ')']).next().and_then(|digits| digits.parse().ok());
            (offset.unwrap_or(0), function.access_size(access).unwrap_or(0) as u32)
        })
        .collect()
}

impl<'a> Lowerer<'a> {
    /// What selection has made of the current block. For a pass on IR, which has other blocks, it is all the code.
    pub(super) fn selected_insts(&self) -> Vec<Inst> {
        let function = self.selected;
        let Some((number, count)) = self.block else { return function.all_insts().collect() };
        let mut blocks = function.blocks().skip_while(|&block| function.block(block).number != number);
        let first = blocks.next();
        let added = blocks.take_while(|&block| function.block(block).number >= count);
        first.into_iter().chain(added).flat_map(|block| function.insts(block)).collect()
    }

    /// What the current block calls directly, with the sigils.
    pub(super) fn called(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let function = self.selected;
        self.selected_insts().into_iter().filter_map(move |inst| callee(function, inst))
    }

    /// The first of these routines that the current block calls.
    pub(super) fn routine<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let called: Vec<&str> = self.called().filter_map(|name| name.get(1..)).collect();
        names.iter().copied().find(|name| called.contains(name))
    }

    /// Whether the selected code has an opcode with this in its name.
    pub(super) fn uses_opcode(&self, part: &str) -> bool {
        self.selected.all_insts().any(|inst| self.opcode_name(inst).contains(part))
    }

    pub(super) fn has_feature(&self, name: &str) -> bool {
        let number = self.selected.tables().feature_names().position(|feature| feature == name);
        number.is_some_and(|number| self.selected.subtarget().has(Feature::new(number as _)))
    }

    pub(super) fn opcode_name(&self, inst: Inst) -> &'static str {
        self.selected.tables().opcode_name(self.selected.opcode(inst))
    }

    pub(super) fn is_only_tail_called(&self, name: &str) -> bool {
        let mut calls = self.selected_insts();
        calls.retain(|&inst| callee(self.selected, inst) == Some(name));
        !calls.is_empty() && calls.iter().all(|&inst| self.selected.desc(inst).is(Traits::RETURN))
    }

    /// Whether the selected code counts on `name` to leave its first argument in its register, as Arm's constructors do.
    pub(super) fn keeps_first_argument(&self, name: &str) -> bool {
        let mut calls =
            self.selected_insts().into_iter().filter(|&inst| callee(self.selected, inst) == Some(name));
        calls.any(|inst| self.selected.display_inst(inst).to_string().contains("aapcs_thisreturn"))
    }

    /// The offsets and the sizes in which the next volatile access, of `bytes`, has been made.
    pub(super) fn next_volatile_parts(&mut self, bytes: u32) -> Option<Vec<(u32, u32)>> {
        let mut parts: Vec<(u32, u32)> = Vec::new();
        while parts.iter().map(|part| part.1).sum::<u32>() < bytes {
            parts.push(self.volatile_parts.next()?);
        }
        let start = parts.iter().map(|part| part.0).min()?;
        for part in &mut parts {
            part.0 -= start;
        }
        let mut sorted = parts.clone();
        sorted.sort_unstable();
        let end = sorted
            .iter()
            .try_fold(0, |end, &(offset, size)| (offset == end && size > 0).then_some(end + size));
        (end == Some(bytes)).then_some(parts)
    }
}
