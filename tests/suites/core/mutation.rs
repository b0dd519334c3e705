//! Damaged copies of the file tests get an error or a result, never a panic.

use std::sync::LazyLock;

use mi_tests::file_test::FileTest;
use mi_tests::fuzz;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::seeded;

static SEEDS: LazyLock<Vec<String>> = LazyLock::new(fuzz::seeds);

/// Changes one word, one line or one character. The new piece comes from the same file.
fn damage(text: &str, (kind, at, from): (u8, usize, usize)) -> String {
    let mut pieces: Vec<&str> = match kind {
        0..6 => text.split_inclusive([' ', '\n', ',']).collect(),
        6..9 => text.split_inclusive('\n').collect(),
        _ => text.split_inclusive(|_| true).collect(),
    };
    let (at, from) = (at % pieces.len(), from % pieces.len());
    let is_alike = |piece: &&str| piece.bytes().next() == pieces[at].bytes().next();
    match kind {
        0..4 => pieces[at] = pieces[from..].iter().copied().find(is_alike).unwrap_or(pieces[at]),
        4 | 6 | 9 => pieces[at] = "",
        7 => pieces.swap(at, at.saturating_sub(1 + from % 4)),
        _ => pieces.insert(at, pieces[from]),
    }
    pieces.concat()
}

proptest! {
    #![proptest_config(seeded(8_000))]

    #[test]
    fn nothing_panics(seed in any::<usize>(), edits in vec((0..11_u8, any::<usize>(), any::<usize>()), 1..4)) {
        let text = edits.into_iter().fold(SEEDS[seed % SEEDS.len()].clone(), |text, edit| damage(&text, edit));
        let outcome = std::panic::catch_unwind(|| {
            fuzz::reader(&text);
            fuzz::passes(&text);
        });
        prop_assert!(outcome.is_ok(), "{}", text);
    }
}

#[test]
fn every_file_test_gives_a_seed() {
    assert!(SEEDS.len() >= FileTest::all().len());
}
