//! What the hooks in clang tell the passes on IR about a whole module.
//!
//! A note is a comment in the module's assembly, so it lasts through bitcode and adds up when modules are merged.

use std::collections::BTreeSet;

use crate::bridge::ir::Module;

/// The name and the number of each note `; KIND NAME NUMBER`.
pub fn read(module: &Module<'_>, kind: &str) -> BTreeSet<(String, u32)> {
    let note = |line: &str| {
        let (name, number) =
            line.strip_prefix("; ")?.strip_prefix(kind)?.strip_prefix(' ')?.rsplit_once(' ')?;
        Some((name.to_owned(), number.parse().ok()?))
    };
    module.assembly().lines().filter_map(note).collect()
}
