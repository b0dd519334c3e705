//! The IR that stands in for a missing IR section, so that the output names its target and llc can read it.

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
        let is_plain =
            name.bytes().all(crate::text::spelling::is_name_byte) && !name.as_bytes()[0].is_ascii_digit();
        let name = if is_plain { (*name).to_owned() } else { quoted(name) };
        text += &format!("  \n  define void @{name}() {group}{{\n  entry:\n    unreachable\n  }}\n");
    }
    if !attributes.is_empty() {
        text += &format!("  \n  attributes #0 = {{ {attributes}}}\n");
    }
    text
}
