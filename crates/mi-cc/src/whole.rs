//! The whole program: the bitcode of one link, what the other objects may do to it, and its one object.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use mi_clang::Clang;
use mi_clang::bitcode::{Binding, Fate, Program, Summary, Symbol};
use mi_clang::relay::Resolution;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

use crate::command::{Language, MEMORY_REPORT};
use crate::device::Device;
use crate::eeprom::{RealLink, Recipe};
use crate::generate::{Generator, NO_CRC_TABLES};
use crate::start_up::{self, Claim, Layout, StartUp};
use crate::survey::Survey;
use crate::tools::{self, Scratch};
use crate::{object_file, search};

/// The parts of `text` that can be symbols.
fn symbol_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_.".contains(letter))
}

fn may_be_of_library(name: &str) -> bool {
    name.contains("printf")
        || name.contains("scanf")
        || ["str", "__str", "mem", "put", "fput", "fwrite"].iter().any(|start| name.starts_with(start))
}

/// Whether `name` is a variable of avr-libc's heap, or a bound that the user may set.
fn is_heap_variable(name: &str) -> bool {
    name.starts_with("__malloc_") || ["__brkval", "__flp", "__heap_end"].contains(&name)
}

fn is_heap_routine(name: &str) -> bool {
    ["malloc", "free", "realloc"].contains(&name)
}

/// Whether the linker's own script places the sections, given its `words`.
fn has_usual_layout(words: &[String]) -> bool {
    let is_script = |word: &str| {
        let option = word.trim_start_matches('-');
        let is_address = ["Ttext", "Tdata", "Tbss"].iter().any(|start| option.starts_with(start));
        word.starts_with('-')
            && !is_address
            && ["T", "dT", "R", "just-symbols", "script", "default-script"]
                .iter()
                .any(|start| option.starts_with(start))
    };
    !words.iter().any(|word| is_script(word))
}

/// What is taken for granted in one attempt at a link.
#[derive(Clone, Copy)]
pub struct Assumptions {
    /// The result is an object, for another link.
    pub is_partial: bool,
    /// The code starts at address 0.
    pub is_at_zero: bool,
    /// The data may not fit, so even the tables that speed would keep in RAM go to flash.
    pub is_ram_full: bool,
}

pub struct WholeProgram<'a> {
    pub survey: Survey,
    link: RealLink<'a>,
    device: &'a Device,
    assumed: Assumptions,
    /// The words that the linker itself gets.
    words: &'a [String],
    /// The symbols that `--wrap` names.
    wrapped: HashSet<String>,
    /// The words of the assembly in all modules, and of the linker's options, any of which may be a symbol.
    named: HashSet<String>,
    /// The weak symbols of machine code.
    overridden: HashSet<String>,
    modules: Program,
    /// The file of each module, with its recipe.
    files: Vec<(PathBuf, Option<Recipe>)>,
    /// How many variables they have in EEPROM that the real compiler may reorder.
    eeprom_variables: usize,
    /// What the linker has been told, each with whether it is one of a module's own symbols.
    claimed: Vec<Symbol>,
    is_in_module: Vec<bool>,
    start_up: Claim,
}

impl<'a> WholeProgram<'a> {
    pub fn new(link: RealLink<'a>, device: &'a Device, words: &'a [String], assumed: Assumptions) -> Self {
        let mut wrapped = HashSet::new();
        for (index, word) in words.iter().enumerate() {
            match word.trim_start_matches('-').strip_prefix("wrap").filter(|_| word.starts_with('-')) {
                Some("") => wrapped.extend(words.get(index + 1).cloned()),
                Some(rest) => wrapped.extend(rest.strip_prefix('=').map(str::to_owned)),
                None => {}
            }
        }
        let named = words.iter().flat_map(|word| symbol_words(word)).map(str::to_owned).collect();
        let (survey, overridden, modules, claimed, is_in_module) = Default::default();
        Self {
            survey,
            link,
            files: Vec::new(),
            eeprom_variables: 0,
            device,
            assumed,
            words,
            wrapped,
            named,
            overridden,
            modules,
            claimed,
            is_in_module,
            start_up: Claim::new(device, !assumed.is_partial && has_usual_layout(words)),
        }
    }

    /// Takes note of an object. If it has bitcode, gives the symbols that it is claimed with.
    pub fn load(&mut self, path: &Path, bytes: &[u8]) -> Result<Option<&[Symbol]>> {
        let file = object::File::parse(bytes).ok();
        let Some(bitcode) = object_file::bitcode(bytes) else {
            // The linker does not count a weak definition, such as a default vector, as a reference.
            let weak = file.iter().flat_map(|file| file.symbols()).filter(ObjectSymbol::is_weak);
            self.overridden.extend(weak.filter_map(|symbol| symbol.name().ok().map(str::to_owned)));
            self.survey.has_printing |=
                path.file_name().is_some_and(|name| name.to_string_lossy().contains("printf"));
            let is_toolchains = self.device.libraries.iter().any(|folder| path.parent() == Some(folder));
            let names = |wanted: fn(&object::Symbol<'_, '_>) -> bool| {
                let symbols = file.iter().flat_map(|file| file.symbols()).filter(wanted);
                symbols.filter_map(|symbol| symbol.name().ok())
            };
            let is_heap = is_toolchains && names(|symbol| !symbol.is_undefined()).any(is_heap_routine);
            // The start-up code has the default of `__heap_end`.
            let mut mentions = names(if is_toolchains { |symbol| symbol.is_undefined() } else { |_| true });
            self.survey.has_heap |=
                !is_heap && mentions.any(|name| is_heap_routine(name) || is_heap_variable(name));
            drop(mentions);
            if let Some(name) = file.as_ref().and_then(start_up::routine_in) {
                if is_toolchains && let Some(symbol) = self.start_up.make(name, &self.survey, &self.named) {
                    self.is_in_module.push(false);
                    return Ok(Some(std::slice::from_ref(self.claimed.push_mut(symbol))));
                }
                self.survey.defined.push(name.to_owned());
            }
            if let Some(file) = file.filter(|_| !is_toolchains) {
                self.survey.look_into(&file);
            }
            return Ok(None);
        };
        self.survey.has_bitcode = true;
        // Bitcode that is not ours may call virtual functions without saying so.
        self.survey.has_classes |= file.is_none();
        let name = path.display().to_string();
        let Summary { symbols, named, assembly, eeprom_variables } =
            self.modules.add(&name, bitcode).with_context(|| format!("{name} is damaged"))?;
        let recipe =
            file.as_ref().and_then(|file| file.section_by_name(object_file::RECIPE_SECTION)?.data().ok());
        self.files.push((path.to_owned(), recipe.and_then(|recipe| serde_json::from_slice(recipe).ok())));
        self.eeprom_variables += eeprom_variables;
        let words: HashSet<&str> = symbol_words(&assembly).collect();
        // The symbols of assembly outside functions are among those of the machine code.
        let in_code = file.iter().flat_map(|file| file.symbols()).filter(ObjectSymbol::is_global).filter_map(
            |symbol| {
                let binding = match (symbol.is_undefined(), symbol.is_weak()) {
                    (true, true) => Binding::WeakUndefined,
                    (true, false) => Binding::Undefined,
                    (false, true) => Binding::Weak,
                    (false, false) => Binding::Defined,
                };
                Some((symbol.name().ok().filter(|name| words.contains(name))?, binding))
            },
        );
        let is_new = |&(name, binding): &(&str, Binding)| {
            !symbols.iter().any(|known| {
                known.name == name && (known.binding.is_definition() || !binding.is_definition())
            })
        };
        let in_assembly =
            in_code.chain(named.iter().map(|name| (&**name, Binding::Undefined))).filter(is_new);
        let in_assembly: Vec<Symbol> =
            in_assembly.map(|(name, binding)| Symbol::new(name, binding)).collect();

        let first = self.claimed.len();
        self.is_in_module.resize(first + symbols.len(), true);
        self.claimed.extend(symbols.into_iter().chain(in_assembly));
        self.is_in_module.resize(self.claimed.len(), false);
        self.named.extend(words.into_iter().map(str::to_owned).chain(named));
        Ok(Some(&self.claimed[first..]))
    }

    fn fate(&self, symbol: &Symbol, resolution: Resolution) -> Fate {
        let is_wrapped = self.wrapped.contains(&symbol.name);
        let is_needed = symbol.is_runtime
            || is_wrapped
            || symbol.name.starts_with("__wrap_")
            || self.named.contains(&symbol.name)
            || self.overridden.contains(&symbol.name);
        match resolution {
            _ if !symbol.binding.is_definition() && is_wrapped => Fate::Wrapped,
            _ if !symbol.binding.is_definition() => Fate::Kept,
            // The merge takes the largest of several tentative definitions.
            Resolution::PreemptedByBitcode if symbol.binding == Binding::Common => Fate::Kept,
            Resolution::Preempted | Resolution::PreemptedByBitcode => Fate::Dropped,
            _ if self.assumed.is_partial => Fate::Kept,
            Resolution::PrevailingInBitcode if !is_needed => Fate::Hidden,
            _ => Fate::Exported,
        }
    }

    /// Whether avr-libc's `vfprintf` is dropped if the bitcode stops calling it.
    fn can_cut_printf(&self) -> bool {
        let mut printers = self.claimed.iter().filter(|symbol| symbol.name.contains("printf")).peekable();
        printers.peek().is_some()
            && printers.all(|symbol| !symbol.binding.is_definition() && !symbol.name.starts_with('v'))
            && !self.survey.has_printing
            && !self.named.iter().any(|word| word.contains("printf"))
            && !self.assumed.is_partial
            && self.assumed.is_at_zero
            && self.device.reads_flash_in_place()
            && self.drops_unused_sections()
    }

    /// Whether avr-libc's table of vectors is at address 0, and nothing takes a place in it.
    fn has_default_vectors(&self) -> bool {
        let claimed = self.claimed.iter().map(|symbol| &symbol.name);
        let mut names = claimed.chain(&self.named).chain(&self.survey.defined);
        self.assumed.is_at_zero
            && has_usual_layout(self.words)
            && self.overridden.contains("__vector_default")
            && !names.any(|name| name.starts_with("__vector") || name == "__bad_interrupt")
    }

    fn drops_unused_sections(&self) -> bool {
        self.words
            .iter()
            .rfind(|word| word.ends_with("gc-sections"))
            .is_some_and(|word| !word.contains("no-"))
    }

    /// Whether avr-libc's heap is dropped if the bitcode stops calling it.
    fn has_private_heap(&self) -> bool {
        let is_claimed = self.claimed.iter().any(|symbol| {
            is_heap_variable(&symbol.name)
                || is_heap_routine(&symbol.name) && symbol.binding != Binding::Undefined
        });
        let is_named = self.named.iter().any(|word| is_heap_variable(word) || is_heap_routine(word));
        !is_claimed
            && !is_named
            && !self.survey.has_heap
            && !self.assumed.is_partial
            && self.drops_unused_sections()
    }

    /// Adds our own `printf`, which the plug-in cuts to the program's formats. Gives the count of its symbols.
    fn add_printf(&mut self) -> Result<usize> {
        let source = Scratch::holding(include_bytes!("../share/printf.c"))?;
        let mut clang = self.device.clang_for(Language::C("c"));
        clang.args(self.device.header_options()?);
        // What decides the module's flags must agree with the program's.
        clang.args(self.link.invocation.compiler.iter().filter(|word| word.ends_with("short-wchar")));
        clang.args(["-O0", "-w", "-x", "c", &source.path()]);
        let bitcode = Generator::new(self.link.invocation, self.device).run(&clang, &["-c", "-flto=full"])?;
        Ok(self.modules.add("printf.c", &bitcode.read()?)?.symbols.len())
    }

    /// Tells the plug-in the real compiler's order of EEPROM. An error says why that may not be followed.
    fn order_eeprom(&self, clang: &mut Clang) -> Result<()> {
        if self.eeprom_variables < 2 || self.assumed.is_partial {
            return Ok(());
        }
        let order = self.link.eeprom_order(&self.files)?;
        clang.setting("MI_EEPROM", &order.join(","));
        let mut seen: HashSet<&String> = HashSet::new();
        let twin =
            order.iter().find(|variable| !seen.insert(variable)).and_then(|twin| twin.split('=').next());
        twin.map_or(Ok(()), |name| {
            bail!("two `static` variables are called `{name}` and start alike; rename one")
        })
    }

    /// Compiles the one object of the link that makes `output`.
    pub fn compile(&mut self, resolutions: &[Resolution], output: &str) -> Result<Compiled> {
        let symbols = self
            .claimed
            .iter()
            .zip(resolutions)
            .zip(&self.is_in_module)
            .filter(|&(_, &is_in_module)| is_in_module);
        let mut fates: Vec<Fate> =
            symbols.map(|((symbol, &resolution), _)| self.fate(symbol, resolution)).collect();
        if self.can_cut_printf() {
            let symbols = self.add_printf()?;
            fates.resize(fates.len() + symbols, Fate::Kept);
        }
        let merged = Scratch::holding(&std::mem::take(&mut self.modules).merge(&fates)?)?;

        let invocation = self.link.invocation;
        let mut clang = self.device.clang();
        if self.device.has_far_flash() && !self.assumed.is_at_zero {
            clang.args(NO_CRC_TABLES);
        }
        // Each function has its own level already.
        clang.args([invocation.clang_level().filter(|&level| level != "-O0").unwrap_or("-O2")]);
        clang.args(["-ffunction-sections", "-fdata-sections", "-Wno-override-module"]);
        clang.args(invocation.compiler.array_windows().filter(|[option, _]| option == "-mllvm").flatten());
        clang.args(invocation.compiler.iter().filter(|word| *word == "-w")).args([
            "-x",
            "ir",
            &merged.path(),
        ]);
        let has_start_up =
            self.survey.has_start_up || self.wrapped.contains("main") || self.named.contains("main");
        let has_usual_layout = has_usual_layout(self.words);
        let facts = [
            ("linked", true),
            ("all-classes", !self.assumed.is_partial && !self.survey.has_classes),
            ("all-constructors", !self.assumed.is_partial && !has_start_up),
            ("no-handlers", self.has_default_vectors()),
            ("text-at-zero", self.assumed.is_at_zero),
            ("usual-layout", has_usual_layout),
            ("private-heap", has_usual_layout && self.has_private_heap()),
            ("low-ram", !self.device.has_external_ram()),
            ("full-ram", self.assumed.is_ram_full),
            ("report", self.words.iter().any(|word| word == MEMORY_REPORT)),
        ];
        for (fact, _) in facts.into_iter().filter(|&(_, holds)| holds) {
            clang.setting("MI_PROGRAM", fact);
        }

        // Symbols can also come from the command line, as in `--defsym=printf=log`.
        let assigned = self
            .words
            .iter()
            .filter_map(|word| word.trim_start_matches("--defsym=").split_once('='))
            .map(|(name, _)| name.trim());
        let replaced = self.survey.defined.iter().chain(&self.wrapped).map(String::as_str).chain(assigned);
        for name in replaced.filter(|name| may_be_of_library(name)) {
            clang.setting("MI_PROGRAM", &format!("replaces-{name}"));
        }

        let doubt = self.order_eeprom(&mut clang).err();
        let doubt = doubt
            .map_or(String::new(), |why| format!("warning: the order of EEPROM is only estimated: {why}\n"));

        let beside = |extension: &str| Path::new(output).with_extension(extension).display().to_string();
        let save = |extension: &str, file: &Scratch| match invocation.has("-save-temps") {
            true => tools::deliver(&beside(extension), &file.read()?),
            false => Ok(()),
        };
        save("whole.bc", &merged)?;
        let generate = |clang: &Clang| -> Result<Compiled> {
            let (mut generator, object) = (Generator::new(invocation, self.device), Scratch::new()?);
            let (text, usage) = generator.assembly(clang)?;
            generator.assemble(&text, &object.path())?;
            Ok(Compiled {
                flash: flash_bytes(&object)?,
                object,
                text,
                usage,
                start_up: None,
                warnings: doubt.clone() + &generator.warnings,
            })
        };
        let mut compiled = match invocation.level() {
            Some("-Oz") => search::smallest(clang, generate, |compiled| compiled.flash)?,
            _ => generate(&clang)?,
        };
        if self.start_up.needs_ours(self.link.inputs, &self.survey, &self.named, &self.claimed) {
            let layout =
                Layout::guess(&object::File::parse(&*compiled.object.read()?)?, compiled.flash, self.device);
            compiled.start_up = Some(StartUp::new(layout, Generator::new(invocation, self.device))?);
        }
        if let Some(usage) = &compiled.usage {
            tools::deliver(&beside("su"), usage.as_bytes())?;
        }
        save("whole.s", &compiled.text)?;
        save("whole.o", &compiled.object)?;
        Ok(compiled)
    }
}

/// The one object that the bitcode has become.
pub struct Compiled {
    pub object: Scratch,
    pub warnings: String,
    text: Scratch,
    usage: Option<String>,
    flash: u64,
    start_up: Option<StartUp>,
}

impl Compiled {
    /// The paths of the objects that the linker gets.
    pub fn objects(&self) -> Vec<String> {
        [&self.object]
            .into_iter()
            .chain(self.start_up.as_ref().map(|code| &code.object))
            .map(Scratch::path)
            .collect()
    }

    /// Makes the start-up code anew if it does not suit the linked `image`, and says whether it has.
    pub fn refit_start_up(&mut self, image: &str, generator: Generator<'_>) -> Result<bool> {
        // An output such as `/dev/null` has no layout.
        let found = std::fs::read(image)
            .ok()
            .and_then(|bytes| Layout::of(&object::File::parse(&*bytes).ok()?, generator.device));
        match (&mut self.start_up, found) {
            (Some(code), Some(layout)) if !code.layout.serves(layout) => {
                *code = StartUp::new(layout, generator)?;
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}

/// The bytes of `object` that a device holds before the linker relaxes them, and a guess at those of what it calls.
fn flash_bytes(object: &Scratch) -> Result<u64> {
    const LIBRARY_ROUTINE: u64 = 30;
    let bytes = object.read()?;
    let file = object::File::parse(&*bytes)?;
    let is_held = |kind| matches!(kind, SectionKind::Text | SectionKind::Data | SectionKind::ReadOnlyData);
    let own: u64 =
        file.sections().filter(|section| is_held(section.kind())).map(|section| section.size()).sum();
    Ok(own + LIBRARY_ROUTINE * file.symbols().filter(ObjectSymbol::is_undefined).count() as u64)
}
