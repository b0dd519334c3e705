//! What the checker reads in the LLVM IR of a MIR file: the definitions of globals, and facts about aliasing.

pub(crate) mod constants;
pub(crate) mod flags;
pub(crate) mod metadata;
pub(crate) mod pointers;

use hashbrown::{HashMap, HashSet};

/// An index of LLVM IR as llc prints it. What cannot be found in it is taken to be unknown.
#[derive(Default)]
pub struct Ir<'a> {
    /// What follows the `=` of each global, metadata node, type and group of attributes, by its name with its sigil.
    definitions: HashMap<&'a str, &'a str>,
    /// The lines of each function, by its name with `@`.
    functions: HashMap<&'a str, Vec<&'a str>>,
    /// The functions that are declared to give a new object, as `malloc` is.
    allocators: HashSet<&'a str>,
    /// Those that give their first argument back.
    returners: HashSet<&'a str>,
}

impl<'a> Ir<'a> {
    /// Indexes `text`, which may be [`Source::ir_text`](mi_core::text::Source::ir_text).
    pub fn new(text: &'a str) -> Self {
        let (mut ir, mut lines) = (Self::default(), text.lines().map(str::trim));
        while let Some(line) = lines.next() {
            if line.starts_with("declare ") || line.starts_with("define ") {
                let name = names(line, '@').next().unwrap_or_default();
                let first = line.split_once(name).and_then(|(_, rest)| rest.split([',', ')']).next());
                if first.is_some_and(|first| first.split(' ').any(|word| word == "returned")) {
                    ir.returners.insert(name);
                }
            }
            if line.starts_with(['@', '!', '%']) {
                let name = leading_name(line);
                let value = line[name.len()..].trim_start().strip_prefix('=');
                ir.definitions.extend(value.map(|value| (name, value.trim_start())));
            } else if line.starts_with("declare ")
                && line.split('@').next().is_some_and(|head| head.contains(" noalias "))
            {
                ir.allocators.extend(names(line, '@').next());
            } else if let Some(group) = line.strip_prefix("attributes ") {
                ir.definitions.extend(group.split_once(" = "));
            } else if line.starts_with("define ")
                && let Some(name) = names(line, '@').next()
            {
                let body = lines.by_ref().take(if line.ends_with('}') { 0 } else { usize::MAX });
                ir.functions
                    .insert(name, [line].into_iter().chain(body.take_while(|&line| line != "}")).collect());
            }
        }
        ir
    }

    pub(crate) fn definition(&self, name: &str) -> Option<&'a str> {
        self.definitions.get(name).copied()
    }

    pub(crate) fn returns_first_argument(&self, name: &str) -> bool {
        self.returners.contains(name)
    }

    fn function(&self, name: &str) -> &[&'a str] {
        let find = |spelling: String| self.functions.get(spelling.as_str());
        find(format!("@{name}")).or_else(|| find(format!("@\"{name}\""))).map_or(&[], Vec::as_slice)
    }

    /// The definition of a function, with its lines trimmed.
    pub fn function_text(&self, name: &str) -> Option<String> {
        Some(self.function(name)).filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n")
    }

    /// The type and the value of a global that never changes, and what follows them.
    pub(crate) fn constant(&self, name: &str) -> Option<&'a str> {
        let definition = self.definition(name)?;
        let kind =
            definition.split(' ').find(|&word| matches!(word, "constant" | "global" | "alias" | "ifunc"))?;
        Some(definition.split_once("constant ").filter(|_| kind == "constant")?.1)
    }

    /// A global that `other` defines in another way, among `roots` and those that their values name.
    pub(crate) fn first_changed<'n>(
        &self,
        other: &Self,
        roots: impl Iterator<Item = &'n str>,
    ) -> Option<&'n str>
    where
        'a: 'n,
    {
        let (mut pending, mut seen): (Vec<&str>, _) = (roots.collect(), HashSet::new());
        while let Some(name) = pending.pop() {
            let Some((ours, theirs)) = self.definition(name).zip(other.definition(name)) else { continue };
            if without_numbered_parts(ours) != without_numbered_parts(theirs) {
                return Some(name);
            }
            if seen.insert(name) {
                pending.extend(names(ours, '@'));
            }
        }
        None
    }
}

/// A definition up to its metadata and attribute groups, which llc renumbers.
fn without_numbered_parts(definition: &str) -> &str {
    let start = definition.rfind('"').unwrap_or(0);
    let ends = [", !", " #"].into_iter().filter_map(|mark| definition[start..].find(mark));
    ends.min().map_or(definition, |end| &definition[..start + end])
}

/// The name that `text` starts with, with its sigil and its quotes.
pub(crate) fn leading_name(text: &str) -> &str {
    let rest = text.get(1..).unwrap_or_default();
    let length = match rest.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map_or(rest.len(), |end| end + 2),
        None => rest
            .find(|letter: char| !letter.is_ascii_alphanumeric() && !"$._-".contains(letter))
            .unwrap_or(rest.len()),
    };
    text.get(..=length).unwrap_or_default()
}

/// The names in `text` that start with `sigil`.
pub(crate) fn names(text: &str, sigil: char) -> impl Iterator<Item = &str> {
    text.match_indices(sigil).map(|(at, _)| leading_name(&text[at..]))
}
