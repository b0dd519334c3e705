//! Finds the repeats of a text with a suffix array.

use std::ops::Range;

/// Ends a repeat: it equals nothing, not even itself. A text must end with it.
pub const BREAK: u32 = u32::MAX;

/// No repeat is longer. This bounds the time to sort, and longer ones are found in pieces.
const LONGEST: usize = 96;

/// A substring that occurs several times, and that not all of its occurrences go on from in the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repeat {
    /// The lengths of its prefixes that occur at exactly these places, its own included.
    pub lengths: Range<usize>,
    /// Where in the suffix array its occurrences are.
    pub places: Range<usize>,
}

/// The suffix array of `text`, without the suffixes that start with a break, and all repeats.
pub fn find(text: &[u32]) -> (Vec<u32>, Vec<Repeat>) {
    let shared = |a: u32, b: u32| {
        let pairs = text[a as usize..].iter().zip(&text[b as usize..]).take(LONGEST);
        pairs.take_while(|(a, b)| a == b && **a != BREAK).count()
    };
    // The first two letters settle most comparisons.
    let starts = (0..text.len()).filter(|&start| text[start] != BREAK);
    let mut keyed: Vec<(u64, u32)> = starts
        .map(|start| (u64::from(text[start]) << 32 | u64::from(text[start + 1]), start as u32))
        .collect();
    keyed.sort_unstable_by(|&(a_key, a), &(b_key, b)| {
        a_key.cmp(&b_key).then_with(|| {
            let length = shared(a, b);
            let next = |start: u32| (length < LONGEST).then(|| text[start as usize + length]);
            (next(a), a).cmp(&(next(b), b))
        })
    });
    let suffixes: Vec<u32> = keyed.into_iter().map(|(_, start)| start).collect();

    // Each open repeat has its length and its first place.
    let (mut open, mut repeats) = (vec![(0, 0)], Vec::new());
    for place in 1..=suffixes.len() {
        let length = suffixes.get(place).map_or(0, |&start| shared(suffixes[place - 1], start));
        let mut first = place - 1;
        while let Some((common, common_first)) = open.pop_if(|(common, _)| *common > length) {
            let outer = open.last().map_or(0, |&(outer, _)| outer).max(length);
            repeats.push(Repeat { lengths: outer + 1..common + 1, places: common_first..place });
            first = common_first;
        }
        if open.last().is_some_and(|&(common, _)| common < length) {
            open.push((length, first));
        }
    }
    (suffixes, repeats)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn finds_every_repeated_substring_once(letters in prop::collection::vec(0..7u32, 0..60)) {
            let text: Vec<u32> = letters.iter().map(|&letter| if letter == 6 { BREAK } else { letter % 3 }).chain([BREAK]).collect();
            let mut wanted: BTreeMap<&[u32], Vec<u32>> = BTreeMap::new();
            for start in 0..text.len() {
                for end in (start..text.len()).take_while(|&end| text[end] != BREAK) {
                    wanted.entry(&text[start..=end]).or_default().push(start as u32);
                }
            }
            wanted.retain(|_, starts| starts.len() > 1);

            let ((suffixes, repeats), mut found) = (find(&text), BTreeMap::new());
            for Repeat { lengths, places } in repeats {
                let mut starts = suffixes[places].to_vec();
                starts.sort_unstable();
                for length in lengths {
                    prop_assert!(found.insert(&text[starts[0] as usize..][..length], starts.clone()).is_none());
                }
            }
            prop_assert_eq!(found, wanted);
        }
    }
}
