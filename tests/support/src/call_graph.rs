//! Random C programs whose functions pass each other many arguments of mixed widths, structs and `...`.
//!
//! Each function hashes its arguments and what it gets from earlier functions, and has no side effects, so
//! the order of evaluation does not matter. No operation needs a library.

use crate::random::Random;

/// The scalars come first. Each struct has the fields `a` and `b`.
const TYPES: [&str; 11] = [
    "uint8_t",
    "int8_t",
    "uint16_t",
    "int16_t",
    "uint32_t",
    "uint64_t",
    "struct two",
    "struct three",
    "struct five",
    "struct bits",
    "struct nine",
];
const SCALARS: usize = 6;
/// The types that `...` passes as they are.
const PROMOTED: [usize; 6] = [2, 3, 4, 5, 7, 10];

const PRELUDE: &str = "#include <stdarg.h>
#include <stdint.h>
struct two { uint8_t a, b; };
struct three { uint8_t a; uint16_t b; };
struct five { uint32_t a; int8_t b; };
struct bits { unsigned a : 11, b : 12; };
struct nine { uint8_t a; uint64_t b; };
extern volatile uint8_t noise[8];
#define MIX(x) (h = (h << 3 | h >> 29) + (uint32_t)(x))
#define MIX_WIDE(x) (MIX(x), MIX((uint64_t)(x) >> 32))
";

struct Signature {
    result: usize,
    parameters: Vec<usize>,
    /// What callers pass for `...`.
    rest: Vec<usize>,
}

impl Signature {
    fn declaration(&self, index: usize) -> String {
        let named =
            self.parameters.iter().enumerate().map(|(number, &ty)| format!("{} p{number}", TYPES[ty]));
        let all: Vec<String> = named.chain((!self.rest.is_empty()).then(|| "...".to_owned())).collect();
        format!("{} f{index}({})", TYPES[self.result], all.join(", "))
    }
}

/// The program for `seed`. Its function `checksum` takes nothing and returns a `uint32_t`.
///
/// With `PART` defined as 0 or 1 it has only every other function, so that two compilers can share it.
pub fn generate(seed: u64) -> String {
    generate_at_most(seed, usize::MAX)
}

/// The same with at most so many `functions` besides `checksum`, for a small device.
pub fn generate_at_most(seed: u64, functions: usize) -> String {
    let random = &mut Random(seed);
    let signature = |random: &mut Random| {
        let rest: Vec<usize> =
            (0..random.below(8).saturating_sub(4)).map(|_| PROMOTED[random.below(6)]).collect();
        let mut parameters: Vec<usize> = (0..=random.below(9)).map(|_| random.below(TYPES.len())).collect();
        // `va_start` needs a last parameter that is not promoted.
        parameters.extend(rest.first().map(|_| 2));
        Signature { result: random.below(TYPES.len()), parameters, rest }
    };
    let signatures: Vec<Signature> =
        (0..functions.min(3 + random.below(5))).map(|_| signature(random)).collect();
    let mut text = PRELUDE.to_owned();
    signatures
        .iter()
        .enumerate()
        .for_each(|(index, signature)| text += &format!("{};\n", signature.declaration(index)));
    for (index, signature) in signatures.iter().enumerate() {
        let mut body = format!(
            "  uint32_t h = {index};\n  uint8_t bytes[{}] = {{1, 2, 3, 4}};\n",
            4 + 30 * random.below(4) / 3 * random.below(4)
        );
        let mut scalars = vec!["h".to_owned(), "bytes[h & 3]".to_owned()];
        for (number, &ty) in signature.parameters.iter().enumerate() {
            body += &mix(&format!("p{number}"), ty);
            scalars.push(if ty < SCALARS { format!("p{number}") } else { format!("p{number}.b") });
        }
        if !signature.rest.is_empty() {
            body += &format!("  va_list list;\n  va_start(list, p{});\n", signature.parameters.len() - 1);
            for (number, &ty) in signature.rest.iter().enumerate() {
                body += &format!(
                    "  {0} v{number} = va_arg(list, {0});\n{1}",
                    TYPES[ty],
                    mix(&format!("v{number}"), ty)
                );
            }
            body += "  va_end(list);\n";
        }
        for number in 0..random.below(4).min(index) {
            let callee = random.below(index);
            let repeat =
                ["", "if (h & 4) ", "for (uint8_t i = 0; i < (noise[1] & 3); i++) "][random.below(3)];
            body += &format!(
                "  {repeat}{{\n{}  bytes[{number}] ^= h;\n  }}\n",
                call(random, &signatures, callee, &scalars)
            );
        }
        body += &format!("  return {};\n", value(random, signature.result, &scalars));
        let attribute = ["", "__attribute__((noinline)) "][random.below(4).min(1)];
        text += &format!(
            "#if !defined PART || PART == {}\n{attribute}{} {{\n{body}}}\n#endif\n",
            index % 2,
            signature.declaration(index)
        );
    }
    let calls: String = (0..signatures.len())
        .map(|callee| format!("  {{\n{}  }}\n", call(random, &signatures, callee, &["h".to_owned()])))
        .collect();
    text + &format!(
        "#if !defined PART || PART == 0\nvolatile uint8_t noise[8] = {{200, 2, 77, 0, 131, 9, 255, 64}};\n\
         uint32_t checksum(void) {{\n  uint32_t h = {};\n{calls}  return h;\n}}\n#endif\n",
        seed & 0xffff
    )
}

fn mix(name: &str, ty: usize) -> String {
    if ty < SCALARS {
        format!("  MIX_WIDE({name});\n")
    } else {
        format!("  MIX({name}.a), MIX_WIDE({name}.b);\n")
    }
}

fn call(random: &mut Random, signatures: &[Signature], callee: usize, scalars: &[String]) -> String {
    let Signature { result, parameters, rest } = &signatures[callee];
    let arguments: Vec<String> =
        parameters.iter().chain(rest).map(|&ty| value(random, ty, scalars)).collect();
    format!("  {} got = f{callee}({});\n{}", TYPES[*result], arguments.join(", "), mix("got", *result))
}

fn value(random: &mut Random, ty: usize, scalars: &[String]) -> String {
    let mut scalar = || {
        let [a, b] = [(); 2].map(|()| scalars[random.below(scalars.len())].clone());
        match random.below(6) {
            0 => format!("{}UL", random.below(1 << 31)),
            1 => format!("noise[{}] > (uint8_t){a} ? (uint32_t){a} : (uint32_t){b}", random.below(8)),
            2 => format!("(uint64_t){a} << 32 ^ {b}"),
            3 => format!("(uint32_t){a} + noise[{}]", random.below(8)),
            _ => a,
        }
    };
    if ty < SCALARS {
        format!("({})({})", TYPES[ty], scalar())
    } else {
        format!("({}){{{}, {}}}", TYPES[ty], scalar(), scalar())
    }
}
