//! The MIR reader and printer.
//!
//! A MIR file is a stream of YAML documents: an optional section of LLVM IR, then one document for each
//! function, with a header and a body. [`Reader::read`] reads all of it. [`Reader::open`] only finds the
//! documents, so that functions can be read one by one, on any thread.
//!
//! Like llc, the reader numbers blocks, virtual registers and stack objects afresh, and the printer fills
//! in what the input left out. Unlike llc, they keep the IR section as it was written.

mod error;
mod header;
mod print;
mod read;
mod spelling;

use std::fmt;

pub use error::Error;
pub(crate) use header::Header;
pub use print::Style;
pub use read::{Reader, Source};

use crate::ir::Function;

/// All that a MIR file holds. It prints as MIR.
#[derive(Clone)]
#[non_exhaustive]
pub struct Module {
    /// The document that holds the LLVM IR.
    pub ir_section: String,
    /// The machine functions.
    pub functions: Vec<Function>,
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.ir_section)?;
        self.functions.iter().try_for_each(|function| function.fmt(out))
    }
}
