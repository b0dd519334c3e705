//! The little that machine passes need from the LLVM IR: the triple and each function's attributes.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::HashMap;
use memchr::memmem;

use super::scan::position_of_any;
use crate::text::spelling::is_name_byte;

/// An index of the IR section. Its slices are of the file, so they tell where they stand.
pub struct IrSection<'a> {
    pub lines: &'a str,
    /// The indentation of the lines, unless they can be printed as they are.
    indent_to_fix: Option<usize>,
    pub triple: Option<&'a str>,
    /// The definitions, and the groups after the last of them. That is all that most files need.
    usual: Index<'a>,
    /// The declarations and all groups, found on the first question.
    others: OnceLock<Index<'a>>,
}

#[derive(Default)]
struct Index<'a> {
    /// The text of each function from its `define` on, and the offset in it after its name.
    functions: HashMap<Cow<'a, str>, (&'a str, usize)>,
    groups: HashMap<&'a str, &'a str>,
}

impl<'a> Index<'a> {
    /// Adds the functions whose lines start with `keyword`.
    fn add_functions(&mut self, lines: &'a str, keyword: &'static str) {
        for rest in lines_with(lines, keyword) {
            let Some(at) = rest.find('@') else { return };
            let name = tokens(&rest[at + 1..]).next().unwrap_or_default();
            self.functions.insert(unescape(name), (rest, at + 1 + name.len()));
        }
    }

    fn add_groups(&mut self, lines: &'a str) {
        for rest in lines_with(lines, "attributes") {
            let mut words = tokens(rest);
            if let (Some(group), Some(open)) = (words.nth(1), words.find(|&word| word == "{")) {
                self.groups.insert(group, &rest[offset_in(rest, open) + 1..]);
            }
        }
    }
}

/// What a function's definition says about how it is compiled: its calling convention and attributes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Signature<'a> {
    convention: &'a str,
    attributes: &'a str,
}

impl<'a> IrSection<'a> {
    /// Indexes the document that has its `|` at the start of `range`.
    pub fn new(text: &'a str, range: Range<usize>) -> Self {
        let lines = text[range].split_once('\n').map_or("", |(_, lines)| lines);
        let indent_of = |line: &str| line.len() - line.trim_ascii_start().len();
        let indent = lines.lines().find(|line| is_content(line.trim_ascii_start())).map_or(2, indent_of);
        let indent_to_fix = (indent != 2 || !is_tidy(lines)).then_some(indent);
        let mut usual = Index::default();
        usual.add_functions(lines, "define");
        let offsets = usual.functions.values().map(|(text, _)| offset_in(lines, text));
        let (first, last) = (offsets.clone().min().unwrap_or(0), offsets.max().unwrap_or(0));
        usual.add_groups(&lines[last..]);
        // LLVM wants the triple before all functions, so the rest is only searched if it is not there.
        let triple = last_triple(&lines[..first]).or_else(|| last_triple(&lines[first..]));
        Self { lines, indent_to_fix, triple, usual, others: OnceLock::new() }
    }

    fn others(&self) -> &Index<'a> {
        self.others.get_or_init(|| {
            let mut others = Index::default();
            others.add_functions(self.lines, "declare");
            others.add_groups(self.lines);
            others
        })
    }

    fn function(&self, name: &str) -> Option<(&'a str, usize)> {
        self.usual.functions.get(name).or_else(|| self.others().functions.get(name)).copied()
    }

    /// What the group that `word` names holds, up to the end of the section.
    fn group(&self, word: &str) -> Option<&'a str> {
        let word = Some(word).filter(|word| word.starts_with('#'))?;
        self.usual.groups.get(word).or_else(|| self.others().groups.get(word)).copied()
    }

    pub fn function_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> =
            self.usual.functions.keys().chain(self.others().functions.keys()).map(|name| &**name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The text of a function from its `define` up to its name.
    pub fn head(&self, function: &str) -> Option<&'a str> {
        let (text, name_end) = self.function(function)?;
        text[..name_end].split('@').next()
    }

    pub fn signature(&self, function: &str) -> Option<Signature<'a>> {
        let (text, name_end) = self.function(function)?;
        let is_convention =
            |word: &&str| (word.ends_with("cc") || word.ends_with("_pcs")) && !word.starts_with('@');
        let convention = tokens(&text[..name_end]).take_while(|&word| word != "@").find(is_convention);
        let rest = after_parameters(&text[name_end..]);
        let rest = if text.starts_with("declare") { rest.lines().next().unwrap_or_default() } else { rest };
        let end =
            tokens(rest).find(|&word| matches!(word, "{" | "!" | "personality" | "prefix" | "prologue"));
        let attributes = &rest[..end.map_or(rest.len(), |end| offset_in(rest, end))];
        Some(Signature { convention: convention.unwrap_or_default(), attributes })
    }

    /// Each attribute's name and value, with groups spelt out. The value of `name(a,b)` is `a,b`.
    pub fn attribute_pairs(&self, signature: Signature<'a>) -> Vec<(&'a str, &'a str)> {
        let mut pairs = Vec::new();
        self.add_attributes(signature.convention, &mut pairs, true);
        self.add_attributes(signature.attributes, &mut pairs, true);
        pairs
    }

    fn add_attributes(&self, text: &'a str, pairs: &mut Vec<(&'a str, &'a str)>, has_groups: bool) {
        let (mut words, mut depth, mut start) =
            (tokens(text).take_while(|&word| word != "}").peekable(), 0, 0);
        while let Some(word) = words.next() {
            depth += i32::from(word == "(") - i32::from(word == ")");
            match (word, depth) {
                ("(", 1) => start = offset_in(text, word) + 1,
                (")", 0) if let Some((_, value)) = pairs.last_mut() => {
                    *value = &text[start..offset_in(text, word)]
                }
                (_, 0) if let Some(group) = self.group(word).filter(|_| has_groups) => {
                    self.add_attributes(group, pairs, false);
                }
                (_, 0) => {
                    let value = words.next_if_eq(&"=").and_then(|_| words.next()).unwrap_or_default();
                    pairs.push((word.trim_matches('"'), value.trim_matches('"')));
                }
                _ => {}
            }
        }
    }

    /// The section's lines, indented as llc indents them.
    pub fn printed_lines(&self) -> Cow<'a, str> {
        let Some(indent) = self.indent_to_fix else { return self.lines.into() };
        let mut text = String::new();
        for line in self.lines.lines().map(|line| line.trim_end_matches('\r')) {
            let depth = line.len() - line.trim_ascii_start().len();
            match &line[depth.min(indent)..] {
                comment if depth < indent.max(1) && comment.starts_with('#') => {}
                "" if depth == 0 => text.push('\n'),
                content => writeln!(text, "  {content}").expect("strings grow"),
            }
        }
        text.truncate(text.trim_end_matches('\n').len());
        (text + "\n").into()
    }
}

/// What follows the list in parentheses that `text` starts with.
fn after_parameters(mut text: &str) -> &str {
    let mut depth: usize = 0;
    loop {
        text = &text[position_of_any(text.as_bytes(), [b'(', b')', b'"', b';'])..];
        let Some(token) = tokens(text).next() else { return "" };
        depth = (depth + usize::from(token == "(")).saturating_sub(usize::from(token == ")"));
        text = &text[offset_in(text, token) + token.len()..];
        if depth == 0 && token == ")" {
            return text;
        }
    }
}

/// The text from each line on whose first word is `keyword`.
fn lines_with<'a>(lines: &'a str, keyword: &'static str) -> impl Iterator<Item = &'a str> {
    memmem::find_iter(lines.as_bytes(), keyword).filter_map(|at| {
        let before = lines[..at].bytes().rev().find(|&byte| byte == b'\n' || !byte.is_ascii_whitespace());
        let after = lines.as_bytes().get(at + keyword.len());
        (before.is_none_or(|byte| byte == b'\n') && after.is_none_or(u8::is_ascii_whitespace))
            .then(|| &lines[at..])
    })
}

fn last_triple(lines: &str) -> Option<&str> {
    let lines = lines_with(lines, "target").filter_map(|rest| rest.lines().next());
    let line = lines.filter(|line| tokens(line).nth(1) == Some("triple")).last()?;
    line.split('"').nth(1).filter(|triple| !triple.is_empty())
}

/// The name of the function whose definition starts on `line`.
pub fn defined_name(line: &str) -> Option<Cow<'_, str>> {
    let (_, rest) = line.trim_ascii_start().strip_prefix("define")?.split_once('@')?;
    tokens(rest).next().map(unescape)
}

/// Whether each line is empty or indented, and ends with a bare LF. The last one is not empty.
fn is_tidy(lines: &str) -> bool {
    let is_flaw = |((first, second), third): ((u8, u8), u8)| {
        (first == b'\n') & (second != b'\n') & ((second != b' ') | (third != b' '))
    };
    let from = |start: usize| lines.as_bytes().get(start..).unwrap_or_default().iter().copied();
    // Without an early exit, the compiler uses vector instructions.
    let has_flaw = from(0).zip(from(1)).zip(from(2)).fold(false, |found, bytes| found | is_flaw(bytes))
        || memchr::memchr_iter(b'\r', lines.as_bytes()).any(|at| lines[at..].starts_with("\r\n"));
    let starts_well = lines.starts_with("  ") || lines.starts_with('\n');
    !has_flaw && starts_well && lines.ends_with('\n') && !lines.ends_with("\n\n")
}

fn is_content(line: &str) -> bool {
    !line.is_empty() && !line.starts_with('#')
}

/// Where the slice `part` of `whole` starts.
pub fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// Names, strings with their quotes, and single other characters.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        while text.starts_with(';') {
            text = text.split_once('\n')?.1.trim_ascii_start();
        }
        let length = match text.chars().next()? {
            '"' => text[1..].find('"').map_or(text.len(), |inner| inner + 2),
            first if first == '#' || first.is_ascii() && is_name_byte(first as u8) => {
                1 + text.bytes().skip(1).take_while(|&byte| is_name_byte(byte)).count()
            }
            other => other.len_utf8(),
        };
        let (token, rest) = text.split_at(length);
        text = rest;
        Some(token)
    })
}

/// A name without its quotes and its `\XX` escapes.
fn unescape(name: &str) -> Cow<'_, str> {
    let mut rest = name.trim_matches('"').as_bytes();
    if !rest.contains(&b'\\') {
        return name.trim_matches('"').into();
    }
    let mut bytes = Vec::new();
    while let Some(&first) = rest.first() {
        let escaped =
            rest.get(1..3).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let (byte, length) = match escaped {
            Some(byte) if first == b'\\' => (byte, 3),
            _ => (first, 1 + usize::from(rest.starts_with(br"\\"))),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}
