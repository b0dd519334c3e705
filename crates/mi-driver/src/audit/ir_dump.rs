//! Cuts what `llc -print-after-all` prints before instruction selection into the forms of each function.

use std::collections::{BTreeSet, HashMap};

const TITLE: &str = "*** IR Dump ";

/// What one pass on IR did to one function.
pub struct IrChange<'a> {
    pub function: &'a str,
    pub pass: &'a str,
    /// How many passes ran on the function before this one.
    pub position: usize,
    /// Its definition before and after.
    pub texts: [&'a str; 2],
}

#[derive(Default)]
pub struct IrDump<'a> {
    pub changes: Vec<IrChange<'a>>,
    pub passes: BTreeSet<&'a str>,
}

/// A pass on loops prints only the loop. Its changes show with the next pass on the function, and take its name.
pub fn read(text: &str) -> IrDump<'_> {
    let (mut dump, mut latest, mut loop_pass) = (IrDump::default(), HashMap::new(), None);
    for section in text.split(TITLE).skip(1) {
        let Some((title, body)) = section.split_once('\n') else { continue };
        let Some((_, pass)) = title.trim_end_matches([' ', '*', ':']).trim_end_matches(')').rsplit_once('(')
        else {
            continue;
        };
        if body.starts_with("# Machine code") {
            continue;
        }
        dump.passes.insert(pass);
        if body.trim_start().starts_with("; Preheader:") || body.trim_start().starts_with("; Loop:") {
            // Of those that run together, this is the one that makes the changes.
            loop_pass = loop_pass.filter(|&earlier| earlier == "loop-reduce").or(Some(pass));
            continue;
        }
        let pass = loop_pass.take().unwrap_or(pass);
        for (function, definition) in definitions(body) {
            let (earlier, position) = latest.entry(function).or_insert((definition, 0));
            *position += 1;
            if !lines(earlier).eq(lines(definition)) {
                dump.changes.push(IrChange {
                    function,
                    pass,
                    position: *position,
                    texts: [earlier, definition],
                });
            }
            *earlier = definition;
        }
    }
    dump
}

/// The functions that `text` defines, with their names.
fn definitions(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices("define ").filter(|&(at, _)| at == 0 || text[..at].ends_with('\n')).filter_map(
        |(at, _)| {
            let definition = &text[at..at + text[at..].find("\n}")? + 2];
            let name = definition.split_once('@')?.1;
            let name = name
                .strip_prefix('"')
                .map_or_else(|| name.split('(').next(), |quoted| quoted.split('"').next())?;
            Some((name, definition))
        },
    )
}

/// The lines of a definition, without what is numbered otherwise in a dump of the whole module.
fn lines(definition: &str) -> impl Iterator<Item = &str> {
    let code = definition.lines().filter(|line| !line.trim_start().starts_with("#dbg"));
    code.map(|line| {
        [", !", " #", " !"].iter().fold(line, |line, mark| line.split(mark).next().unwrap_or(line))
    })
}
