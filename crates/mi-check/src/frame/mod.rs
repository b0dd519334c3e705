//! The stack frame: where its objects lie, and how the two sides' frames relate.
//!
//! Until `prologepilog` a frame is *open*: its objects are named by index, and callee-saved registers are not
//! saved. An object then has an address of its own, and so has the bottom of the frame. Once the frame is laid
//! out, every address is a distance from the stack pointer on entry. Across that pass, the first function
//! borrows the layout of the second, which must give each object its size, its alignment and room of its own.
//!
//! Variables stay in memory, where callees can see them. The lifter makes slots of spills and of saved registers.

mod faults;
mod sharing;

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use mi_core::desc::Traits;
use mi_core::ir::{Function, Inst, InstFlags, Operand, StackKind, StackObject, StackSlot};
use mi_core::op;
use mi_core::semantics::Convention;

use crate::names::{Object, Referent};

/// How far the frames have come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Open,
    /// The first is open and the second is laid out.
    BeingLaidOut,
    LaidOut,
}

pub struct Frames<'f> {
    pub functions: [&'f Function; 2],
    convention: Convention,
    pub stage: Stage,
    /// For each object of each side, the one that stands for it on the other side.
    partners: [SecondaryMap<StackSlot, Option<StackSlot>>; 2],
    /// For a variable of the first side that has gone, the one whose memory it shares on the second.
    stand_ins: SecondaryMap<StackSlot, Option<StackSlot>>,
}

impl<'f> Frames<'f> {
    pub fn new(functions: [&'f Function; 2]) -> Self {
        let [before, after] = functions;
        let convention = before.target().semantics().convention(before);
        let has_prologue =
            || is_finished(after) || stack_size(after) > 0 || moves_stack_pointer(after, &convention);
        let stage = match () {
            _ if !is_set_up(before) && is_set_up(after) => Stage::BeingLaidOut,
            _ if !is_open(before) => Stage::LaidOut,
            _ if !is_open(after) && has_prologue() => Stage::BeingLaidOut,
            _ => Stage::Open,
        };
        let mut partners = [SecondaryMap::new(), SecondaryMap::new()];
        for kind in [StackKind::Default, StackKind::Spill] {
            let [earlier, later] = functions.map(|function| numbered(function, kind));
            // llc leaves gaps in the numbers for dead objects, but closes them when it reads a file.
            let has_number = |&(number, _): &(u32, StackSlot)| later.iter().find(|other| other.0 == number);
            let by_rank = earlier.len() == later.len() && !earlier.iter().all(|it| has_number(it).is_some());
            for (rank, object) in earlier.iter().enumerate() {
                if let Some(&(_, partner)) = if by_rank { later.get(rank) } else { has_number(object) } {
                    (partners[0][object.1], partners[1][partner]) = (Some(partner), Some(object.1));
                }
            }
        }
        let stand_ins = sharing::stand_ins(functions, &partners);
        Self { functions, convention, stage, partners, stand_ins }
    }

    /// The address of an object, as a symbol and an offset.
    pub fn address(&self, side: usize, slot: StackSlot) -> (Referent, i64) {
        let slot = self.stand_ins[slot].filter(|_| side == 0).unwrap_or(slot);
        let (declared, partner) = (self.functions[side].stack_object(slot), self.partners[side][slot]);
        let [earlier, later] = if side == 0 { [Some(slot), partner] } else { [partner, Some(slot)] };
        let placed =
            later.filter(|_| self.stage == Stage::BeingLaidOut).map(|it| self.functions[1].stack_object(it));
        if let Some(object) = if declared.fixed { Some(declared) } else { placed } {
            return (Referent::top(), self.convention.frame_origin.wrapping_add(object.offset));
        }
        if let Some(offset) = later.and_then(|it| self.functions[1].local_offset(it)) {
            let size = self.functions[1].frame_info("localFrameSize").unwrap_or(0);
            let block = Referent::new("the block of locals", Object::Local(size.unsigned_abs()));
            return (block, size.wrapping_add(offset));
        }
        let first = earlier.map(|it| self.functions[0].stack_object(it));
        let object = match declared.kind {
            StackKind::Spill => Object::Spill(declared.size),
            _ => Object::Local(first.unwrap_or(declared).size),
        };
        match first {
            Some(first) => (Referent::new(&format!("%stack.{}", first.number), object), 0),
            None => (Referent::added(declared.number, object), 0),
        }
    }

    /// Whether the stack pointer of `side` is where it will be when the code runs.
    pub fn is_laid_out(&self, side: usize) -> bool {
        self.stage == Stage::LaidOut || self.stage == Stage::BeingLaidOut && side == 1
    }

    /// Where the stack pointer of `side` starts.
    pub fn stack_pointer(&self, side: usize) -> (Referent, i64) {
        match self.stage {
            Stage::Open => (Referent::new("the bottom of the frame", Object::Bottom), 0),
            Stage::BeingLaidOut if side == 0 => {
                (Referent::top(), stack_size(self.functions[1]).wrapping_neg())
            }
            _ => (Referent::top(), 0),
        }
    }

    /// Whether the second frame keeps room for the arguments of calls, so that call frames move nothing.
    pub fn holds_arguments(&self) -> bool {
        let [before, after] = self.functions;
        let lowest = after.stack_objects().map(|(_, object)| self.extent(object).start).min().unwrap_or(0);
        let needed = after.frame_info("maxCallFrameSize").unwrap_or(0);
        self.stage == Stage::BeingLaidOut
            && !moves_stack_pointer(before, &self.convention)
            && lowest.min(0).saturating_sub(needed) >= stack_size(after).wrapping_neg()
    }

    /// The bytes of a laid-out object, counted from the stack pointer on entry.
    pub fn extent(&self, object: &StackObject) -> Range<i64> {
        let start = self.convention.frame_origin.saturating_add(object.offset);
        start..start.saturating_add_unsigned(object.size)
    }

    /// Why no proof can succeed, and no run can show anything.
    pub fn obstacle(&self) -> Option<&'static str> {
        let before = self.functions[0];
        let has_lifetimes = before.all_insts().any(|inst| before.opcode(inst) == op::LIFETIME_START);
        let is_named = |slot: StackSlot| {
            before.all_insts().any(|inst| {
                !before.desc(inst).is(Traits::META) && before.operands(inst).contains(&Operand::Stack(slot))
            })
        };
        let is_merged = |&(_, slot): &(u32, StackSlot)| {
            self.partners[0][slot].is_none() && self.stand_ins[slot].is_none() && is_named(slot)
        };
        (has_lifetimes && numbered(before, StackKind::Default).iter().any(is_merged))
            .then_some("variables whose lifetimes overlap have come to share their memory")
    }

    /// Why a run that differs would show nothing, if the frames are beyond the model.
    pub fn doubt(&self) -> Option<&'static str> {
        let [before, after] = self.functions;
        let is_plain = |(slot, object): (StackSlot, &StackObject)| {
            after.is_on_plain_stack(slot) && object.alignment <= self.convention.stack_alignment.max(1)
        };
        match self.stage {
            Stage::BeingLaidOut if !after.stack_objects().all(is_plain) => {
                Some("the frame is realigned or scalable")
            }
            Stage::BeingLaidOut
                if self.convention.is_interrupt_handler || self.convention.preserved.is_none() =>
            {
                Some("the prologue follows a convention of its own")
            }
            Stage::BeingLaidOut
                if self.convention.pushes_arguments
                    && before.all_insts().any(|inst| before.is_inline_asm(inst)) =>
            {
                Some("the frame pointer may wait on the stack while assembly has its register")
            }
            _ => None,
        }
    }
}

pub fn overlap(first: &Range<i64>, second: &Range<i64>) -> bool {
    first.start < second.end && second.start < first.end
}

/// The objects of one kind that are not fixed, in the order of their numbers.
fn numbered(function: &Function, kind: StackKind) -> Vec<(u32, StackSlot)> {
    let objects = function.stack_objects().filter(|(_, object)| !object.fixed && object.kind == kind);
    let mut numbered: Vec<_> = objects.map(|(slot, object)| (object.number, slot)).collect();
    numbered.sort_unstable();
    numbered
}

fn stack_size(function: &Function) -> i64 {
    function.frame_info("stackSize").unwrap_or(0)
}

fn is_finished(function: &Function) -> bool {
    function.frame_info("isCalleeSavedInfoValid") == Some(1)
}

/// Whether `function` has a prologue, or says that it needs none.
fn is_set_up(function: &Function) -> bool {
    is_finished(function)
        || function.all_insts().any(|inst| function.info(inst).flags.contains(InstFlags::FRAME_SETUP))
}

fn is_call_frame_marker(function: &Function, inst: Inst) -> bool {
    function.target().semantics().call_frame_change(function, inst).is_some()
}

fn is_open(function: &Function) -> bool {
    let shows_it = |inst: Inst| {
        is_call_frame_marker(function, inst)
            || !function.is_debug(inst)
                && function.operands(inst).iter().any(|it| matches!(it, Operand::Stack(_)))
    };
    !is_finished(function) && (function.awaits_frame_layout() || function.all_insts().any(shows_it))
}

/// Whether anything but a call and its frame sets the stack pointer.
fn moves_stack_pointer(function: &Function, convention: &Convention) -> bool {
    function.all_insts().any(|inst| {
        let named =
            || function.reg_operands(inst).map(|(_, it)| it).filter(|it| it.reg == convention.stack_pointer);
        // AVR's stores to arguments list it as a result, only to stay in their place.
        let is_only_base = named().any(|it| it.is_use() && !it.is_implicit());
        named().any(|it| it.is_def() && !(it.is_implicit() && is_only_base))
            && !function.has_trait(inst, Traits::CALL)
            && !is_call_frame_marker(function, inst)
    })
}
