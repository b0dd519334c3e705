//! How deep the stack of a linked program can get, found from its machine code.
//!
//! That covers what the compiler cannot see: the libraries, assembly files and our shared prologues. It assumes
//! that no store through a pointer of unknown value reaches SP, SREG, a saved register or a return address.

mod depth;
mod state;

use std::fmt;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use self::depth::{Analysis, Summary};
use crate::Image;

/// How many variables the report names.
const LARGEST_VARIABLES: usize = 8;

/// The deepest stack that a program was found to have.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bound {
    /// The bytes and the chain of calls of the main program, and of each handler that can be on top of it.
    pub parts: Vec<(i32, Vec<String>)>,
    /// Why the stack may get deeper still. Without a doubt, it cannot.
    pub doubt: Option<String>,
}

impl Bound {
    /// Analyses `image`.
    pub fn of(image: &Image) -> Self {
        let mut analysis = Analysis::new(image);
        let main = analysis.summarise(image.start);
        let mut handlers: Vec<(u8, Summary)> = Vec::new();
        let catch_all = image.handler("__vector_default").map(|address| (0, address));
        for (number, address) in image.handlers().into_iter().chain(catch_all) {
            handlers.push((number, analysis.summarise(address)));
        }
        handlers.sort_by_key(|(_, handler)| std::cmp::Reverse(handler.depth));

        // With levels, the I flag lets no handler in that could not come anyway.
        let has_levels = image.has_interrupt_levels();
        let is_open =
            |handler: &Summary| handler.ends_interrupt || handler.sets_interrupt_flag && !has_levels;
        let mut doubt = [&main]
            .into_iter()
            .chain(handlers.iter().map(|(_, handler)| handler))
            .find_map(|part| part.doubt.clone());
        let mut parts = vec![(main.depth, main.chain)];
        let mut levels = interrupt_levels(image);
        for (number, handler) in handlers {
            if is_open(&handler) {
                doubt.get_or_insert_with(|| {
                    format!("`{}` enables interrupts, and so can interrupt itself", handler.chain[0])
                });
            } else if has_levels && number == 1 {
                // The interrupt that cannot be masked has a level of its own.
            } else if levels > 0 {
                levels -= 1;
            } else {
                continue;
            }
            parts.push((handler.depth + image.address_bytes() as i32, handler.chain));
        }
        Self { parts, doubt }
    }

    /// The bytes of all parts.
    pub fn bytes(&self) -> i32 {
        self.parts.iter().map(|(bytes, _)| bytes).sum()
    }
}

/// One line for each part, and one for the doubt.
impl fmt::Display for Bound {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (bytes, chain) in &self.parts {
            writeln!(out, "  {bytes:5} {}", chain.join(" > "))?;
        }
        match &self.doubt {
            Some(doubt) => writeln!(out, "  The stack has no bound: {doubt}."),
            None => Ok(()),
        }
    }
}

/// How many handlers can be under way at once if none enables interrupts.
fn interrupt_levels(image: &Image) -> u32 {
    match &image.device {
        _ if !image.has_interrupt_levels() => 1,
        Some(name) if !name.starts_with("atxmega") => 2,
        _ => 3,
    }
}

/// Warns if the program at `path` can run out of RAM, and prints its use of memory if that is `wanted`.
pub fn report(path: &Path, is_wanted: bool) -> Result<()> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    // A linker script may ask for another format, and a stripped file has no handlers to start from.
    let Some(image) = Image::read(&bytes).ok().filter(|image| !image.routines.is_empty()) else {
        return Ok(());
    };
    let (bound, static_ram) = (Bound::of(&image), image.static_ram);
    let data_end = image.symbol("__heap_start").or(image.symbol("_end"));
    let free = image
        .symbol("__stack")
        .zip(data_end)
        .map(|(top, end)| i32::from(top as u16) + 1 - i32::from(end as u16));
    let depth = bound.bytes();
    if is_wanted {
        let kind = if bound.doubt.is_none() { "at most" } else { "at least" };
        let free = free.map(|free| format!(", of {free} that are free")).unwrap_or_default();
        let flash = image.flash_used;
        let mut text = format!("Flash: {flash} bytes\nRAM:   {static_ram} bytes of static data\n");
        for (size, name) in image.variables_by_size().into_iter().take(LARGEST_VARIABLES) {
            text += &format!("  {size:5} {name}\n");
        }
        text += &format!("Stack: {kind} {depth} bytes{free}\n{bound}");
        match std::io::stdout().write_all(text.as_bytes()) {
            // A reader may stop at the line that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            result => result.context("cannot print the use of memory")?,
        }
    }
    if let Some(free) = free.filter(|&free| depth > free) {
        eprint!(
            "{}: warning: the stack can take {depth} bytes, but {static_ram} bytes of static data leave only {free} of the RAM\n{bound}",
            path.display()
        );
    }
    Ok(())
}
