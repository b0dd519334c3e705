//! A function as the checker runs it: straight runs of bit-vector operations over slots.
//!
//! PHIs, sub-registers, flags, skips and calling conventions are all spelt out here, so the proof and the
//! concrete runs need to know nothing about MIR.

use cranelift_entity::{PrimaryMap, entity_impl};
use mi_core::ir::{Block, Function, Inst, RegOperand};
use mi_core::semantics::{Convention, Op};
use smallvec::SmallVec;

use crate::frame::Stage;
use crate::interner::Interner;
use crate::names::{Atlas, Name, Signature, Symbol};
use crate::regions::Region;
use crate::slots::{Slot, Slots};

/// The position of a step in its program, which also stands for its result.
pub type StepId = u32;

/// Memory that loads can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Data,
    Stack,
    /// Program memory.
    Flash,
}

/// An access to data memory, which may fault even if nothing needs its value.
#[derive(Clone, Copy, PartialEq)]
pub struct Touch {
    pub inst: Inst,
    pub bytes: u32,
    pub region: Region,
    pub is_store: bool,
    /// Whether the first function has promised that it cannot fault.
    pub is_safe: bool,
    /// Whether it loads what nothing uses, so that nothing shows it to be the load that the promise is about.
    pub is_idle: bool,
    /// The stack pointer at that moment, if the frame is laid out and the instruction does not move it.
    pub stack_pointer: Option<StepId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// The low and the high half of a number.
    Constant([u64; 2]),
    /// What a slot held at the start of the segment.
    Read(Slot),
    /// May take what the register holds, which is one of the values that it can have.
    Undefined,
    Symbol(Symbol),
    Op(Op),
    /// The lesser of two numbers.
    Lesser,
    /// One numbered result of an uninterpreted function.
    Apply(Name, u32),
    /// Takes an address, and perhaps a mask of its bytes; gives the number of the region that the access may count on.
    Touch(Touch),
    /// Takes an address. Unless its space never changes, also the state of that, and a region.
    Load(Space, Inst),
    /// Takes an address, a state, a value and a region; gives the next state.
    Store(Space, Inst),
    /// Takes a condition that holds in every real run.
    Assume,
    /// Takes a condition that holds in every run, and that a proof may use.
    Invariant,
    /// Takes what has been passed or loaded, and the value that it has in every real run. A proof may use that.
    Promise,
    /// Takes the state of memory, and whether interrupts have been turned on or off; gives the next state.
    Interrupt,
    /// Shows its inputs to the world; gives a token for all that the world does in return.
    Event(Name, Inst),
    /// Takes the token of an event; gives the state of memory after it.
    Clobber,
}

#[derive(Clone)]
pub struct Step {
    pub action: Action,
    pub width: u32,
    pub inputs: SmallVec<[StepId; 4]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SegmentId(u32);
entity_impl!(SegmentId);

/// A new value for a slot, which takes effect at the end of the segment.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub slot: Slot,
    pub value: StepId,
    pub inst: Option<Inst>,
}

#[derive(Clone, Default)]
pub enum Exit {
    Jump(SegmentId),
    /// A condition, where to go if it holds, and where if not.
    Branch(StepId, [SegmentId; 2], Inst),
    /// The slots that the caller sees, in rising order.
    Return(Vec<Slot>, Inst),
    /// Control runs off the end of the code, which a valid function never lets happen.
    #[default]
    Unreachable,
}

impl Exit {
    pub fn targets(&self) -> &[SegmentId] {
        match self {
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch(_, targets, _) => targets,
            Self::Return(..) | Self::Unreachable => &[],
        }
    }
}

/// Code with one way in, at its start.
#[derive(Clone, Default)]
pub struct Segment {
    pub steps: Vec<StepId>,
    /// In the order of their slots.
    pub assignments: Vec<Assignment>,
    pub exit: Exit,
    /// The block that it lies in or leads to.
    pub block: Option<Block>,
    /// The number of that block, if this is its start.
    pub label: Option<u32>,
    /// The slots whose values at its start can matter, in rising order.
    pub live: Vec<Slot>,
    /// Whether it computes nothing, and only moves values about.
    pub only_moves: bool,
    /// Whether some path leads here.
    pub is_reached: bool,
    /// Whether paths meet here.
    pub is_join: bool,
    /// Whether they only do so because one instruction has a condition.
    pub ends_guard: bool,
    /// Whether no path from here ends.
    pub is_endless: bool,
    /// The values that its instructions give to registers, for reports.
    pub results: Vec<(StepId, Inst, RegOperand)>,
    /// Its place in an order that has loops in one piece, and all but their back edges pointing forward.
    pub rank: u32,
}

#[derive(Clone, Default)]
pub struct Program {
    pub steps: Vec<Step>,
    pub segments: PrimaryMap<SegmentId, Segment>,
}

impl Program {
    pub const ENTRY: SegmentId = SegmentId(0);

    pub fn step(&self, id: StepId) -> &Step {
        &self.steps[id as usize]
    }

    /// Adds a step to the end of a segment.
    pub fn append(&mut self, segment: SegmentId, action: Action, width: u32, inputs: &[StepId]) -> StepId {
        let id = self.steps.len() as StepId;
        self.steps.push(Step { action, width, inputs: inputs.into() });
        self.segments[segment].steps.push(id);
        id
    }

    /// Lets undefined reads see what their registers hold, and says whether there were any. A second function that
    /// agrees with this one of the first function's behaviours is right.
    pub fn read_held_values(&mut self) -> bool {
        let mut has_changed = false;
        for step in &mut self.steps {
            if step.action == Action::Undefined && !step.inputs.is_empty() {
                step.action = Action::Op(Op::Extract { low: 0, width: step.width });
                has_changed = true;
            }
        }
        has_changed
    }

    /// The steps that can matter.
    pub fn live_steps(&self) -> impl Iterator<Item = &Step> {
        self.segments.values().flat_map(|segment| &segment.steps).map(|&id| self.step(id))
    }
}

/// What the two sides have in common.
pub struct Shared {
    pub convention: Convention,
    pub slots: Slots,
    pub names: Interner<Name, Signature>,
    pub atlas: Atlas,
}

/// The function before a rewrite, as side 0, and after it, as side 1.
pub struct Pair<'f> {
    pub functions: [&'f Function; 2],
    pub programs: [Program; 2],
    pub shared: Shared,
    /// Why a run that differs would show nothing.
    pub doubt: Option<&'static str>,
    /// What only the second function does to memory that is not its own, which no proof or run would notice.
    pub trespass: Option<String>,
    pub stage: Stage,
    /// Whether a proof should cut accesses into bytes, since the two sides may differ in their widths.
    pub splits_accesses: bool,
    /// Whether the first function lets floating-point results change, as by `reassoc` or `contract`.
    pub has_fast_math: bool,
    /// The larger of the two frames, in bytes.
    pub frame_size: u64,
}

impl Pair<'_> {
    /// The text of `inst`, without what is known about its memory and its source line.
    pub fn quote(&self, side: usize, inst: Inst) -> String {
        let text = self.functions[side].display_inst(inst).to_string();
        let end =
            [" :: ", ", debug-location", " debug-location"].iter().filter_map(|tail| text.find(tail)).min();
        text[..end.unwrap_or(text.len())].trim().to_owned()
    }
}

pub fn join_halves([low, high]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}
