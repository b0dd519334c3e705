//! Random firmware: ports, bit-fields, handlers, timed writes, `PROGMEM`, `EEMEM`, `.noinit`, inline assembly,
//! classes, lambdas, constants that may stay in flash, unread fields, `printf` and the heap, in several files.
//!
//! It prints nothing. All that it computes goes to the device's registers, where `avr-compare` holds it against
//! avr-gcc's build. Registers go by their addresses, so one program suits every device. An expression reads at
//! most one volatile object, except in the arguments of a call, and no arithmetic overflows a signed type.

use std::fmt::Write;

use crate::random::Random;

/// One device for each kind of core. Those that avr-gcc 5 knows come first.
pub const DEVICES: [&str; 11] = [
    "atmega328p",
    "atmega2560",
    "attiny85",
    "attiny40",
    "atxmega128a1u",
    "atxmega32a4u",
    "at90s8515",
    "at90usb162",
    "attiny3216",
    "atmega4809",
    "avr128da48",
];

const PRELUDE: &str = r#"#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <util/atomic.h>
#define PORT(n) _SFR_IO8(n)
#define REGISTER(type, n) (*(volatile type *)(__SFR_OFFSET + (n)))
#define OUT PORT(0x15)
#define IN PORT(0x16)
struct pins { uint8_t b0 : 1, b1 : 1, b2 : 1, pair : 2, b5 : 1, rest : 2; };
struct wide_pins { uint16_t low : 5, middle : 3, high : 8; };
#if defined CCP
#define PROTECTED(value) do { uint8_t bits = (value); CCP = 0xd8; PORT(0x1a) = bits; } while (0)
#else
#ifndef WDTCSR
#define WDTCSR WDTCR
#endif
#define PROTECTED(value) do { uint8_t bits = (value); WDTCSR = 0x18; WDTCSR = bits; } while (0)
#endif
#ifdef __AVR_TINY__
#define FLASH_BYTE(table, index) (table[index])
#define FLASH
#else
#define FLASH_BYTE(table, index) pgm_read_byte(&table[index])
#define FLASH PROGMEM
#endif
#ifdef __cplusplus
extern "C" {
#endif
extern volatile uint8_t shared8;
extern volatile uint16_t shared16;
extern volatile uint32_t shared32;
extern uint8_t buffer[8];
void send(const void *bytes, uint8_t count);
void say(const char *text);
"#;

const SHARED: &str = "volatile uint8_t shared8;\nvolatile uint16_t shared16 = 300;\nvolatile uint32_t shared32;\n\
    uint8_t buffer[8] = {1, 2, 3};\n\
    void send(const void *bytes, uint8_t count) { const uint8_t *at = (const uint8_t *)bytes; while (count--) OUT = *at++; }\n\
    void say(const char *text) { while (*text) OUT = *text++; }\n";

/// What each file has for the rewrites of a whole program to work on.
const OBJECTS: &str = r#"static const char *const labels[4] = {"off", "slow", "", "fast"};
static const struct row { uint8_t code; const char *label; uint16_t limit; } rows[2] = {{3, "low", 500}, {9, "high", 9000}};
static struct { uint8_t head, unread[5], ring[8]; int mode; uint16_t step; } queue = {0, {1}, {0}, 1, 77};
static const char *last = "none";
static uint8_t flags, ticks;
static char line[24];
"#;

/// The types of the variables `a`, `b` and `c` that every function has.
const VARIABLES: [(&str, &str); 3] = [("a", "uint8_t"), ("b", "uint16_t"), ("c", "uint32_t")];

/// One source file.
pub struct Source {
    /// Its name, whose ending tells its language.
    pub name: String,
    /// Its contents.
    pub text: String,
}

/// The files of the firmware that `seed` stands for. One for the reduced core `is_small`.
pub fn generate(seed: u64, is_small: bool) -> Vec<Source> {
    let mut generator = Generator {
        random: Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
        is_small,
        header: PRELUDE.to_owned(),
        structs: Vec::new(),
        functions: Vec::new(),
        file: 0,
        is_cxx: false,
    };
    for _ in 0..2 {
        generator.add_struct();
    }
    let count = if is_small { 1 } else { 2 + generator.random.below(2) };
    let mut sources: Vec<Source> = (0..count).map(|file| generator.source(file)).collect();
    sources.push(generator.main(count));
    let header = generator.header + "#ifdef __cplusplus\n}\n#endif\n";
    for source in &mut sources {
        source.text.insert_str(0, &header);
    }
    sources
}

struct Generator {
    random: Random,
    is_small: bool,
    /// What every file starts with.
    header: String,
    /// The names of the members of each struct.
    structs: Vec<Vec<String>>,
    /// Those that have been defined. Each takes `a` and `b`, and returns a `uint16_t`.
    functions: Vec<String>,
    file: usize,
    is_cxx: bool,
}

impl Generator {
    fn add_struct(&mut self) {
        let mut members = Vec::new();
        let mut text = format!("struct record{} {{", self.structs.len());
        for index in 0..2 + self.random.below(5) {
            let (ty, bits) =
                self.random.pick(&[("uint8_t", 8), ("uint16_t", 16), ("unsigned", 16), ("uint32_t", 32)]);
            match self.random.below(8) {
                0 if index > 0 => _ = write!(text, " {ty} : {};", self.random.below(4)),
                0..3 => _ = write!(text, " {ty} m{index};"),
                _ => _ = write!(text, " {ty} m{index} : {};", 1 + self.random.below(bits.min(14))),
            }
            if text.contains(&format!(" m{index}")) {
                members.push(format!("m{index}"));
            }
        }
        self.header += &(text + " };\n");
        self.structs.push(members);
    }

    fn source(&mut self, file: usize) -> Source {
        (self.file, self.is_cxx) = (file, self.random.one_in(2));
        let numbers: Vec<String> = (0..8).map(|_| self.random.below(256).to_string()).collect();
        let mut text = format!("static const uint8_t table[8] FLASH = {{{}}};\n", numbers.join(", "));
        text += &format!("static const uint16_t words[4] = {{{}}};\n", numbers[..4].join("1, "));
        text += &format!("uint8_t kept{file} __attribute__((section(\".noinit\")));\n");
        text += &format!("static struct record0 state;\nuint16_t total{file};\n");
        if !self.is_small {
            text += &format!("uint8_t mode{file} EEMEM = 1;\nuint16_t level{file} EEMEM = {};\n", numbers[0]);
            text += &format!("uint8_t name{file}[3] EEMEM;\n");
            text += OBJECTS;
        }
        text += "static inline void set(volatile uint8_t *port, uint8_t bit) { *port |= 1 << bit; }\n";
        if self.is_cxx && !self.is_small {
            text += &self.classes();
        }
        for index in 0..1 + self.random.below(if self.is_small { 2 } else { 3 }) {
            let name = format!("work{file}_{index}");
            let attribute = self.random.pick(&["", "", "__attribute__((noinline)) "]);
            let (body, result) = (self.block(2), self.expression(2));
            text += &format!(
                "{attribute}uint16_t {name}(uint8_t a, uint16_t b) {{\n  uint32_t c = b;\n{body}  return {result};\n}}\n"
            );
            self.header += &format!("uint16_t {name}(uint8_t a, uint16_t b);\n");
            self.functions.push(name);
        }
        if self.random.one_in(2) {
            let port = self.port();
            text += &format!(
                "__attribute__((constructor)) static void start(void) {{ {port} = {file}; total{file} = IN; }}\n"
            );
        }
        Source { name: format!("part{file}.{}", if self.is_cxx { "cpp" } else { "c" }), text }
    }

    fn classes(&mut self) -> String {
        let (port, number) = (self.port(), self.random.below(256));
        format!(
            "namespace {{\n\
             struct Pin {{\n  uint8_t mask;\n  Pin(uint8_t mask) : mask(mask) {{ OUT = mask; }}\n  \
             virtual uint8_t put(uint8_t value) {{ {port} = value & mask; return mask; }}\n}};\n\
             struct Counter : Pin {{\n  uint16_t count;\n  Counter() : Pin({number}), count(IN) {{}}\n  \
             uint8_t put(uint8_t value) override {{ OUT = count += value; return count >> 8; }}\n}};\n\
             Pin pin(7);\nCounter counter;\n\
             template <class F> void twice(F f) {{ f(0); f(1); }}\n}}\n"
        )
    }

    fn main(&mut self, file: usize) -> Source {
        let mut text = SHARED.to_owned();
        for number in 2..3 + self.random.below(2) {
            text += &format!(
                "ISR(_VECTOR({number})) {{\n  uint8_t a = IN;\n  uint16_t b = shared16;\n  uint32_t c = a;\n"
            );
            for _ in 0..1 + self.random.below(3) {
                text += &format!("  {}\n", self.device_statement());
            }
            text += &format!(
                "  shared8 += 1;\n  {} = {};\n}}\n",
                self.random.pick(&["shared16", "shared32"]),
                self.expression(1)
            );
        }
        text += &format!("int main(void) {{\n  uint16_t b = {file};\n  sei();\n  for (;;) {{\n");
        for function in self.functions.clone() {
            text += &format!("    b = {function}(IN, b);\n    REGISTER(uint16_t, 0x20) = b;\n");
        }
        text += "    uint8_t seen = shared8;\n    while (shared8 == seen) {}\n  }\n}\n";
        Source { name: "main.c".to_owned(), text }
    }

    /// A register that `sbi` reaches, or now and then one that only `out` does.
    fn port(&mut self) -> String {
        format!("PORT({:#x})", self.random.pick(&[0x02, 0x05, 0x0b, 0x12, 0x18, 0x1b, 0x28]))
    }

    /// An unsigned value that has no effects.
    fn expression(&mut self, depth: usize) -> String {
        if depth == 0 {
            return match self.random.below(6) {
                0 => format!("{}u", self.random.pick(&[0, 1, 3, 7, 10, 64, 200, 255, 256, 1000, 0x8000])),
                1 | 2 => "(unsigned)a".to_owned(),
                3 | 4 => "b".to_owned(),
                _ => if self.is_small { "b" } else { "c" }.to_owned(),
            };
        }
        let (left, right) = (self.expression(depth - 1), self.expression(depth - 1));
        match self.random.below(12) {
            0 => format!("({left} >> {})", self.random.below(16)),
            1 => format!("({left} << ({right} & 7))"),
            2 => format!("({left} < {right} ? {left} : {})", self.expression(depth - 1)),
            3 if !self.is_small => {
                format!("({left} {} {}u)", self.random.pick(&["/", "%"]), 1 + self.random.below(20))
            }
            4 if !self.is_small => format!("({left} * {right})"),
            // Not by 7: avr-gcc 16.2 adds 1 for `b + (a >> 7)` where it should add -1.
            5 => format!("(unsigned)((int8_t){left} >> {})", self.random.below(7)),
            _ => format!("({left} {} {right})", self.random.pick(&["+", "-", "&", "|", "^"])),
        }
    }

    fn block(&mut self, depth: usize) -> String {
        let most = if self.is_small { 2 } else { 2 + depth };
        (0..1 + depth / 2 + self.random.below(most))
            .map(|_| format!("  {}\n", self.statement(depth)))
            .collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        let (value, bit) = (self.expression(2), self.random.below(8));
        if !self.is_small && self.random.one_in(5) {
            return self.object_statement();
        }
        match self.random.below(if depth == 0 { 9 } else { 14 }) {
            0..4 => self.device_statement(),
            4..7 => self.data_statement(),
            7 | 8 => self.call_statement(),
            9 => format!(
                "if (IN & {}) {{\n{}  }} else {{\n{}  }}",
                1 << bit,
                self.block(depth - 1),
                self.block(depth - 1)
            ),
            10 => format!("if ({value} & {}) {{\n{}  }}", 1 << bit, self.block(depth - 1)),
            11 => format!(
                "for (uint8_t i = 0; i < {}; i++) {{\n  a += i;\n{}  }}",
                1 + bit % 4,
                self.block(depth - 1)
            ),
            12 => {
                let cases: String = (0..3)
                    .map(|case| format!("  case {case}: {} break;\n", self.device_statement()))
                    .collect();
                format!("switch (a & 3) {{\n{cases}  default: {}\n  }}", self.device_statement())
            }
            _ => format!(
                "ATOMIC_BLOCK({}) {{ b += shared16; shared32 = {value}; }}",
                self.random.pick(&["ATOMIC_RESTORESTATE", "ATOMIC_FORCEON"])
            ),
        }
    }

    /// A statement that only touches registers and local variables, and so suits a handler too.
    fn device_statement(&mut self) -> String {
        let (port, value, bit) = (self.port(), self.expression(2), self.random.below(8));
        let (variable, ty) = self.random.pick(&VARIABLES[..if self.is_small { 2 } else { 3 }]);
        let field = self.random.pick(&["b0", "b1", "b2", "b5", "pair"]);
        match self.random.below(14) {
            0 => format!("{port} |= {};", 1 << bit),
            1 => format!("{port} &= ~{};", 1 << bit),
            2 => format!("if ({value} & 1) {port} |= {0}; else {port} &= ~{0};", 1 << bit),
            3 => format!("(*(volatile struct pins *)&{port}).{field} = {};", self.random.below(2)),
            4 => format!("(*(volatile struct pins *)&{port}).{field} = {value};"),
            5 => format!("a += (*(volatile struct pins *)&{port}).{field};"),
            6 => format!("REGISTER({ty}, 0x24) = {value};"),
            7 => format!("{variable} ^= REGISTER({ty}, 0x24);"),
            8 => format!("a ^= REGISTER({ty}, 0x24) >> {};", 8 * self.random.below(2)),
            9 => format!("PROTECTED({value});"),
            10 => format!("while (!({port} & {})) {{}}", 1 << bit),
            11 => format!(
                "REGISTER(struct wide_pins, 0x22).{} = {value};",
                self.random.pick(&["low", "middle", "high"])
            ),
            12 => format!(
                "{{ volatile uint16_t *at = &REGISTER(uint16_t, 0x24); for (uint8_t n = a & 1; n < 3; n++) *--at = {value}; }}"
            ),
            _ => format!("{port} = {value};"),
        }
    }

    fn data_statement(&mut self) -> String {
        let (value, file, record) = (self.expression(2), self.file, self.random.below(2));
        let member = self.random.pick(&self.structs[0]);
        match self.random.below(12) {
            0 => format!("a += FLASH_BYTE(table, {value} & 7);"),
            1 => format!("b ^= words[{value} & 3] + words[2];"),
            2 => format!("OUT = kept{file}; kept{file} += {value};"),
            3 if !self.is_small => format!(
                "OUT = (uint16_t)&{};",
                self.random.pick(&[format!("mode{file}"), format!("level{file}"), format!("name{file}[1]")])
            ),
            4 => format!("state.{member} = {value}; send(&state, sizeof state);"),
            5 => format!("b += state.{member}++;"),
            6 => {
                let members = self.structs[record].clone();
                let fill: String =
                    members.iter().map(|member| format!("r.{member} = {}; ", self.expression(1))).collect();
                format!(
                    "{{ struct record{record} r; memset(&r, 0, sizeof r); {fill}OUT = sizeof r; {} }}",
                    members.iter().map(|member| format!("OUT = r.{member};")).collect::<String>()
                )
            }
            7 => format!("buffer[a & 7] = {value}; b += buffer[b & 7];"),
            8 => format!("total{file} += {value}; REGISTER(uint16_t, 0x20) = total{file};"),
            9 => format!(
                "{} ^= {};",
                self.random.pick(&["a", "b"]),
                self.random.pick(&["shared8", "shared16", "shared32"])
            ),
            10 => format!(
                "__asm__ volatile(\"swap %0\\n\\tout 0x15, %0\\n\\teor %0, %1\" : \"+&r\"(a) : \"r\"((uint8_t){value}));"
            ),
            _ => format!("{} = {value};", self.random.pick(&VARIABLES).0),
        }
    }

    /// A statement on [`OBJECTS`]. Some keep an object from a rewrite that the others would allow.
    fn object_statement(&mut self) -> String {
        let (value, number) = (self.expression(2), 2 + self.random.below(9));
        let text = self.random.pick(&[
            "\"ready\"",
            "labels[a & 3]",
            "rows[b & 1].label",
            "(a & 1 ? \"yes\" : line)",
            "last",
        ]);
        match self.random.below(15) {
            0 | 1 => format!("say({text});"),
            2 => format!("last = {};", self.random.pick(&["\"again\"", "labels[a & 3]"])),
            3 => format!("a += strlen({text}) + !strcmp({text}, \"slow\");"),
            4 => format!("b += rows[{value} & 1].limit + rows[a & 1].code;"),
            5 => format!(
                "queue.ring[queue.head] = {value}; queue.head = (queue.head + 1) & 7; queue.unread[a & 3] = a;"
            ),
            6 => format!(
                "OUT = queue.ring[a & 7]; b += queue.step; queue.mode = queue.mode == 1 ? {number} : 1;"
            ),
            7 => "send(&queue, sizeof queue);".to_owned(),
            8 => format!("flags ^= {value}; ticks += flags; OUT = ticks;"),
            9 | 10 => {
                let format = self
                    .random
                    .pick(&["%u", "%d;", "%5x", "%-4u|", "%04X", "%+d", "%o", "%3c", "%#x", "%.3u"]);
                format!(
                    "snprintf(line, {}, \"{format}%s\", (unsigned){value}, labels[a & 3]); say(line);",
                    2 * number
                )
            }
            11 => format!(
                "{{ uint8_t *p = (uint8_t *)malloc({number}), *q; p[1] = a; q = (uint8_t *)realloc(p, (a & 15) + 2); OUT = q[1]; free(q); }}"
            ),
            12 => {
                let cases: String = (0..8 + number)
                    .map(|case| format!("case {case}: {} ", self.device_statement()))
                    .collect();
                format!("switch (a & 15) {{ {} }}", cases.replace(" case", " break; case"))
            }
            13 => {
                format!("for (uint8_t i = a & 7; i < {}; i++) b += buffer[i & 7] + i % {number};", 3 * number)
            }
            _ => format!(
                "{{ float f = (float)b * {number}.25f / ((a & 63) + 1) - 7; OUT = f < {number}; send(&f, 4); }}"
            ),
        }
    }

    fn call_statement(&mut self) -> String {
        let (value, port, bit) = (self.expression(1), self.port(), self.random.below(8));
        let has_classes = self.is_cxx && !self.is_small;
        match self.random.below(7) {
            0 if has_classes => {
                format!("{{ Pin *chosen = a & 1 ? &pin : &counter; a = chosen->put({value}); }}")
            }
            1 if has_classes => format!("twice([&](uint8_t round) {{ OUT = round + a; b += {value}; }});"),
            2..6 if self.functions.is_empty() => format!("send(buffer, {bit});"),
            2 => format!("b = {}(IN, {port});", self.random.pick(&self.functions)),
            3 => format!(
                "b = (a & 2 ? {} : {})(a, {value});",
                self.random.pick(&self.functions),
                self.random.pick(&self.functions)
            ),
            4 | 5 => format!("c += {}(a, {value});", self.random.pick(&self.functions)),
            _ => format!("set(&{port}, {bit});"),
        }
    }
}
