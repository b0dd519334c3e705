//! Symbol names as MIR spells them, so that a pass sees the same payloads here as in `mi-driver`.

use std::borrow::Cow;

use crate::Result;

/// `name` after `sigil`, in quotes and with escapes if it needs them.
pub fn spell(sigil: char, name: &[u8]) -> String {
    let is_bare = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
    let mut text = String::with_capacity(name.len() + 3);
    text.push(sigil);
    if name.iter().all(is_bare) && name.first().is_some_and(|first| !first.is_ascii_digit()) {
        return text + str::from_utf8(name).expect("it is ASCII");
    }
    text.push('"');
    for &byte in name {
        match byte {
            b'\\' => text.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => text.push(byte.into()),
            _ => text.push_str(&format!("\\{byte:02X}")),
        }
    }
    text + "\""
}

/// The name that `text` spells.
pub fn unspell(sigil: char, text: &str) -> Result<Cow<'_, [u8]>> {
    let malformed = || format!("`{text}` is not a symbol such as `{sigil}name`");
    let name = text.strip_prefix(sigil).ok_or_else(malformed)?;
    let Some(mut rest) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return Ok(name.as_bytes().into());
    };
    let mut bytes: Vec<u8> = Vec::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        let hexadecimal = || Some((u8::from_str_radix(escape.get(..2)?, 16).ok()?, &escape[2..]));
        let escaped = escape.strip_prefix('\\').map(|after| (b'\\', after)).or_else(hexadecimal);
        let (byte, after) = escaped.ok_or_else(malformed)?;
        bytes.extend(plain.bytes().chain([byte]));
        rest = after;
    }
    bytes.extend(rest.bytes());
    Ok(bytes.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(b"__mulsi3", "&__mulsi3")]
    #[case(b"", r#"&"""#)]
    #[case(b"1st", r#"&"1st""#)]
    #[case(b"mov $0, \"\\\n\xff", r#"&"mov $0, \22\\\0A\FF""#)]
    fn spells_as_llvm_does(#[case] name: &[u8], #[case] text: &str) {
        assert_eq!(spell('&', name), text);
    }

    #[rstest]
    fn refuses_other_text(#[values("name", "@name", r#"&"\z""#)] text: &str) {
        assert!(unspell('&', text).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn any_name_comes_back(name: Vec<u8>) {
            let text = spell('@', &name);
            prop_assert_eq!(unspell('@', &text).unwrap(), name);
        }
    }
}
