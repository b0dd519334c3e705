//! The settings that are read where there is no pipeline: in the front end, and on IR.

/// Whether the passes that go beyond LLVM run. The pipeline reports a value that is wrong.
#[cfg(feature = "avr")]
pub fn runs_all() -> bool {
    matches!(std::env::var("MI_PASSES").unwrap_or_default().trim(), "" | "all")
}

/// Whether `MI_DISABLE` leaves the pass of this name on.
#[cfg(feature = "avr")]
pub fn is_enabled(name: &str) -> bool {
    !items(&std::env::var("MI_DISABLE").unwrap_or_default()).any(|item| item == name)
}

/// The items of a list with commas.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// The value of a setting, unless it is empty or 0.
#[cfg(feature = "avr")]
pub fn value(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !["", "0"].contains(&value.trim()))
}
