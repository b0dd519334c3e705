//! The output buffer. It bypasses `fmt`, which would take most of a run's time.

pub struct Out {
    pub bytes: Vec<u8>,
    /// Where the last line that was begun with [`Out::new_line`] starts.
    line_start: usize,
}

impl Out {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { line_start: bytes.len(), bytes }
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    /// Writes text that is usually short, without calling `memcpy`.
    #[inline(always)]
    pub fn name(&mut self, names: &crate::desc::raw::Names, index: usize) -> &mut Self {
        let (start, end) = (names.bounds[index] as usize, names.bounds[index + 1] as usize);
        match names.text.as_bytes()[start..].first_chunk::<24>() {
            Some(chunk) if end - start <= chunk.len() => self.prefix(chunk, end - start),
            _ => self.text(names.get(index)),
        }
    }

    #[inline(always)]
    pub fn prefix<const N: usize>(&mut self, chunk: &[u8; N], length: usize) -> &mut Self {
        let end = self.bytes.len() + length;
        self.bytes.extend_from_slice(chunk);
        self.bytes.truncate(end);
        self
    }

    #[inline(always)]
    pub fn spaces(&mut self, count: usize) -> &mut Self {
        if count <= 24 {
            return self.prefix(&[b' '; 24], count);
        }
        self.bytes.resize(self.bytes.len() + count, b' ');
        self
    }

    #[inline(always)]
    pub fn new_line(&mut self, indent: usize) -> &mut Self {
        self.bytes.push(b'\n');
        self.line_start = self.bytes.len();
        self.spaces(indent)
    }

    #[inline(always)]
    pub fn column(&self) -> usize {
        self.bytes.len() - self.line_start
    }

    #[inline(always)]
    pub fn unsigned(&mut self, value: impl Into<u64>) -> &mut Self {
        let value: u64 = value.into();
        if value < 100 {
            let digits = (value / 10) | (value % 10) << 8 | 0x3030;
            let is_short = usize::from(value < 10);
            return self.prefix(&((digits >> (8 * is_short)) as u16).to_le_bytes(), 2 - is_short);
        } else if value >= 100_000_000 {
            return self.long_number(value);
        }
        // Splits the number into two, then four, then eight lanes of one word, without a branch.
        let halves = (value / 10_000) | (value % 10_000) << 32;
        let hundreds = (halves * 10_486) >> 20 & 0x7f_0000_007f;
        let quarters = hundreds | (halves - 100 * hundreds) << 16;
        let tens = (quarters * 103) >> 10 & 0x000f_000f_000f_000f;
        let digits = tens | (quarters - 10 * tens) << 8;
        let zeros = (digits | 1 << 56).trailing_zeros() / 8;
        self.prefix(&((digits | 0x3030_3030_3030_3030) >> (8 * zeros)).to_le_bytes(), 8 - zeros as usize)
    }

    #[inline(never)]
    fn long_number(&mut self, value: u64) -> &mut Self {
        self.text(&value.to_string())
    }

    #[inline(always)]
    pub fn signed(&mut self, value: i64) -> &mut Self {
        if value < 0 {
            self.bytes.push(b'-');
        }
        self.unsigned(value.unsigned_abs())
    }

    /// `0x` and `N` of the given hexadecimal digits.
    #[inline(always)]
    pub fn hex<const N: usize>(&mut self, value: u64, digits: &[u8; 16]) -> &mut Self {
        let text: [u8; N] =
            std::array::from_fn(|index| digits[(value >> (4 * (N - 1 - index)) & 15) as usize]);
        self.text("0x").prefix(&text, N)
    }
}

#[cfg(test)]
mod tests {
    use super::Out;

    #[test]
    fn numbers_print_as_the_standard_library_prints_them() {
        for value in (0..20_000).chain((0..200_000_000).step_by(9_973)).chain([99_999_999, u64::MAX]) {
            assert_eq!(Out::new(Vec::new()).unsigned(value).bytes, value.to_string().as_bytes());
        }
    }
}
