//! Linked AVR programs, read from their ELF files.

pub mod stack;
