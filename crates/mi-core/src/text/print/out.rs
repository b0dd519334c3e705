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

/// Writes the digits of a number from 10,000 up, and gives their count.
#[inline(never)]
fn long_number(room: &mut Room, value: u64) -> usize {
    let high = value / 10_000;
    let count = match DIGITS.get(high.min(10_000) as usize) {
        Some((digits, count)) => {
            room[..4].copy_from_slice(digits);
            usize::from(*count)
        }
        None => long_number(room, high),
    };
    room[count..count + 4].copy_from_slice(&four_digits((value % 10_000) as usize));
    count + 4
}

/// How much text is gathered before it goes to the sink.
const BATCH: usize = 2048;
/// The longest piece that is gathered.
const PIECE: usize = 256;

/// Where a piece goes.
pub type Room = [u8; PIECE];

/// The array in which short pieces gather, where each costs one comparison and one copy of a fixed size.
pub type Batch = [u8; 2 * BATCH + PIECE];

/// Adds pieces to a batch without that comparison. Unless it is full, it has room for [`BATCH`] more bytes.
pub struct Pen<'b> {
    batch: &'b mut Batch,
    pub at: usize,
}

impl<'b> Pen<'b> {
    #[inline(always)]
    pub fn new(batch: &'b mut Batch, at: usize) -> Self {
        Self { batch, at }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.at > BATCH
    }

    #[inline(always)]
    fn room(&mut self, length: usize) -> &mut [u8] {
        debug_assert!(self.at < 2 * BATCH);
        // The remainder changes nothing, but shows the compiler that a piece fits.
        let start = self.at % (2 * BATCH);
        self.at += length;
        &mut self.batch[start..]
    }

    #[inline(always)]
    pub fn prefix<const N: usize>(&mut self, chunk: &[u8; N], length: usize) -> &mut Self {
        self.room(length)[..N].copy_from_slice(chunk);
        self
    }

    #[inline(always)]
    pub fn text<const N: usize>(&mut self, text: &[u8; N]) -> &mut Self {
        self.prefix(text, N)
    }

    #[inline(always)]
    pub fn slice(&mut self, text: &[u8]) -> &mut Self {
        self.room(text.len())[..text.len()].copy_from_slice(text);
        self
    }
}

/// Takes the text in pieces.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// How far the text has got.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// How much of the batch is text.
    gathered: usize,
    /// How much the sink has taken.
    sunk: usize,
    /// Where the last line that was begun with [`Out::new_line`] starts.
    line_start: usize,
}

/// No method that is not inlined sees an `Out`, so the compiler can keep a local one in registers.
pub struct Out<'a> {
    batch: &'a mut Batch,
    sink: Sink<'a>,
    pub place: Place,
}

#[cold]
#[inline(never)]
fn pour(sink: Sink<'_>, text: &[u8]) {
    sink(text);
}

impl<'a> Out<'a> {
    pub fn new(batch: &'a mut Batch, sink: Sink<'a>) -> Self {
        Self { batch, sink, place: Place::default() }
    }

    /// A copy to write with for a while, whose place this one must then take over.
    #[inline(always)]
    pub fn lend(&mut self) -> Out<'_> {
        Out { batch: self.batch, sink: self.sink, place: self.place }
    }

    /// Hands all text so far to the sink.
    #[inline(always)]
    pub fn flush(&mut self) {
        pour(self.sink, &self.batch[..self.place.gathered]);
        self.place.sunk += std::mem::take(&mut self.place.gathered);
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.place.sunk + self.place.gathered
    }

    /// Where the next piece goes.
    #[inline(always)]
    fn room(&mut self, length: usize) -> &mut Room {
        if self.place.gathered > BATCH {
            self.flush();
        }
        let start = self.place.gathered;
        self.place.gathered = start + length;
        self.batch[start..].first_chunk_mut().expect("a piece fits after the batch")
    }

    /// Lets `write` add a piece, whose length it gives.
    #[inline(always)]
    fn fill(&mut self, write: impl FnOnce(&mut Room) -> usize) {
        let length = write(self.room(0));
        self.place.gathered += length;
    }

    /// Lets `write` add text with a [`Pen`]. It gets the batch and where its text ends, and gives the new end.
    #[inline(always)]
    pub fn draw<T>(&mut self, write: impl FnOnce(&mut Batch, usize) -> (usize, T)) -> T {
        self.room(0);
        let outcome;
        (self.place.gathered, outcome) = write(self.batch, self.place.gathered);
        outcome
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    /// Writes what a sink has taken.
    #[inline(always)]
    pub fn bytes(&mut self, text: &[u8]) -> &mut Self {
        if text.len() <= PIECE {
            self.room(text.len())[..text.len()].copy_from_slice(text);
            return self;
        }
        self.long_text(text)
    }

    /// Writes text past the batch, which is slow.
    #[inline(always)]
    fn long_text(&mut self, text: &[u8]) -> &mut Self {
        self.flush();
        pour(self.sink, text);
        self.place.sunk += text.len();
        self
    }

    /// Takes back the end of the last piece, which must be a short one.
    #[inline(always)]
    pub fn retract(&mut self, length: usize) {
        self.place.gathered -= length;
    }

    /// Writes text that is usually short, without calling `memcpy`.
    #[inline(always)]
    pub fn name(&mut self, names: &crate::desc::raw::Names, index: usize) -> &mut Self {
        match names.chunk::<32>(index) {
            (chunk, length @ ..=32) => self.prefix(chunk, length),
            _ => self.long_text(names.get(index).as_bytes()),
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
        self.place.line_start = self.text("\n").len();
        if indent == 0 { self } else { self.spaces(indent) }
    }

    #[inline(always)]
    pub fn column(&self) -> usize {
        self.len() - self.place.line_start
    }

    #[inline(always)]
    pub fn unsigned(&mut self, value: impl Into<u64>) -> &mut Self {
        let value: u64 = value.into();
        if let Some((digits, count)) = usize::try_from(value).ok().and_then(|value| DIGITS.get(value)) {
            return self.prefix(digits, usize::from(*count));
        }
        self.fill(|room| long_number(room, value));
        self
    }

    #[inline(always)]
    pub fn signed(&mut self, value: i64) -> &mut Self {
        if value < 0 {
            self.text("-");
        }
        self.unsigned(value.unsigned_abs())
    }

    /// Eight hexadecimal digits, among which `ten` stands for ten.
    #[inline(always)]
    pub fn hex(&mut self, value: u32, ten: u8) -> &mut Self {
        const ONES: u64 = u64::MAX / 255;
        // Each step parts neighbours: fours of digits, then pairs, then digits.
        let fours = (u64::from(value) << 16 | u64::from(value)) & 0x0000_ffff_0000_ffff;
        let pairs = (fours << 8 | fours) & 0x00ff_00ff_00ff_00ff;
        let digits = (pairs << 4 | pairs) & (15 * ONES);
        let letters = (digits + 6 * ONES) >> 4 & ONES;
        self.prefix(
            &(digits + u64::from(b'0') * ONES + letters * u64::from(ten - b'0' - 10)).to_be_bytes(),
            8,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Out;

    #[test]
    fn numbers_print_as_the_standard_library_prints_them() {
        for value in (0..20_000).chain((0..200_000_000).step_by(9_973)).chain([99_999_999, u64::MAX]) {
            let mut text = Vec::new();
            Out::new(&mut [0; _], &mut |piece| text.extend_from_slice(piece)).unsigned(value).flush();
            assert_eq!(text, value.to_string().as_bytes());
            text.clear();
            Out::new(&mut [0; _], &mut |piece| text.extend_from_slice(piece)).hex(value as u32, b'a').flush();
            assert_eq!(text, format!("{:08x}", value as u32).as_bytes());
        }
    }
}
