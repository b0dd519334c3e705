//! Kill and dead flags.
//!
//! The flags are the analysis: later passes read them, and keep them true. [`Liveness`] tells those passes
//! that they may, and carries what flags cannot say, which is what lives across each edge.

mod physical;
mod unreachable;

use mi_core::analysis::VirtualLiveness;
use mi_core::ir::{Function, Properties};
use mi_core::pass::{Context, Error, Pass};

/// Marks the last reads and the unread results of all registers, after removing unreachable blocks.
pub const LIVE_VARIABLES: Pass = Pass::new("livevars", "Mark last reads and unread results", live_variables)
    .with_aliases(&["require<live-vars>"])
    .requiring(Properties::SSA)
    .keeping_analyses();

/// Gives later passes liveness in or out of SSA form. As in LLVM, virtual registers lose their kill flags, and so do
/// those that arguments and exceptions arrive in.
pub const LIVE_INTERVALS: Pass =
    Pass::new("liveintervals", "Give later passes liveness without kill flags", live_intervals)
        .with_aliases(&["require<live-intervals>"])
        .keeping_analyses();

/// Changes flags as [`LIVE_INTERVALS`] does, and gives later passes nothing. So does `llc -run-pass=liveintervals`,
/// which frees the intervals at once unless its verifier is to read them.
pub const UNUSED_LIVE_INTERVALS: Pass =
    Pass::new("liveintervals", "Mark unread results, and take off kill flags", unused_live_intervals)
        .keeping_analyses();

/// Proof that the kill flags of virtual registers are complete.
pub(crate) struct Liveness {
    /// What lives across edges, until a pass takes it to change them.
    edges: Option<VirtualLiveness>,
    /// Whether kill flags only exist while a pass runs.
    hides_kills: bool,
}

impl Liveness {
    /// Takes over what an earlier pass left. [`Liveness::suspend`] hands it on.
    pub fn resume(function: &mut Function, context: &mut Context<'_>) -> Option<Self> {
        let kept: Self = context.take()?;
        Some(if kept.hides_kills {
            Self { edges: Some(VirtualLiveness::with_flags(function)), ..kept }
        } else {
            kept
        })
    }

    pub fn suspend(self, function: &mut Function, context: &mut Context<'_>) {
        if self.hides_kills {
            for reg in function.vregs() {
                function.clear_kills(reg);
            }
        }
        context.keep(self);
    }

    pub fn forget_edges(&mut self) {
        self.edges = None;
    }

    pub fn take_edges(&mut self, function: &Function) -> VirtualLiveness {
        self.edges.take().unwrap_or_else(|| VirtualLiveness::new(function))
    }
}

fn live_variables(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    unreachable::remove(function, context);
    let (edges, rest) = VirtualLiveness::with_flags_and_rest(function);
    physical::mark(function, &rest);
    context.keep(Liveness { edges: Some(edges), hides_kills: false });
    Ok(())
}

fn live_intervals(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    VirtualLiveness::with_flags(function);
    physical::clear_kills_of_arrivals(function);
    Liveness { edges: None, hides_kills: true }.suspend(function, context);
    Ok(())
}

fn unused_live_intervals(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    live_intervals(function, context)?;
    context.take::<Liveness>();
    Ok(())
}
