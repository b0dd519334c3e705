//! What a pass can know and say of the variable and the expression of a debug value.
//!
//! Both are opaque operands, and the facts travel as the text of their payloads.

use mi_core::ir::{Function, Payload};

const COMPUTED: &str = "computed";
const BYTES: [&str; 2] = ["low byte", "high byte"];

/// How many bits a variable has, or the part of it that an expression describes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Bits(u32),
    /// An expression for all of its variable, or a variable of no known size.
    Unstated,
    /// An expression that does more than name a part.
    Computed,
}

/// The text for an operand, from the number that `operands.cpp` gives it.
pub(super) fn spell(bits: i64) -> String {
    match bits {
        0 => String::new(),
        ..0 => COMPUTED.to_owned(),
        _ => bits.to_string(),
    }
}

pub fn width(function: &Function, payload: Payload) -> Width {
    match function.payload_text(payload) {
        "" => Width::Unstated,
        text => text.parse().map_or(Width::Computed, Width::Bits),
    }
}

/// The expressions for the low and the high byte of what `expression` describes.
pub fn bytes(function: &mut Function, expression: Payload) -> [Payload; 2] {
    BYTES.map(|text| function.intern(text, function.payload_handle(expression)))
}

/// 1 or 2 for a result of [`bytes`], and otherwise 0.
pub(super) fn byte_number(function: &Function, payload: Payload) -> u32 {
    BYTES.iter().position(|&text| text == function.payload_text(payload)).map_or(0, |index| index as u32 + 1)
}
