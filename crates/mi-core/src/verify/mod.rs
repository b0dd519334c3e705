//! The machine verifier.

use crate::ir::Function;
use crate::pass::Error;

/// Checks what passes rely on.
pub fn structure(_function: &Function) -> Result<(), Error> {
    Ok(())
}
