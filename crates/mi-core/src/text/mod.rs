//! The MIR reader and printer.

#[derive(Clone, Default)]
pub(crate) struct Header;
