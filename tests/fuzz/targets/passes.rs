//! Fuzzes [`mi_tests::fuzz::passes`].

#![no_main]

libfuzzer_sys::fuzz_target!(init: mi_tests::fuzz::write_seeds(), |text: &str| mi_tests::fuzz::passes(text));
