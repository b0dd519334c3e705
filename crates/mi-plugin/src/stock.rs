//! What the plug-in runs unless it is told otherwise.

use mi_core::target::Target;

use crate::Placement;

/// The targets of this build.
pub const TARGETS: &[&dyn Target] = &[
    #[cfg(feature = "aarch64")]
    &target_aarch64::AArch64,
    #[cfg(feature = "arm")]
    &target_arm::Arm,
    #[cfg(feature = "avr")]
    &target_avr::Avr,
    #[cfg(feature = "x86")]
    &target_x86::X86,
];

/// LLVM's passes that ours of the same name replace.
const REPLACED: &[&str] = &[
    "aarch64-mi-peephole-opt",
    "arm-mve-vpt-opts",
    "livevars",
    "machine-loops",
    PHI_ELIMINATION,
    "twoaddressinstruction",
];

pub const PHI_ELIMINATION: &str = "phi-node-elimination";

/// The passes that take a function out of SSA form, which our allocator for AVR does not need.
pub const LEAVING_SSA: &[&str] = &["livevars", "machine-loops", PHI_ELIMINATION, "twoaddressinstruction"];

/// LLVM's passes from there to its allocators.
pub const AFTER_SSA: &[&str] =
    &["register-coalescer", "rename-independent-subregs", "machine-scheduler", "greedy", "regallocfast"];

/// The first of each pair is switched off with the second, as it does not work beside LLVM's pass in that one's place.
pub const NEEDS: &[(&str, &str)] = &[
    ("livevars", PHI_ELIMINATION),
    ("machine-loops", PHI_ELIMINATION),
    (ALLOCATOR, "avr-frame"),
    ("avr-frame", ALLOCATOR),
    ("avr-lower-copies", ALLOCATOR),
];

/// Our register allocator for AVR.
pub const ALLOCATOR: &str = "avr-allocate";

/// The first of our passes to see what instruction selection has made for AVR.
pub const AFTER_SELECTION: &str = "avr-wide-branches";

/// One of the plug-in's own passes.
#[derive(Clone, Copy)]
pub struct Stock {
    pub placement: Placement,
    /// Whether it stands in for LLVM's code. `MI_PASSES=llvm` leaves the others out.
    pub stands_in: bool,
}

/// The plug-in's own passes. Those with the same place are in their order.
pub fn passes() -> Vec<Stock> {
    let passes = TARGETS.iter().flat_map(|target| target.passes()).chain(regalloc_prep::PASSES);
    let stock = (passes.filter(|pass| REPLACED.contains(&pass.name())))
        .map(|&pass| Stock { placement: Placement::instead_of(pass.name(), pass), stands_in: true });
    #[cfg(feature = "aarch64")]
    let stock = stock.chain([Stock {
        placement: Placement::after("aarch64-mi-peephole-opt", target_aarch64::EXTRA_PEEPHOLE).on("aarch64"),
        stands_in: false,
    }]);
    #[cfg(feature = "avr")]
    let stock = stock.chain(
        target_avr::PIPELINE.iter().map(|row| Stock { placement: row.placement, stands_in: row.stands_in }),
    );
    #[cfg(feature = "avr")]
    let stock = stock.chain([Stock {
        placement: Placement::before("finalize-isel", crate::avr::DEBUG_INFORMATION).on("avr"),
        stands_in: false,
    }]);
    stock.collect()
}

/// The names of what the plug-in does before there is machine code.
pub fn other_names() -> impl Iterator<Item = &'static str> + Clone {
    #[cfg(feature = "avr")]
    return crate::avr::names();
    #[cfg(not(feature = "avr"))]
    std::iter::empty()
}
