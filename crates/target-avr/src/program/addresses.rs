//! Where the functions of a unit lie in their sections, and which of them a call leads to.

use std::ops::Range;

use hashbrown::HashMap;
use mi_core::ir::{Address, AddressBase, Function, Inst, Operand};
use mi_core::pass::{Context, PassOption, Section, Unit};

use crate::isa::{JUMP_RANGE, most_bytes, most_padding};
use crate::op::{CALLk, JMPk};

pub const RELAXED_LINK: PassOption = PassOption::switch(
    "avr-relaxed-link",
    false,
    "Price calls as a linker with `--relax` leaves them; the code is right with any linker",
);

/// How far after the unit's code a library routine is taken to lie.
const LIBRARY_DEPTH: i64 = 512;

/// Offsets from upper bounds of all sizes, so that no distance within a section is larger in the object file.
pub struct Addresses<'u> {
    unit: &'u Unit,
    /// By index in the unit.
    pub spans: Vec<Range<i64>>,
    /// The functions whose names are certain to lead to them.
    named: HashMap<&'u str, usize>,
    /// If the linker is expected to shorten calls: where all that the unit does not define is taken to lie.
    library: Option<i64>,
}

/// Where a call leads.
#[derive(Clone, Copy)]
pub struct Target {
    /// `None` for the library.
    pub function: Option<usize>,
    pub offset: i64,
}

/// An upper bound on the bytes of `function`.
pub fn function_bytes(function: &Function) -> i64 {
    Extent::of(function).bytes
}

/// A `call` or a `jmp` of a symbol.
#[derive(Clone, Copy)]
pub struct LongCall {
    pub inst: Inst,
    pub callee: Address,
    /// An upper bound on its distance from the start of its function.
    pub offset: i64,
}

/// The size of a function and its long calls, which one walk finds.
#[derive(Default)]
pub struct Extent {
    /// An upper bound.
    pub bytes: i64,
    pub calls: Vec<LongCall>,
}

impl Extent {
    pub fn of(function: &Function) -> Self {
        let mut extent = Self::default();
        for block in function.blocks() {
            extent.bytes += i64::from(most_padding(function, block));
            for inst in function.insts(block) {
                if [CALLk, JMPk].contains(&function.opcode(inst))
                    && let Some(&Operand::Address(callee)) = function.operands(inst).first()
                {
                    extent.calls.push(LongCall { inst, callee, offset: extent.bytes });
                }
                extent.bytes += i64::from(most_bytes(function, inst));
            }
        }
        extent
    }

    /// That of each function of `unit`.
    pub fn of_each(unit: &Unit) -> Vec<Self> {
        unit.members().iter().map(|member| Self::of(&member.function)).collect()
    }
}

impl<'u> Addresses<'u> {
    /// What is certain, given the extent of each function.
    pub fn new(unit: &'u Unit, extents: &[Extent]) -> Self {
        Self::with_sizes(unit, false, |index| extents[index].bytes)
    }

    /// What to price calls by, given the `bytes` of each function. Nothing may rely on it to reach.
    pub fn expected(unit: &'u Unit, context: &Context<'_>, bytes: impl Fn(usize) -> i64) -> Self {
        Self::with_sizes(unit, context.settings().get(&RELAXED_LINK) != 0, bytes)
    }

    fn with_sizes(unit: &'u Unit, is_relaxed: bool, bytes: impl Fn(usize) -> i64) -> Self {
        let spans = vec![0..0; unit.members().len()];
        let mut this = Self { unit, spans, named: HashMap::new(), library: is_relaxed.then_some(0) };
        let mut ends = HashMap::<Option<Section>, i64>::new();
        for &index in unit.order() {
            let member = &unit.members()[index];
            let end = ends.entry(this.region(index)).or_default();
            let start = *end + i64::from(member.linkage.padding & !1);
            *end = start + bytes(index);
            this.spans[index] = start..*end;
            if !member.linkage.is_replaceable && !member.function.name.is_empty() {
                this.named.insert(member.function.name.as_str(), index);
            }
        }
        let end = ends.get(&Some(Section::Common)).copied().unwrap_or(0);
        Self { library: is_relaxed.then_some(end + LIBRARY_DEPTH), ..this }
    }

    /// What the offsets of a function in `section` count from, if distances there are known.
    pub fn region_of(&self, section: Section) -> Option<Section> {
        match section {
            Section::Named => None,
            // The linker keeps the order of the sections.
            _ if self.library.is_some() => Some(Section::Common),
            Section::Common | Section::Own(_) => Some(section),
            _ => None,
        }
    }

    /// The same for the function at `index`.
    pub fn region(&self, index: usize) -> Option<Section> {
        self.region_of(self.unit.members()[index].linkage.section)
    }

    /// Where `address` leads from `caller`, if the distance is known.
    pub fn target(&self, caller: usize, address: Address) -> Option<Target> {
        let region = self.region(caller)?;
        let Some(callee) = self.callee(caller, address) else {
            return self.library.map(|offset| Target { function: None, offset });
        };
        let span = &self.spans[callee];
        (self.region(callee) == Some(region) && (0..=span.end - span.start).contains(&address.offset))
            .then_some(Target { function: Some(callee), offset: span.start + address.offset })
    }

    /// The same, if a call from `offset` would reach it by `rcall`.
    pub fn near_target(&self, caller: usize, address: Address, offset: i64) -> Option<Target> {
        self.target(caller, address).filter(|target| JUMP_RANGE.contains(&(target.offset - offset - 2)))
    }

    /// The function that `caller` names by `address`.
    pub fn callee(&self, caller: usize, address: Address) -> Option<usize> {
        let AddressBase::Global(name) = address.base() else { return None };
        let name = self.unit.members()[caller].function.payload_text(name).strip_prefix('@')?;
        self.named.get(name.trim_matches('"')).copied().filter(|_| !name.contains('\\'))
    }
}
