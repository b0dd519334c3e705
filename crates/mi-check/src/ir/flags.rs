//! The flags that make arithmetic poison. A proof compares values alone, so it would not see one that a pass has added.

use std::collections::BTreeMap;

const FLAGS: [&str; 6] = ["nsw", "nuw", "exact", "disjoint", "nneg", "samesign"];

/// An instruction without its flags and the names of its values.
type Shape<'t> = Vec<&'t str>;

/// For each shape and flag: how many instructions lack it, and how many have it.
fn census(definition: &str) -> BTreeMap<(Shape<'_>, &'static str), [usize; 2]> {
    let mut counts: BTreeMap<_, [usize; 2]> = BTreeMap::new();
    for (_, instruction) in definition.lines().filter_map(|line| line.split_once(" = ")) {
        let words: Vec<&str> =
            instruction.split([' ', ',']).take_while(|word| !word.starts_with('!')).collect();
        if words.first() == Some(&"getelementptr") {
            continue;
        }
        let is_kept = |word: &&str| !word.is_empty() && !word.starts_with('%') && !FLAGS.contains(word);
        let shape: Shape<'_> = words.iter().copied().filter(is_kept).collect();
        for flag in FLAGS {
            counts.entry((shape.clone(), flag)).or_default()[usize::from(words.contains(&flag))] += 1;
        }
    }
    counts
}

/// A flag that the second of two functions has on a new kind of instruction, or on one that lacked it. Copies do not count.
pub fn added(definitions: [&str; 2]) -> Option<&'static str> {
    let [before, after] = definitions.map(census);
    after.into_iter().find_map(|(key, [lacking, having])| {
        let [lacked, had] = before.get(&key).copied().unwrap_or_default();
        (having > had && (had == 0 || lacking < lacked)).then_some(key.1)
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::to_one("%a = add i8 %x, 1", "%b = add nsw i8 %x, 1, !dbg !4", Some("nsw"))]
    #[case::to_a_twin(
        "%a = or disjoint i8 %x, %y\n%b = or i8 %y, %z",
        "%a = or disjoint i8 %x, %y\n%b = or disjoint i8 %y, %z",
        Some("disjoint")
    )]
    #[case::a_new_instruction("%a = mul nsw i8 %x, 2", "%a = shl nsw i8 %x, 1", Some("nsw"))]
    #[case::dropped("%a = add nuw nsw i8 %x, 1", "%a = add nuw i8 %x, 1", None)]
    #[case::copied(
        "%a = zext nneg i8 %x to i16",
        "%1 = zext nneg i8 %x to i16\n%2 = zext nneg i8 %x to i16",
        None
    )]
    fn finds_what_is_added(#[case] before: &str, #[case] after: &str, #[case] flag: Option<&str>) {
        assert_eq!(super::added([before, after]), flag);
    }
}
