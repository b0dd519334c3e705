//! Rewrites of IR that LLVM 22's AVR back end compiles wrongly, or not at all.
//!
//! Each starts with an input that shows its fault, and can go when LLVM gets that right.

pub mod addresses;
pub mod assembly;
pub mod atomics;
pub mod constraints;
pub mod constructors;
pub mod delays;
pub mod far_pointers;
pub mod flash;
pub mod functions;
pub mod inline_definitions;
pub mod labels;
pub mod library;
pub mod marks;
pub mod naked;
pub mod named_labels;
pub mod names;
pub mod order;
pub mod port_bits;
pub mod quotients;
pub mod reduced;
pub mod registers;
pub mod sections;
pub mod selects;
pub mod shapes;
pub mod stack;
mod template;
pub mod undefined;
pub mod volatiles;
pub mod written_constants;
