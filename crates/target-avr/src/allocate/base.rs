//! Keeps a pointer free in a function that `avr-share-addresses` can shrink with it.

use hashbrown::HashMap;
use mi_core::ir::{Cursor, Function, Operand, Position};

use crate::body::Goal;
use crate::bytes::{Addressing, Graph, Op, Step};
use crate::isa::device::Device;
use crate::isa::{Abi, Byte, Y, Z, pair, pair_register};
use crate::{frame, op};

/// The words of the two `ldi` that load a pointer, and of the pushes and pops that save it.
const LOAD: f32 = 2.0;
const SAVE: f32 = 4.0;
/// The share of the accesses that only this pointer would serve. Some are out of its reach, and Z serves others anyway.
const SERVED: f32 = 0.7;

/// A pointer that would reach neighbouring globals or device registers.
#[derive(Clone, Copy)]
pub struct Base {
    pub pointer: Byte,
    /// The words that it is likely to save.
    pub gain: f32,
}

impl Base {
    /// Z if no call changes it, and else Y.
    pub fn choose(function: &Function, graph: &Graph, has_frame: bool) -> Option<Self> {
        if !matches!(graph.goal, Some(Goal::Size | Goal::MinSize))
            || Device(function.subtarget()).is_reduced()
        {
            return None;
        }
        let mut counts: HashMap<_, u32> = HashMap::new();
        for step in graph.steps() {
            let (Op::Load(Addressing::Absolute(address)) | Op::Store(Addressing::Absolute(address))) =
                step.op
            else {
                continue;
            };
            let neighbourhood = match address {
                Operand::Address(address) => (Some(address.base()), address.offset / 64),
                _ => (None, address.as_imm().unwrap_or(0) / 64),
            };
            *counts.entry(neighbourhood).or_default() += 1;
        }
        let (abi, accesses) = (Abi::of(function), counts.into_values().max()? as f32);
        let needs_z =
            |step: &Step| step.clobbers.has(Z) || step.inputs.iter().any(|port| port.fixed() == Some(Z));
        let pointer = if graph.steps().any(needs_z) { Y } else { Z };
        let gain =
            SERVED * accesses - LOAD - if frame::owed(function, &abi).has(pointer) { SAVE } else { 0.0 };
        let is_free =
            abi.allocatable.contains(pair(pointer)) && !(pointer == Y && (has_frame || abi.is_handler));
        (is_free && gain > 0.0 && !function.attributes.has("naked")).then_some(Self { pointer, gain })
    }

    /// Has the prologue save the pointer. If it stays unused, `avr-trim-saves` takes that back.
    pub fn claim(self, function: &mut Function) {
        if let Some(entry) = function.entry() {
            Cursor::at(function, Position::Start(entry))
                .build(op::IMPLICIT_DEF)
                .def(pair_register(self.pointer))
                .finish();
        }
    }
}
