//! Takes part in a run of GNU's linker, through the plug-in that `bridge/relay/relay.cpp` is.
//!
//! Each field of a message is text that ends with a zero byte.
//!
//! | The linker says | The answer is |
//! |---|---|
//! | `file`, path, offset, size | -1 to leave it alone; or a count, and each symbol's name, binding and size |
//! | `resolved`, and a resolution for each claimed symbol | The path of the object that replaces the claimed files |

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;

use crate::bitcode::Symbol;

/// The shared library for the linker's option `-plugin`.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/relay.so"));

/// What the linker has made of a claimed symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// This definition counts, and a file that is not claimed names it.
    Prevailing,
    /// This definition counts, and only claimed files name it.
    PrevailingInBitcode,
    /// The definition in a file that is not claimed counts.
    Preempted,
    /// The definition in another claimed file counts.
    PreemptedByBitcode,
    /// It is no definition.
    Reference,
}

/// What the linker waits for an answer to.
pub enum Request {
    /// It loads this object, which may be a member of an archive. [`Relay::claim`] answers.
    File {
        /// The object or the archive.
        path: PathBuf,
        /// Where the object starts.
        offset: u64,
        /// Its bytes.
        size: usize,
    },
    /// It has read all files, and resolved each claimed symbol. [`Relay::supply`] answers.
    Resolved(Vec<Resolution>),
}

/// Our end of the connection. Dropping it ends a linker that waits.
pub struct Relay {
    socket: BufReader<UnixStream>,
    symbol_count: usize,
}

impl Relay {
    /// Also gives the linker's standard input.
    pub fn new() -> io::Result<(Self, Stdio)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((Self { socket: BufReader::new(ours), symbol_count: 0 }, OwnedFd::from(theirs).into()))
    }

    /// The next request, or none if the linker has ended.
    pub fn request(&mut self) -> io::Result<Option<Request>> {
        Ok(match &self.field()?[..] {
            b"file" => Some(Request::File {
                path: OsString::from_vec(self.field()?).into(),
                offset: self.number()?,
                size: self.number()? as usize,
            }),
            b"resolved" => {
                let resolution = |number: u64| match number {
                    2 => Resolution::Prevailing,
                    3 => Resolution::PrevailingInBitcode,
                    4 => Resolution::Preempted,
                    5 => Resolution::PreemptedByBitcode,
                    _ => Resolution::Reference,
                };
                let all = (0..self.symbol_count).map(|_| self.number().map(resolution));
                Some(Request::Resolved(all.collect::<io::Result<_>>()?))
            }
            _ => None,
        })
    }

    /// Takes the file out of the link and gives its symbols, or leaves it to the linker.
    pub fn claim(&mut self, symbols: Option<&[Symbol]>) -> io::Result<()> {
        let mut message = Vec::new();
        write!(message, "{}\0", symbols.map_or(-1, |symbols| symbols.len() as isize))?;
        for symbol in symbols.unwrap_or_default() {
            write!(message, "{}\0{}\0{}\0", symbol.name, symbol.binding as u8, symbol.size)?;
            self.symbol_count += 1;
        }
        self.socket.get_mut().write_all(&message)
    }

    /// Gives the objects that replace the claimed files.
    pub fn supply(&mut self, objects: &[String]) -> io::Result<()> {
        write!(self.socket.get_mut(), "{}\0\0", objects.join("\0"))
    }

    fn field(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.socket.read_until(0, &mut bytes)?;
        bytes.pop();
        Ok(bytes)
    }

    fn number(&mut self) -> io::Result<u64> {
        String::from_utf8_lossy(&self.field()?).parse().map_err(io::Error::other)
    }
}
