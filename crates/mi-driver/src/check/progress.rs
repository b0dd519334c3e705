//! A line on the terminal that says how far the check has come.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::files;

/// Moves to the start of the line and clears it.
const CLEAR: &str = "\r\x1b[K";
/// A longer name could wrap, and then the line could not be cleared.
const LONGEST_NAME: usize = 50;

pub struct Progress {
    started: AtomicUsize,
    total: usize,
    is_shown: bool,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self { started: AtomicUsize::new(0), total, is_shown: std::io::stderr().is_terminal() }
    }

    pub fn start(&self, function: &str) {
        let number = self.started.fetch_add(1, Ordering::Relaxed) + 1;
        if self.is_shown {
            let name: String = function.escape_debug().take(LONGEST_NAME).collect();
            files::note(&format!("{CLEAR}checking {number}/{}: {name}", self.total));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            files::note(CLEAR);
        }
    }
}
