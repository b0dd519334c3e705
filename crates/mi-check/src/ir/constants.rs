//! The bytes of a constant of LLVM IR: numbers, and vectors and arrays of them.

use mi_core::semantics::float::narrow;

/// The most bytes that are worked out.
const LARGEST: usize = 1 << 16;

/// Each type of float, with its width and that of its fraction.
const FLOATS: [(&str, u32, u32); 4] =
    [("half", 16, 10), ("bfloat", 16, 7), ("float", 32, 23), ("double", 64, 52)];

/// The little-endian bytes of the typed value that `text` starts with, such as `<2 x i32> <i32 1, i32 2>`.
/// Those of `undef` and `poison` are missing.
pub fn bytes(mut text: &str) -> Option<Vec<Option<u8>>> {
    typed_value(&mut text, 0)
}

fn typed_value(text: &mut &str, depth: u32) -> Option<Vec<Option<u8>>> {
    let kind = word(&mut &**text);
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
        let bits = float(kind, word).or_else(|| word.parse().ok().map(i128::cast_unsigned))?;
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

/// The bits of a float of the type `kind`.
///
/// LLVM 22 writes a `float` as the `double` with the same value, and 16 bits as they are. LLVM 23 writes any type as a
/// decimal, as its bits, or as a word such as `-inf` or `+nan(0x1)`.
pub fn float(kind: &str, word: &str) -> Option<u128> {
    let &(_, width, fraction) = FLOATS.iter().find(|row| row.0 == kind)?;
    let hexadecimal = |digits: &str| u128::from_str_radix(digits, 16).ok();
    if let Some(digits) = ["f0x", "0xH", "0xR"].iter().find_map(|prefix| word.strip_prefix(prefix)) {
        return hexadecimal(digits);
    }
    let (sign, quiet) = (u128::from(word.starts_with('-')) << (width - 1), 1 << (fraction - 1));
    let infinity = (1 << (width - 1)) - (1 << fraction);
    let (name, payload) = word.strip_suffix(')').and_then(|it| it.split_once("(0x")).unwrap_or((word, "0"));
    match name.get(1..)? {
        "inf" => return Some(sign | infinity),
        "qnan" | "nan" => return Some(sign | infinity | quiet | hexadecimal(payload)?),
        "snan" => return Some(sign | infinity | hexadecimal(payload)?),
        _ => {}
    }
    let double = match word.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => word.parse().ok()?,
    };
    let bits = u128::from(double.to_bits());
    Some(match width {
        64 => bits,
        // A cast need not keep the payload, which LLVM writes at the top of the double's.
        32 if double.is_nan() => bits >> 63 << 31 | bits >> 29 & 0x7fff_ffff,
        32 => (double as f32).to_bits().into(),
        _ => narrow(double, fraction).into(),
    })
}

/// The length of the NaN with a payload that `text` starts with. Its brackets are part of the word.
pub fn nan_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix(['+', '-'])?;
    rest.strip_prefix('s').unwrap_or(rest).strip_prefix("nan(")?;
    Some(text.find(')')? + 1)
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
    let length = nan_length(trimmed).or_else(|| trimmed.find([' ', ',', '>', ']', ')']));
    (word, *text) = trimmed.split_at(length.unwrap_or(trimmed.len()));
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

    /// The second of each pair is what LLVM 23's `opt` prints for the first.
    #[test]
    fn llvm_23_spells_the_same_floats() {
        for [old, new] in [
            ["double 0x7FF0000000000000", "double +inf"],
            ["double 0x7FF8000000000000", "double +qnan"],
            [
                "<2 x double> splat (double 0x7FFFFFFFFFFFFFFF)",
                "<2 x double> splat (double +nan(0x7FFFFFFFFFFFF))",
            ],
            ["float 0x3FB99999A0000000", "float 1.000000e-01"],
            ["float 0x3FE6A09E60000000", "float f0x3F3504F3"],
            ["float 0xFFF0000000000000", "float -inf"],
            ["float 0xFFF8000020000000", "float -nan(0x1)"],
            ["float 0x7FF4000000000000", "float +snan(0x200000)"],
            ["float 0x36A0000000000000", "float 1.401300e-45"],
            ["half 0xH3C00", "half 1.000000e+00"],
            ["half 0xH2E66", "half 9.997550e-02"],
            ["half 0xH0001", "half 5.960460e-08"],
            ["half 0xH8000", "half -0.000000e+00"],
            ["half 0xH7C00", "half +inf"],
            ["half 0xH7E00", "half +qnan"],
            ["bfloat 0xR3F80", "bfloat 1.000000e+00"],
        ] {
            assert!(super::bytes(old).is_some() && super::bytes(old) == super::bytes(new), "{new}");
        }
    }
}
