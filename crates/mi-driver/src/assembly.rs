//! Inline assembly as llc's dumps and later versions spell it, with words where LLVM 22's MIR has numbers.

use std::fmt::Write;

/// What an assembly statement may do, and the kinds of its operands, in the order of their encodings.
const EFFECTS: [&str; 7] =
    ["sideeffect", "alignstack", "inteldialect", "mayload", "maystore", "isconvergent", "unwind"];
const KINDS: [&str; 6] = ["reguse", "regdef", "regdef-ec", "clobber", "imm", "mem"];

/// If `line` is an assembly statement: the same with numbers for its effects and for its groups of operands.
pub fn numbered(line: &str) -> Option<String> {
    let start = line.find("INLINEASM").filter(|&start| !line[..start].contains(['@', '%', '&']))?;
    let text = start + line[start..].find('&')? + 1;
    let length = line[text..]
        .strip_prefix('"')
        .map_or_else(|| line[text..].find(' '), |quoted| Some(quoted.find('"')? + 2))?;
    let (front, rest) = line.split_at(text + length);
    let (rest, memory) = rest.split_at(rest.find(" :: ").unwrap_or(rest.len()));
    let mut items = rest.split(", ");
    let effects = items.next()?;
    let effects: u32 = (0..)
        .zip(EFFECTS)
        .filter(|(_, name)| effects.contains(&format!("[{name}]")))
        .map(|(bit, _)| 1 << bit)
        .sum();
    let items: Vec<&str> =
        items.filter(|item| !item.starts_with(['!', '<']) && !item.starts_with("debug-")).collect();
    let mut out = format!("{front}, {effects}");
    for group in items.chunk_by(|_, next| !next.contains(":[")) {
        let description = group[0].split_once(":[")?.1.trim_end_matches(']');
        let kind = KINDS.iter().position(|&kind| description.split([':', ' ']).next() == Some(kind))? + 1;
        let output = description
            .split_once("tiedto:$")
            .and_then(|(_, number)| number.split(' ').next()?.parse::<usize>().ok());
        // Registers that passes have added come last, and belong to no group.
        let count = 1 + group.iter().skip(2).take_while(|item| !item.starts_with("implicit")).count();
        _ = write!(out, ", {}", kind | count << 3 | output.map_or(0, |output| 1 << 31 | output << 16));
        out.extend(group[1..].iter().map(|item| format!(", {item}")));
    }
    Some(out + memory)
}

/// The same for a statement as LLVM 23 writes it in MIR, with words and no brackets.
pub fn numbered_from_words(line: &str) -> Option<String> {
    let text = line.find("INLINEASM")?;
    let text = text + line[text..].find('&')? + 1;
    let length = line[text..]
        .strip_prefix('"')
        .map_or_else(|| line[text..].find(','), |quoted| Some(quoted.find('"')? + 2))?;
    let (front, rest) = line.split_at(text + length);
    let (effects, operands) = rest.strip_prefix(", ")?.split_once(", ").unwrap_or((&rest[2..], ""));
    if effects.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let marked = |item: &str| {
        if KINDS.contains(&item.split([':', ' ']).next().unwrap_or(item)) {
            format!(", $0:[{item}]")
        } else {
            format!(", {item}")
        }
    };
    let effects: String = effects.split(' ').map(|effect| format!(" [{effect}]")).collect();
    numbered(&format!(
        "{front}{effects}{}",
        operands.split(", ").filter(|item| !item.is_empty()).map(marked).collect::<String>()
    ))
}
