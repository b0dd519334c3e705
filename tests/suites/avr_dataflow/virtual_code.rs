//! Random functions as instruction selection leaves them: in SSA form, with PHIs, calls and inline assembly.
//!
//! Each has a number of variables that stay live to its end, often more than there are registers.

use mi_tests::random::Random;

const FLAGS: &str = "implicit-def dead $sreg";
const STACK: &str = "implicit-def dead $sp, implicit-def dead $sreg, implicit $sp";

struct Generator {
    random: Random,
    text: String,
    next: usize,
    /// The virtual register that each variable is in now.
    bytes: Vec<usize>,
    words: Vec<usize>,
    has_multiplier: bool,
}

/// The MIR of the function that `seed` stands for.
pub fn function(seed: u64, has_multiplier: bool) -> String {
    let mut random = Random(seed);
    let (bytes, words) = (2 + random.below(10), 2 + random.below(12));
    let attribute = random.pick(&["", "", "optsize", "minsize", "noinline optnone"]);
    let mut out = Generator {
        random,
        text: String::new(),
        next: 0,
        bytes: Vec::new(),
        words: Vec::new(),
        has_multiplier,
    };
    out.line("bb.0:\nliveins: $r25r24, $r22");
    out.bytes = vec![out.define("ld8", "COPY $r22")];
    out.words = vec![out.define("dldregs", "COPY $r25r24")];
    for index in 1..bytes {
        let byte = out.define("ld8", &format!("LDDRdPtrQ %{}, {index} :: (load (s8))", out.words[0]));
        out.bytes.push(byte);
    }
    for index in 1..words {
        let word = out.define(
            "dldregs",
            &format!("LDDWRdPtrQ %{}, {} :: (load (s16), align 1)", out.words[0], 2 * index),
        );
        out.words.push(word);
    }
    let mut block = 0;
    for _ in 0..3 {
        out.instructions();
        block = if out.random.one_in(2) { out.repetition(block) } else { out.choice(block) };
    }
    for (index, byte) in out.bytes.clone().into_iter().enumerate() {
        out.line(&format!("STDPtrQRr %{}, {index}, %{byte} :: (store (s8))", out.words[0]));
    }
    for word in out.words.clone() {
        out.line(&format!("OUTWARr 8, %{word} :: (volatile store (s16), align 1)"));
    }
    out.line("RET implicit $r1");
    format!(
        "--- |\n  declare void @callee()\n  define void @f() {attribute} {{ ret void }}\n...\n---\n\
         name: f\ntracksRegLiveness: true\nbody: |\n  {}\n",
        out.text.replace('\n', "\n  ")
    )
}

impl Generator {
    fn line(&mut self, text: &str) {
        self.text += &format!("{text}\n");
    }

    fn define(&mut self, class: &str, text: &str) -> usize {
        self.next += 1;
        self.line(&format!("%{}:{class} = {text}", self.next));
        self.next
    }

    fn variables(&self) -> Vec<usize> {
        [&self.bytes[..], &self.words].concat()
    }

    /// Gives each variable a PHI with these inputs.
    fn merge(&mut self, inputs: impl Fn(usize) -> String) {
        for index in 0..self.bytes.len() {
            self.bytes[index] = self.define("ld8", &format!("PHI {}", inputs(index)));
        }
        for index in 0..self.words.len() {
            self.words[index] = self.define("dldregs", &format!("PHI {}", inputs(self.bytes.len() + index)));
        }
    }

    /// Ends `block` with a branch round another. Returns the block where they meet.
    fn choice(&mut self, block: usize) -> usize {
        let [a, b] = [(); 2].map(|_| self.random.pick(&self.words));
        let condition = self.random.pick(&["EQ", "LO", "LT", "GE"]);
        self.line(&format!(
            "CPWRdRr %{a}, %{b}, implicit-def $sreg\nBR{condition}k %bb.{}, implicit killed $sreg\nbb.{}:",
            block + 2,
            block + 1
        ));
        let before = self.variables();
        self.instructions();
        let after = self.variables();
        self.line(&format!("bb.{}:", block + 2));
        self.merge(|index| format!("%{}, %bb.{block}, %{}, %bb.{}", before[index], after[index], block + 1));
        block + 2
    }

    /// Adds a loop of one block after `block`. Returns the block after that.
    fn repetition(&mut self, block: usize) -> usize {
        let (before, body) = (self.variables(), block + 1);
        let start = self.define("ld8", "LDIRdK 3");
        self.line(&format!("bb.{body}:"));
        self.merge(|index| format!("%{}, %bb.{block}, <{index}>, %bb.{body}", before[index]));
        let count = self.define("ld8", &format!("PHI %{start}, %bb.{block}, <count>, %bb.{body}"));
        self.instructions();
        let rest = self.define("ld8", &format!("DECRd %{count}, implicit-def $sreg"));
        self.line(&format!("BRNEk %bb.{body}, implicit killed $sreg\nbb.{}:", body + 1));
        for (index, last) in self.variables().into_iter().enumerate() {
            self.text = self.text.replace(&format!("<{index}>"), &format!("%{last}"));
        }
        self.text = self.text.replace("<count>", &format!("%{rest}"));
        body + 1
    }

    fn instructions(&mut self) {
        for _ in 0..self.random.below(8) {
            self.instruction();
        }
    }

    fn instruction(&mut self) {
        let [a, b] = [(); 2].map(|_| self.random.pick(&self.bytes));
        let [v, w] = [(); 2].map(|_| self.random.pick(&self.words));
        let (byte, word) = (self.random.below(self.bytes.len()), self.random.below(self.words.len()));
        let (number, offset) = (self.random.pick(&[0, 1, 15, 128, 255]), self.random.below(4));
        let name = self.random.pick(&["ADD", "SUB", "AND", "OR", "EOR"]);
        match self.random.below(16) {
            0 | 1 => self.bytes[byte] = self.define("ld8", &format!("{name}RdRr %{a}, %{b}, {FLAGS}")),
            2 | 3 => self.words[word] = self.define("dldregs", &format!("{name}WRdRr %{v}, %{w}, {FLAGS}")),
            4 => self.bytes[byte] = self.define("ld8", &format!("ANDIRdK %{a}, {number}, {FLAGS}")),
            5 => {
                self.words[word] =
                    self.define("dldregs", &format!("SUBIWRdK %{v}, {}, {FLAGS}", number * offset))
            }
            6 => {
                self.words[word] =
                    self.define("dldregs", &format!("{} %{a}, {FLAGS}", ["ZEXT", "SEXT"][offset % 2]))
            }
            7 => {
                self.bytes[byte] = self.define("ld8", &format!("COPY %{v}.sub_{}", ["lo", "hi"][offset % 2]))
            }
            8 => self.words[word] = self.define("dldregs", &format!("LDIWRdK {}", 257 * number)),
            9 => {
                let other = self.random.below(self.words.len());
                self.words.swap(word, other);
            }
            10 => self.bytes[byte] = self.define("ld8", &format!("LDDRdPtrQ %{v}, {offset} :: (load (s8))")),
            11 => self.line(&format!("STDWPtrQRr %{v}, {offset}, %{w} :: (store (s16), align 1)")),
            12 if self.has_multiplier => {
                self.line(&format!("MULRdRr %{a}, %{b}, implicit-def $r1, implicit-def $r0, {FLAGS}"));
                self.bytes[byte] = self.define("ld8", &format!("COPY $r{}", offset % 2));
                self.line(&format!("$r1 = EORRdRr $r1, $r1, {FLAGS}"));
            }
            12 => self.words[word] = self.define("dldregs", &format!("LSRWRd %{v}, {FLAGS}")),
            13 => {
                // The numbers stand for an output and an input, each of one register.
                self.next += 1;
                let result = self.next;
                self.line(&format!("INLINEASM &\"ld $0, ${{1:a}}\", 1, 10, def %{result}:ld8, 9, %{v}, 12, implicit-def dead early-clobber $r24"));
                self.bytes[byte] = result;
            }
            kind => {
                let pushed = 2 * (kind - 14);
                self.line(&format!("ADJCALLSTACKDOWN {pushed}, 0, {STACK}"));
                if pushed > 0 {
                    self.line(&format!("STDWSPQRr $sp, 1, %{w}, implicit-def dead $sp :: (store (s16) into stack + 1, align 1)"));
                }
                self.line(&format!(
                    "$r25r24 = COPY %{v}\n$r22 = COPY %{a}\n\
                     CALLk @callee, csr_normal, implicit $sp, implicit $r25r24, implicit $r22, implicit $r1, implicit-def $sp, implicit-def $r25r24\n\
                     ADJCALLSTACKUP {pushed}, 0, implicit-def dead $r31r30, implicit $sp"
                ));
                self.words[word] = self.define("dldregs", "COPY $r25r24");
            }
        }
    }
}
