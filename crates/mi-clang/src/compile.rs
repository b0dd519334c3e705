//! One run of clang, in a process of its own: its options are global, and its crash must not be ours.

use std::ffi::{CString, c_char};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{env, io, thread};

use crate::Slice;

unsafe extern "C" {
    fn mi_compile(words: Slice<*const c_char>) -> bool;
}

/// Deep expressions and templates take this much, and it is only reserved.
const STACK_BYTES: usize = 64 << 20;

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

    /// Adds `item` to the plug-in's list in the environment variable `list`, and keeps the user's items.
    pub fn setting(&mut self, list: &'static str, item: &str) -> &mut Self {
        self.settings.push((list, item.to_owned()));
        self
    }

    /// The command line so far.
    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// Runs clang with these files as its standard input, output and error. The caller must have one thread.
    pub fn run(&self, streams: [Option<&File>; 3]) -> io::Result<ExitStatus> {
        let words = ["mi-cc"].into_iter().chain(self.arguments.iter().map(String::as_str));
        let words: Vec<CString> = words.map(CString::new).collect::<Result<_, _>>()?;
        // SAFETY: the child has the only thread, so it may do all that the parent may. It never returns.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                for (number, file) in (0..).zip(streams) {
                    if let Some(file) = file {
                        libc::dup2(file.as_raw_fd(), number);
                    }
                }
                for (list, item) in &self.settings {
                    env::set_var(list, format!("{item},{}", env::var(list).unwrap_or_default()));
                }
                let compile = move || {
                    let pointers: Vec<*const c_char> = words.iter().map(|word| word.as_ptr()).collect();
                    libc::_exit(i32::from(!mi_compile(Slice::new(&pointers))))
                };
                _ = thread::Builder::new().stack_size(STACK_BYTES).spawn(compile).map(|worker| worker.join());
                libc::_exit(1);
            }
            let mut status = 0;
            if child < 0 || libc::waitpid(child, &mut status, 0) < 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(ExitStatus::from_raw(status))
        }
    }
}
