//! One command line, sorted by what its words are for.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::options::{Action, look_up, short_form};

/// The option that asks what uses the memory.
pub const MEMORY_REPORT: &str = "--print-memory-usage";

/// Response files may name others, but not for ever.
const DEEPEST_RESPONSE_FILE: usize = 16;

/// Where to stop. Of several on one command line, the first here counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Query,
    Preprocess,
    CheckSyntax,
    Compile,
    Assemble,
    #[default]
    Link,
}

/// What a source file is, by the name that `-x` has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C(&'static str),
    Cxx(&'static str),
    Assembly(&'static str),
}

const LANGUAGES: [(Language, &[&str]); 8] = [
    (Language::C("c"), &["c"]),
    (Language::C("c-header"), &["h"]),
    (Language::C("cpp-output"), &["i"]),
    (Language::Cxx("c++"), &["cpp", "cc", "cxx", "c++", "cp", "C", "CPP"]),
    (Language::Cxx("c++-header"), &["hpp", "hh", "hxx", "H"]),
    (Language::Cxx("c++-cpp-output"), &["ii"]),
    (Language::Assembly("assembler"), &["s"]),
    (Language::Assembly("assembler-with-cpp"), &["S", "sx"]),
];

impl Language {
    pub fn name(self) -> &'static str {
        let (Self::C(name) | Self::Cxx(name) | Self::Assembly(name)) = self;
        name
    }

    pub fn is_header(self) -> bool {
        self.name().ends_with("-header")
    }

    pub fn is_cxx(self) -> bool {
        matches!(self, Self::Cxx(_))
    }

    /// The same language once it is preprocessed.
    pub fn preprocessed(self) -> Self {
        if self.is_cxx() { Self::Cxx("c++-cpp-output") } else { Self::C("cpp-output") }
    }

    fn named(name: &str) -> Option<Self> {
        LANGUAGES.iter().map(|&(language, _)| language).find(|language| language.name() == name)
    }

    fn of(path: &str, is_cxx: bool) -> Option<Self> {
        let extension = Path::new(path).extension()?.to_str()?;
        match LANGUAGES.iter().find(|(_, extensions)| extensions.contains(&extension))?.0 {
            Self::C("cpp-output") if is_cxx => Self::named("c++-cpp-output"),
            Self::C(name) if is_cxx => Self::named(&name.replacen('c', "c++", 1)),
            language => Some(language),
        }
    }
}

/// Something whose place on the command line matters to the link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Source(String, Language),
    /// An object, an archive or a linker script.
    File(String),
    /// An option, with its value if that is a word of its own.
    Option(Vec<String>),
}

#[derive(Debug, Default)]
pub struct Invocation {
    pub mode: Mode,
    pub output: Option<String>,
    pub inputs: Vec<Input>,
    /// The options for clang, in their order.
    pub compiler: Vec<String>,
    /// The options for the real compiler, when it takes a source file.
    pub original: Vec<String>,
    /// The options for every run of the real compiler.
    pub machine: Vec<String>,
    /// The options for the assembler itself.
    pub assembler: Vec<String>,
    /// Why the options keep clang from compiling.
    pub refusal: Option<String>,
    /// The words for gcc's preprocessor.
    preprocessor: Vec<String>,
    /// The options that are acted on here.
    handled: Vec<String>,
}

impl Invocation {
    /// `only_tunes` is asked about the options that the table lacks.
    pub fn parse(words: &[String], is_cxx: bool, only_tunes: &dyn Fn(&str) -> bool) -> Result<Self> {
        let mut invocation = Self::default();
        let mut language = None;
        let mut words = expand(words)?.into_iter().filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            if word == "-" || !word.starts_with('-') {
                ensure!(word == "-" || Path::new(&word).exists(), "{word}: No such file or directory");
                let known = language.or(Language::of(if word == "-" { "-.c" } else { &word }, is_cxx));
                invocation
                    .inputs
                    .push(known.map_or(Input::File(word.clone()), |known| Input::Source(word, known)));
                continue;
            }
            let word = short_form(&word).unwrap_or(word);
            let unknown = || if only_tunes(&word) { Action::Drop } else { Action::Unknown };
            let (action, has_value) = look_up(&word).unwrap_or_else(|| (unknown(), false));
            let value = has_value
                .then(|| words.next().with_context(|| format!("`{word}` needs a value")))
                .transpose()?;
            let option: Vec<String> = [word].into_iter().chain(value).collect();
            if action == Action::Language {
                let name = option.concat().split_off(2);
                language = Language::named(&name);
                ensure!(language.is_some() || name == "none", "the language `{name}` is not supported");
            } else {
                invocation.take(action, option);
            }
        }
        invocation.take_preprocessor_words();
        if invocation.has("-v") && invocation.inputs.is_empty() {
            invocation.mode = Mode::Query;
        }
        Ok(invocation)
    }

    /// Files an option, which has its value as a second word or in the first.
    fn take(&mut self, action: Action, option: Vec<String>) {
        let word = option[0].clone();
        if !matches!(action, Action::Output | Action::Link | Action::Stop) {
            self.original.extend(option.clone());
        }
        match action {
            Action::Compile => self.compiler.extend(option),
            Action::Translate(others) => self.compiler.extend(others.split(' ').map(str::to_owned)),
            Action::Dialect => {
                self.compiler.extend(["-Xclang", "-plugin-arg-mi", "-Xclang", &word[2..]].map(str::to_owned));
            }
            Action::Machine => self.machine.extend(option),
            Action::Preprocess => self.preprocessor.extend(passed_on(&option)),
            Action::Assemble => self.assembler.extend(passed_on(&option)),
            Action::Link => self.inputs.push(Input::Option(option)),
            Action::Output => self.output = Some(option.concat().split_off(2)),
            Action::Query => {
                self.mode = Mode::Query;
                self.handled.push(word);
            }
            Action::Stop | Action::Handle => {
                self.mode = self.mode.min(mode_of(&word));
                self.handled.push(word);
            }
            Action::Refuse(reason) => {
                self.refusal.get_or_insert(format!("the option `{word}` is not supported: {reason}"));
            }
            Action::Unknown => {
                self.refusal.get_or_insert(format!("the option `{word}` is not supported"));
                self.inputs.push(Input::Option(option));
            }
            Action::Drop | Action::Language => {}
        }
    }

    /// Gives clang the words for the preprocessor, after all other options as gcc does.
    fn take_preprocessor_words(&mut self) {
        for word in std::mem::take(&mut self.preprocessor) {
            match &*word {
                // There these do not stop the compilation.
                "-M" | "-MM" => self.compiler.push(word + "D"),
                // There these are followed by their file.
                "-MD" | "-MMD" => self.compiler.extend([word, "-MF".to_owned()]),
                _ => self.compiler.push(word),
            }
        }
    }

    /// Whether the options may make an error of one of clang's `warnings`.
    pub fn may_forbid(&self, warnings: &str) -> bool {
        let forbids = |option: &String| match option.strip_prefix("-Werror") {
            Some("" | "=all" | "=extra" | "=pedantic") => true,
            Some(name) => warnings.contains(&format!("[-W{}", name.trim_start_matches(['=', '-']))),
            None => option == "-pedantic-errors",
        };
        warnings.contains("warning: ") && self.handled.iter().any(forbids)
    }

    /// Whether there is one of the options that are handled here, with or without `=value`.
    pub fn has(&self, option: &str) -> bool {
        self.handled.iter().any(|word| word.split('=').next() == Some(option))
    }

    /// What follows `start` in the last of the handled options that has it.
    pub fn value(&self, start: &str) -> Option<&str> {
        self.handled.iter().rev().find_map(|word| word.strip_prefix(start))
    }

    /// Which of `-fNAME` and `-fno-NAME` comes last.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.handled.iter().rev().find_map(|word| {
            let stem = word.split('=').next()?.strip_prefix("-f")?;
            (stem.trim_start_matches("no-") == name).then_some(stem == name)
        })
    }

    /// Whether an option for clang starts in one of these ways.
    pub fn passes(&self, starts: &[&str]) -> bool {
        self.compiler.iter().any(|word| starts.iter().any(|start| word.starts_with(start)))
    }

    /// Whether the dependencies go to a file beside the other results.
    pub fn writes_dependencies(&self) -> bool {
        self.passes(&["-MD", "-MMD"])
    }

    /// Whether objects are to be bitcode.
    pub fn wants_bitcode(&self) -> bool {
        self.switch("lto") == Some(true)
    }

    /// Whether objects with bitcode also have machine code and sections, for the tools that a build runs on them.
    pub fn wants_fat_objects(&self) -> bool {
        self.switch("fat-lto-objects").unwrap_or(self.has("-fno-use-linker-plugin"))
    }

    pub fn sources(&self) -> impl Iterator<Item = (&str, Language)> {
        self.inputs.iter().filter_map(|input| {
            if let Input::Source(path, kind) = input { Some((&**path, *kind)) } else { None }
        })
    }

    /// The last `-O`.
    pub fn level(&self) -> Option<&str> {
        self.compiler.iter().map(String::as_str).rfind(|word| word.starts_with("-O"))
    }

    /// The level that clang gets for that. gcc's `-O1` makes small code, so firmware that fits with it might not with clang's.
    pub fn clang_level(&self) -> Option<&str> {
        self.level().map(|level| if level == "-O1" { "-Os" } else { level })
    }

    /// The words that the linker itself gets from `-Wl,` and `-Xlinker`, and from the response files among them.
    pub fn linker_words(&self) -> Result<Vec<String>> {
        let options = self.inputs.iter().filter_map(|input| match input {
            Input::Option(option) => Some(passed_on(option)),
            _ => None,
        });
        expand(&options.flatten().collect::<Vec<_>>())
    }
}

/// The words that an option such as `-Wa,a,b` or `-Xlinker a` passes on.
fn passed_on(option: &[String]) -> Vec<String> {
    match option {
        [list] if list.starts_with("-W") => list.split(',').skip(1).map(str::to_owned).collect(),
        [name, word] if name.starts_with("-X") => vec![word.clone()],
        _ => option.to_vec(),
    }
}

fn mode_of(option: &str) -> Mode {
    match option {
        "-E" | "-M" | "-MM" => Mode::Preprocess,
        "-fsyntax-only" => Mode::CheckSyntax,
        "-S" => Mode::Compile,
        "-c" => Mode::Assemble,
        _ => Mode::Link,
    }
}

/// Puts the words of each `@file` in its place.
fn expand(words: &[String]) -> Result<Vec<String>> {
    expand_within(words, DEEPEST_RESPONSE_FILE)
}

fn expand_within(words: &[String], depth: usize) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for word in words {
        let Some(path) = word.strip_prefix('@') else {
            all.push(word.clone());
            continue;
        };
        ensure!(depth > 0, "the response file {path} names itself");
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read the response file {path}"))?;
        let words = shlex::split(&text.trim_start_matches('\u{feff}').replace('\r', "\n"));
        all.extend(expand_within(
            &words.with_context(|| format!("{path}: a quotation is not closed"))?,
            depth - 1,
        )?);
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn parse(line: &str) -> Result<Invocation> {
        Invocation::parse(&shlex::split(line).unwrap(), false, &|option| option == "-fno-tree-pre")
    }

    #[test]
    fn sorts_words_by_their_use() {
        let all = parse("-mmcu=atmega8 -O -D A=1 -Wall -Wa,-g -fno-tree-pre -x c++ - -x none Cargo.toml -l m -oout -fno-rtti").unwrap();
        assert_eq!((all.mode, all.output.as_deref()), (Mode::Link, Some("out")));
        assert_eq!(all.compiler, ["-O1", "-D", "A=1", "-Wall", "-fno-rtti"]);
        assert_eq!([all.machine.concat(), all.assembler.concat()], ["-mmcu=atmega8", "-g"]);
        assert_eq!(all.original.join(" "), "-mmcu=atmega8 -O -D A=1 -Wall -Wa,-g -fno-tree-pre -fno-rtti");
        let library = Input::Option(vec!["-l".into(), "m".into()]);
        assert_eq!(
            all.inputs,
            [Input::Source("-".into(), Language::Cxx("c++")), Input::File("Cargo.toml".into()), library]
        );
    }

    #[rstest]
    #[case("-Wp,-M,-MP,-MT,a.o,-MF,a.d", "-MD -MP -MT a.o -MF a.d")]
    #[case("-Wp,-DA,-MMD,a.d -UA", "-UA -DA -MMD -MF a.d")]
    #[case("-Xpreprocessor -MD -Os -Xpreprocessor a.d", "-Os -MD -MF a.d")]
    fn spells_options_of_the_preprocessor_as_clang_does(#[case] line: &str, #[case] expected: &str) {
        let all = parse(line).unwrap();
        assert_eq!((all.mode, all.compiler.join(" ")), (Mode::Link, expected.to_owned()));
    }

    #[rstest]
    #[case("-Wall", false)]
    #[case("-Werror", true)]
    #[case("-Werror=all", true)]
    #[case("-pedantic-errors", true)]
    #[case("-Werror=unused", true)]
    #[case("-Werror=return-type", false)]
    #[case("-Werror-implicit-function-declaration", false)]
    fn knows_which_warnings_may_be_errors(#[case] line: &str, #[case] expected: bool) {
        let all = parse(line).unwrap();
        assert_eq!(all.may_forbid("a.c:1:5: warning: unused variable 'x' [-Wunused-variable]"), expected);
        assert!(!all.may_forbid(""));
    }

    #[rstest]
    #[case("-c -MM -", Mode::Preprocess)]
    #[case("-c -MMD -S -", Mode::Compile)]
    #[case("-mmcu=atmega8 -print-libgcc-file-name", Mode::Query)]
    #[case("-v", Mode::Query)]
    fn stops_at_the_earliest_step(#[case] line: &str, #[case] mode: Mode) {
        assert_eq!(parse(line).unwrap().mode, mode);
    }

    #[rstest]
    #[case("-mint8", "`-mint8` is not supported: `int` has 16 bits")]
    #[case("-fcall-saved-r18", "`-fcall-saved-r18` is not supported")]
    #[case("-fno-such-thing", "`-fno-such-thing` is not supported")]
    #[case("-I", "`-I` needs a value")]
    #[case("-x ada", "`ada` is not supported")]
    #[case("absent.c", "absent.c: No such file")]
    #[case("@absent", "cannot read the response file absent")]
    fn names_what_it_refuses(#[case] line: &str, #[case] message: &str) {
        let error = parse(line).map_or_else(|error| error.to_string(), |all| all.refusal.unwrap());
        assert!(error.contains(message), "{error}");
    }

    #[test]
    fn reads_response_files_as_people_save_them() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "\u{feff}-c\r\n\r\n  \"-DNAME=a b\"\r\n").unwrap();
        let all = parse(&format!("@{}", file.path().display())).unwrap();
        assert_eq!((all.mode, all.compiler), (Mode::Assemble, vec!["-DNAME=a b".to_owned()]));
        fs::write(&file, format!("@{}", file.path().display())).unwrap();
        assert!(
            parse(&format!("@{}", file.path().display())).unwrap_err().to_string().contains("names itself")
        );
    }
}
