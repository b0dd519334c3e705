//! Finds where a program could tell that clang ignores `scalar_storage_order("big-endian")`.
//!
//! `bridge/avr/byte_order.h` lists the mentions in one function or initialiser.

/// A place that names a field of a big-endian record, or a whole variable.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Mention {
    /// Tells apart the variables that are named outright, as in `x` and `x.field`. Otherwise 0.
    pub variable: usize,
    /// The bits of the field, or of each of its elements. 0 for a whole variable.
    pub bits: u32,
    pub is_bit_field: bool,
    /// Whether the field, or each of its elements, is a struct or a union.
    pub is_record: bool,
    pub is_array: bool,
    /// Whether the variable is a struct that the function defines, without an initialiser.
    pub is_fresh_struct: bool,
}

impl Mention {
    /// A nested record has its own order, and a byte has none.
    fn is_reversed(&self) -> bool {
        self.bits != 0 && (self.is_bit_field || !self.is_record && self.bits != 8)
    }
}

/// The first mention at which the order of bytes can be seen.
pub fn first_seen(mentions: &[Mention]) -> Option<usize> {
    // gcc gives no address of a reversed field, but any other mention may lead to the bytes.
    let escapes =
        |variable: usize| mentions.iter().any(|other| !other.is_reversed() && other.variable == variable);
    // Nothing sees the bytes of a local struct that is only used field by field.
    let is_hidden = |field: &Mention| field.is_fresh_struct && !field.is_array && !escapes(field.variable);
    mentions.iter().position(|mention| mention.is_reversed() && !is_hidden(mention))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_struct_hides_its_order_until_it_is_used_whole() {
        let whole = Mention { variable: 1, is_fresh_struct: true, ..Mention::default() };
        let (byte, word) = (Mention { bits: 8, ..whole }, Mention { bits: 16, ..whole });
        assert_eq!(first_seen(&[word, word]), None);
        assert_eq!(first_seen(&[whole, word]), Some(1));
        assert_eq!(first_seen(&[byte, Mention { is_fresh_struct: false, ..word }]), Some(1));
    }
}
