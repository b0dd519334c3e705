//! One command line, sorted by what its words are for.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::options::{Action, look_up};

/// Response files may name others, but not for ever.
const DEEPEST_RESPONSE_FILE: usize = 16;

/// Where to stop. Of several on one command line, the first here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Query,
    Preprocess,
    CheckSyntax,
    Compile,
    Assemble,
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

#[derive(Debug)]
pub struct Invocation {
    pub mode: Mode,
    pub output: Option<String>,
    pub inputs: Vec<Input>,
    /// The options for clang, in their order.
    pub compiler: Vec<String>,
    /// Those of them that assembly files get too.
    pub preprocessor: Vec<String>,
    /// The options for every run of the real compiler.
    pub machine: Vec<String>,
    pub assembler: Vec<String>,
    /// The options that are acted on here, without their values.
    own: Vec<String>,
}

impl Invocation {
    /// `only_tunes` is asked about the options that the table lacks.
    pub fn parse(words: &[String], is_cxx: bool, only_tunes: &dyn Fn(&str) -> bool) -> Result<Self> {
        let [compiler, preprocessor, machine, assembler, own] = Default::default();
        let mut all = Self {
            mode: Mode::Link,
            output: None,
            inputs: Vec::new(),
            compiler,
            preprocessor,
            machine,
            assembler,
            own,
        };
        let mut language = None;
        let mut words = expand(words, DEEPEST_RESPONSE_FILE)?.into_iter().filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            if word == "-" || !word.starts_with('-') {
                ensure!(word == "-" || Path::new(&word).exists(), "{word}: No such file or directory");
                let kind = language
                    .or(Language::of(&word, is_cxx))
                    .or(Language::of("-.c", is_cxx).filter(|_| word == "-"));
                all.inputs.push(kind.map_or(Input::File(word.clone()), |kind| Input::Source(word, kind)));
                continue;
            }
            let known = look_up(&word).or_else(|| only_tunes(&word).then_some((Action::Drop, false)));
            let (action, has_value) =
                known.with_context(|| format!("the option `{word}` is not supported"))?;
            let value = has_value
                .then(|| words.next().with_context(|| format!("`{word}` needs a value")))
                .transpose()?;
            let whole: Vec<String> = [word.clone()].into_iter().chain(value).collect();
            match action {
                Action::Preprocess => [&mut all.compiler, &mut all.preprocessor]
                    .into_iter()
                    .for_each(|list| list.extend(whole.clone())),
                Action::Compile => all.compiler.extend(whole),
                Action::Translate(others) => all.compiler.extend(others.iter().map(|&own| own.to_owned())),
                Action::Machine => all.machine.extend(whole),
                Action::Assemble => all.assembler.extend(whole),
                Action::Link => all.inputs.push(Input::Option(whole)),
                Action::Own if word.starts_with("-o") => all.output = Some(whole.concat().split_off(2)),
                Action::Own if word.starts_with("-x") => {
                    let name = whole.concat().split_off(2);
                    language = Language::named(&name);
                    ensure!(language.is_some() || name == "none", "the language `{name}` is not supported");
                }
                Action::Own | Action::Query => {
                    all.mode =
                        all.mode.min(if action == Action::Query { Mode::Query } else { mode_of(&word) });
                    all.own.push(word);
                }
                Action::Drop => {}
                Action::Refuse(reason) => bail!("the option `{word}` is not supported: {reason}"),
            }
        }
        if all.has("-v") && all.inputs.is_empty() {
            all.mode = Mode::Query;
        }
        Ok(all)
    }

    /// Whether there is one of our own options, with or without `=value`.
    pub fn has(&self, option: &str) -> bool {
        self.own.iter().any(|own| own.split('=').next() == Some(option))
    }

    /// Whether objects are to be bitcode.
    pub fn is_whole_program(&self) -> bool {
        self.own
            .iter()
            .rfind(|own| own.starts_with("-flto") || *own == "-fno-lto")
            .is_some_and(|own| own != "-fno-lto")
    }

    /// Whether objects with bitcode also have machine code and sections, for the tools that a build runs on them.
    pub fn wants_fat_objects(&self) -> bool {
        let last = self.own.iter().rfind(|own| own.ends_with("fat-lto-objects"));
        last.map_or(self.has("-fno-use-linker-plugin"), |own| own == "-ffat-lto-objects")
    }

    pub fn sources(&self) -> impl Iterator<Item = (&str, Language)> {
        self.inputs.iter().filter_map(|input| {
            if let Input::Source(path, kind) = input { Some((&**path, *kind)) } else { None }
        })
    }

    /// The last `-O`.
    pub fn level(&self) -> Option<&str> {
        self.compiler.iter().map(String::as_str).rfind(|own| own.starts_with("-O"))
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
fn expand(words: &[String], depth: usize) -> Result<Vec<String>> {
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
        all.extend(expand(&words.with_context(|| format!("{path}: a quotation is not closed"))?, depth - 1)?);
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
        assert_eq!(
            [all.preprocessor.concat(), all.machine.concat(), all.assembler.concat()],
            ["-DA=1", "-mmcu=atmega8", "-Wa,-g"]
        );
        let library = Input::Option(vec!["-l".into(), "m".into()]);
        assert_eq!(
            all.inputs,
            [Input::Source("-".into(), Language::Cxx("c++")), Input::File("Cargo.toml".into()), library]
        );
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
    #[case("-ffixed-r3", "`-ffixed-r3` is not supported")]
    #[case("-fno-such-thing", "`-fno-such-thing` is not supported")]
    #[case("-I", "`-I` needs a value")]
    #[case("-x ada", "`ada` is not supported")]
    #[case("absent.c", "absent.c: No such file")]
    #[case("@absent", "cannot read the response file absent")]
    fn names_what_it_refuses(#[case] line: &str, #[case] message: &str) {
        let error = parse(line).unwrap_err().to_string();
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
