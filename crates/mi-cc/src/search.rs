//! The search for the smallest form of a whole program at `-Oz`.
//!
//! Some of the optimiser's choices gain in one program and lose in the next, and only the finished code tells which.

use anyhow::Result;
use mi_clang::Clang;

/// A choice that may go the other way: clang's options for that, and the plug-in's fact.
type Variant = (&'static str, Option<&'static str>);

/// Those that gain most come first.
const VARIANTS: [Variant; 10] = [
    ("-Os", Some("rotate-loops")),
    ("-mllvm -rotation-max-header-size=5", None),
    ("", Some("inline-more")),
    ("", Some("inline-less")),
    ("-mllvm -disable-lftr", None),
    ("-mllvm -disable-machine-sink", None),
    ("-mllvm -instcombine-code-sinking", None),
    ("-mllvm -enable-gvn-hoist", None),
    ("-mllvm -replexitval=cheap", None),
    ("-mllvm -simplifycfg-sink-common=false", None),
];

/// The bytes of code that the search may compile in all, which bounds its time.
const BUDGET: u64 = 256 << 10;

/// Compiles with each variant in turn, and keeps those that make the `size` less. `-Os` has the last try.
pub fn smallest<T>(
    mut clang: Clang,
    generate: impl Fn(&Clang) -> Result<T>,
    size: fn(&T) -> u64,
) -> Result<T> {
    let mut as_for_size = clang.clone();
    as_for_size.args(["-Os"]).setting("MI_PROGRAM", "size-level");
    let mut best = generate(&clang)?;
    let attempts = (BUDGET / size(&best).max(1)).max(1);
    for (options, fact) in VARIANTS.into_iter().take(attempts as usize) {
        // LLVM takes each of its options once, and the user's own choice wins.
        let name = options.strip_prefix("-mllvm ").and_then(|option| option.split('=').next());
        if name.is_some_and(|name| clang.arguments().iter().any(|word| word.contains(name))) {
            continue;
        }
        let mut variant = clang.clone();
        variant.args(options.split_whitespace());
        if let Some(fact) = fact {
            variant.setting("MI_PROGRAM", fact);
        }
        let found = generate(&variant)?;
        if size(&found) < size(&best) {
            (best, clang) = (found, variant);
        }
    }
    Ok(std::cmp::min_by_key(best, generate(&as_for_size)?, size))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn no_program_is_larger_than_for_size(#[values(100, 30_000, 250_000)] bytes: u64) {
        let mut clang = Clang::default();
        clang.args(["-Oz"]);
        let generate = |clang: &Clang| Ok(bytes - u64::from(format!("{clang:?}").contains("size-level")));
        assert_eq!(smallest(clang, generate, |&size| size).unwrap(), bytes - 1);
    }
}
