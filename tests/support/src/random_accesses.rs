//! Small random C functions that mix vectors, atomics and volatile accesses, for audits of llc. They are never run.

use crate::random::Random;

const INTEGERS: [&str; 8] =
    ["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"];
const ORDERINGS: [&str; 5] = ["RELAXED", "SEQ_CST", "ACQUIRE", "RELEASE", "ACQ_REL"];

/// A file of `count` functions. For a small machine, types are narrower and vectors have no floats.
pub fn generate(seed: u64, count: usize, is_small: bool) -> String {
    let mut writer = Writer { random: Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)), is_small };
    let functions: String = (0..count).map(|number| writer.function(number)).collect();
    format!("#include <stdint.h>\nvoid mark(int);\n{functions}")
}

struct Writer {
    random: Random,
    is_small: bool,
}

/// The type that `v` points to.
#[derive(Clone, Copy)]
struct Vector {
    lanes: usize,
    is_float: bool,
}

impl Writer {
    fn function(&mut self, number: usize) -> String {
        let (widest, widest_atomic) = if self.is_small { (6, 4) } else { (8, 6) };
        let [word, atomic, device] =
            [widest, widest_atomic, 6].map(|count| self.random.pick(&INTEGERS[..count]));
        let kind = self.random.below(if self.is_small { 4 } else { 7 });
        let (lane, lane_bytes) = if kind == 6 { ("float", 4) } else { (INTEGERS[kind], 1 << (kind / 2)) };
        let bytes = if self.is_small { 4 } else { self.random.pick(&[8, 16, 16]) };
        let vector = Vector { lanes: bytes / lane_bytes, is_float: kind == 6 };
        let body: String = (0..2 + self.random.below(3)).map(|_| self.guarded_statement(vector)).collect();
        format!(
            "typedef {lane} V{number} __attribute__((vector_size({bytes})));\n\
             {word} f{number}({word} a, {word} b, V{number} *v, {word} *p, volatile {device} *io, {atomic} *t) {{\n\
             {body}  return {};\n}}\n",
            self.scalar(1)
        )
    }

    fn guarded_statement(&mut self, vector: Vector) -> String {
        let statement = self.statement(vector);
        match self.random.below(12) {
            0 => format!("  if (a > b) {statement}\n"),
            1 => format!("  if (a > 3 && b != 5) {statement}\n"),
            2 => format!(
                "  switch (a) {{ case 1: case 7: {statement} case 2: b++; break; case 40: mark(b); }}\n"
            ),
            _ => format!("  {statement}\n"),
        }
    }

    fn statement(&mut self, vector: Vector) -> String {
        let depth = 1 + self.random.below(2);
        let (value, index, ordering) =
            (self.scalar(depth), self.random.below(3), self.random.pick(&ORDERINGS));
        match self.random.below(14) {
            0..3 => format!("v[{index}] = {};", self.vector(depth, vector)),
            3 => format!("a += v[{index}][{}];", self.random.below(vector.lanes)),
            4 => format!("v[{index}][{}] = {value};", self.random.below(vector.lanes)),
            5 => format!("io[{index}] = {value};"),
            6 => format!("b ^= io[{index}];"),
            7 => format!("a += __atomic_load_n(t, __ATOMIC_{});", self.random.pick(&ORDERINGS[..3])),
            8 => format!(
                "__atomic_store_n(t, {value}, __ATOMIC_{});",
                self.random.pick(&["RELAXED", "RELEASE", "SEQ_CST"])
            ),
            9 => {
                let update = self.random.pick(&[
                    "fetch_add",
                    "fetch_sub",
                    "fetch_or",
                    "fetch_and",
                    "fetch_xor",
                    "exchange_n",
                ]);
                format!(
                    "{}__atomic_{update}(t, {value}, __ATOMIC_{ordering});",
                    self.random.pick(&["b += ", "b ^= ", ""])
                )
            }
            10 if self.random.one_in(2) => format!("__atomic_thread_fence(__ATOMIC_{ordering});"),
            10 => format!(
                "{{ __typeof(*t) x = a; b += __atomic_compare_exchange_n(t, &x, b, 0, __ATOMIC_{ordering}, __ATOMIC_RELAXED); }}"
            ),
            11 => format!("p[{index}] = {value};"),
            _ => format!("a = p[{index}] + {value};"),
        }
    }

    fn scalar(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.random.pick(&["a", "b"]).to_owned();
        }
        let other_depth = self.random.below(depth);
        let (x, y) = (self.scalar(depth - 1), self.scalar(other_depth));
        if self.random.one_in(10) { format!("({x} < {y} ? {x} : b)") } else { self.combined(&x, &y) }
    }

    fn vector(&mut self, depth: usize, kind: Vector) -> String {
        if depth == 0 {
            return format!("v[{}]", self.random.below(3));
        }
        let other_depth = self.random.below(depth);
        let (x, y) = (self.vector(depth - 1, kind), self.vector(other_depth, kind));
        match self.random.below(10) {
            0 => {
                let lanes: String =
                    (0..kind.lanes).map(|_| format!(", {}", self.random.below(2 * kind.lanes))).collect();
                format!("__builtin_shufflevector({x}, {y}{lanes})")
            }
            _ if kind.is_float => format!("({x} {} {y})", self.random.pick(&["+", "-", "*"])),
            1 => format!("({x} & (__typeof({x}))({x} < {y}))"),
            _ => self.combined(&x, &y),
        }
    }

    fn combined(&mut self, x: &str, y: &str) -> String {
        match self.random.below(9) {
            0..6 => format!("({x} {} {y})", self.random.pick(&["+", "-", "*", "&", "|", "^", "+", "-"])),
            6 | 7 => format!("({x} {} {})", self.random.pick(&["<<", ">>"]), 1 + self.random.below(6)),
            _ => format!("({x} + {})", self.random.below(100)),
        }
    }
}
