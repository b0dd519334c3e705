//! Which web has each register at each position.
//!
//! Positions are taken in chunks of 64, each a bit of one word, so a web moves in a 64th of its length.

use std::ops::{Range, RangeInclusive};

use super::live_ranges::Spans;
use super::webs::Web;
use crate::isa::{Byte, Regs, byte};

/// Ends a list of pieces.
const END: u32 = u32::MAX;

/// The positions of one web in one chunk.
struct Piece {
    positions: u64,
    chunk: u32,
    web: u32,
    /// The next piece in its chunk that has the same register.
    next: u32,
}

/// The registers in one chunk.
#[derive(Clone)]
struct Chunk {
    /// By register: the positions at which a web has it.
    busy: [u64; 32],
    /// By register: the first of the pieces that have it.
    first: [u32; 32],
    /// The registers that a web has at any of the positions.
    used: Regs,
}

pub struct Occupancy {
    /// By web, and then by chunk.
    pieces: Vec<Piece>,
    /// Where each web's pieces start, and then where the last one's end.
    starts: Vec<u32>,
    chunks: Vec<Chunk>,
}

/// Each chunk that `span` lies in, with its positions there.
pub fn in_chunks(span: &RangeInclusive<u32>) -> impl Iterator<Item = (u32, u64)> + use<> {
    let (start, end) = (*span.start(), *span.end());
    (start / 64..end / 64 + 1).map(move |chunk| {
        (
            chunk,
            u64::MAX << start.saturating_sub(64 * chunk) & u64::MAX >> (64 * chunk + 63).saturating_sub(end),
        )
    })
}

impl Occupancy {
    /// All registers are free at each of `length` positions. `spans` says where each web is live.
    pub fn new(spans: &[Spans], length: usize) -> Self {
        let (mut pieces, mut starts) = (Vec::<Piece>::with_capacity(spans.len()), vec![0]);
        for (web, spans) in (0..).zip(spans) {
            for (chunk, positions) in spans.iter().flat_map(in_chunks) {
                match pieces.last_mut() {
                    Some(last) if (last.web, last.chunk) == (web, chunk) => last.positions |= positions,
                    _ => pieces.push(Piece { positions, chunk, web, next: END }),
                }
            }
            starts.push(pieces.len() as u32);
        }
        Self {
            pieces,
            starts,
            chunks: vec![Chunk { busy: [0; 32], first: [END; 32], used: Regs::NONE }; length.div_ceil(64)],
        }
    }

    fn pieces_of(&self, web: Web) -> Range<usize> {
        self.starts[web] as usize..self.starts[web + 1] as usize
    }

    /// Gives `web` a register that is free wherever it is live.
    pub fn take(&mut self, web: Web, register: Byte) {
        let (used, register) = (byte(register), usize::from(register));
        for index in self.pieces_of(web) {
            let piece = &mut self.pieces[index];
            let chunk = &mut self.chunks[piece.chunk as usize];
            chunk.busy[register] |= piece.positions;
            chunk.used |= used;
            piece.next = std::mem::replace(&mut chunk.first[register], index as u32);
        }
    }

    /// Frees the register that `web` has.
    pub fn release(&mut self, web: Web, register: Byte) {
        let (used, register) = (byte(register), usize::from(register));
        for index in self.pieces_of(web) {
            let Piece { positions, chunk, next, .. } = self.pieces[index];
            let chunk = &mut self.chunks[chunk as usize];
            chunk.busy[register] &= !positions;
            chunk.used -= used.only_if(chunk.busy[register] == 0);
            let mut link = &mut chunk.first[register];
            while *link as usize != index {
                let earlier = *link as usize;
                link = &mut self.pieces[earlier].next;
            }
            *link = next;
        }
    }

    /// Those of `regs` that are free wherever `web` is live.
    pub fn free(&self, web: Web, mut regs: Regs) -> Regs {
        let pieces = &self.pieces[self.pieces_of(web)];
        // Most of a long web fills its chunks, and those often leave no register.
        for piece in pieces.iter().filter(|piece| piece.positions == u64::MAX) {
            regs -= self.chunks[piece.chunk as usize].used;
        }
        if regs.is_empty() {
            return regs;
        }
        let mut shared = [0; 32];
        for piece in pieces.iter().filter(|piece| piece.positions != u64::MAX) {
            for (shared, busy) in shared.iter_mut().zip(&self.chunks[piece.chunk as usize].busy) {
                *shared |= busy & piece.positions;
            }
        }
        regs - Regs::bytes_where(|register| shared[register] != 0)
    }

    /// Shows `visit` the webs that have `register` where `web` is live, in the order of their positions, until it
    /// returns nothing. A long one is shown many times.
    pub fn visit_owners(
        &self,
        web: Web,
        register: Byte,
        mut visit: impl FnMut(Web) -> Option<()>,
    ) -> Option<()> {
        let register = usize::from(register);
        for piece in &self.pieces[self.pieces_of(web)] {
            let chunk = &self.chunks[piece.chunk as usize];
            let mut shared = chunk.busy[register] & piece.positions;
            while shared != 0 {
                let mut owner = &self.pieces[chunk.first[register] as usize];
                while owner.positions >> shared.trailing_zeros() & 1 == 0 {
                    owner = &self.pieces[owner.next as usize];
                }
                visit(owner.web as Web)?;
                shared &= !owner.positions;
            }
        }
        Some(())
    }
}

/// By position, and for one more at the end: the registers of the webs that are live there.
pub fn busy_registers(spans: &[Spans], length: usize, register: impl Fn(Web) -> Regs) -> Vec<Regs> {
    // Each span turns its register on where it starts, and off after its end.
    let mut busy = vec![Regs::NONE; length + 1];
    for (web, spans) in spans.iter().enumerate() {
        for span in spans {
            busy[*span.start() as usize] ^= register(web);
            busy[*span.end() as usize + 1] ^= register(web);
        }
    }
    let mut live = Regs::NONE;
    for change in &mut busy {
        live ^= *change;
        *change = live;
    }
    busy
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LENGTH: u32 = 1300;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

        #[test]
        fn agrees_with_a_table_of_owners(
            bounds in vec(prop_oneof![btree_set(0..LENGTH, 2..6), btree_set(50..140_u32, 2..4)], 12),
            moves in vec((0..12_usize, 29..32_u8), 60),
        ) {
            let spans_of = |bounds: Vec<u32>| bounds.chunks_exact(2).map(|pair| pair[0]..=pair[1] - 1).collect();
            let spans: Vec<Spans> = bounds.iter().map(|set| spans_of(set.iter().copied().collect())).collect();
            let mut occupancy = Occupancy::new(&spans, LENGTH as usize);
            let mut homes: [Option<Byte>; 12] = [None; 12];
            for (web, register) in moves {
                if let Some(home) = homes[web].take() {
                    occupancy.release(web, home);
                }
                let owner = |position: u32| {
                    (0..12).find(|&other| {
                        homes[other] == Some(register) && spans[other].iter().any(|span| span.contains(&position))
                    })
                };
                let mut expected: Vec<Web> = spans[web].iter().cloned().flatten().filter_map(owner).collect();
                let mut shown = Vec::new();
                occupancy.visit_owners(web, register, |owner| {
                    shown.push(owner);
                    Some(())
                });
                for owners in [&mut expected, &mut shown] {
                    let mut seen = [false; 12];
                    owners.retain(|&owner| !std::mem::replace(&mut seen[owner], true));
                }
                prop_assert_eq!(&shown, &expected);
                prop_assert_eq!(occupancy.free(web, Regs::BYTES).has(register), expected.is_empty());
                if expected.is_empty() {
                    occupancy.take(web, register);
                    homes[web] = Some(register);
                }
            }
        }
    }
}
