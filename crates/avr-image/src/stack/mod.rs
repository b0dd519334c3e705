//! How deep the stack of a linked program can get, found from its machine code.
//!
//! That covers what the compiler cannot see: the libraries, assembly files and our shared prologues.

mod depth;
mod image;
mod instruction;

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};

use self::depth::{Analysis, Summary};
use self::image::Image;

/// Warns if the program at `path` can run out of RAM, and prints its use of memory if that is `wanted`.
pub fn report(path: &Path, is_wanted: bool) -> Result<()> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let path = path.display();
    // A linker script may ask for another format, or leave out what marks the start.
    let Some(image) = Image::read(&bytes) else { return Ok(()) };
    let mut analysis = Analysis::new(&image);
    let main = analysis.summarise(image.start);
    let mut handlers: Vec<Summary> = image.handlers().map(|address| analysis.summarise(address)).collect();
    handlers.sort_by_key(|handler| std::cmp::Reverse(handler.depth));
    let doubts: Vec<String> =
        [&main].into_iter().chain(&handlers).filter_map(|own| own.doubt.clone()).collect();
    // Those that enable interrupts can all be under way at once, and one more on top.
    let (mut active, plain): (Vec<Summary>, Vec<Summary>) =
        handlers.into_iter().partition(|own| own.enables_interrupts);
    active.extend(plain.into_iter().next());
    let depth = main.depth + active.iter().map(|own| own.depth + image.address_bytes).sum::<i32>();

    let mut details = format!("  {:5} {}\n", main.depth, main.chain.join(" > "));
    for handler in &active {
        writeln!(details, "  {:5} {}", handler.depth + image.address_bytes, handler.chain.join(" > "))?;
    }
    let bound = if doubts.is_empty() { "at most" } else { "at least" };
    if let Some(doubt) = doubts.first() {
        writeln!(details, "  The stack has no bound: {doubt}.")?;
    }
    if is_wanted {
        let free = image.free_ram.map(|free| format!(", of {free} that are free")).unwrap_or_default();
        print!(
            "Flash: {} bytes\nRAM:   {} bytes of static data\nStack: {bound} {depth} bytes{free}\n{details}",
            image.flash, image.static_ram
        );
    }
    if let Some(free) = image.free_ram.filter(|&free| depth > free) {
        eprint!(
            "{path}: warning: the stack can take {depth} bytes, but {} bytes of static data leave only {free} of the RAM\n{details}",
            image.static_ram
        );
    }
    Ok(())
}
