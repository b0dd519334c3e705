//! How often blocks run, by LLVM's guesses about branches.

use mi_core::ir::Probability;

/// No edge counts as rarer than this, so that a loop weighs about ten times its surroundings.
const RAREST: f32 = 0.1;
/// No loop goes round more often than this, not even an endless one.
const MOST_ROUNDS: f32 = 16.0;
/// Costs that are added to more than this are lost in rounding.
const HIGHEST: f32 = 1e5;

/// The chance of one of the `ways` out of a block.
pub fn chance(guess: Option<Probability>, ways: usize) -> f32 {
    match guess.filter(|&guess| guess != Probability::UNKNOWN && ways == 2) {
        Some(guess) => (guess.0 as f32 / Probability::ALWAYS.0 as f32).clamp(RAREST, 1.0 - RAREST),
        None => 1.0 / ways as f32,
    }
}

/// How often each block runs for one call, by the edges into it and their chances.
///
/// `order` is a reverse postorder. This is the method of Wu and Larus: from the innermost loop outwards, the
/// chance of coming back to a header gives the rounds of its loop.
pub fn estimate(incoming: &[Vec<(usize, f32)>], order: &[usize]) -> Vec<f32> {
    let mut ranks = vec![0; incoming.len()];
    for (rank, &block) in order.iter().enumerate() {
        ranks[block] = rank;
    }
    let (mut frequencies, mut rounds) = (vec![0.0; incoming.len()], vec![1.0; incoming.len()]);
    // Sends `flow` into the first of `blocks`, and on along the edges that lead forwards.
    let spread = |frequencies: &mut [f32], rounds: &[f32], blocks: &[usize], flow: f32| {
        frequencies[blocks[0]] = flow;
        for &to in &blocks[1..] {
            let inside = incoming[to]
                .iter()
                .filter(|&&(from, _)| (ranks[blocks[0]]..ranks[to]).contains(&ranks[from]));
            let arrivals: f32 = inside.map(|&(from, chance)| frequencies[from] * chance).sum();
            frequencies[to] = (arrivals * rounds[to]).min(HIGHEST);
        }
    };
    for (rank, &header) in order.iter().enumerate().rev() {
        let back_edges = || incoming[header].iter().filter(|&&(from, _)| ranks[from] >= rank);
        if let Some(last) = back_edges().map(|&(from, _)| ranks[from]).max() {
            spread(&mut frequencies, &rounds, &order[rank..=last], 1.0);
            let returning: f32 = back_edges().map(|&(from, chance)| frequencies[from] * chance).sum();
            rounds[header] = 1.0 / (1.0 - returning).max(1.0 / MOST_ROUNDS);
        }
    }
    if let Some(&entry) = order.first() {
        spread(&mut frequencies, &rounds, order, rounds[entry]);
    }
    frequencies
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_many_loops_weighs_as_much_as_the_first() {
        let mut incoming = vec![Vec::new()];
        for block in 1..50 {
            incoming.push(vec![(block - 1, if block == 1 { 1.0 } else { 0.1 }), (block, 0.9)]);
        }
        let frequencies = estimate(&incoming, &Vec::from_iter(0..50));
        assert!(frequencies[1..].iter().all(|frequency| (frequency - 10.0).abs() < 0.01), "{frequencies:?}");
    }

    #[test]
    fn nested_loops_multiply() {
        let incoming =
            [vec![], vec![(0, 1.0), (3, 0.9)], vec![(1, 1.0), (2, 0.9)], vec![(2, 0.1)], vec![(3, 0.1)]];
        let rounded: Vec<f32> = estimate(&incoming, &[0, 1, 2, 3, 4]).into_iter().map(f32::round).collect();
        assert_eq!(rounded, [1.0, 10.0, 100.0, 10.0, 1.0]);
    }
}
