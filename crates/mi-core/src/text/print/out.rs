//! The output buffer. It bypasses `fmt`, which would take most of a run's time.

/// The digits of each number below 10,000, followed by zero bytes, and how many there are.
pub static DIGITS: [([u8; 4], u8); 10_000] = {
    let (mut table, mut value) = ([([0; 4], 0); 10_000], 0);
    while value < table.len() {
        let (mut digits, count) = if value < 10 { ([0; 4], 0) } else { table[value / 10] };
        digits[count as usize] = b'0' + (value % 10) as u8;
        table[value] = (digits, count + 1);
        value += 1;
    }
    table
};

/// The digits of a number below 10,000, with zeros before them.
#[inline(always)]
pub fn four_digits(value: usize) -> [u8; 4] {
    let (digits, count) = DIGITS[value];
    (u32::from_le_bytes(digits) << (32 - 8 * count) | u32::from_le_bytes(*b"0000")).to_le_bytes()
}

/// How much text is gathered before it joins the rest.
const BATCH: usize = 1024;
/// The longest piece that is gathered.
const PIECE: usize = 128;

/// How much text is kept before it goes to a sink.
const WINDOW: usize = 1 << 15;

/// Takes the text in pieces.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// Short pieces gather in an array, where each costs one comparison and one copy of a fixed size.
pub struct Out<'a> {
    /// Both are apart, so that the compiler can keep `gathered` in a register while it writes to them.
    batch: Box<[u8; BATCH + PIECE]>,
    earlier: Box<Earlier<'a>>,
    /// How much of `batch` is text.
    gathered: usize,
    /// Where the last line that was begun with [`Out::new_line`] starts.
    line_start: usize,
}

/// The text before the batch.
struct Earlier<'a> {
    sink: Option<Sink<'a>>,
    /// How much of it the sink has taken.
    sunk: usize,
    kept: Vec<u8>,
}

impl Earlier<'_> {
    #[cold]
    #[inline(never)]
    fn append(&mut self, text: &[u8]) {
        self.kept.extend_from_slice(text);
        if let Some(sink) = self.sink.as_mut().filter(|_| self.kept.len() > WINDOW - WINDOW / 16) {
            sink(&self.kept);
            self.sunk += self.kept.len();
            self.kept.clear();
        }
    }
}

impl<'a> Out<'a> {
    pub fn new(kept: Vec<u8>) -> Self {
        let (line_start, earlier) = (kept.len(), Box::new(Earlier { sink: None, sunk: 0, kept }));
        Self { batch: Box::new([0; _]), earlier, gathered: 0, line_start }
    }

    pub fn with_sink(sink: Sink<'a>) -> Self {
        let mut out = Self::new(Vec::with_capacity(WINDOW));
        out.earlier.sink = Some(sink);
        out
    }

    /// The text that no sink has taken.
    pub fn finish(&mut self) -> Vec<u8> {
        self.flush();
        std::mem::take(&mut self.earlier.kept)
    }

    #[inline(always)]
    fn flush(&mut self) {
        self.earlier.append(&self.batch[..self.gathered]);
        self.gathered = 0;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.earlier.sunk + self.earlier.kept.len() + self.gathered
    }

    /// Where the next piece goes.
    #[inline(always)]
    fn room(&mut self, length: usize) -> &mut [u8] {
        let mut start = self.gathered;
        if start > BATCH {
            self.flush();
            start = 0;
        }
        self.gathered = start + length;
        &mut self.batch[start..][..PIECE]
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    /// Writes what [`Out::written`] gave.
    #[inline(always)]
    pub fn bytes(&mut self, text: &[u8]) -> &mut Self {
        if text.len() <= PIECE {
            self.room(text.len())[..text.len()].copy_from_slice(text);
        } else {
            self.flush();
            self.earlier.append(text);
        }
        self
    }

    /// Takes back the end of the last piece, which must be a short one.
    #[inline(always)]
    pub fn retract(&mut self, length: usize) {
        self.gathered -= length;
    }

    /// All the text so far, if there is no sink.
    #[inline]
    pub fn written(&mut self) -> &[u8] {
        if self.gathered > 0 {
            self.flush();
        }
        &self.earlier.kept
    }

    /// Writes text that is usually short, without calling `memcpy`.
    #[inline(always)]
    pub fn name(&mut self, names: &crate::desc::raw::Names, index: usize) -> &mut Self {
        match names.chunk::<32>(index) {
            (chunk, length @ ..=32) => self.prefix(chunk, length),
            _ => self.text(names.get(index)),
        }
    }

    #[inline(always)]
    pub fn prefix<const N: usize>(&mut self, chunk: &[u8; N], length: usize) -> &mut Self {
        self.room(length)[..N].copy_from_slice(chunk);
        self
    }

    #[inline(always)]
    pub fn spaces(&mut self, count: usize) -> &mut Self {
        if count <= 16 {
            return self.prefix(&[b' '; 16], count);
        }
        self.text(&" ".repeat(count))
    }

    #[inline(always)]
    pub fn new_line(&mut self, indent: usize) -> &mut Self {
        self.line_start = self.text("\n").len();
        if indent == 0 { self } else { self.spaces(indent) }
    }

    #[inline(always)]
    pub fn column(&self) -> usize {
        self.len() - self.line_start
    }

    #[inline(always)]
    pub fn unsigned(&mut self, value: impl Into<u64>) -> &mut Self {
        let value: u64 = value.into();
        match usize::try_from(value).ok().and_then(|value| DIGITS.get(value)) {
            Some((digits, count)) => self.prefix(digits, usize::from(*count)),
            None => self.long_number(value),
        }
    }

    #[inline(never)]
    fn long_number(&mut self, value: u64) -> &mut Self {
        self.unsigned(value / 10_000).prefix(&four_digits((value % 10_000) as usize), 4)
    }

    #[inline(always)]
    pub fn signed(&mut self, value: i64) -> &mut Self {
        if value < 0 {
            self.text("-");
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
            assert_eq!(Out::new(Vec::new()).unsigned(value).finish(), value.to_string().as_bytes());
        }
    }
}
