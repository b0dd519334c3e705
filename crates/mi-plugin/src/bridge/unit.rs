//! All machine functions of a module on LLVM's side.

use mi_core::ir::Function;
use mi_core::pass::{Linkage, Member, Section, Unit};

use super::host::HostFunction;
use super::records::{AttributeRecord, LinkageRecord, Slice, Text};
use super::{Mirror, foreign_types};
use crate::Result;

foreign_types! {
    /// C++'s `mi::UnitMirror`.
    HostUnit;
}

unsafe extern "C" {
    safe fn mi_unit_function<'a>(
        unit: &'a HostUnit,
        index: usize,
        linkage: &mut LinkageRecord,
    ) -> Option<&'a HostFunction>;
    safe fn mi_unit_add<'a>(
        unit: &'a HostUnit,
        name: Text<'_>,
        attributes: Slice<'_, AttributeRecord<'_>>,
        owner: Option<&HostFunction>,
    ) -> Option<&'a HostFunction>;
    safe fn mi_unit_move_last(unit: &HostUnit, function: &HostFunction);
}

/// LLVM's machine functions, which are imported once and may then be exported to many times.
pub struct UnitMirror<'a> {
    host: &'a HostUnit,
    /// By the index in the [`Unit`].
    pub mirrors: Vec<Mirror<'a>>,
}

impl<'a> UnitMirror<'a> {
    pub fn new(host: &'a HostUnit) -> Self {
        Self { host, mirrors: Vec::new() }
    }

    /// The unit of what `import` makes of each function.
    pub fn import(&mut self, mut import: impl FnMut(&mut Mirror<'a>) -> Result<Function>) -> Result<Unit> {
        let (mut members, mut record) = (Vec::new(), LinkageRecord::default());
        while let Some(host) = mi_unit_function(self.host, members.len(), &mut record) {
            let function = import(self.mirrors.push_mut(Mirror::new(host)))?;
            let mut linkage = Linkage::default();
            let sections = [Section::Common, Section::Own(members.len()), Section::Named, Section::Unknown];
            linkage.section = sections[usize::from(record.section)];
            (linkage.is_replaceable, linkage.in_comdat) = (record.is_replaceable, record.in_comdat);
            linkage.padding = record.padding;
            members.push((function, linkage));
        }
        Ok(members.into_iter().collect())
    }

    /// Gives LLVM an empty function for each one that a pass has added, so that others can refer to it,
    /// and puts all in their order.
    pub fn declare_added(&mut self, unit: &Unit) -> Result<()> {
        for Member { function, linkage, .. } in &unit.members()[self.mirrors.len()..] {
            let attributes: Vec<AttributeRecord<'_>> = (function.attributes.iter())
                .map(|(name, value)| AttributeRecord {
                    name: name.as_bytes().into(),
                    value: value.as_bytes().into(),
                })
                .collect();
            let owner =
                if let Section::Own(owner) = linkage.section { Some(self.mirrors[owner].host) } else { None };
            let name = &function.name;
            let added = mi_unit_add(self.host, name.as_bytes().into(), attributes[..].into(), owner);
            self.mirrors
                .push(Mirror::new(added.ok_or_else(|| format!("the module has a `{name}` already"))?));
        }
        if !unit.order().is_sorted() {
            for &index in unit.order().iter() {
                mi_unit_move_last(self.host, self.mirrors[index].host);
            }
        }
        Ok(())
    }
}
