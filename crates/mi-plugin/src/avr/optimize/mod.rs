//! Decisions on IR that suit an 8-bit machine.

mod cost;
pub mod division;
pub mod flash;
pub mod heuristics;
pub mod inlining;
mod loops;
pub mod narrowing;
pub mod program;
pub mod shifts;
pub mod switches;
