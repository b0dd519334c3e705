//! All that one attempt at allocation goes by, and what its choices are priced in.

use mi_core::ir::Function;

use super::base::Base;
use super::live_ranges::LiveRanges;
use super::webs::Webs;
use crate::body::Goal;
use crate::bytes::Graph;
use crate::frame;
use crate::isa::device::Device;
use crate::isa::{Abi, Byte, Regs, Y, pair};

/// What a first spill costs, as it takes a frame.
const FRAME_COST: f32 = 6.0;
/// What the first use of a register costs that need not be saved: callers can no longer keep a value there.
const CLOBBER_COST: f32 = 0.03;
/// Breaks ties towards r24, round which registers can do most. Shared prologues also save from r17 down.
const DISTANCE_COST: f32 = 0.003;
/// A load or a store is one word, but far slots take more.
const ACCESS_WORDS: f32 = 1.1;

/// What bytes and cycles are worth. A plain instruction that runs once costs about 1.
#[derive(Clone, Copy)]
pub struct Prices {
    pub word: f32,
    cycle: f32,
    /// Beyond this frequency, cycles count only by its square root: the order of loops stays, but flash still matters.
    knee: f32,
}

impl Prices {
    fn of(goal: Option<Goal>) -> Self {
        match goal {
            Some(Goal::Speed) => Self { word: 0.3, cycle: 0.7, knee: f32::MAX },
            Some(Goal::Size) => Self { word: 0.9, cycle: 0.03, knee: 10.0 },
            _ => Self { word: 1.0, cycle: 0.005, knee: 1.0 },
        }
    }

    fn cycles(self, frequency: f32) -> f32 {
        self.cycle * if frequency > self.knee { (frequency * self.knee).sqrt() } else { frequency }
    }

    /// An instruction of one word and one cycle.
    pub fn operation(self, frequency: f32) -> f32 {
        self.word + self.cycles(frequency)
    }

    /// A load, a store, a push or a pop.
    pub fn access(self, frequency: f32) -> f32 {
        ACCESS_WORDS * self.word + 2.0 * self.cycles(frequency)
    }
}

pub struct Problem<'f> {
    pub function: &'f Function,
    pub graph: &'f Graph,
    pub ranges: &'f LiveRanges,
    pub webs: &'f Webs,
    pub abi: Abi,
    /// The registers that values may get.
    pub usable: Regs,
    /// Those that must be saved if they are used.
    pub saved: Regs,
    /// Those that the code changes anyway.
    pub clobbered: Regs,
    /// The pointer that is best left free.
    pub base: Option<Base>,
    pub prices: Prices,
    /// What the use of memory costs beyond its loads and stores.
    pub frame_cost: f32,
    pub has_movw: bool,
    pub is_reduced: bool,
}

impl<'f> Problem<'f> {
    pub fn new(
        function: &'f Function,
        graph: &'f Graph,
        ranges: &'f LiveRanges,
        webs: &'f Webs,
        has_frame: bool,
    ) -> Self {
        let (device, abi) = (Device(function.subtarget()), Abi::of(function));
        let mut clobbered = Regs::NONE;
        for step in graph.steps().filter(|step| !step.clobbers.is_empty()) {
            let arguments = step.inputs.iter().filter(|port| port.fixed().is_some());
            clobbered |= step.clobbers | arguments.map(|port| port.regs).collect();
        }
        Self {
            function,
            graph,
            ranges,
            webs,
            abi,
            usable: abi.allocatable - pair(Y).only_if(has_frame),
            // Nothing saves them in a naked function, so they are its last resort.
            saved: if function.attributes.has("naked") {
                abi.callee_saved
            } else {
                frame::owed(function, &abi)
            },
            clobbered,
            base: Base::choose(function, graph, has_frame),
            prices: Prices::of(graph.goal),
            frame_cost: if has_frame { 0.0 } else { FRAME_COST },
            has_movw: device.has_movw(),
            is_reduced: device.is_reduced(),
        }
    }

    /// What it costs to use `register` at all.
    pub fn first_use(&self, register: Byte) -> f32 {
        if self.clobbered.has(register) {
            return 0.0;
        }
        if let Some(base) = self.base.filter(|base| pair(base.pointer).has(register)) {
            return base.gain;
        }
        let cost = if self.saved.has(register) { 2.0 * self.prices.access(1.0) } else { CLOBBER_COST };
        cost + DISTANCE_COST * f32::from(register.abs_diff(24))
    }
}

/// The item with the lowest cost. Of equals it is the first.
pub fn cheapest<T>(items: impl Iterator<Item = (T, f32)>) -> Option<(T, f32)> {
    items.reduce(|best, item| if item.1 < best.1 { item } else { best })
}
