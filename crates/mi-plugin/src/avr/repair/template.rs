//! The text of an assembly statement, as LLVM IR has it.

/// A mention of an operand: `$1`, or `${1:A}` with a modifier.
pub struct Mention<'t> {
    pub operand: usize,
    pub modifier: Option<char>,
    /// The text before it, from the start of its instruction.
    pub before: &'t str,
}

impl Mention<'_> {
    /// The same mention of another operand.
    pub fn of(&self, operand: usize) -> String {
        self.modifier.map_or(format!("${{{operand}}}"), |modifier| format!("${{{operand}:{modifier}}}"))
    }

    /// Which byte `A` to `H` select. Any other mention is of the first.
    pub fn byte(&self) -> u32 {
        self.modifier
            .filter(|letter| ('A'..='H').contains(letter))
            .map_or(0, |letter| letter as u32 - 'A' as u32)
    }

    pub fn mnemonic(&self) -> String {
        self.before
            .split_whitespace()
            .find(|word| !word.ends_with(':'))
            .unwrap_or_default()
            .to_ascii_lowercase()
    }
}

/// Replaces each mention in `template` by what `replace` gives for it.
pub fn rewrite(template: &str, mut replace: impl FnMut(&Mention<'_>) -> String) -> String {
    let (mut text, mut at, mut line) = (String::new(), 0, 0);
    while let Some(found) = template[at..].find(['$', '\n']).map(|found| at + found) {
        text += &template[at..found];
        let rest = &template[found + 1..];
        let (inside, length) = match rest.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
            Some((inside, _)) => (inside, inside.len() + 2),
            None => rest
                .find(|letter: char| !letter.is_ascii_digit())
                .map_or((rest, rest.len()), |end| (&rest[..end], end)),
        };
        let (number, modifier) = inside.split_once(':').unwrap_or((inside, ""));
        if let (true, Ok(operand)) = (template[found..].starts_with('$'), number.parse()) {
            text += &replace(&Mention {
                operand,
                modifier: modifier.chars().next(),
                before: &template[line..found],
            });
            at = found + 1 + length;
        } else {
            // `$$` is a dollar, which ends an instruction as a new line does.
            at = found + if template[found..].starts_with("$$") { 2 } else { 1 };
            (line, text) = (at, text + &template[found..at]);
        }
    }
    text + &template[at..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_mentions() {
        let show = |mention: &Mention<'_>| {
            format!("<{} {} {}>", mention.mnemonic(), mention.operand, mention.byte())
        };
        assert_eq!(
            rewrite("1: LDD $0,${12:C} $$ st X, $1\nout $3 ${:uid}", show),
            "1: LDD <ldd 0 0>,<ldd 12 2> $$ st X, <st 1 0>\nout <out 3 0> ${:uid}"
        );
    }
}
