//! Turns a function of llc's dump into a document of MIR.
//!
//! The two spell nearly all instructions alike. Debug information and unwinding directives are left out.

use std::collections::HashMap;
use std::fmt::Write;

use mi_core::desc::{RegSet, Tables};
use mi_core::text::Source;

use super::dump::Snapshot;
use crate::{assembly, versions};

/// The keys of `frameInfo` that hold from the start, and those that `prologepilog` sets.
const EARLY_KEYS: [&str; 2] = ["isFrameAddressTaken", "localFrameSize"];
const LATE_KEYS: [&str; 4] = ["stackSize", "hasCalls", "maxCallFrameSize", "isCalleeSavedInfoValid"];

pub struct Translator<'a> {
    tables: &'static Tables,
    /// The major version of the LLVM that has printed the dump.
    version: u32,
    /// The header that each function has once its frame is laid out, with its name as YAML.
    headers: HashMap<String, &'a str>,
    /// The operand for each list of preserved registers.
    masks: HashMap<&'a str, String>,
}

impl<'a> Translator<'a> {
    /// `source` has been opened on `mir`.
    pub fn new(source: &Source<'_>, mir: &'a str, version: u32) -> Self {
        let header = |index: usize| {
            let document = &mir[source.span(index)];
            Some((
                source.function_name(index)?,
                document.split_once("\nbody:").map_or(document, |(header, _)| header),
            ))
        };
        let headers = (0..source.function_count()).filter_map(header).collect();
        Self { tables: source.target().tables(), version, headers, masks: HashMap::new() }
    }

    pub fn write(&mut self, snapshot: &Snapshot<'a>, out: &mut String) {
        let header = self.headers.get(snapshot.function).copied().unwrap_or_default();
        let (front, body) = snapshot.text.split_at(snapshot.text.find("\nbb.").unwrap_or(0));
        let name = header
            .lines()
            .next()
            .map_or_else(|| format!("name: '{}'", snapshot.function.replace('\'', "''")), str::to_owned);
        let tracks_liveness =
            front.lines().next().is_some_and(|properties| properties.contains("TracksLiveness"));
        // An older version's key has the reader add the implicit operands that it lacked.
        let old_key = if self.version < versions::NATIVE { "hasEHCatchret: false\n" } else { "" };
        // The last two keys tell a reader that llc has written the document.
        _ = write!(
            out,
            "---\n{name}\n{old_key}tracksRegLiveness: {tracks_liveness}\nhasWinCFI: false\nhasEHFunclets: false\nframeInfo: {{ "
        );
        let keys = EARLY_KEYS.iter().chain(LATE_KEYS.iter().filter(|_| snapshot.is_laid_out));
        let frame = section(header, "frameInfo");
        out.push_str(
            &keys
                .filter_map(|key| Some(format!("{key}: {}", field(frame, key)?)))
                .collect::<Vec<_>>()
                .join(", "),
        );
        out.push_str(" }\n");
        write_objects(snapshot, front, header, out);
        write_constants(front, header, out);
        write_jump_tables(front, out);
        out.push_str("body: |\n");
        self.write_body(body, out);
        out.push_str("...\n");
    }

    fn write_body(&mut self, body: &'a str, out: &mut String) {
        // Arm's constant islands give each copy of a constant a number of its own.
        let copies: HashMap<&str, &str> = body
            .split("CONSTPOOL_ENTRY ")
            .skip(1)
            .filter_map(|rest| {
                let (copy, rest) = rest.split_once(", %const.")?;
                Some((copy, rest.split(',').next()?))
            })
            .collect();
        let mut lines = body.lines().map(without_comment).filter(|line| !line.is_empty()).peekable();
        while let Some(line) = lines.next() {
            if line.starts_with("bb.") {
                let has_successors = lines.peek().is_some_and(|next| next.starts_with("successors:"));
                _ = writeln!(out, "  {line}{}", if has_successors { "" } else { "\n    successors:" });
                continue;
            }
            if line.starts_with("DBG_") || line.contains("CFI_INSTRUCTION ") {
                continue;
            }
            let mut line = versions::respell(self.tables, self.version, self.with_mask(line));
            if let Some(start) = line.rfind(" debug-location ") {
                let end = [" :: ", " {"]
                    .iter()
                    .find_map(|mark| line[start..].find(mark))
                    .map_or(line.len(), |end| start + end);
                line.replace_range(start - usize::from(line[..start].ends_with(','))..end, "");
            }
            if let Some((front, rest)) =
                line.split_once("%const.").filter(|_| !copies.is_empty() && !line.contains("CONSTPOOL_ENTRY"))
            {
                let (number, back) =
                    rest.split_at(rest.find(|digit: char| !digit.is_ascii_digit()).unwrap_or(rest.len()));
                line = format!("{front}%const.{}{back}", copies.get(number).unwrap_or(&number));
            }
            _ = writeln!(out, "    {}", assembly::numbered(&line).unwrap_or(line));
        }
    }

    fn with_mask(&mut self, line: &'a str) -> String {
        let parts =
            line.split_once("<regmask").and_then(|(front, rest)| Some((front, rest.split_once('>')?)));
        let Some((front, (list, back))) = parts else { return line.to_owned() };
        let mask = self.masks.entry(list).or_insert_with(|| {
            let names = || list.split_ascii_whitespace();
            // An older version does not list the parts of registers that later ones have named.
            let listed = names().filter_map(|name| self.tables.find_register(name.strip_prefix('$')?));
            let preserved: RegSet =
                listed.flat_map(|reg| self.tables.sub_registers(reg).chain([reg])).collect();
            let spelt = || {
                preserved.iter().map(|reg| format!("${}", self.tables.register_name(reg))).collect::<Vec<_>>()
            };
            let custom = || format!("CustomRegMask({})", spelt().join(","));
            self.tables.name_of_mask(&preserved).map_or_else(custom, str::to_owned)
        });
        [front, mask, back].concat()
    }
}

fn without_comment(line: &str) -> &str {
    let mut is_quoted = false;
    let end = line.bytes().position(|byte| {
        is_quoted ^= byte == b'"';
        byte == b';' && !is_quoted
    });
    line[..end.unwrap_or(line.len())].trim()
}

/// The indented lines under a key of a header.
fn section<'t>(header: &'t str, key: &str) -> &'t str {
    let rest = header.split_once(&format!("\n{key}:")).map_or("", |(_, rest)| rest);
    let end = rest.match_indices('\n').find(|&(at, _)| !rest[at + 1..].starts_with(' '));
    &rest[..end.map_or(rest.len(), |(at, _)| at)]
}

/// The plain value of `key` in a map.
fn field<'t>(map: &'t str, key: &str) -> Option<&'t str> {
    map.split_once(&format!(" {key}:"))?.1.trim_start().split([',', ' ', '\n']).next()
}

/// The entries of a list of a header, by their ids.
fn entries<'t>(header: &'t str, key: &str) -> HashMap<usize, &'t str> {
    let listed = section(header, key).split("\n  -");
    listed.filter_map(|entry| Some((field(entry, "id")?.parse().ok()?, entry))).collect()
}

fn write_objects(snapshot: &Snapshot<'_>, front: &str, header: &str, out: &mut String) {
    let objects = front.lines().filter_map(|line| {
        let (index, facts) = line.strip_prefix("  fi#")?.split_once(':')?;
        Some((index.parse::<isize>().ok()?, facts))
    });
    let fixed_now = objects.clone().filter(|&(index, _)| index < 0).count();
    for (key, is_fixed) in [("fixedStack", true), ("stack", false)] {
        let (last, mut list) = (entries(header, key), String::new());
        for (index, facts) in
            objects.clone().filter(|&(index, facts)| (index < 0) == is_fixed && !facts.contains("dead"))
        {
            // Fixed objects are counted from the newest.
            let [id, last_id] = [fixed_now, snapshot.fixed_objects]
                .map(|count| if is_fixed { count.wrapping_add_signed(index) } else { index as usize });
            let (entry, stated) = (last.get(&last_id).copied().unwrap_or_default(), |key: &str| {
                facts.split_once(key)?.1.split(',').next()
            });
            let kind = match field(entry, "type") {
                _ if facts.contains("variable sized") => "variable-sized",
                Some(kind) => kind,
                None if !is_fixed && id >= snapshot.variables => "spill-slot",
                None => "default",
            };
            _ = write!(
                list,
                "\n  - {{ id: {id}, type: {kind}, size: {}, alignment: {}",
                stated("size=").unwrap_or("0"),
                stated("align=").unwrap_or("1")
            );
            let kept = [
                ("offset", is_fixed || snapshot.is_laid_out),
                ("local-offset", snapshot.has_local_block),
                ("isImmutable", true),
                ("stack-id", true),
                ("callee-saved-register", snapshot.is_laid_out),
            ];
            list.extend(
                kept.iter()
                    .filter(|it| it.1)
                    .filter_map(|(key, _)| Some(format!(", {key}: {}", field(entry, key)?))),
            );
            list += " }";
        }
        if !list.is_empty() {
            _ = writeln!(out, "{key}:{list}");
        }
    }
}

/// The dump does not give the type of a constant, so where MIR has the entry, that is taken.
fn write_constants(front: &str, header: &str, out: &mut String) {
    let last = entries(header, "constants");
    for (id, value) in front
        .lines()
        .filter_map(|line| line.strip_prefix("  cp#")?.split_once(": "))
        .map(|(_, value)| value)
        .enumerate()
    {
        out.push_str(if id == 0 { "constants:\n" } else { "" });
        _ = match last.get(&id) {
            Some(entry) => writeln!(out, "  -{entry}"),
            None => {
                writeln!(out, "  - {{ id: {id}, value: '{}' }}", typed_constant(value).replace('\'', "''"))
            }
        };
    }
}

/// A constant that a late pass has made, with the type that its elements and its natural alignment imply.
fn typed_constant(entry: &str) -> String {
    let typed = entry.rsplit_once(", align=").and_then(|(value, bytes)| {
        let bits = 8 * bytes.parse::<usize>().ok()?;
        let Some(elements) = value.strip_prefix('<').or(value.strip_prefix("splat (")) else {
            let name = match (
                value.contains(['.', 'x']) || value.ends_with("inf") || value.ends_with("nan"),
                bits,
            ) {
                (true, 32) => "float".to_owned(),
                (true, 64) => "double".to_owned(),
                _ => format!("i{bits}"),
            };
            return Some(format!("{name} {value}"));
        };
        let element = elements.split(' ').next()?;
        let width = match element {
            "half" => 16,
            "float" => 32,
            "double" => 64,
            _ => element.strip_prefix('i')?.parse().ok()?,
        };
        let count = if value.starts_with('<') { value.split(',').count() } else { bits.checked_div(width)? };
        Some(format!("<{count} x {element}> {value}"))
    });
    typed.unwrap_or_else(|| entry.to_owned())
}

fn write_jump_tables(front: &str, out: &mut String) {
    for (id, (_, blocks)) in
        front.lines().filter_map(|line| line.strip_prefix("%jump-table.")?.split_once(':')).enumerate()
    {
        out.push_str(if id == 0 { "jumpTable:\n  kind: block-address\n  entries:\n" } else { "" });
        let blocks: Vec<String> = blocks.split_ascii_whitespace().map(|block| format!("'{block}'")).collect();
        _ = writeln!(out, "    - {{ id: {id}, blocks: [ {} ] }}", blocks.join(", "));
    }
}
