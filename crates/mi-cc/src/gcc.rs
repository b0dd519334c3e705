//! The real avr-gcc, and its answers, which are kept until it changes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::tools::{self, Failed};

/// These would add the user's folders to the answers. clang and the link read them for themselves.
const SEARCH_PATHS: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];

/// A file's size and the time of its last change, or nothing if it is missing.
type Stamp = Option<(u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    fs::metadata(path).ok().map(|file| (file.size(), file.mtime(), file.mtime_nsec()))
}

/// What the compiler has printed.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub out: String,
    pub err: String,
    /// The spec files that it has read.
    specs: Vec<(PathBuf, Stamp)>,
}

pub struct Gcc {
    path: PathBuf,
}

impl Gcc {
    /// The one in `folder` unless that is ours, or else the first on `PATH`.
    pub fn find(folder: Option<&Path>) -> Result<Self> {
        let named = folder
            .map(|folder| folder.join("avr-gcc"))
            .filter(|path| !path.exists() || tools::is_theirs(path));
        Ok(Self { path: named.map_or_else(|| tools::gnu("avr-gcc"), Ok)? })
    }

    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }

    /// Changes whenever another compiler is found, or this one is replaced.
    pub fn identity(&self) -> String {
        let (size, seconds, _) = stamp(&self.path).unwrap_or_default();
        format!("{}, {size} bytes, time {seconds}", self.path.display())
    }

    /// Runs it with `words`, unless an answer is kept. A failure shows its errors.
    pub fn ask(&self, words: &[&str]) -> Result<Answer> {
        let kept = self.cache_file(words);
        let answer =
            kept.as_ref().and_then(|path| serde_json::from_slice::<Answer>(&fs::read(path).ok()?).ok());
        if let Some(answer) =
            answer.filter(|answer| answer.specs.iter().all(|(path, old)| stamp(path) == *old))
        {
            return Ok(answer);
        }
        let mut command = self.command();
        for name in SEARCH_PATHS {
            command.env_remove(name);
        }
        let output = command.args(words).env("LC_ALL", "C").output();
        let output = output.with_context(|| format!("cannot run {}", self.path.display()))?;
        let [out, err] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        if !output.status.success() {
            for line in err.lines().filter(|line| line.contains("error: ") || line.contains("note: ")) {
                eprintln!("{line}");
            }
            return Err(Failed.into());
        }
        let specs = err.lines().filter_map(|line| line.strip_prefix("Reading specs from "));
        let specs = specs.map(|path| (path.into(), stamp(path.as_ref()))).collect();
        let answer = Answer { out, err, specs };
        if let Some(path) = kept {
            // Without a cache, each file only takes longer.
            _ = keep(&path, &answer);
        }
        Ok(answer)
    }

    fn cache_file(&self, words: &[&str]) -> Option<PathBuf> {
        let mut key = DefaultHasher::new();
        (self.path.canonicalize().ok()?, stamp(&self.path), words).hash(&mut key);
        ["GCC_EXEC_PREFIX", "COMPILER_PATH"].map(env::var_os).hash(&mut key);
        // A folder or a file that an option names may be relative.
        if words
            .iter()
            .any(|word| ["-B", "-specs", "--s", "-isys"].iter().any(|start| word.starts_with(start)))
        {
            env::current_dir().ok()?.hash(&mut key);
        }
        let caches = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = caches.or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(caches.join(format!("mi-cc/{:016x}.json", key.finish())))
    }

    /// Whether it lists `option` among those that steer its optimiser.
    pub fn only_tunes(&self, option: &str) -> bool {
        let stem = |option: &str| {
            Some(
                option
                    .strip_prefix("-f")?
                    .trim_start_matches("no-")
                    .split([' ', '=', '<', '['])
                    .next()?
                    .to_owned(),
            )
        };
        let lists = |help: Answer, wanted: String| {
            help.out.lines().any(|line| stem(line.trim_start()).as_ref() == Some(&wanted))
        };
        stem(option)
            .is_some_and(|wanted| self.ask(&["--help=optimizers"]).is_ok_and(|help| lists(help, wanted)))
    }
}

/// Other runs may read the file at any time, so it appears whole.
fn keep(path: &Path, answer: &Answer) -> Result<()> {
    let folder = path.parent().context("a cache file has a folder")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(answer)?)?;
    file.persist(path)?;
    Ok(())
}
