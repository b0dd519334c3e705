//! Splits a YAML stream into its documents without parsing them.

use std::ops::Range;

use memchr::memmem;

/// The offsets of the lines that start with `marker`, followed by white space.
fn markers<'a>(text: &'a str, start: usize, marker: &'static str) -> impl Iterator<Item = usize> + 'a {
    let first = text[start..].starts_with(&marker[1..]).then_some(start);
    let others = memmem::find_iter(text.as_bytes(), marker).map(|newline| newline + 1);
    first
        .into_iter()
        .chain(others)
        .filter(|&at| text.as_bytes().get(at + 3).is_none_or(u8::is_ascii_whitespace))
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

/// The documents that hold anything, without their `---` and `...`.
pub fn split(text: &str) -> Vec<Range<usize>> {
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut ends: Vec<usize> = markers(text, start, "\n---").chain(markers(text, start, "\n...")).collect();
    ends.sort_unstable();
    let starts = std::iter::once(start).chain(ends.iter().map(|end| end + 3));
    let ranges = starts.zip(ends.iter().copied().chain([text.len()])).map(|(start, end)| start..end);
    ranges.filter(|range| first_content(text, range.clone()).is_some()).collect()
}
