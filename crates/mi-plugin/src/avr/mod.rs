//! Work on AVR programs before they are machine code: on clang's syntax tree, and on LLVM IR.

#![allow(clippy::mutable_key_type, reason = "values and blocks hash by their address")]

pub mod byte_order;
pub mod check;
pub mod convention;
mod debug_values;
pub mod dialect;
mod facts;
mod loops;
pub mod mathematics;
mod notes;
mod observer;
mod optimize;
mod repair;

use mi_core::target::Subtarget;
use target_avr::{Avr, Device};

pub use self::debug_values::DEBUG_INFORMATION;
use self::observer::Observer;
use crate::Result;
use crate::bridge::ir::{Block, Module, Value};
use crate::switches;

/// Where in a compilation passes on IR can run. A host reaches only some of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(dead_code, reason = "C++ makes some of them")]
pub enum Point {
    /// The front end has made the module.
    Start,
    /// Local variables are values, and nothing is inlined yet.
    Simplified,
    /// Functions are inlined, and loops not yet unrolled.
    Inlined,
    /// LLVM's optimiser is done.
    Optimized,
    /// Code generation starts. Every host comes here.
    Generation,
    /// Loops have their final form, and instruction selection is near.
    Selection,
}

impl Point {
    /// The point that is before the code generator's pass of this name.
    pub fn before(pass: &str) -> Option<Self> {
        match pass {
            "pre-isel-intrinsic-lowering" => Some(Self::Generation),
            "post-inline-ee-instrument" => Some(Self::Selection),
            _ => None,
        }
    }
}

/// A pass on IR: its name for `MI_DISABLE`, where it runs, and what it does.
type IrPass = (&'static str, &'static [Point], fn(&mut Module<'_>, Device<'_>));

/// Every pass on IR. Those of one point are in their order.
const PASSES: &[IrPass] = &[
    ("avr-marks", &[Point::Start], repair::marks::run),
    ("avr-named-labels", &[Point::Start], repair::named_labels::run),
    ("avr-marks", &[Point::Start], repair::addresses::run),
    ("avr-global-registers", &[Point::Start], repair::registers::access),
    ("avr-constructors", &[Point::Start], repair::constructors::order_file),
    ("avr-naked", &[Point::Start], repair::naked::run),
    ("avr-sections", &[Point::Start], repair::sections::split_flags),
    ("avr-sections", &[Point::Start], repair::sections::distrust),
    ("avr-variable-order", &[Point::Start], repair::order::number_whole_program),
    ("avr-undefined", &[Point::Start], repair::undefined::run),
    ("avr-written-constants", &[Point::Start], repair::written_constants::run),
    ("avr-volatile-order", &[Point::Start], repair::volatiles::copy_in_order),
    ("avr-label-tables", &[Point::Start], repair::labels::leave_function),
    ("avr-assembly", &[Point::Start], repair::names::keep_named_symbols),
    ("avr-whole-program", &[Point::Start], optimize::program::open),
    ("avr-library", &[Point::Start], repair::library::forbid_absent),
    ("avr-delays", &[Point::Start], repair::delays::keep_apart),
    ("avr-stack", &[Point::Start], repair::stack::widen_levels),
    ("avr-stack", &[Point::Start], repair::stack::drop_prefetches),
    ("avr-shapes", &[Point::Start, Point::Generation], repair::shapes::run),
    ("avr-variadics", &[Point::Start], optimize::variadics::run),
    ("avr-heuristics", &[Point::Start, Point::Simplified, Point::Generation], optimize::heuristics::run),
    ("avr-heuristics", &[Point::Start], optimize::heuristics::suspend_minsize),
    ("avr-inline-definitions", &[Point::Simplified], repair::inline_definitions::run),
    ("avr-flash-reads", &[Point::Simplified], optimize::flash::read_plainly),
    ("avr-port-bits", &[Point::Simplified], repair::port_bits::keep_together),
    ("avr-port-bits", &[Point::Simplified], repair::port_bits::keep_apart),
    ("avr-port-bits", &[Point::Simplified], repair::port_bits::keep_direct),
    ("avr-flash-reads", &[Point::Inlined], optimize::flash::expose_tables),
    ("avr-whole-program", &[Point::Inlined], optimize::program::close),
    ("avr-promotion", &[Point::Inlined], optimize::promotion::run),
    ("avr-block-loops", &[Point::Optimized], optimize::blocks::store_constants),
    ("avr-idle-loops", &[Point::Optimized], optimize::idle_loops::run),
    ("avr-pack-variables", &[Point::Optimized], optimize::fields::pack),
    ("avr-narrow-variables", &[Point::Optimized], optimize::fields::narrow),
    ("avr-heuristics", &[Point::Optimized], optimize::heuristics::resume_minsize),
    ("avr-heuristics", &[Point::Optimized], optimize::heuristics::hasten_handlers),
    ("avr-flash-reads", &[Point::Generation], optimize::flash::expose_all),
    ("avr-port-bits", &[Point::Generation], repair::port_bits::run),
    ("avr-names", &[Point::Generation], repair::names::run),
    ("avr-names", &[Point::Generation], repair::names::define_ports),
    ("avr-global-registers", &[Point::Generation], repair::registers::reserve),
    ("avr-flash-constants", &[Point::Generation], optimize::constants::move_written),
    ("avr-tables", &[Point::Generation], optimize::constants::move_made_up),
    ("avr-cut-printf", &[Point::Generation], optimize::printf::run),
    ("avr-constructors", &[Point::Generation], repair::constructors::run),
    ("avr-delays", &[Point::Generation], repair::delays::run),
    ("avr-flash", &[Point::Generation], repair::flash::run),
    ("avr-far-pointers", &[Point::Generation], repair::far_pointers::place),
    ("avr-label-tables", &[Point::Generation], repair::labels::run),
    ("avr-sections", &[Point::Generation], repair::sections::run),
    ("avr-variable-order", &[Point::Generation], repair::order::run),
    ("avr-stack", &[Point::Generation], repair::stack::run),
    ("avr-atomics", &[Point::Generation], repair::atomics::run),
    ("avr-library", &[Point::Generation], repair::library::run),
    ("avr-small-heap", &[Point::Generation], optimize::heap::run),
    ("avr-indices", &[Point::Generation], optimize::indices::run),
    ("avr-remainders", &[Point::Generation], optimize::remainders::run),
    ("avr-shifts", &[Point::Generation], optimize::shifts::test_bits),
    ("avr-bit-counts", &[Point::Generation], optimize::bit_counts::run),
    ("avr-quick-routines", &[Point::Generation], optimize::routines::run),
    ("avr-quick-floats", &[Point::Generation], optimize::floats::run),
    ("avr-float-tests", &[Point::Generation], optimize::float_tests::run),
    ("avr-variadic-calls", &[Point::Generation], optimize::variadic_calls::run),
    ("avr-gather-variables", &[Point::Generation], optimize::gathering::run),
    ("avr-far-pointers", &[Point::Selection], repair::far_pointers::lower),
    ("avr-induction", &[Point::Selection], optimize::induction::run),
    ("avr-pointers", &[Point::Selection], optimize::pointers::run),
    ("avr-loop-exits", &[Point::Selection], optimize::exits::run),
    ("avr-counters", &[Point::Selection], optimize::counters::run),
    ("avr-block-loops", &[Point::Selection], optimize::blocks::run),
    ("avr-narrow", &[Point::Selection], optimize::narrowing::run),
    ("avr-jump-tables", &[Point::Selection], optimize::jump_tables::run),
    ("avr-switches", &[Point::Selection], optimize::switches::run),
    ("avr-divisions", &[Point::Selection], optimize::division::run),
    ("avr-quotients", &[Point::Selection], repair::quotients::run),
    ("avr-conditions", &[Point::Selection], optimize::conditions::run),
    ("avr-shifts", &[Point::Selection], optimize::shifts::run),
    ("avr-private-calls", &[Point::Selection], optimize::program::mark_private),
    ("avr-whole-program", &[Point::Selection], optimize::program::mark_uninterrupted),
    ("avr-selects", &[Point::Selection], repair::selects::run),
    ("avr-late-steps", &[Point::Selection], optimize::steps::run),
    ("avr-assembly", &[Point::Selection], repair::assembly::run),
    ("avr-volatile-order", &[Point::Selection], repair::volatiles::run),
    ("avr-long-blocks", &[Point::Selection], optimize::long_blocks::run),
    ("avr-reduced-core", &[Point::Selection], repair::reduced::run),
    ("avr-function-addresses", &[Point::Selection], repair::functions::run),
];

/// The names that `MI_DISABLE` takes, besides those of machine passes.
pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    // Worked out while compiling, so that tests of the settings link without LLVM.
    let names = const {
        let (mut names, mut index) = ([""; PASSES.len()], 0);
        while index < names.len() {
            names[index] = PASSES[index].0;
            index += 1;
        }
        names
    };
    names.into_iter().chain([dialect::NAME, optimize::inlining::NAME])
}

/// Whether any of this applies to a compilation for `triple`.
pub fn is_on(triple: &str) -> bool {
    triple.split('-').next() == Some("avr") && switches::runs_all()
}

/// Sets LLVM up, before it builds a pipeline for AVR.
pub fn prepare() {
    if switches::is_enabled(optimize::inlining::NAME) {
        optimize::inlining::prepare();
    }
    if switches::is_enabled(optimize::induction::NAME) {
        optimize::induction::prepare();
    }
}

/// Tells the inliner what the calls of `function` are worth.
pub fn appraise(function: Value<'_>) {
    if switches::is_enabled(optimize::inlining::NAME) {
        optimize::inlining::appraise(function);
    }
}

/// Follows LLVM's `pass`, which has changed `function`.
pub fn follow(pass: &str, function: Value<'_>) {
    if repair::undefined::MEMORY_PASSES.contains(&pass) && switches::is_enabled(repair::undefined::NAME) {
        repair::undefined::clear_unset(function);
    }
}

/// Whether the loop that `entry` leads into at `header` is to be tested at its end.
pub fn should_rotate(header: Block<'_>, entry: Block<'_>) -> bool {
    switches::is_enabled("avr-heuristics") && optimize::rotation::is_free(header, entry)
}

/// The core of `cpu`, or LLVM's default if it does not know the name.
fn subtarget(cpu: &str) -> Subtarget {
    Subtarget::new(&Avr, "avr", cpu, "")
        .or_else(|_| Subtarget::new(&Avr, "avr", "", ""))
        .expect("a default CPU")
}

pub fn run(point: Point, module: &mut Module<'_>, cpu: &str) -> Result<()> {
    let (subtarget, observer) = (subtarget(cpu), Observer::new(module, cpu));
    for (position, &(name, points, run)) in PASSES.iter().enumerate() {
        if points.contains(&point) && switches::is_enabled(name) {
            let before = observer.look(module);
            run(module, Device(&subtarget));
            module.settle();
            observer.report(&format!("{point:?}-{position:02}"), name, before, module)?;
        }
    }
    Ok(())
}
