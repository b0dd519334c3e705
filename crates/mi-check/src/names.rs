//! Numbers for the symbols, functions and events that the two sides share by name.

use cranelift_entity::entity_impl;
use hashbrown::HashMap;
use mi_core::desc::Opcode;
use mi_core::semantics::Float;

use crate::interner::Interner;
use crate::regions::Regions;
use crate::slots::Slot;

/// An address that only the linker or the frame layout knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol);

/// What a symbol is the address of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Object {
    /// The stack pointer on entry.
    Top,
    /// The stack pointer within a frame that is yet to be laid out.
    Bottom,
    /// A variable of so many bytes in such a frame.
    Local(u64),
    Spill(u64),
    Global,
    /// Memory that never changes, with its bytes if they are known. Some of those may be undefined.
    Constant(Option<Vec<Option<u8>>>),
    /// It may lie anywhere, or be no address at all.
    Unknown,
}

impl Object {
    /// Some bytes of a constant.
    pub fn read(&self, offset: i64, count: u32) -> Option<&[Option<u8>]> {
        let Self::Constant(Some(bytes)) = self else { return None };
        bytes.get(usize::try_from(offset).ok()?..)?.get(..count as usize)
    }
}

/// Whether the bytes from `start` up to `end` belong to an object of `size` bytes.
pub fn lies_within(start: i64, end: i64, size: u64) -> bool {
    start >= 0 && end.unsigned_abs() <= size
}

const ADDED: &str = "the new %stack.";

/// What a symbol stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Referent {
    pub name: String,
    pub object: Object,
}

impl Referent {
    pub fn new(name: &str, object: Object) -> Self {
        Self { name: name.to_owned(), object }
    }

    /// An object of the frame that only the second function has.
    pub fn added(number: u32, object: Object) -> Self {
        Self { name: format!("{ADDED}{number}"), object }
    }

    /// The size of such a variable. No callee can know of it, as the first function cannot pass its address.
    pub fn temporary_size(&self) -> Option<u64> {
        if let (Object::Local(size), true) = (&self.object, self.name.starts_with(ADDED)) {
            Some(*size)
        } else {
            None
        }
    }

    pub fn top() -> Self {
        Self::new("the stack pointer", Object::Top)
    }
}

/// All that is known about where things are in memory.
#[derive(Default)]
pub struct Atlas {
    pub symbols: Interner<Symbol, Referent>,
    /// What the addresses of some are multiples of.
    pub alignments: HashMap<Symbol, u64>,
    pub regions: Regions,
}

/// An uninterpreted function or a kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);
entity_impl!(Name);

/// The number of the result that stands for the address of an access without a definition.
pub const ADDRESS: u32 = 3 << 28;
/// The function that gives the parts of what an event or a routine does.
pub const OUTCOME: &str = "outcome";

/// What an input of an event is, for reports.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Label {
    Slot(Slot),
    Operand(usize),
    Role(&'static str),
}

/// All that two applications or events must share to be of one kind.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub text: String,
    pub inputs: Vec<Label>,
    pub is_call: bool,
    /// Whether it is an event only for want of a definition, and passes may move it: a plain store, or
    /// arithmetic that may trap.
    pub is_movable: bool,
    /// The registers that a call preserves.
    pub preserved: Vec<u32>,
    /// The instruction that this stands for, because it has no definition.
    pub opcode: Option<Opcode>,
    /// The arithmetic that this stands for. Two inputs that commute come as their lesser and their `xor`.
    pub float: Option<Float>,
}

impl Signature {
    pub fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// For each input of this event, its position among those of `other`, if that is the same event.
    ///
    /// A pass may list more registers on a call than it passes.
    pub fn positions_in(&self, other: &Self) -> Option<Vec<usize>> {
        let mut theirs = other.inputs.iter().enumerate();
        let is_same = (&self.text, &self.preserved) == (&other.text, &other.preserved);
        let positions =
            self.inputs.iter().map(|label| theirs.find(|(_, other)| *other == label).map(|(at, _)| at));
        is_same.then(|| positions.collect())?
    }
}
