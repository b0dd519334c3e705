//! The objects that the pointers of an IR function may point into.

use hashbrown::{HashMap, HashSet};

use super::{Ir, names};

/// Where a pointer comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    name: String,
    kind: Kind,
    /// The pointer itself, in a function where the `range` of an argument may keep two offsets apart.
    pointer: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Global,
    /// An `alloca`, or a `noalias` argument or result. Unless it escapes, no load or call gives its address.
    Private {
        escapes: bool,
    },
    Argument,
    /// The result of a load or of a call.
    Fetched,
    Unknown,
}

impl Origin {
    /// Whether the two cannot be one object.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        use Kind::*;
        self.name != other.name
            && match (self.kind, other.kind) {
                (Global, Global) => true,
                (Private { escapes }, rest) | (rest, Private { escapes }) => {
                    rest != Unknown && (rest != Fetched || !escapes)
                }
                _ => false,
            }
    }

    /// Whether a finer analysis than ours might tell the two apart.
    pub fn may_be_apart_from(&self, other: &Self) -> bool {
        let is_anonymous = |origin: &Self| matches!(origin.kind, Kind::Argument | Kind::Fetched);
        if self.name == other.name {
            self.pointer != other.pointer
        } else {
            !(is_anonymous(self) && is_anonymous(other))
        }
    }
}

/// The values of one function.
pub struct Pointers<'a> {
    ir: &'a Ir<'a>,
    /// What follows the `=` of each instruction.
    instructions: HashMap<&'a str, &'a str>,
    /// The type and attributes of each argument.
    arguments: HashMap<&'a str, &'a str>,
    /// The values whose addresses are stored, passed on or turned into numbers.
    escaped: HashSet<&'a str>,
    has_ranges: bool,
}

impl<'a> Pointers<'a> {
    pub fn new(ir: &'a Ir<'a>, function: &str) -> Self {
        let lines = ir.function(function);
        let parameters = lines.first().and_then(|head| head.split_once('@')).map_or("", |(_, rest)| rest);
        let arguments = parameters.split("ptr ").skip(1).filter_map(|rest| {
            let name = names(rest, '%').find(|name| !rest.contains(&format!("({name})")))?;
            Some((name, &rest[..rest.find(name)?]))
        });
        let body = || {
            lines
                .iter()
                .skip(1)
                .map(|line| line.split_once(" = ").filter(|_| line.starts_with('%')).unwrap_or(("", line)))
        };
        let mut pointers = Self {
            ir,
            instructions: body().collect(),
            arguments: arguments.collect(),
            escaped: HashSet::new(),
            has_ranges: parameters.contains(" range("),
        };
        let leaked = body().flat_map(|(_, instruction)| names(leaking_part(instruction), '%'));
        pointers.escaped = pointers.roots(leaked.collect());
        pointers
    }

    /// All that the value `name` may come from.
    pub fn origins(&self, name: &'a str) -> Vec<Origin> {
        let mut roots: Vec<&str> = self.roots(vec![name]).into_iter().collect();
        roots.sort_unstable();
        let origin = |root: &str| Origin {
            name: root.to_owned(),
            kind: self.kind(root),
            pointer: self.has_ranges.then(|| name.to_owned()),
        };
        roots.into_iter().map(origin).collect()
    }

    /// As [`Pointers::origins`], for the local value whose name without its `%` starts `text`.
    pub fn local_origins(&self, text: &str) -> Vec<Origin> {
        let spelt = format!("%{text}");
        let name = super::leading_name(&spelt);
        match self.instructions.get_key_value(name).or_else(|| self.arguments.get_key_value(name)) {
            Some((name, _)) => self.origins(name),
            // Without the IR, no pass has had anything to go by.
            None if self.instructions.is_empty() && self.arguments.is_empty() => Vec::new(),
            None => vec![Origin { name: name.to_owned(), kind: Kind::Unknown, pointer: None }],
        }
    }

    /// Follows values back through address arithmetic and choices.
    fn roots(&self, mut pending: Vec<&'a str>) -> HashSet<&'a str> {
        let (mut seen, mut roots) = (HashSet::new(), HashSet::new());
        while let Some(name) = pending.pop() {
            let instruction = self.instructions.get(name).copied().unwrap_or_default();
            let sources: Vec<&str> = match opcode(instruction) {
                _ if !seen.insert(name) => continue,
                "getelementptr" => {
                    instruction.rsplit_once(", ptr ").map(|(_, rest)| rest).into_iter().collect()
                }
                "select" => instruction.split(", ptr ").skip(1).collect(),
                "phi" if instruction.starts_with("phi ptr [") => instruction.split("[ ").skip(1).collect(),
                _ => Vec::new(),
            };
            if sources.is_empty() {
                roots.insert(name);
            }
            // Anything but a name, such as a constant expression, stays as a root of unknown kind.
            pending.extend(
                sources
                    .into_iter()
                    .map(|text| if text.starts_with(['%', '@']) { super::leading_name(text) } else { text }),
            );
        }
        roots
    }

    /// Whether the result of `call` is `noalias`, by its own attributes or by those of its callee.
    fn allocates(&self, call: &str) -> bool {
        let Some((head, callee)) = call.split_once(" ptr ") else { return false };
        head.contains(" noalias") || self.ir.allocators.contains(super::leading_name(callee))
    }

    fn kind(&self, root: &str) -> Kind {
        let private = Kind::Private { escapes: self.escaped.contains(root) };
        if root.starts_with('@') {
            return if self.ir.definition(root).is_some_and(|it| it.contains("alias ")) {
                Kind::Unknown
            } else {
                Kind::Global
            };
        }
        if let Some(attributes) = self.arguments.get(root) {
            return if attributes.contains("noalias") { private } else { Kind::Argument };
        }
        let instruction = self.instructions.get(root).copied().unwrap_or_default();
        match opcode(instruction) {
            "alloca" => private,
            "load" => Kind::Fetched,
            "call" | "invoke" if self.allocates(instruction) => private,
            "call" | "invoke" if !instruction.contains("@llvm.") && !instruction.contains("returned") => {
                Kind::Fetched
            }
            _ => Kind::Unknown,
        }
    }
}

fn opcode(instruction: &str) -> &str {
    instruction.split(' ').find(|word| !word.ends_with("tail")).unwrap_or_default()
}

/// The part of an instruction whose values it lets out of sight.
fn leaking_part(instruction: &str) -> &str {
    match opcode(instruction) {
        "load" | "getelementptr" | "icmp" | "phi" | "select" => "",
        "store" => instruction.rsplit_once(", ptr ").map_or(instruction, |(value, _)| value),
        "call"
            if ["@llvm.lifetime.", "@llvm.mem", "@llvm.va_"]
                .iter()
                .any(|name| instruction.contains(name)) =>
        {
            ""
        }
        _ => instruction,
    }
}
