//! The bytes of a constant of LLVM IR: numbers, and vectors and arrays of them.

/// The most bytes that are worked out.
const LARGEST: usize = 1 << 16;

/// The little-endian bytes of the typed value that `text` starts with, such as `<2 x i32> <i32 1, i32 2>`.
/// Those of `undef` and `poison` are missing.
pub fn bytes(mut text: &str) -> Option<Vec<Option<u8>>> {
    typed_value(&mut text, 0)
}

fn typed_value(text: &mut &str, depth: u32) -> Option<Vec<Option<u8>>> {
    let is_float =
        ["half", "bfloat", "float", "double"].iter().any(|name| text.trim_start().starts_with(name));
    let size = size_of_type(text, depth)?;
    let bytes = if eat(text, "zeroinitializer") {
        vec![Some(0); size]
    } else if eat(text, "undef") || eat(text, "poison") {
        vec![None; size]
    } else if eat(text, "splat (") {
        let element = typed_value(text, depth + 1).filter(|_| eat(text, ")"))?;
        element.into_iter().cycle().take(size).collect()
    } else if eat(text, "c\"") {
        string(text)?.into_iter().map(Some).collect()
    } else if eat(text, "<") || eat(text, "[") {
        let mut bytes = typed_value(text, depth + 1)?;
        while eat(text, ",") {
            bytes.extend(typed_value(text, depth + 1)?);
        }
        (eat(text, ">") || eat(text, "]")).then_some(bytes)?
    } else {
        let word = word(text);
        let bits = if is_float { float(word, size)? } else { word.parse::<i128>().ok()?.cast_unsigned() };
        bits.to_le_bytes().get(..size)?.iter().copied().map(Some).collect()
    };
    (bytes.len() == size).then_some(bytes)
}

fn size_of_type(text: &mut &str, depth: u32) -> Option<usize> {
    if depth < 8 && (eat(text, "<") || eat(text, "[")) {
        let count: usize = word(text).parse().ok().filter(|_| eat(text, "x"))?;
        let size = count.checked_mul(size_of_type(text, depth + 1)?)?;
        return (size <= LARGEST && (eat(text, ">") || eat(text, "]"))).then_some(size);
    }
    match word(text) {
        "i8" => Some(1),
        "i16" | "half" | "bfloat" => Some(2),
        "i32" | "float" => Some(4),
        "i64" | "double" => Some(8),
        "i128" => Some(16),
        _ => None,
    }
}

/// LLVM writes a `float` as the `double` with the same value.
pub fn float(word: &str, size: usize) -> Option<u128> {
    // Since LLVM 23 it can also write the very bits.
    if let Some(digits) = word.strip_prefix("f0x") {
        return u128::from_str_radix(digits, 16).ok();
    }
    if size == 2 {
        return u128::from_str_radix(word.get(3..)?, 16).ok();
    }
    let double = match word.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => word.parse().ok()?,
    };
    if size == 8 {
        Some(double.to_bits().into())
    } else if double.is_nan() {
        // A cast need not keep the payload, which LLVM writes at the top of the double's.
        let bits = u128::from(double.to_bits());
        Some(bits >> 63 << 31 | bits >> 29 & 0x7fff_ffff)
    } else {
        Some((double as f32).to_bits().into())
    }
}

fn string(text: &mut &str) -> Option<Vec<u8>> {
    let content;
    (content, *text) = text.split_once('"')?;
    let (mut bytes, mut rest) = (Vec::new(), content);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let length = if escape.starts_with('\\') { 1 } else { 2 };
        bytes.push(if length == 1 { b'\\' } else { u8::from_str_radix(escape.get(..2)?, 16).ok()? });
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

fn eat(text: &mut &str, start: &str) -> bool {
    text.trim_start().strip_prefix(start).map(|rest| *text = rest).is_some()
}

fn word<'a>(text: &mut &'a str) -> &'a str {
    let trimmed = text.trim_start();
    let word;
    (word, *text) = trimmed.split_at(trimmed.find([' ', ',', '>', ']', ')']).unwrap_or(trimmed.len()));
    word
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_become_bytes() {
        let cases: [(&str, Option<&[u8]>); 8] = [
            ("i16 -2, align 2", Some(&[0xfe, 0xff])),
            ("float 1.000000e+00", Some(&[0, 0, 0x80, 0x3f])),
            ("float 0x3FB99999A0000000", Some(&[0xcd, 0xcc, 0xcc, 0x3d])),
            ("<2 x i16> splat (i16 258)", Some(&[2, 1, 2, 1])),
            ("[2 x [1 x i8]] [[1 x i8] c\"\\0A\", [1 x i8] zeroinitializer]", Some(&[10, 0])),
            ("<2 x i8> <i8 1>", None),
            ("i24 1", None),
            ("ptr @g", None),
        ];
        for (text, expected) in cases {
            assert_eq!(
                super::bytes(text),
                expected.map(|bytes| bytes.iter().copied().map(Some).collect()),
                "{text}"
            );
        }
        assert_eq!(super::bytes("<2 x i8> <i8 1, i8 poison>"), Some(vec![Some(1), None]));
    }
}
