//! What passes work out about a [body](crate::body).

mod loops;
pub mod values;

pub use loops::Loops;
