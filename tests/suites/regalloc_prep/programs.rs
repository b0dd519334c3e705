//! Random functions in SSA form. Each is decided by a list of numbers, so that proptest can shrink it.

const DEAD_FLAGS: &str = "implicit-def dead $eflags";
/// The 64-bit registers but `rip`, which has no low byte.
const WIDE: &str = "gr64_with_sub_8bit";

/// A function being written, with the values that are in scope by class.
struct Writer<'c> {
    choices: std::slice::Iter<'c, u8>,
    text: String,
    values: Vec<(&'static str, usize)>,
    value_count: usize,
    block: usize,
    block_count: usize,
}

impl<'c> Writer<'c> {
    fn new(choices: &'c [u8], live_ins: &str) -> Self {
        let text = format!("  bb.0:\n    liveins: {live_ins}\n");
        Self { choices: choices.iter(), text, values: Vec::new(), value_count: 0, block: 0, block_count: 1 }
    }

    fn choose(&mut self, count: usize) -> usize {
        usize::from(self.choices.next().copied().unwrap_or(0)) % count
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.choose(items.len())]
    }

    /// One of the latest values, so that many die soon.
    fn value(&mut self, class: &str) -> String {
        let recent: Vec<usize> =
            self.values.iter().rev().filter(|value| value.0 == class).map(|value| value.1).take(5).collect();
        format!("%{}", self.one_of(&recent))
    }

    fn line(&mut self, line: &str) {
        self.text.extend(["    ", line, "\n"]);
    }

    fn fresh(&mut self) -> usize {
        self.value_count += 1;
        self.value_count - 1
    }

    fn define(&mut self, class: &'static str, operation: &str) -> String {
        let number = self.fresh();
        self.line(&format!("%{number}:{class} = {operation}"));
        self.values.push((class, number));
        format!("%{number}")
    }

    fn maybe_debug(&mut self) {
        if self.choose(5) == 1 {
            let age = self.choose(2);
            let (_, number) = self.values[self.values.len() - 1 - age];
            self.line(&format!("DBG_VALUE %{number}"));
        }
    }

    fn new_block(&mut self) -> usize {
        self.block_count += 1;
        self.block_count - 1
    }

    fn enter(&mut self, block: usize) {
        self.block = block;
        self.text += &format!("  bb.{block}:\n");
    }

    fn finish(self, name: &str) -> String {
        format!("---\nname: {name}\ntracksRegLiveness: true\nbody: |\n{}...\n", self.text)
    }
}

/// An x86-64 function with branches and loops that always ends.
pub fn x86(name: &str, choices: &[u8]) -> String {
    let mut out = Writer::new(choices, "$rdi, $rsi, $rdx");
    for argument in ["$rdi", "$rsi", "$rdx"] {
        out.define(WIDE, &format!("COPY {argument}"));
    }
    while out.choices.len() > 8 {
        out.x86_statement(0);
    }
    for result in ["$rax", "$rdx", "$rdi"] {
        let value = out.value(WIDE);
        out.line(&format!("{result} = COPY {value}"));
    }
    out.line("RET 0, $rax, $rdx, $rdi");
    out.finish(name)
}

impl Writer<'_> {
    fn x86_statement(&mut self, depth: usize) {
        let (a, b, small) = (self.value(WIDE), self.value(WIDE), 1 + self.choose(4));
        let binary = self.one_of(&["ADD", "ADD", "SUB", "AND", "XOR", "IMUL"]);
        let operation = match self.choose(if depth < 2 { 17 } else { 14 }) {
            0..=2 => format!("{binary}64rr {a}, {b}, {DEAD_FLAGS}"),
            3 => format!("{binary}64rm {a}, {b}, 1, $noreg, 8, $noreg, {DEAD_FLAGS} :: (load (s64))"),
            4 => {
                format!("{} {a}, {small}, {DEAD_FLAGS}", self.one_of(&["ADD64ri32", "SUB64ri32", "SHL64ri"]))
            }
            5 => format!("MOV64ri32 {small}"),
            6 => format!("COPY {a}"),
            7 => format!("NOT64r {a}"),
            8 => format!("LEA64r {a}, 1, $noreg, 0, $noreg"),
            9 => return self.line(&format!("MOV64mr {a}, 1, $noreg, 8, $noreg, {b} :: (store (s64))")),
            10 => {
                let condition = self.compare();
                format!("CMOV64rr {a}, {b}, {condition}, implicit $eflags")
            }
            11 => {
                self.define(WIDE, &format!("ADD64rr {a}, {b}, implicit-def $eflags"));
                format!("ADC64rr {}, {}, {DEAD_FLAGS}, implicit $eflags", self.value(WIDE), self.value(WIDE))
            }
            12 => {
                let (bits, class) = self.one_of(&[(8, "gr8"), (16, "gr16"), (32, "gr32")]);
                let [low_a, low_b] =
                    [&a, &b].map(|wide| self.define(class, &format!("COPY {wide}.sub_{bits}bit")));
                let low_b = if small == 1 { &low_a } else { &low_b };
                let sum = self.define(class, &format!("ADD{bits}rr {low_a}, {low_b}, {DEAD_FLAGS}"));
                format!("INSERT_SUBREG {a}, {sum}, %subreg.sub_{bits}bit")
            }
            13 => {
                let physical = self.one_of(&["$rdi", "$rax"]);
                self.line(&format!("{physical} = COPY {a}"));
                format!("COPY {physical}")
            }
            14 | 15 => return self.choice(depth),
            _ => return self.repetition(depth),
        };
        self.define(WIDE, &operation);
        self.maybe_debug();
    }

    /// Sets the flags, and returns a condition on the carry or the zero flag.
    fn compare(&mut self) -> usize {
        let (a, b) = (self.value(WIDE), self.value(WIDE));
        self.line(&format!("CMP64rr {a}, {b}, implicit-def $eflags"));
        2 + self.choose(4)
    }

    fn body(&mut self, depth: usize) {
        (0..self.choose(4)).for_each(|_| self.x86_statement(depth + 1));
    }

    /// Two PHI inputs from the current block.
    fn outputs(&mut self) -> [String; 2] {
        [(); 2].map(|()| format!("{}, %bb.{}", self.value(WIDE), self.block))
    }

    /// Nested conditions, each of which may leave for one join.
    fn choice(&mut self, depth: usize) {
        let (join, scope) = (self.new_block(), self.values.len());
        let mut inputs: Vec<[String; 2]> = Vec::new();
        for _ in 0..=self.choose(2) {
            let (condition, arm) = (self.compare(), self.new_block());
            inputs.push(self.outputs());
            let (taken, otherwise) = self.one_of(&[(join, None), (join, Some(arm)), (arm, Some(join))]);
            self.line(&format!("JCC_1 %bb.{taken}, {condition}, implicit $eflags"));
            otherwise.into_iter().for_each(|block| self.line(&format!("JMP_1 %bb.{block}")));
            self.enter(arm);
            self.body(depth);
        }
        inputs.push(self.outputs());
        self.values.truncate(scope);
        self.enter(join);
        for index in 0..2 {
            let list: Vec<&str> = inputs.iter().map(|pair| pair[index].as_str()).collect();
            self.define(WIDE, &format!("PHI {}", list.join(", ")));
        }
    }

    /// A loop that runs three times.
    fn repetition(&mut self, depth: usize) {
        let (head, count, before) = (self.new_block(), self.define("gr32", "MOV32ri 3"), self.block);
        let first = self.outputs();
        self.enter(head);
        let holes = ["count", "one", "other"].map(|name| format!("<{name} {head}>"));
        let counter = self.define("gr32", &format!("PHI {count}, %bb.{before}, {}", holes[0]));
        for (input, hole) in first.iter().zip(&holes[1..]) {
            self.define(WIDE, &format!("PHI {input}, {hole}"));
        }
        self.body(depth);
        let rest = self.define("gr32", &format!("SUB32ri {counter}, 1, implicit-def $eflags"));
        self.line(&format!("JCC_1 %bb.{head}, 5, implicit $eflags"));
        let [one, other] = self.outputs();
        for (hole, input) in holes.iter().zip([format!("{rest}, %bb.{}", self.block), one, other]) {
            self.text = self.text.replace(hole, &input);
        }
        let exit = self.new_block();
        self.enter(exit);
    }
}

/// A Thumb-2 function that shuffles lanes and makes conditional moves.
pub fn arm(name: &str, choices: &[u8]) -> String {
    let mut out = Writer::new(choices, "$q0, $s4, $r0, $r1");
    for (class, argument) in [("mqpr", "$q0"), ("spr", "$s4"), ("rgpr", "$r0"), ("rgpr", "$r1")] {
        out.define(class, &format!("COPY {argument}"));
    }
    out.line("t2CMPrr %2, %3, 14, $noreg, implicit-def $cpsr");
    while out.choices.len() > 8 {
        out.arm_statement();
        out.maybe_debug();
    }
    for (class, result) in [("mqpr", "$q0"), ("spr", "$s4"), ("rgpr", "$r0")] {
        let value = out.value(class);
        out.line(&format!("{result} = COPY {value}"));
    }
    out.line("tBX_RET 14, $noreg, implicit $q0, implicit $s4, implicit $r0");
    out.finish(name)
}

impl Writer<'_> {
    fn arm_statement(&mut self) {
        let (single, vector, lane) = (self.value("spr"), self.value("mqpr"), self.choose(4));
        let (class, operation) = match self.choose(8) {
            0 => ("spr", format!("VNEGS {single}, 14, $noreg")),
            1 => ("spr", format!("COPY {vector}.ssub_{lane}")),
            2 => ("mqpr", format!("INSERT_SUBREG {vector}, {single}, %subreg.ssub_{lane}")),
            3 => ("rgpr", format!("t2MOVi {lane}, 14, $noreg, $noreg")),
            4 | 5 => {
                ("rgpr", format!("t2MOVCCr {}, {}, {lane}, $cpsr", self.value("rgpr"), self.value("rgpr")))
            }
            _ => {
                let input = |index: usize| {
                    let part = format!("{vector}.ssub_{}", (index + lane) % 4);
                    let value = match self.choose(4) {
                        0 => part,
                        1 => self.define("spr", &format!("COPY {part}")),
                        _ => self.value("spr"),
                    };
                    format!("{value}, %subreg.ssub_{index}")
                };
                ("mqpr", format!("REG_SEQUENCE {}", [0, 1, 2, 3].map(input).join(", ")))
            }
        };
        self.define(class, &operation);
    }
}
