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
    "avr-expand-pseudo",
    "livevars",
    "machine-loops",
    PHI_ELIMINATION,
    "twoaddressinstruction",
];

pub const PHI_ELIMINATION: &str = "phi-node-elimination";

/// The analyses that LLVM adds for PHI elimination. Its own pass cannot use ours.
pub const PHI_ANALYSES: &[&str] = &["livevars", "machine-loops"];

/// What the replacements need behind them to give right code.
const COMPANIONS: &[Placement] = &[
    #[cfg(feature = "avr")]
    Placement::after("avr-expand-pseudo", target_avr::LABEL_ADDRESSES).on("avr"),
];

/// Our additional passes, in their order. `MI_PASSES=llvm` leaves them out.
pub const ADDITIONAL: &[Placement] = &[
    #[cfg(feature = "aarch64")]
    Placement::after("aarch64-mi-peephole-opt", target_aarch64::EXTRA_PEEPHOLE).on("aarch64"),
    #[cfg(feature = "avr")]
    Placement::after("twoaddressinstruction", crate::whole_pairs::WHOLE_PAIRS).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("avr-expand-pseudo", target_avr::THREAD_JUMPS).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("avr-expand-pseudo", target_avr::INLINE_MULTIPLY).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("avr-expand-pseudo", target_avr::FOLD_OFFSETS).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("avr-expand-pseudo", target_avr::SIMPLIFY).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("avr-expand-pseudo", target_avr::REASSIGN).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("avr-expand-pseudo", target_avr::COMBINE).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("avr-expand-pseudo", target_avr::SHARE_ADDRESSES).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("branch-relaxation", target_avr::MERGE_TAILS).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("branch-relaxation", target_avr::TAIL_CALLS).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("branch-relaxation", target_avr::LAYOUT).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("branch-relaxation", target_avr::SHARE_PROLOGUES).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("branch-relaxation", target_avr::OUTLINE).on("avr"),
    #[cfg(feature = "avr")]
    Placement::after("branch-relaxation", target_avr::SHORT_CALLS).on("avr"),
];

/// The passes that stand in for LLVM's.
pub fn replacements() -> Vec<Placement> {
    let passes = TARGETS.iter().flat_map(|target| target.passes()).chain(regalloc_prep::PASSES);
    let replacements = passes.filter(|pass| REPLACED.contains(&pass.name()));
    let replacements = replacements.map(|&pass| Placement::instead_of(pass.name(), pass));
    replacements.chain(COMPANIONS.iter().copied()).collect()
}
