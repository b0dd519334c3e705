//! Gives `printf` and its kin only the conversions that the program's formats have.
//!
//! mi-cc adds `share/printf.c` to a whole program in which nothing else can need avr-libc's `vfprintf`, or has replaced
//! it. That file stays unoptimised until the formats are known. If one is not, or has more than the file prints, it goes.

use std::collections::BTreeSet;

use target_avr::Device;

use super::cost::Goal;
use crate::avr::facts::is_known;
use crate::bridge::ir::{Module, Opcode, Value};

/// What the names of that file's functions start with.
const PREFIX: &str = "__mi_";
const QUESTION: &str = "__mi_formats_have";
/// The functions that print, with the place of their format.
pub const PRINTERS: [(&str, usize); 4] = [("printf", 0), ("sprintf", 1), ("fprintf", 1), ("snprintf", 2)];
/// avr-libc counts a width and a precision in a byte.
const MOST_DIGITS: usize = 2;
const DEEPEST_CHOICE: u32 = 4;

/// Adds the features of `format`, by their letters in that file. Gives nothing if it has another.
fn scan(format: &[u8], features: &mut BTreeSet<u8>) -> Option<()> {
    let mut rest = format;
    while let Some(start) = rest.iter().position(|&letter| letter == b'%') {
        rest = &rest[start + 1..];
        let mut take = |letters: &[u8]| {
            rest.split_off(..rest.iter().take_while(|letter| letters.contains(letter)).count())
                .unwrap_or_default()
        };
        let (flags, width, point, precision, long) =
            (take(b"-0+ #"), take(b"0123456789"), take(b"."), take(b"0123456789"), take(b"lh"));
        let conversion = *rest.split_off_first()?;
        let allowed: &[u8] = match conversion {
            b'd' | b'i' => b"-0+ w:lh",
            b'u' | b'o' => b"-0w:lh",
            b'x' | b'X' => b"-0#w:lh",
            b'p' => b"-0w",
            b's' | b'S' => b"-w.",
            b'c' => b"-w",
            b'%' => b"",
            _ => return None,
        };
        // The digits of a number, with the zeros of its precision, must fit that file's buffer.
        let fits = matches!(precision, [b'1'..=b'9'] | b"10");
        let point = if point == b"." && fits && allowed.contains(&b':') { b":" } else { point };
        let found = [flags, point, long, &b"w"[..usize::from(!width.is_empty())]].concat();
        if width.len().max(precision.len()) > MOST_DIGITS
            || point.len() > 1
            || !matches!(long, b"" | b"l" | b"h" | b"hh")
            || found.iter().any(|letter| !allowed.contains(letter))
        {
            return None;
        }
        features.extend(found.into_iter().chain([if conversion == b'i' { b'd' } else { conversion }]));
    }
    Some(())
}

/// The texts that `pointer` can point to.
fn formats(pointer: Value<'_>, depth: u32) -> Option<Vec<Vec<u8>>> {
    if !pointer.has_opcode(Opcode::LLVMSelect) && !pointer.has_opcode(Opcode::LLVMPHI) {
        return Some(vec![pointer.c_string()?]);
    }
    let choices = pointer.operands().filter(|choice| choice.ty().space().is_some());
    Some(choices.map(|choice| formats(choice, depth.checked_sub(1)?)).collect::<Option<Vec<_>>>()?.concat())
}

/// The features of all formats, if each use of avr-libc's printing is a call with a known one in code for size.
fn features(printers: &[Value<'_>]) -> Option<BTreeSet<u8>> {
    let mut features = BTreeSet::new();
    for &printer in printers {
        let (name, calls) = (printer.name(), printer.calls());
        let &(_, index) = PRINTERS
            .iter()
            .find(|(known, _)| *known == name.trim_end_matches("_P") && printer.is_only_called())?;
        for call in calls
            .into_iter()
            .map(|call| Some(call).filter(|call| Goal::of(call.block().function()) > Goal::Speed))
        {
            features.insert(if name.ends_with("_P") { b'F' } else { b'R' });
            for format in formats(*call?.arguments().get(index)?, DEEPEST_CHOICE)? {
                scan(&format, &mut features)?;
            }
        }
    }
    Some(features)
}

fn is_ours(function: Value<'_>) -> bool {
    function
        .name()
        .strip_prefix(PREFIX)
        .is_some_and(|name| name.contains("printf") || name.starts_with("put"))
}

/// The function `name`, if it is avr-libc's and the module only calls it.
fn of_library<'m>(module: &'m Module<'_>, name: &str) -> Option<Value<'m>> {
    module.named_function(name).filter(|function| {
        function.is_declaration() && function.is_only_called() && !is_known(&format!("replaces-{name}"))
    })
}

/// Whether nothing but our printing would bring in avr-libc's `fputc`.
fn is_alone_with_fputc(module: &Module<'_>) -> bool {
    let is_used = |name: &str| module.named_function(name).is_some_and(|function| !function.is_unused());
    let is_only_ours = |fputc: Value<'_>| fputc.calls().iter().all(|call| is_ours(call.block().function()));
    of_library(module, "fputc").is_some_and(is_only_ours) && !is_used("putc") && !is_used("putchar")
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    if module.named_function(QUESTION).is_none() {
        return;
    }
    let ours: Vec<Value<'_>> = module.definitions().filter(|function| is_ours(*function)).collect();
    let mut printers = module.functions();
    printers.retain(|function| {
        function.is_declaration() && function.name().contains("printf") && !function.is_unused()
    });
    if let Some(mut features) = features(&printers) {
        features.extend(is_alone_with_fputc(module).then_some(b'P'));
        printers.extend(["puts", "puts_P"].into_iter().filter_map(|name| of_library(module, name)));
        for question in module.calls_of(QUESTION) {
            let is_there =
                question.operand(0).unsigned().is_some_and(|letter| features.contains(&(letter as u8)));
            question.replace(question.ty().number(is_there.into()));
        }
        for printer in printers {
            let ours = module
                .named_function(&format!("{PREFIX}{}", printer.name()))
                .expect("each printer is in the file");
            for call in printer.calls() {
                call.set_callee(ours);
            }
        }
    }
    for function in &ours {
        function.make_local();
        function.remove_attribute("optnone");
        function.set_attribute("optsize", "");
        function.set_attribute("minsize", "");
    }
    let names: Vec<String> = ours.into_iter().map(Value::name).collect();
    module.run_passes("globaldce,deadargelim");
    const TIDY: &str = "instcombine<no-verify-fixpoint>,simplifycfg";
    for name in names {
        if module.named_function(&name).is_some() {
            module.run_passes_on(
                Some(&name),
                &format!("sroa,sccp,{TIDY},jump-threading,correlated-propagation,gvn,adce,{TIDY}"),
            );
        }
    }
    module.run_passes("deadargelim");
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("plain", Some(""))]
    #[case("%i%% of %-12.3s at %08lX", Some("%-.0Xdlsw"))]
    #[case("%f", None)]
    #[case("%lld", None)]
    #[case("% .2hd %#x %p", Some(" #:dhpx"))]
    #[case("%.0d", None)]
    #[case("%#o", None)]
    #[case("%*d", None)]
    #[case("%300s", None)]
    #[case("50%", None)]
    fn finds_the_features(#[case] format: &str, #[case] wanted: Option<&str>) {
        let mut features = BTreeSet::new();
        let found = scan(format.as_bytes(), &mut features)
            .map(|()| features.into_iter().map(char::from).collect::<String>());
        assert_eq!(found.as_deref(), wanted);
    }
}
