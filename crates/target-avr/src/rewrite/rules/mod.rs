//! The rules, grouped by their reason. The first line of each comment has the code before and after.

pub mod copies;
pub mod globals;
pub mod known;
pub mod offsets;
pub mod pointers;
pub mod sums;
pub mod words;

/// How many instructions a rule searches for the rest of its pattern.
const FURTHEST: usize = 12;
