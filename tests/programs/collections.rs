//! Sorting, hashing, formatting and unwinding, spread over several code generation units.

mod words {
    pub fn count(text: &str) -> std::collections::BTreeMap<&str, usize> {
        let mut counts = std::collections::BTreeMap::new();
        text.split(' ').for_each(|word| *counts.entry(word).or_default() += 1);
        counts
    }
}

mod numbers {
    pub fn median(seed: u64) -> u64 {
        let next = |x: &u64| Some(x.wrapping_mul(6364136223846793005).wrapping_add(1));
        let mut all: Vec<u64> = std::iter::successors(Some(seed), next).map(|x| x >> 54).take(101).collect();
        all.sort();
        all[50]
    }
}

fn main() {
    let caught = std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err();
    let seed = std::hint::black_box(7);
    println!("{:?} {} {caught}", words::count("a b a c b a"), numbers::median(seed));
}
