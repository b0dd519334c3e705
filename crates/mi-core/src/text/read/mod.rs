//! From MIR text to functions.

mod body;
mod documents;
mod header;
mod instruction;
mod ir_section;
mod lexer;
mod memory;
mod numbers;
mod operand;
mod plain;
mod registers;
mod repeats;
mod scan;
mod scope;
mod settings;
mod shapes;
mod unit;
mod upgrade;
mod values;
mod words;
mod yaml;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
pub use settings::Reader;

use super::error::{Error, Result};
use super::header::FUNCTION;
use super::{Module, print};
use crate::ir::{Attributes, Function};
use crate::nearest_name;
use crate::target::{Subtarget, Target};
use body::LINE_BYTES;
use documents::Document;
use ir_section::{IrSection, Signature, offset_in};
use scope::Scope;
use words::Words;
use yaml::Node;

/// Offsets are kept in 32 bits.
const MAX_FILE_SIZE: usize = 1 << 31;

/// What all functions with one signature share.
type Shared = (Arc<Subtarget>, Arc<Attributes>);

/// The CPU, the CPU to tune for, and the features that a function's attributes name.
type Choice<'a> = [Option<&'a str>; 3];

/// What has been worked out for earlier functions.
#[derive(Default)]
struct Known<'a> {
    signatures: HashMap<Signature<'a>, Shared>,
    subtargets: HashMap<Choice<'a>, Arc<Subtarget>>,
}

/// A MIR file whose functions have been found but not yet read.
pub struct Source<'a> {
    text: &'a str,
    reader: Reader,
    target: &'static dyn Target,
    triple: String,
    ir: Option<IrSection<'a>>,
    documents: Vec<Document>,
    /// The lines that each function gets room for: those of the longest, if they are read one at a time.
    common_room: usize,
    shared: Mutex<Known<'a>>,
    recycled: Mutex<Vec<Function>>,
    /// As many as there were threads reading at one time.
    words: Mutex<Vec<Box<Words>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Reader {
    /// Reads a whole file.
    pub fn read(&self, text: &str) -> Result<Module> {
        let source = self.open(text)?;
        let functions: Vec<Function> =
            (0..source.function_count()).map(|index| source.function(index)).collect::<Result<_>>()?;
        let names: Vec<&str> = functions.iter().map(|function| function.name.as_str()).collect();
        Ok(Module { ir_section: source.ir_section(&names)?.concat(), functions })
    }

    /// Finds the target and the functions of a file.
    pub fn open<'a>(&self, text: &'a str) -> Result<Source<'a>> {
        if text.len() >= MAX_FILE_SIZE {
            return Err(Error::new("the file is larger than the limit of 2 GiB"));
        }
        if let Some(at) = text.lines().next().and_then(|line| line.trim_end().find('\r')) {
            return Err(Error::at(at, 0, "lines must end with LF or CRLF, not with CR alone").locate(text));
        }
        let mut documents = documents::split(text);
        let first = documents
            .first()
            .and_then(|first| Some(documents::first_content(text, first.range.clone())?..first.range.end));
        if let Some(section) =
            first.as_ref().filter(|first| text[(*first).clone()].starts_with('|') && first.end == text.len())
        {
            let error = Error::at(
                section.start + text[section.clone()].trim_end().len(),
                0,
                "the file ends inside its IR section",
            );
            return Err(error
                .with_help("It may have been cut off. The section ends with a line of `...`.")
                .locate(text));
        }
        let ir = first.filter(|first| text[first.clone()].starts_with('|')).map(|first| {
            documents.remove(0);
            IrSection::new(text, first)
        });
        let own_triple = ir.as_ref().and_then(|ir| ir.triple);
        let (target, triple) = self.select(text, own_triple).map_err(|error| error.locate(text))?;
        let longest = documents.iter().map(|document| document.range.len()).max().unwrap_or(0);
        let source = Source {
            text,
            reader: self.clone(),
            target,
            triple,
            ir,
            documents,
            common_room: if self.is_one_at_a_time { longest / LINE_BYTES } else { 0 },
            shared: Mutex::default(),
            recycled: Mutex::default(),
            words: Mutex::default(),
        };
        // A wrong `-mcpu` or `-mattr` is an error even if no function needs it.
        source.share(Signature::default())?;
        Ok(source)
    }
}

impl<'a> Source<'a> {
    /// The target that the file is read for.
    pub fn target(&self) -> &'static dyn Target {
        self.target
    }

    /// The LLVM IR as it stands in the file, which is empty if there is none.
    pub fn ir_text(&self) -> &'a str {
        self.ir.as_ref().map_or("", |ir| ir.lines)
    }

    /// How many functions the file has.
    pub fn function_count(&self) -> usize {
        self.documents.len()
    }

    /// The bytes of the file that hold the function at `index`, from its first key on.
    pub fn span(&self, index: usize) -> Range<usize> {
        let range = self.documents[index].range.clone();
        documents::first_content(self.text, range.clone()).unwrap_or(range.start)..range.end
    }

    /// The name of the function at `index`, unless its header cannot be read.
    pub fn function_name(&self, index: usize) -> Option<String> {
        let root = yaml::parse(self.text, &self.documents[index], FUNCTION, &mut |_, _| None).ok()?;
        Some(root.get("name")?.text()?.to_owned())
    }

    /// Reads the function at `index`.
    pub fn function(&self, index: usize) -> Result<Function> {
        self.read_document(self.text, &self.documents[index])
    }

    /// Drops a function of this file, and keeps its memory for the next one that is read.
    pub fn recycle(&self, function: Function) {
        if std::ptr::eq(function.tables(), self.target.tables()) {
            lock(&self.recycled).push(function);
        }
    }

    /// Reads `document`, a function from its first key on, as if it stood in this file.
    pub fn function_in(&self, document: &str) -> Result<Function> {
        self.read_document(document, &Document::whole(document))
    }

    fn read_document(&self, text: &str, document: &Document) -> Result<Function> {
        let range = &document.range;
        let (file, mut plain) = (&text[..range.end], Vec::new());
        let mut words = lock(&self.words).pop().unwrap_or_else(|| Words::new(self.target.tables()));
        let mut shortcut = |key: &str, at| {
            let (end, classes) =
                (key == "registers").then(|| registers::scan_plain(&mut words, file, at))??;
            plain = classes;
            Some(end)
        };
        let root =
            yaml::parse(text, document, FUNCTION, &mut shortcut).map_err(|error| error.locate(text))?;
        let read = || -> Result<Function> {
            let mut scope = Scope::new(self.empty_function(&root)?, words, range.len());
            scope.from_llc = root.has(FUNCTION, "hasWinCFI") && root.has(FUNCTION, "hasEHFunclets");
            scope.reserve(self.common_room.max(range.len() / LINE_BYTES));
            scope.is_old = upgrade::is_old(&root);
            scope.verbatim = scope.from_llc && self.reader.keeps_numbers;
            // Without a list of registers, they would be numbered in the order of their mentions.
            if scope.verbatim && plain.is_empty() && root.get("registers").is_none() {
                scope.largest_kept_vreg = range.len();
            }
            scope.declare_first_registers(plain);
            scope.read(&root, file)?;
            lock(&self.words).push(scope.words);
            Ok(scope.function)
        };
        let note = "This MIR is from an older LLVM, and the tables are those of LLVM 22.";
        read()
            .map_err(|error| if upgrade::is_old(&root) { error.with_help(note) } else { error })
            .map_err(|error| error.locate(text))
    }

    /// The pieces of the document that goes before the functions called `names`, which must differ.
    /// For a file without IR, it has a stub for each, as llc's has.
    pub fn ir_section(&self, names: &[&str]) -> Result<[Cow<'a, str>; 3]> {
        let mut seen = hashbrown::HashSet::with_capacity(names.len());
        if let Some(index) = names.iter().position(|name| !name.is_empty() && !seen.insert(name)) {
            let message = format!("an earlier function is also called `{}`", names[index]);
            let error = Error::new(message).placed(self.span(index.min(self.documents.len() - 1)));
            return Err(error.locate(self.text));
        }
        let lines = match &self.ir {
            Some(ir) => ir.printed_lines(),
            None => print::stub_module(&self.triple, &self.reader.cpu, &self.reader.features, names).into(),
        };
        Ok(["--- |\n".into(), lines, "...\n".into()])
    }

    fn empty_function(&self, root: &Node<'_>) -> Result<Function> {
        root.entries().map_err(|error| {
            error.with_help("A MIR function starts with `name:`, and LLVM IR with `--- |`.")
        })?;
        let node = root.get("name").ok_or_else(|| root.error("this function needs the key `name`"))?;
        let name = node.text().ok_or_else(|| node.error("expected the function's name"))?;
        let signature = match &self.ir {
            Some(ir) if !name.is_empty() => ir.signature(name).ok_or_else(|| {
                let error = node.error(format!("the IR section has no function `{name}`"));
                error.suggesting(nearest_name(name, ir.function_names()))
            })?,
            _ => Signature::default(),
        };
        let (subtarget, attributes) = self.share(signature)?;
        let mut function = Function::new(name, subtarget);
        function.attributes = attributes;
        let spent = lock(&self.recycled).pop();
        if let Some(spent) = spent {
            function.take_room_of(spent);
        }
        Ok(function)
    }

    fn share(&self, signature: Signature<'a>) -> Result<Shared> {
        let mut known = lock(&self.shared);
        if let Some(found) = known.signatures.get(&signature) {
            return Ok(found.clone());
        }
        let pairs = self.ir.as_ref().map(|ir| ir.attribute_pairs(signature)).unwrap_or_default();
        let attribute = |name: &str| pairs.iter().find(|(key, _)| *key == name).map(|(_, value)| *value);
        let choice = ["target-cpu", "tune-cpu", "target-features"].map(attribute);
        let subtarget = match known.subtargets.entry(choice) {
            Entry::Occupied(found) => found.get().clone(),
            Entry::Vacant(place) => place.insert(self.subtarget(choice)?.into()).clone(),
        };
        let shared = (subtarget, Arc::new(pairs.into_iter().collect()));
        Ok(known.signatures.entry(signature).or_insert(shared).clone())
    }

    /// As in llc, a function's own CPU outranks `-mcpu`, and `-mattr` is applied after its own features.
    fn subtarget(&self, choice: Choice<'a>) -> Result<Subtarget> {
        let given = self.reader.cpu.as_str();
        let overruled = self.target.dialect().one_cpu_per_module && !given.is_empty();
        let [cpu, tune_cpu, features] = if overruled { [None; 3] } else { choice };
        let (cpu, features) =
            (cpu.unwrap_or(given), [features.unwrap_or_default(), &self.reader.features].join(","));
        Subtarget::tuned(self.target, &self.triple, cpu, tune_cpu.unwrap_or(cpu), &features).map_err(
            |fault| {
                let error = Error::new(fault.to_string()).suggesting(fault.suggestion);
                let mut values = choice.into_iter().flatten();
                let place =
                    values.find_map(|value| Some(offset_in(self.text, &value[value.find(&fault.name)?..])));
                place.into_iter().fold(error, |error, start| error.placed(start..start + fault.name.len()))
            },
        )
    }
}
