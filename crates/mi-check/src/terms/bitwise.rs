//! The normal form of wiring and of bitwise operations.
//!
//! A value is a row of pieces. Shifts, masks and complements by constants only rearrange pieces, and a bitwise
//! operation acts piece by piece. So it does not matter in which steps code has moved bits about.

use mi_core::semantics::{Op, Value, mask};

use super::{Inputs, Kind, Term, Terms};

/// Operations of this width are cut into bytes, which is how an 8-bit machine does them.
pub(super) const WORD: u32 = 16;

/// The most conditions that one conjunction takes.
const WIDEST_CONJUNCTION: usize = 64;

impl Terms {
    pub fn extract(&mut self, term: Term, low: u32, width: u32) -> Term {
        let node = &self[term];
        if width == node.width {
            return term;
        }
        let inputs = Inputs::from_slice(&node.inputs);
        match node.kind {
            Kind::Constant(value) => self.constant(width, value >> low),
            Kind::Undefined(_) => self.undefined(width),
            Kind::Op(Op::Extract { low: base, .. }) => self.extract(inputs[0], base + low, width),
            Kind::Op(Op::Not) => {
                let inner = self.extract(inputs[0], low, width);
                self.not(inner)
            }
            Kind::Op(Op::Concat) => {
                let (mut pieces, mut start) = (Inputs::new(), 0);
                for piece in inputs {
                    let end = start + self[piece].width;
                    let (from, to) = (start.max(low), end.min(low + width));
                    if from < to {
                        pieces.push(self.extract(piece, from - start, to - from));
                    }
                    start = end;
                }
                self.concat(&pieces)
            }
            Kind::Op(Op::Select) if self.is_fixed(inputs[1]) && self.is_fixed(inputs[2]) => {
                let [yes, no] = [inputs[1], inputs[2]].map(|arm| self.extract(arm, low, width));
                self.select(inputs[0], yes, no)
            }
            _ => self.make(Kind::Op(Op::Extract { low, width }), width, &[term]),
        }
    }

    /// The low `width` bits of `term`. Those of a choice are a choice, which has nothing of the other bits in it.
    pub fn low_bits(&mut self, term: Term, width: u32) -> Term {
        match self.as_op(Op::Select, term) {
            Some([condition, yes, no]) => {
                let [yes, no] = [yes, no].map(|arm| self.extract(arm, 0, width));
                self.select(condition, yes, no)
            }
            None => self.extract(term, 0, width),
        }
    }

    fn is_fixed(&self, term: Term) -> bool {
        matches!(self[term].kind, Kind::Constant(_) | Kind::Undefined(_))
    }

    /// `parts` in a row, lowest first.
    pub fn concat(&mut self, parts: &[Term]) -> Term {
        let mut pieces = Inputs::new();
        for &part in parts {
            for mut piece in self.pieces(part) {
                if let Some(last) = pieces.last_mut()
                    && let Some([below, above]) = self.with_known_neighbours(*last, piece)
                {
                    *last = below;
                    piece = above;
                }
                match pieces.last().and_then(|&last| self.fused(last, piece)) {
                    Some(fused) => *pieces.last_mut().expect("it was just read") = fused,
                    None => pieces.push(piece),
                }
            }
        }
        let pieces = self.with_long_fills(pieces);
        match *pieces {
            [only] => only,
            _ => {
                self.make(Kind::Op(Op::Concat), pieces.iter().map(|&piece| self[piece].width).sum(), &pieces)
            }
        }
    }

    /// The bit that `piece` is so many copies of.
    fn filling(&mut self, piece: Term) -> Option<Term> {
        match self.as_op(Op::Select, piece) {
            _ if self[piece].width == 1 => Some(piece).filter(|&bit| !self.is_fixed(bit)),
            // No other choice between constants is left as one.
            Some([bit, yes, no]) if self.value(yes).is_some() => {
                Some(if self.value(no)? == 0 { bit } else { self.not(bit) })
            }
            _ => None,
        }
    }

    /// A run of copies of one bit is one piece if it is longer than a word, however it was cut before.
    fn with_long_fills(&mut self, pieces: Inputs) -> Inputs {
        if pieces.len() <= WORD as usize
            && pieces.iter().all(|&piece| self[piece].kind != Kind::Op(Op::Select))
        {
            return pieces;
        }
        let bits: Vec<(Option<Term>, Term)> =
            pieces.iter().map(|&piece| (self.filling(piece), piece)).collect();
        let mut joined = Inputs::new();
        for run in bits.chunk_by(|a, b| a.0.is_some() && a.0 == b.0) {
            let width = run.iter().map(|&(_, piece)| self[piece].width).sum();
            match run[0].0 {
                Some(bit) if run.len() > 1 && width > WORD => joined.push(self.long_fill(bit, width)),
                _ => joined.extend(run.iter().map(|&(_, piece)| piece)),
            }
        }
        joined
    }

    fn long_fill(&mut self, bit: Term, width: u32) -> Term {
        let [ones, zeros] = [u128::MAX, 0].map(|value| self.constant(width, value));
        let inputs = self.as_op(Op::Not, bit).map_or([bit, ones, zeros], |[inverse]| [inverse, zeros, ones]);
        self.make(Kind::Op(Op::Select), width, &inputs)
    }

    /// `whole` with `part` in place of its bits from `low` up.
    pub fn with_bits(&mut self, whole: Term, low: u32, part: Term) -> Term {
        let (end, width) = (low + self[part].width, self[whole].width);
        let below = (low > 0).then(|| self.extract(whole, 0, low));
        let above = (end < width).then(|| self.extract(whole, end, width - end));
        self.concat(&below.into_iter().chain([part]).chain(above).collect::<Inputs>())
    }

    pub fn pieces(&self, term: Term) -> Inputs {
        if self[term].kind == Kind::Op(Op::Concat) {
            Inputs::from_slice(&self[term].inputs)
        } else {
            Inputs::from_buf_and_len([term; 4], 1)
        }
    }

    /// Whether the `width` bits of `whole` from `low` up are known to be those of `constant`.
    fn has_bits(&self, whole: Term, low: u32, width: u32, constant: u128) -> bool {
        low + width <= self[whole].width
            && self[whole].known.bits(low, width).value() == Some(constant & mask(width))
    }

    /// Lets the low part of a value take back its known top from a longer constant above it.
    fn with_known_neighbours(&mut self, low: Term, high: Term) -> Option<[Term; 2]> {
        let (Kind::Op(Op::Extract { low: start, width }), Kind::Constant(bits)) =
            (self[low].kind, self[high].kind)
        else {
            return None;
        };
        let (whole, above) = (self[low].inputs[0], self[high].width);
        let rest = self[whole].width - start - width;
        ((1..above).contains(&rest) && self.has_bits(whole, start + width, rest, bits))
            .then(|| [self.extract(whole, start, width + rest), self.constant(above - rest, bits >> rest)])
    }

    /// The one piece that two neighbours make, if they do. Known bits that were cut off a value return to it.
    fn fused(&mut self, low: Term, high: Term) -> Option<Term> {
        let (below, above) = (&self[low], &self[high]);
        let width = below.width + above.width;
        match (below.kind, above.kind) {
            (Kind::Op(Op::Extract { low: start, .. }), Kind::Constant(bits))
                if self.has_bits(below.inputs[0], start + below.width, above.width, bits) =>
            {
                Some(self.extract(below.inputs[0], start, width))
            }
            (Kind::Constant(bits), Kind::Op(Op::Extract { low: start, .. }))
                if start == below.width && self.has_bits(above.inputs[0], 0, start, bits) =>
            {
                Some(self.extract(above.inputs[0], 0, width))
            }
            (Kind::Constant(first), Kind::Constant(second)) => {
                Some(self.constant(width, second << below.width | first))
            }
            (Kind::Undefined(_), Kind::Undefined(_)) => Some(self.undefined(width)),
            (Kind::Op(Op::Extract { low: first, .. }), Kind::Op(Op::Extract { low: second, .. }))
                if below.inputs == above.inputs && first + below.width == second =>
            {
                Some(self.extract(below.inputs[0], first, width))
            }
            (Kind::Op(Op::Not), Kind::Op(Op::Not)) => {
                let inner = self.fused(below.inputs[0], above.inputs[0])?;
                Some(self.not(inner))
            }
            _ => None,
        }
    }

    pub fn not(&mut self, term: Term) -> Term {
        let node = &self[term];
        match node.kind {
            Kind::Constant(value) => self.constant(node.width, !value),
            Kind::Undefined(_) => self.undefined(node.width),
            Kind::Op(Op::Not) => node.inputs[0],
            Kind::Op(Op::Select) if node.inputs[1..].iter().all(|&arm| self.value(arm).is_some()) => {
                let (width, inputs) = (node.width, [node.inputs[0], node.inputs[2], node.inputs[1]]);
                self.make(Kind::Op(Op::Select), width, &inputs)
            }
            Kind::Op(Op::Concat) => {
                let pieces: Inputs = self.pieces(term).into_iter().map(|piece| self.not(piece)).collect();
                self.concat(&pieces)
            }
            _ => self.make(Kind::Op(Op::Not), node.width, &[term]),
        }
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        self.piecewise(a, b, Self::and_pieces)
    }

    pub fn xor(&mut self, a: Term, b: Term) -> Term {
        self.piecewise(a, b, Self::xor_pieces)
    }

    /// The bits at which a new piece of `term` starts. In a constant, each run of equal bits is a piece.
    pub fn seams(&self, term: Term) -> u128 {
        let (mut seams, mut start) = (0, 0);
        for piece in self.pieces(term) {
            let changes = self.value(piece).map_or(0, |value| (value ^ value << 1) & mask(self[piece].width));
            seams |= (changes | 1) << start;
            start += self[piece].width;
        }
        seams
    }

    /// The pairs of pieces that `a` and `b` fall into when both are cut at `seams`.
    pub fn cut(&mut self, a: Term, b: Term, seams: u128) -> Vec<(Term, Term)> {
        let (width, mut low, mut pairs) = (self[a].width, 0, Vec::new());
        while low < width {
            let length = (seams.unbounded_shr(low + 1).trailing_zeros() + 1).min(width - low);
            pairs.push((self.extract(a, low, length), self.extract(b, low, length)));
            low += length;
        }
        pairs
    }

    fn piecewise(&mut self, a: Term, b: Term, combine: fn(&mut Self, Term, Term) -> Term) -> Term {
        let seams =
            self.seams(a) | self.seams(b) | if self.is_cut_into_bytes(self[a].width) { 1 << 8 } else { 0 };
        if seams == 1 {
            return combine(self, a, b);
        }
        let pieces: Inputs =
            self.cut(a, b, seams).into_iter().map(|(a, b)| self.piecewise(a, b, combine)).collect();
        self.concat(&pieces)
    }

    fn and_pieces(&mut self, a: Term, b: Term) -> Term {
        let ([a, b], width) = (self.ordered(a, b), self[a].width);
        if let Some(value) = self.value(b) {
            return if value == 0 { b } else { a };
        }
        let mut factors = Inputs::new();
        for term in [a, b] {
            let node = &self[term];
            let is_flattened =
                width == 1 && node.kind == Kind::Op(Op::And) && node.inputs.len() < WIDEST_CONJUNCTION;
            factors.extend_from_slice(if is_flattened { &node.inputs } else { std::slice::from_ref(&term) });
        }
        factors.sort_unstable_by_key(|&factor| (self[factor].shape, factor));
        factors.dedup();
        if factors
            .iter()
            .any(|&factor| self.as_op(Op::Not, factor).is_some_and(|[inner]| factors.contains(&inner)))
        {
            return self.constant(width, 0);
        }
        if let [only] = *factors { only } else { self.make(Kind::Op(Op::And), width, &factors) }
    }

    fn xor_pieces(&mut self, a: Term, b: Term) -> Term {
        let ([a, b], width) = (self.ordered(a, b), self[a].width);
        if let Some(value) = self.value(b) {
            return if value == 0 { a } else { self.not(a) };
        }
        for (first, second) in [(a, b), (b, a)] {
            if let Some([inner]) = self.as_op(Op::Not, first) {
                let plain = self.xor_pieces(inner, second);
                return self.not(plain);
            }
        }
        for (first, second) in [(a, b), (b, a)] {
            match self.as_op(Op::Xor, first) {
                Some([same, other] | [other, same]) if same == second => return other,
                _ => {}
            }
        }
        if a == b { self.constant(width, 0) } else { self.make(Kind::Op(Op::Xor), width, &[a, b]) }
    }

    pub fn is_zero(&mut self, term: Term) -> Term {
        // A difference is zero when no bit differs.
        if let Some([a, inverted, carry]) = self.as_op(Op::Add, term)
            && self.value(carry) == Some(1)
        {
            let b = self.not(inverted);
            let differing = self.xor(a, b);
            return self.is_zero(differing);
        }
        let width = self[term].width;
        let pieces = if self.is_cut_into_bytes(width) {
            self.bytes(term).into_iter().collect()
        } else {
            self.pieces(term)
        };
        match *pieces {
            [_] if width == 1 => self.not(term),
            [_] => self.make(Kind::Op(Op::IsZero), 1, &[term]),
            _ => pieces.into_iter().fold(self.constant(1, 1), |all, piece| {
                let zero = self.is_zero(piece);
                self.and(all, zero)
            }),
        }
    }

    pub(super) fn is_cut_into_bytes(&self, width: u32) -> bool {
        width == WORD || self.is_bytewise && width > WORD && width.is_multiple_of(8)
    }

    /// The low byte of a value, and the rest.
    pub(super) fn bytes(&mut self, value: Term) -> [Term; 2] {
        [self.extract(value, 0, 8), self.extract(value, 8, self[value].width - 8)]
    }

    pub fn select(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        let width = self[yes].width;
        if let Some([inverse]) = self.as_op(Op::Not, condition) {
            return self.select(inverse, no, yes);
        }
        match (self.value(condition), self.value(yes).zip(self.value(no))) {
            (Some(holds), _) => {
                if holds != 0 {
                    yes
                } else {
                    no
                }
            }
            _ if yes == no => yes,
            (_, Some(arms)) if width > WORD && [(mask(width), 0), (0, mask(width))].contains(&arms) => {
                self.make(Kind::Op(Op::Select), width, &[condition, yes, no])
            }
            (_, Some((yes, no))) => {
                let choices = [self.constant(1, 0), self.not(condition), condition, self.constant(1, 1)];
                let bits: Inputs = (0..width)
                    .map(|bit| choices[((yes >> bit & 1) * 2 + (no >> bit & 1)) as usize])
                    .collect();
                self.concat(&bits)
            }
            // The IR writes `a && b` and `a || b` as choices.
            _ if width == 1
                && self.splits_accesses
                && [yes, no].iter().any(|&arm| self.value(arm).is_some()) =>
            {
                let inverse = self.not(condition);
                let (test, fixed, other) =
                    if self.value(no).is_some() { (condition, no, yes) } else { (inverse, yes, no) };
                let differs = self.xor(other, fixed);
                let both = self.and(test, differs);
                self.xor(both, fixed)
            }
            _ if self.is_bytewise && self.splits_accesses && self.is_cut_into_bytes(width) => {
                let (yes, no) = (self.bytes(yes), self.bytes(no));
                let parts = [0, 1].map(|part| self.select(condition, yes[part], no[part]));
                self.concat(&parts)
            }
            _ => self.make(Kind::Op(Op::Select), width, &[condition, yes, no]),
        }
    }

    pub(super) fn shift(&mut self, op: Op, term: Term, count: u128) -> Term {
        let width = self[term].width;
        let count = match count.min(width.into()) as u32 {
            0 => return term,
            count if count == width => return self.constant(width, 0),
            count => count,
        };
        let kept = self.extract(term, if op == Op::Shl { 0 } else { count }, width - count);
        let zeros = self.constant(count, 0);
        self.concat(&if op == Op::Shl { [zeros, kept] } else { [kept, zeros] })
    }
}
