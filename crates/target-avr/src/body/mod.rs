//! The one form of a function that every pass after pseudo expansion works on.
//!
//! A [`Body`] is [read](read) from MIR once, shared by a run of passes, and [written](write) back once.
//! Blocks hold [`Asm`] and have explicit exits in place of jumps, so they can be rewired and reordered
//! freely; jumps, skipped blocks and long branches only appear in the [endings](ending). Debug instructions
//! lie apart, as [notes](notes), so that they cannot change the code.
//!
//! Passes only read a body. They change it through the [`Editor`], which keeps these invariants:
//!
//! - A block that branches ends in its test, and nothing else transfers control before a block's end but calls.
//! - The predecessors agree with the exits.
//! - No timed window gets wider, and barriers keep their number and order.
//! - At the start of each walk, and between passes, analyses are fresh and there is no dead code.

mod editor;
mod ending;
mod graph;
pub mod liveness;
mod notes;
mod read;
mod windows;
mod write;
mod zero;

use std::any::Any;
use std::ops::Index;
use std::sync::Arc;

pub use editor::Editor;
use mi_core::ir::{self, Function, Inst, InstFlags, Payload, Probability};
use mi_core::pass::{Context, Draft, Error};
use mi_core::target::Subtarget;
pub use notes::{Note, Whereabouts};
use smallvec::{SmallVec, smallvec};
pub use write::{encode, listed_inputs, mark_jump};

use crate::frequency;
use crate::isa::device::Device;
use crate::isa::{Abi, Asm, Regs, byte, pair};
use crate::semantics::Effects;

/// A block, by its index in [`Body::blocks`]. The entry is 0.
pub type BlockId = usize;
/// The position of an item: its block, and its index there.
pub type At = (BlockId, usize);

/// What a function is optimised for. Later goals allow more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// `-O1` to `-O3`: no rewrite may cost cycles.
    Speed,
    /// `-Os`: cycles may be spent on bytes outside loops.
    Size,
    /// `-Oz`: only bytes count.
    MinSize,
}

impl Goal {
    /// The goal of `function`, or `None` if it must be left alone: at `-O0`, `optnone` or `naked`.
    pub fn of(function: &Function, context: &Context<'_>) -> Option<Self> {
        (context.optimizes(function) && !function.attributes.has("naked")).then(|| Self::stated(function))
    }

    /// The goal that the attributes of `function` ask for.
    pub fn stated(function: &Function) -> Self {
        if function.attributes.has("minsize") {
            Self::MinSize
        } else if function.attributes.has("optsize") {
            Self::Size
        } else {
            Self::Speed
        }
    }
}

/// One instruction, with what the analyses know about it.
#[derive(Clone, Copy)]
pub struct Item {
    pub asm: Asm,
    pub effects: Effects,
    /// What is live after it.
    pub live: Regs,
    /// Whether the zero register is zero before it.
    pub has_zero: bool,
    /// If it follows the start of a timed window: a number that it shares with its neighbours up to the next
    /// barrier. Otherwise 0.
    pub window: u32,
    /// Whether a timed window goes on after it.
    pub leads_into_window: bool,
    /// An upper bound on its size.
    pub bytes: u16,
    /// Whether it keeps its form and its registers, as frame code does.
    pub is_fixed: bool,
    /// Whether it must not be merged with a look-alike, or copied.
    pub is_unique: bool,
    pub flags: InstFlags,
    /// The MIR instruction that it is, or else the one whose memory operands and source line it takes.
    pub origin: Inst,
    /// Whether its operands come from `asm`, and not from `origin`.
    is_new: bool,
    /// The registers that a new call or jump lists as read.
    listed: u32,
    location: Option<Payload>,
}

impl Item {
    pub fn is_removed(&self) -> bool {
        matches!(self.asm, Asm::Removed)
    }

    /// Whether it is part of a timed window.
    pub fn is_timed(&self) -> bool {
        self.window != 0 || self.leads_into_window
    }

    pub fn touches(&self, places: Regs) -> bool {
        self.effects.touches(places)
    }

    /// The registers that it names, and that others could stand in for.
    pub fn free_registers(&self) -> Regs {
        let (mut asm, mut free) = (self.asm, Regs::NONE);
        asm.for_each_register(|&mut low, role| {
            free |= if role.is_pair { pair(low) } else { byte(low) }.only_if(!role.allowed.is_empty())
        });
        free.only_if(!self.is_fixed)
    }

    /// The same item, but a jump if it is a call.
    pub fn as_jump(&self) -> Self {
        Self { asm: if let Asm::Call(callee) = self.asm { Asm::Jump(callee) } else { self.asm }, ..*self }
    }

    /// The flags that are live after it.
    pub fn live_flags(&self) -> Regs {
        self.live & Regs::FLAGS
    }
}

/// How control leaves a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Exit {
    /// By a return or a tail call, or not at all.
    #[default]
    Leave,
    Goto(BlockId),
    /// To `taken` if the last item branches or skips, and otherwise to `other`.
    Branch {
        taken: BlockId,
        other: BlockId,
    },
    /// To one of [`Block::labels`] by the last item: `ijmp`, or an `asm goto`, which may also go on to `next`.
    Indirect {
        next: Option<BlockId>,
    },
}

impl Exit {
    /// Whether it names `block`.
    pub fn leads_to(self, block: BlockId) -> bool {
        match self {
            Self::Leave => false,
            Self::Goto(target) => target == block,
            Self::Branch { taken, other } => taken == block || other == block,
            Self::Indirect { next } => next == Some(block),
        }
    }

    /// The blocks that it names.
    pub fn targets(self) -> SmallVec<[BlockId; 2]> {
        match self {
            Self::Leave | Self::Indirect { next: None } => SmallVec::new(),
            Self::Goto(target) | Self::Indirect { next: Some(target) } => smallvec![target],
            Self::Branch { taken, other } => smallvec![taken, other],
        }
    }
}

/// A straight run of instructions.
#[derive(Default)]
pub struct Block {
    pub items: Vec<Item>,
    /// In the order of their positions.
    pub notes: Vec<Note>,
    pub exit: Exit,
    /// The blocks that an indirect exit reaches by their addresses.
    pub labels: Vec<BlockId>,
    pub predecessors: SmallVec<[BlockId; 2]>,
    /// The block that is laid out after it.
    pub next: Option<BlockId>,
    /// Whether control or an address can get there without an exit that we can change.
    pub is_pinned: bool,
    /// The most bytes that aligning it can take.
    pub padding: u32,
    pub live_in: Regs,
    pub live_out: Regs,
    /// The chance that its branch is taken, if that is known.
    likelihood: Option<Probability>,
    origin: Option<ir::Block>,
}

impl Block {
    /// The blocks that control can pass to. One may come twice.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.exit.targets().into_iter().chain(self.labels.iter().copied())
    }

    /// The items that are not removed.
    pub fn code(&self) -> impl DoubleEndedIterator<Item = &Item> + Clone {
        self.items.iter().filter(|item| !item.is_removed())
    }

    /// Its item, if it has exactly one.
    pub fn lone_item(&self) -> Option<&Item> {
        let mut code = self.code();
        code.next().filter(|_| code.next().is_none())
    }

    /// The test of a block that branches.
    pub fn test(&self) -> Option<&Item> {
        self.items.last().filter(|_| matches!(self.exit, Exit::Branch { .. }))
    }

    /// The chance that control goes on to `successor`.
    pub fn chance_of(&self, successor: BlockId) -> f32 {
        let taken = frequency::chance(self.likelihood, self.successors().count());
        if matches!(self.exit, Exit::Branch { other, .. } if other == successor) {
            1.0 - taken
        } else {
            taken
        }
    }

    /// Whether it does nothing but return.
    pub fn only_returns(&self) -> bool {
        self.lone_item().is_some_and(|item| item.asm == Asm::Ret && !item.is_unique)
    }

    /// Whether a timed window goes on past its end.
    pub fn ends_in_window(&self) -> bool {
        self.items.last().is_some_and(|item| item.leads_into_window)
    }

    /// An upper bound on the bytes of its items.
    pub fn bytes(&self) -> i64 {
        self.items.iter().map(|item| i64::from(item.bytes)).sum()
    }
}

/// A function after pseudo expansion.
pub struct Body {
    pub abi: Abi,
    pub goal: Goal,
    /// Those that were removed are empty, and in neither the layout nor the order.
    pub blocks: Vec<Block>,
    /// The blocks in reverse postorder, as of the start of the walk.
    pub order: Vec<BlockId>,
    /// Whether it is written with every branch in range. A pass that is yet to move blocks would be hindered by that.
    is_final: bool,
    is_changed: bool,
    /// Whether it was edited since the analyses ran.
    is_stale: bool,
    /// Whether exits were edited since it was last tidied.
    is_untidy: bool,
    /// The bytes that it took after the last pass, without inline assembly.
    bytes: i64,
    subtarget: Arc<Subtarget>,
}

impl Index<At> for Body {
    type Output = Item;

    fn index(&self, (block, index): At) -> &Item {
        &self.blocks[block].items[index]
    }
}

impl Body {
    pub fn device(&self) -> Device<'_> {
        Device(&self.subtarget)
    }

    /// The blocks in the order in which they are laid out.
    pub fn layout(&self) -> impl Iterator<Item = BlockId> + Clone {
        std::iter::successors(Some(0), |&block| self.blocks[block].next)
    }

    /// All items that are not removed, with their positions, in layout order.
    pub fn items(&self) -> impl Iterator<Item = (At, &Item)> + Clone {
        self.layout().flat_map(|block| self.items_from((block, 0)))
    }

    /// The items from `at` to the end of its block that are not removed, with their positions.
    pub fn items_from(&self, (block, start): At) -> impl DoubleEndedIterator<Item = (At, &Item)> + Clone {
        let items = self.blocks[block].items[start..].iter().enumerate();
        items.filter(|(_, item)| !item.is_removed()).map(move |(count, item)| ((block, start + count), item))
    }

    /// The same for those before `at`, nearest first.
    pub fn items_before(&self, (block, end): At) -> impl Iterator<Item = (At, &Item)> + Clone {
        let items = self.blocks[block].items[..end].iter().enumerate().rev();
        items.filter(|(_, item)| !item.is_removed()).map(move |(index, item)| ((block, index), item))
    }

    /// The position of the last item of `block`, which must have one.
    pub fn end(&self, block: BlockId) -> At {
        (block, self.blocks[block].items.len() - 1)
    }

    /// An upper bound on its size.
    pub fn most_bytes(&self) -> i64 {
        ending::Endings::new(self).bytes
    }

    /// The block from which alone control comes to `block`.
    pub fn only_predecessor(&self, block: BlockId) -> Option<BlockId> {
        match *self.blocks[block].predecessors {
            [only] if only != block && !self.blocks[block].is_pinned => Some(only),
            _ => None,
        }
    }
}

impl Draft for Body {
    fn write(&self, function: &mut Function) {
        if self.is_changed {
            write::write(self, function);
        }
    }
}

/// Runs `pass` on the body of `function`, unless that must be left alone.
pub fn edit(
    function: &mut Function,
    draft: &mut Option<Box<dyn Draft>>,
    context: &mut Context<'_>,
    pass: fn(&mut Editor),
) -> Result<(), Error> {
    if draft.is_none()
        && let Some(goal) = Goal::of(function, context)
    {
        if let Some(inst) = function.virtual_register_user() {
            return Err(Error::at(
                inst,
                "this pass needs physical registers only: it runs after register allocation",
            ));
        }
        *draft = Body::read(function, goal, context).map(|body| Box::new(body) as Box<dyn Draft>);
    }
    if let Some(body) = draft.as_deref_mut().and_then(|draft| (draft as &mut dyn Any).downcast_mut()) {
        let mut editor = Editor::new(body, function, context);
        pass(&mut editor);
        editor.finish();
    }
    Ok(())
}

/// A [`Pass`](mi_core::pass::Pass) that works on the body through an [`Editor`].
macro_rules! body_pass {
    ($name:literal, $summary:literal, $run:expr) => {
        mi_core::pass::Pass::on_draft($name, $summary, |function, draft, context| {
            $crate::body::edit(function, draft, context, $run)
        })
    };
}
pub(crate) use body_pass;
