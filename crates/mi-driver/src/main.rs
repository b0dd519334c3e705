//! A fast stand-in for `llc -run-pass`.

fn main() {}
