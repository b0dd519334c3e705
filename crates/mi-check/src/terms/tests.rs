use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::names::Atlas;
use crate::random::edge;
use crate::regions::Region;

/// Builds terms at random, each beside the value that the plain operations give it.
struct Grower {
    terms: Terms,
    pool: Vec<(Term, Bits)>,
    key: u64,
}

impl Grower {
    fn below(&mut self, limit: u32) -> u32 {
        self.key = mix(self.key, 0);
        (self.key % u64::from(limit)) as u32
    }

    fn pick(&mut self, width: u32) -> (Term, Bits) {
        let recent: Vec<_> =
            self.pool.iter().rev().filter(|(_, value)| value.width() == width).take(3).copied().collect();
        match self.below(4) {
            0 => {
                let value = edge(self.key, width, &[]);
                (self.terms.constant(width, value), Bits::new(width, value))
            }
            _ if recent.is_empty() || self.below(8) == 0 => {
                let term = self.terms.variable(width);
                (term, Bits::new(width, self.terms[term].sample))
            }
            _ => recent[self.below(recent.len() as u32) as usize],
        }
    }

    fn grow(&mut self) -> (Term, Bits) {
        let width = [1, 4, 8, 8, 16, 16, 32][self.below(7) as usize];
        let part = [1, 4, 8, 16][self.below(4) as usize].min(width);
        let (op, widths) = match self.below(12) {
            0 => (Op::Not, vec![width]),
            1 => (Op::And, vec![width; 2]),
            2 => (Op::Xor, vec![width; 2]),
            3..=5 => (Op::Add, vec![width, width, 1]),
            6 => (Op::Carry, vec![width, width, 1]),
            7 => (Op::IsZero, vec![width]),
            8 => (Op::Extract { low: self.below(width - part + 1), width: part }, vec![width]),
            9 => (Op::Concat, vec![width; 2]),
            10 => (Op::Select, vec![1, width, width]),
            _ => ([Op::Shl, Op::Shr, Op::Mul][self.below(3) as usize], vec![width; 2]),
        };
        let (inputs, values): (Vec<_>, Vec<_>) = widths.into_iter().map(|width| self.pick(width)).unzip();
        let value = Bits::apply(op, &values);
        self.pool.push((self.terms.apply(op, value.width(), &inputs), value));
        self.pool[self.pool.len() - 1]
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

    #[test]
    fn normal_forms_keep_their_values(key: u64) {
        let unknowns = key as u32 >> 1;
        let mut grower = Grower { terms: Terms { unknowns, ..Terms::default() }, pool: Vec::new(), key };
        for _ in 0..60 {
            let (term, value) = grower.grow();
            prop_assert_eq!(Bits::new(grower.terms[term].width, grower.terms[term].sample), value);
        }
    }

    #[test]
    fn offsets_add_up(first: u16, second: u16, width in prop::sample::select(vec![16, 32])) {
        let mut terms = Terms::default();
        let base = terms.variable(width);
        let moved = terms.plus(base, first.into());
        prop_assert_eq!(terms.plus(moved, second.into()), terms.plus(base, u128::from(first) + u128::from(second)));
    }

    #[test]
    fn loads_see_the_last_store(stores in prop::collection::vec((0u128..6, 1u32..3), 1..8), offset in 0u128..7) {
        let (mut terms, atlas) = (Terms::default(), Atlas::default());
        let (base, start) = (terms.variable(16), terms.variable(64));
        let (mut memory, mut bytes) = (start, [None; 7]);
        for (offset, size) in stores {
            let (address, value) = (terms.plus(base, offset), terms.variable(8 * size));
            let span = terms.span(address, size, Region::ANYWHERE);
            memory = terms.store(&atlas, span, memory, value);
for byte in 0..size { bytes[offset as usize + byte as usize] = Some(terms.extract(value, 8 * byte, 8)); }
        }
        let address = terms.plus(base, offset);
        let span = terms.span(address, 1, Region::ANYWHERE);
        let untouched = terms.load(&atlas, Space::Data, span, start);
        prop_assert_eq!(terms.load(&atlas, Space::Data, span, memory), bytes[offset as usize].unwrap_or(untouched));
    }
}

#[test]
fn two_undefined_values_do_not_cancel() {
    let mut terms = Terms::default();
    let (first, second) = (terms.undefined(8), terms.undefined(8));
    let (same, different) = (terms.xor(first, first), terms.xor(first, second));
    assert_eq!((terms.value(same), terms.value(different)), (Some(0), None));
    assert_eq!(terms[first].shape, terms[second].shape);
}
