//! The IR that stands in for a missing IR section, so that the output names its target and llc can read it.

use crate::ir::Function;

/// `text` in quotes, with LLVM's escapes.
fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// The indented lines of a module with an empty function for each of `names`.
pub fn stub_module(triple: &str, cpu: &str, features: &str, names: &[&str]) -> String {
    let settings = [("target-cpu", cpu), ("target-features", features)]
        .into_iter()
        .filter(|(_, value)| !value.is_empty());
    let attributes: String = settings.map(|(key, value)| format!("\"{key}\"={} ", quoted(value))).collect();
    let group = if attributes.is_empty() { "" } else { "#0 " };
    let mut text = format!("  target triple = {}\n", quoted(triple));
    for name in names.iter().filter(|name| !name.is_empty()) {
        text += &format!("  \n{}", definition("", name, group));
    }
    if !attributes.is_empty() {
        text += &format!("  \n  attributes #0 = {{ {attributes}}}\n");
    }
    text
}

/// The definition of a function that a pass added. An attribute without a value is one of LLVM's keywords.
pub fn local_stub(function: &Function) -> String {
    let spell = |(key, value): (&str, &str)| match value {
        "" => format!("{key} "),
        _ => format!("{}={} ", quoted(key), quoted(value)),
    };
    definition("internal ", &function.name, &function.attributes.iter().map(spell).collect::<String>())
}

fn definition(linkage: &str, name: &str, attributes: &str) -> String {
    let is_plain = name.bytes().all(crate::text::spelling::is_name_byte)
        && !name.starts_with(|first: char| first.is_ascii_digit());
    let name = if is_plain { name.to_owned() } else { quoted(name) };
    format!("  define {linkage}void @{name}() {attributes}{{\n  entry:\n    unreachable\n  }}\n")
}
