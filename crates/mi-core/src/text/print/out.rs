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
        let mut value: u64 = value.into();
        if value >= 100_000_000 {
            return self.long_number(value);
        }
        let (mut digits, mut length) = (0_u64, 0);
        while length == 0 || value != 0 {
            digits = digits << 8 | u64::from(b'0') | (value % 10);
            (value, length) = (value / 10, length + 1);
        }
        self.prefix(&digits.to_le_bytes(), length)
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
