//! One run of clang.
//!
//! LLVM's options are global, so a process can run it once. The first run is in this process, which spares the usual
//! command a second start. Each later one is in a new process of this program, under the name [`PROGRAM`].

use std::ffi::{CString, c_char, c_int};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io};

use crate::Slice;

unsafe extern "C" {
    fn mi_compile(words: Slice<*const c_char>) -> c_int;
}

/// A program that is called by this name must pass its arguments to [`Clang::run`], and end.
pub const PROGRAM: &str = "mi-clang";

/// Deep expressions and templates take this much, and it is only reserved.
const STACK_BYTES: libc::rlim_t = 64 << 20;

/// A command line of the program `clang` that asks for one step, and the plug-in's settings.
#[derive(Clone, Debug, Default)]
pub struct Clang {
    arguments: Vec<String>,
    settings: Vec<(&'static str, String)>,
}

impl Clang {
    /// Adds to the command line.
    pub fn args(&mut self, words: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        self.arguments.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Puts options `-DNAME=VALUE` and `-UNAME` before all others, where they cost next to nothing.
    pub fn predefine(&mut self, options: impl IntoIterator<Item = String>) -> &mut Self {
        self.arguments.splice(..0, options);
        self
    }

    /// Adds `item` to the plug-in's list in the environment variable `list`, and keeps the user's items.
    pub fn setting(&mut self, list: &'static str, item: &str) -> &mut Self {
        let known = self.settings.iter().position(|(name, _)| *name == list);
        let items =
            known.map_or_else(|| env::var(list).unwrap_or_default(), |index| self.settings.remove(index).1);
        self.settings.push((list, format!("{item},{items}")));
        self
    }

    /// The command line so far.
    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// Runs clang with these files as its standard input, output and error, and says whether it has succeeded.
    /// A crash is a failure with a message. The caller must have one thread.
    pub fn run(&self, streams: [Option<&File>; 3]) -> io::Result<bool> {
        static HAS_RUN: AtomicBool = AtomicBool::new(false);
        let _redirections: Vec<Redirection> = (0..)
            .zip(streams)
            .filter_map(|(number, file)| Some(Redirection::new(number, file?)))
            .collect::<Result<_, _>>()?;
        if HAS_RUN.swap(true, Ordering::Relaxed) {
            let mut again = Command::new(env::current_exe()?);
            return Ok(again
                .arg0(PROGRAM)
                .args(&self.arguments)
                .envs(self.settings.iter().cloned())
                .status()?
                .success());
        }
        let words = ["mi-cc"].into_iter().chain(self.arguments.iter().map(String::as_str));
        let words: Vec<CString> = words.map(CString::new).collect::<Result<_, _>>()?;
        let pointers: Vec<*const c_char> = words.iter().map(|word| word.as_ptr()).collect();
        let users: Vec<_> =
            self.settings.iter().map(|(list, _)| (list, env::var_os(list).unwrap_or_default())).collect();
        // SAFETY: no other thread reads the environment, and the words outlive the call.
        unsafe {
            let mut stack = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            libc::getrlimit(libc::RLIMIT_STACK, &mut stack);
            stack.rlim_cur = stack.rlim_cur.max(STACK_BYTES).min(stack.rlim_max);
            libc::setrlimit(libc::RLIMIT_STACK, &stack);
            for (list, items) in &self.settings {
                env::set_var(list, items);
            }
            let status = mi_compile(Slice::new(&pointers));
            for (list, items) in users {
                env::set_var(list, items);
            }
            Ok(status == 0)
        }
    }
}

/// Sends a standard stream to a file until it is dropped.
struct Redirection {
    number: c_int,
    original: OwnedFd,
}

impl Redirection {
    fn new(number: c_int, file: &File) -> io::Result<Self> {
        // SAFETY: Rust's start-up code has made sure that the three standard streams are open.
        unsafe {
            let original = BorrowedFd::borrow_raw(number).try_clone_to_owned()?;
            libc::dup2(file.as_raw_fd(), number);
            Ok(Self { number, original })
        }
    }
}

impl Drop for Redirection {
    fn drop(&mut self) {
        // SAFETY: both are open.
        unsafe { libc::dup2(self.original.as_raw_fd(), self.number) };
    }
}
