//! Decisions on IR that suit an 8-bit machine.

mod accesses;
pub mod blocks;
pub mod constants;
mod cost;
pub mod counters;
pub mod division;
pub mod fields;
pub mod flash;
pub mod float_tests;
pub mod floats;
pub mod gathering;
pub mod heap;
pub mod heuristics;
pub mod indices;
pub mod inlining;
pub mod jump_tables;
pub mod long_blocks;
pub mod narrowing;
pub mod pointers;
pub mod printf;
pub mod program;
pub mod remainders;
pub mod rotation;
pub mod routines;
pub mod shifts;
pub mod switches;
mod virtuals;
