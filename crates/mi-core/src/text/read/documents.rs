//! Splits a YAML stream into its documents without parsing them.

use std::ops::Range;

use wide::u8x16;

use super::scan::{among, position_of_any};

/// The text of one document, without its `---` and `...`.
pub struct Document {
    pub range: Range<usize>,
    /// Each line after the one that has this offset starts with a space.
    pub indented_from: usize,
}

impl Document {
    /// All of `text`, of which nothing is known.
    pub fn whole(text: &str) -> Self {
        Self { range: 0..text.len(), indented_from: text.len() }
    }
}

/// The start of the first line after `from` that has no space before, or the length of `text`.
pub fn unindented_line(text: &[u8], mut from: usize) -> usize {
    let starts = |stretch: &[u8; 65], at: usize| {
        let [ends, next] =
            [at, at + 1].map(|at| u8x16::from_array(*stretch[at..].first_chunk().expect("16 bytes")));
        among(ends, [b'\n']) & !among(next, [b' '])
    };
    while let Some(stretch) = text[from..].first_chunk::<65>() {
        let found = [starts(stretch, 0), starts(stretch, 16), starts(stretch, 32), starts(stretch, 48)];
        if (found[0] | found[1] | found[2] | found[3]).any() {
            let bits = found.iter().rev().fold(0, |bits, part| bits << 16 | u64::from(part.to_bitmask()));
            return from + bits.trailing_zeros() as usize + 1;
        }
        from += 64;
    }
    loop {
        from += position_of_any(&text[from..], [b'\n']) + 1;
        if text.get(from) != Some(&b' ') {
            return from.min(text.len());
        }
    }
}

/// The offset of the first thing in `range` that is not white space, a comment or a directive.
pub fn first_content(text: &str, range: Range<usize>) -> Option<usize> {
    let mut at = range.start;
    for line in text[range].split_inclusive('\n') {
        let content = line.trim_ascii_start();
        if !content.is_empty() && !content.starts_with('#') && !content.starts_with("%YAML") {
            return Some(at + line.len() - content.len());
        }
        at += line.len();
    }
    None
}

/// The documents that hold anything.
pub fn split(text: &str) -> Vec<Document> {
    let (bytes, mut documents) = (text.as_bytes(), Vec::new());
    let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
    let (mut line, mut indented_from) = (start, start);
    while line < text.len() {
        if let [b'-', b'-', b'-', rest @ ..] | [b'.', b'.', b'.', rest @ ..] = &bytes[line..]
            && rest.first().is_none_or(u8::is_ascii_whitespace)
        {
            documents.push(Document { range: start..line, indented_from });
            start = line + 3;
        }
        (indented_from, line) = (line, unindented_line(bytes, line));
    }
    documents.push(Document { range: start..text.len(), indented_from });
    documents.retain(|document| first_content(text, document.range.clone()).is_some());
    documents
}
