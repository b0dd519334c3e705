//! The targets that Cargo features build in.

use mi_core::target::Target;

/// The targets of this build.
pub static ENABLED: &[&dyn Target] = &[
    #[cfg(feature = "aarch64")]
    &target_aarch64::AArch64,
    #[cfg(feature = "arm")]
    &target_arm::Arm,
    #[cfg(feature = "avr")]
    &target_avr::Avr,
    #[cfg(feature = "x86")]
    &target_x86::X86,
];

/// How architectures start, with the feature that they need. The first match counts.
const FEATURES: [(&str, &str); 7] = [
    ("aarch64", "aarch64"),
    ("arm64", "aarch64"),
    ("arm", "arm"),
    ("thumb", "arm"),
    ("avr", "avr"),
    ("x86_64", "x86"),
    ("amd64", "x86"),
];

/// Names the feature that an architecture, or a pass whose name starts with one, needs, if it is off.
pub fn explain_missing(name: &str) -> Option<String> {
    let (_, feature) = FEATURES.iter().find(|(prefix, _)| name.starts_with(prefix))?;
    let is_off = ENABLED.iter().all(|target| target.name() != *feature);
    is_off.then(|| format!("This mi-driver was built without the Cargo feature `{feature}`."))
}
