//! How often blocks run, by LLVM's guesses about branches.

use mi_core::ir::Probability;

/// No edge counts as rarer than this, so that a loop weighs about ten times its surroundings.
const RAREST: f32 = 0.1;
const ROUNDS: usize = 40;

/// The chance of one of the `ways` out of a block.
pub fn chance(guess: Option<Probability>, ways: usize) -> f32 {
    match guess.filter(|&own| own != Probability::UNKNOWN && ways == 2) {
        Some(guess) => (guess.0 as f32 / Probability::ALWAYS.0 as f32).clamp(RAREST, 1.0 - RAREST),
        None => 1.0 / ways as f32,
    }
}

/// How often each block runs for one call, by the edges into it and their chances. Block 0 is the entry.
pub fn estimate(incoming: &[Vec<(usize, f32)>], order: impl Iterator<Item = usize> + Clone) -> Vec<f32> {
    let mut frequencies = vec![0.0; incoming.len()];
    for to in std::iter::repeat_n(order, ROUNDS).flatten() {
        let arrivals: f32 = incoming[to].iter().map(|&(from, chance)| frequencies[from] * chance).sum();
        frequencies[to] = if to == 0 { 1.0 } else { arrivals };
    }
    frequencies
}
