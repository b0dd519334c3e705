//! A MIR file for one function, with no more of the IR than that needs.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex_lite::Regex;

/// A global, a metadata node, an attribute group, a comdat or a type.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[@%$]"[^"]*"|[@%$][\w$.-]+|[!#]\d+"#).expect("it is well formed"));

/// `document`, after the part of `ir` that it and `function` name. Other functions are only declared.
pub fn file(ir: &str, function: &str, document: &str) -> String {
    let lines: Vec<&str> = ir.lines().map(str::trim_end).collect();
    let mut items: Vec<(&str, String)> = Vec::new();
    let mut rest = lines.as_slice();
    while let Some(line) = rest.split_off_first().map(|line| line.trim_start()) {
        let is_function = line.starts_with("define ") || line.starts_with("declare ");
        let name = NAME
            .find_iter(line)
            .map(|it| it.as_str())
            .find(|name| !is_function || name.starts_with('@'))
            .unwrap_or_default();
        if line.starts_with("define ") && !line.ends_with('}') {
            let length =
                rest.iter().position(|line| line.trim_start() == "}").map_or(rest.len(), |end| end + 1);
            let body = rest.split_off(..length).unwrap_or_default();
            let is_own = name.trim_start_matches('@').trim_matches('"') == function;
            items.push((
                name,
                if is_own { format!("{line}\n{}", body.join("\n")) } else { declaration(line) },
            ));
        } else if line.starts_with("target ") {
            items.push(("", line.to_owned()));
        } else if !name.is_empty()
            && (is_function || line.starts_with(name) || line.starts_with("attributes "))
        {
            items.push((name, line.to_owned()));
        }
    }
    let places: HashMap<&str, usize> = items.iter().map(|(name, _)| *name).zip(0..).collect();
    let spellings = format!("@{function} @\"{function}\"");
    let mut pending = vec![spellings.as_str(), document];
    let mut kept: BTreeSet<usize> = (0..items.len()).filter(|&at| items[at].0.is_empty()).collect();
    while let Some(text) = pending.pop() {
        let named = NAME.find_iter(text).filter_map(|name| places.get(name.as_str()));
        pending.extend(named.filter(|&&at| kept.insert(at)).map(|&at| items[at].1.as_str()));
    }
    let section: String = kept.into_iter().map(|at| format!("  {}\n", items[at].1)).collect();
    if section.is_empty() { document.to_owned() } else { format!("--- |\n{section}...\n{document}") }
}

/// The declaration of the function whose definition starts with `head`.
fn declaration(head: &str) -> String {
    let ends = [" personality ", " comdat", " section ", " !", " {"]
        .iter()
        .filter_map(|word| head[head.find('@')?..].find(word));
    let end = ends.min().map_or(head.len(), |end| head.find('@').unwrap_or(0) + end);
    let is_linkage = |word: &str| {
        matches!(word, "internal" | "private") || word.starts_with("linkonce") || word.starts_with("weak")
    };
    let words = head[..end].split(' ').skip(1).skip_while(|word| is_linkage(word));
    ["declare"].into_iter().chain(words).collect::<Vec<_>>().join(" ")
}
