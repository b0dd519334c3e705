//! Made-up values for the registers of peripherals.
//!
//! A value depends on the seed, the register and how often it has been read, and not on time. So two builds
//! that do the same get the same input, however fast each is.

use std::collections::HashMap;

/// Scatters the bits of `number`. This is the last step of the generator SplitMix64.
pub fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}

/// What parsers of commands look for.
const TEXT: &[u8] =
    b"0123456789012345     \n\n\n\r,.-:=*?$#+ABCDEFGHIJKLMNOPQRSTUVWXYZGMXYabcdefghijklmnopqrstuvwxyz";

#[derive(Default)]
struct Register {
    reads: u64,
    /// What was last written or read.
    value: u8,
}

pub struct Input {
    seed: u64,
    registers: HashMap<u32, Register>,
}

impl Input {
    pub fn new(seed: u64) -> Self {
        Self { seed, registers: HashMap::new() }
    }

    /// A number that depends on the seed and on `key` alone.
    pub fn number(&self, key: u64) -> u64 {
        mix(mix(self.seed) ^ key)
    }

    pub fn write(&mut self, address: u32, value: u8) {
        self.registers.entry(address).or_default().value = value;
    }

    /// In each run a register has a habit. It breaks that now and then, so that every wait for a bit ends.
    pub fn read(&mut self, address: u32) -> u8 {
        let habit = self.number(address.into());
        let register = self.registers.entry(address).or_default();
        register.reads += 1;
        let [random, other, chance, ..] = mix(habit ^ register.reads).to_le_bytes();
        register.value = match habit % 6 {
            _ if chance < 48 => random,
            0 => register.value,
            1 => TEXT[usize::from(random) % TEXT.len()],
            2 => random & other,
            3 => random | other,
            4 => random % 8,
            _ => random,
        };
        register.value
    }
}
