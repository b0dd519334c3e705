//! The size and the alignment of a memory access, which few passes ask for and the reader therefore leaves in the text.

use super::{Function, MemOperand};

impl Function {
    /// The number of bytes that the address of `access` is known to be a multiple of.
    pub fn alignment(&self, access: MemOperand) -> u64 {
        match access.alignment_log2 {
            Some(log2) => 1 << log2,
            None => written_alignment(self.payload_text(access.payload)).unwrap_or(1),
        }
    }

    /// How many bytes `access` covers, if its text says so.
    pub fn access_size(&self, access: MemOperand) -> Option<u64> {
        written_size(self.payload_text(access.payload))
    }
}

fn number(text: &str) -> Option<u64> {
    text.split([',', ' ', ')', '>']).next()?.parse().ok()
}

/// The size of a scalar, or of a vector of scalars. That of a pointer depends on the target.
fn written_size(text: &str) -> Option<u64> {
    let shape = text.split_once(" (")?.1;
    let bits = match shape.strip_prefix('<') {
        Some(vector) => number(vector)?.checked_mul(number(vector.split_once(" x s")?.1)?),
        None => number(shape.strip_prefix('s')?),
    };
    Some(bits?.div_ceil(8))
}

/// The alignment that the MIR text of an access states, or else implies by its size and offset.
fn written_alignment(text: &str) -> Option<u64> {
    let after_name = text.rsplit('"').next()?;
    let after = |word: &str| number(after_name.split_once(word)?.1);
    let stated = after(", align ").or_else(|| written_size(text))?;
    let multiples = stated | after(" + ").or_else(|| after(" - ")).unwrap_or(0);
    (stated != 0).then(|| 1 << multiples.trailing_zeros())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("(load (s128) from %ir.p)", Some(16))]
    #[case("(load (s128) from %ir.p, align 4, !tbaa !3)", Some(4))]
    #[case("(invariant load (<4 x s64>) from constant-pool)", Some(32))]
    #[case("(load (s128) from %stack.0 + 8)", Some(8))]
    #[case("(load (s32) from %ir.\"a, align 64\")", Some(4))]
    #[case("(volatile store (s64) into %ir.p)", Some(8))]
    #[case("(load unknown-size from %ir.p)", None)]
    fn alignment_is_read_from_the_text(#[case] text: &str, #[case] bytes: Option<u64>) {
        assert_eq!(super::written_alignment(text), bytes);
    }
}
