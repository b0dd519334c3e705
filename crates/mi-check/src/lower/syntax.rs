//! The words and the types of LLVM IR, as llc prints it.

use super::{Error, Result};
use crate::ir::{Ir, constants, leading_name};

/// How deep types may nest, and how many scalars a value may have.
const DEEPEST: u32 = 32;
const MOST_SCALARS: u64 = 1024;

/// The floats that have a definition, with their widths.
pub const FLOATS: [(&str, u32); 3] = [("half", 16), ("float", 32), ("double", 64)];

/// What is left of a line.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a str);

impl<'a> Words<'a> {
    /// A name, a number, a keyword or one mark. At the end of the line it is empty.
    pub fn peek(self) -> &'a str {
        let text = self.0.trim_start();
        if text.starts_with(['%', '@', '!']) {
            return leading_name(text);
        }
        let length = match text.strip_prefix('"') {
            Some(quoted) => quoted.find('"').map_or(text.len(), |end| end + 2),
            None => constants::nan_length(text)
                .or_else(|| {
                    text.find(|letter: char| !letter.is_ascii_alphanumeric() && !"._-+#".contains(letter))
                })
                .unwrap_or(text.len()),
        };
        &text[..text.ceil_char_boundary(length.max(1))]
    }

    pub fn take(&mut self) -> &'a str {
        let word = self.peek();
        self.0 = &self.0.trim_start()[word.len()..];
        word
    }

    pub fn eat(&mut self, word: &str) -> bool {
        self.peek() == word && !self.take().is_empty()
    }

    pub fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn number<N: std::str::FromStr>(&mut self) -> Result<N> {
        let number = self.peek().parse().map_err(|_| self.unexpected())?;
        self.take();
        Ok(number)
    }

    pub fn unexpected(self) -> Error {
        format!("`{}` has no definition", self.peek())
    }

    /// The text between the brackets that come next, if any do.
    pub fn bracketed(&mut self) -> &'a str {
        let (start, mut depth) = (self.0, 0);
        while self.peek() == "(" && self.0.len() == start.len() || depth > 0 && !self.peek().is_empty() {
            depth += match self.take() {
                "(" => 1,
                ")" => -1,
                _ => 0,
            };
        }
        start[..start.len() - self.0.len()].trim().trim_start_matches('(').trim_end_matches(')')
    }

    /// The flags and attributes up to the next type or value.
    pub fn attributes(&mut self) -> Attributes<'a> {
        const VALUES: [&str; 18] = [
            "fp128",
            "x86_fp80",
            "bfloat",
            "i256",
            "true",
            "false",
            "null",
            "undef",
            "poison",
            "zeroinitializer",
            "splat",
            "getelementptr",
            "inttoptr",
            "ptrtoint",
            "bitcast",
            "asm",
            "blockaddress",
            "label",
        ];
        let mut list = Vec::new();
        while self.peek().starts_with(|letter: char| letter.is_ascii_lowercase())
            && !VALUES.contains(&self.peek())
            && !self.peek().starts_with("f0x")
            && Type::simple(self.peek()).is_none()
        {
            let name = self.take();
            let argument = if name == "align" && self.peek() != "(" { self.take() } else { self.bracketed() };
            list.push((name, argument));
        }
        Attributes(list)
    }
}

/// Keywords, each with what it has in brackets.
#[derive(Clone, Default)]
pub struct Attributes<'a>(pub Vec<(&'a str, &'a str)>);

impl<'a> Attributes<'a> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|attribute| attribute.0 == name).map(|attribute| attribute.1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

#[derive(Clone, PartialEq)]
pub enum Type {
    Void,
    Integer(u32),
    Float(u32),
    Pointer,
    Vector(u64, Box<Type>),
    Array(u64, Box<Type>),
    Struct { fields: Vec<Type>, is_packed: bool },
}

impl Type {
    fn simple(word: &str) -> Option<Self> {
        Some(match word {
            "void" | "metadata" => Self::Void,
            "ptr" => Self::Pointer,
            _ if let Some(&(_, width)) = FLOATS.iter().find(|float| float.0 == word) => Self::Float(width),
            _ => {
                Self::Integer(word.strip_prefix('i')?.parse().ok().filter(|width| (1..=128).contains(width))?)
            }
        })
    }

    pub fn read(words: &mut Words<'_>, ir: &Ir<'_>) -> Result<Self> {
        Self::read_within(words, ir, DEEPEST)
    }

    fn read_within(words: &mut Words<'_>, ir: &Ir<'_>, depth: u32) -> Result<Self> {
        let (start, depth) = (*words, depth.checked_sub(1).ok_or("a type is nested too deeply")?);
        let is_packed = words.0.trim_start().starts_with("<{") && words.eat("<");
        let parsed = match words.take() {
            "{" => {
                let mut fields = Vec::new();
                while !words.eat("}") {
                    fields.push(Self::read_within(words, ir, depth)?);
                    words.eat(",");
                }
                Self::Struct { fields, is_packed }
            }
            open @ ("<" | "[") => {
                let count = words.number()?;
                words.expect("x")?;
                let element = Box::new(Self::read_within(words, ir, depth)?);
                words.take();
                if open == "<" { Self::Vector(count, element) } else { Self::Array(count, element) }
            }
            name if let Some(body) = ir.definition(name).and_then(|text| text.strip_prefix("type ")) => {
                Self::read_within(&mut Words(body), ir, depth)?
            }
            word => Self::simple(word).ok_or_else(|| start.unexpected())?,
        };
        if is_packed {
            words.expect(">")?;
        }
        // AVR's pointers to code are values like any other. Nothing is loaded or stored through them.
        let space = *words;
        if words.eat("addrspace") && words.bracketed() != "1" {
            return Err(space.unexpected());
        }
        Ok(parsed)
    }

    /// The type of a lane, or else the type itself.
    pub fn lane(&self) -> &Self {
        if let Self::Vector(_, lane) = self { lane } else { self }
    }

    /// The elements of an array or the fields of a struct. Any other type has none.
    pub fn members(&self) -> Vec<&Self> {
        match self {
            Self::Array(count, element) => vec![element; (*count).min(MOST_SCALARS + 1) as usize],
            Self::Struct { fields, .. } => fields.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array(..) | Self::Struct { .. })
    }
}

/// What the data layout of a target comes to.
#[derive(Clone, Copy)]
pub struct Layout {
    pub pointer_bits: u32,
    /// No type is aligned to more bytes than this, but for x86's vectors.
    pub largest_alignment: u64,
}

impl Layout {
    /// The width of a scalar, or of a lane.
    pub fn width(self, kind: &Type) -> u32 {
        match kind.lane() {
            Type::Integer(width) | Type::Float(width) => *width,
            _ => self.pointer_bits,
        }
    }

    /// The widths of the scalars that a value is made of.
    pub fn scalars(self, kind: &Type) -> Result<Vec<u32>> {
        let mut widths = match kind {
            Type::Void | Type::Array(..) | Type::Struct { .. } => Vec::new(),
            Type::Vector(count, _) => vec![self.width(kind); (*count).min(MOST_SCALARS + 1) as usize],
            _ => vec![self.width(kind)],
        };
        for member in kind.members() {
            if widths.len() as u64 <= MOST_SCALARS {
                widths.extend(self.scalars(member)?);
            }
        }
        if widths.len() as u64 > MOST_SCALARS { Err("a value is too large".to_owned()) } else { Ok(widths) }
    }

    pub fn alignment(self, kind: &Type) -> u64 {
        match kind {
            Type::Struct { is_packed: true, .. } => 1,
            Type::Struct { fields, .. } => {
                fields.iter().map(|field| self.alignment(field)).max().unwrap_or(1)
            }
            Type::Array(_, element) => self.alignment(element),
            _ => self.size(kind).clamp(1, self.largest_alignment),
        }
    }

    /// The bytes from one element of an array to the next.
    pub fn size(self, kind: &Type) -> u64 {
        let rounded = |bits: u64| {
            if self.largest_alignment == 1 { bits.div_ceil(8) } else { bits.div_ceil(8).next_power_of_two() }
        };
        match kind {
            Type::Array(count, element) => count.wrapping_mul(self.size(element)),
            Type::Struct { fields, .. } => {
                self.offset(kind, fields.len()).next_multiple_of(self.alignment(kind))
            }
            Type::Vector(count, _) => rounded(count.min(&MOST_SCALARS) * u64::from(self.width(kind))),
            _ => rounded(self.width(kind).into()),
        }
    }

    /// Where a field of a struct starts. The one after the last is its end.
    pub fn offset(self, kind: &Type, index: usize) -> u64 {
        let Type::Struct { fields, is_packed } = kind else { return 0 };
        let aligned = |offset: u64, field: &Type| {
            if *is_packed { offset } else { offset.next_multiple_of(self.alignment(field)) }
        };
        let end = fields
            .iter()
            .take(index)
            .fold(0, |offset, field| aligned(offset, field).wrapping_add(self.size(field)));
        fields.get(index).map_or(end, |field| aligned(end, field))
    }
}
