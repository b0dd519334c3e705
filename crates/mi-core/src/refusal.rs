//! The error that passes and the verifier share.

use std::fmt;

use crate::ir::Inst;

/// Why a pass or the verifier refuses a function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// The instruction at fault, if one is.
    pub inst: Option<Inst>,
}

impl Error {
    /// An error about the function as a whole.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), inst: None }
    }

    /// An error about `inst`.
    pub fn at(inst: Inst, message: impl Into<String>) -> Self {
        Self { message: message.into(), inst: Some(inst) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
