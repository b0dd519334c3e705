//! avr-libc's functions that have a twin for data in flash.

use crate::avr::facts::is_known;
use crate::avr::optimize::printf::PRINTERS;
use crate::bridge::ir::{Builder, Module, Predicate, Value};

/// Each function, with the argument that its twin `NAME_P` reads from flash.
const TWINS: [(&str, usize); 3] = [
    ("strlen strnlen puts fputs printf", 0),
    (
        "memcpy memcmp strcmp strncmp strcasecmp strncasecmp strcpy strncpy strlcpy strcat strncat strlcat strspn strcspn",
        1,
    ),
    ("sprintf fprintf sscanf", 1),
];
/// They give 0 for the same arguments in either order.
const SYMMETRIC: [&str; 5] = ["memcmp", "strcmp", "strncmp", "strcasecmp", "strncasecmp"];

/// The function of avr-libc that `call` calls.
fn name(call: Value<'_>) -> Option<String> {
    let name = call.callee().filter(|callee| callee.is_function() && callee.is_declaration())?.name();
    let is_replaced = |name: &str| {
        let function = call.module().named_function(name);
        is_known(&format!("replaces-{name}")) || function.is_some_and(|function| !function.is_declaration())
    };
    let helper = if name.contains("printf") {
        "vfprintf"
    } else if name.contains("scanf") {
        "vfscanf"
    } else {
        &name
    };
    let is_usual = is_known("linked") && ![&name, &twin(&name), helper].into_iter().any(is_replaced);
    is_usual.then_some(name)
}

/// avr-libc has `strlen_P` only in its header.
fn twin(name: &str) -> String {
    if name == "strlen" { "__strlen_P".to_owned() } else { format!("{name}_P") }
}

fn format_index(name: &str) -> Option<usize> {
    PRINTERS.iter().find(|(printer, _)| *printer == name).map(|&(_, index)| index)
}

/// Whether `call` has a twin that reads this argument from flash.
pub fn has_twin(call: Value<'_>, argument: usize) -> bool {
    let is_listed = |name: &str| {
        TWINS.iter().any(|&(names, index)| index == argument && names.split(' ').any(|listed| listed == name))
    };
    name(call).is_some_and(|name| is_listed(&name) || format_index(&name) == Some(argument))
}

pub fn call_twin(call: Value<'_>) {
    let Some(callee) = call.callee() else { return };
    call.set_callee(call.module().function(&twin(&callee.name()), callee.signature()));
}

/// Where the format of `call` has the `s` that prints this argument. `S` there would read it from flash.
pub fn string_conversion(call: Value<'_>, argument: usize) -> Option<usize> {
    let index = format_index(&name(call)?)?;
    let format = call.operand(index).c_string()?;
    let (mut next, mut is_inside) = (index + 1, false);
    for (at, letter) in format.into_iter().enumerate() {
        match letter {
            b'%' => is_inside = !is_inside,
            _ if !is_inside || b"0123456789+-#. lh".contains(&letter) => {}
            b's' if next == argument => return Some(at),
            _ if b"cdiouxXpsS".contains(&letter) => (next, is_inside) = (next + 1, false),
            _ => return None,
        }
    }
    None
}

/// Gives `call` a format of its own, which prints these arguments from flash, and is in flash itself.
pub fn print_from_flash<'m>(call: Value<'m>, arguments: &[usize]) -> Option<Value<'m>> {
    let index = format_index(&name(call)?)?;
    let mut format = call.operand(index).c_string()?;
    for &argument in arguments {
        format[string_conversion(call, argument)?] = b'S';
    }
    let text = call.module().add_string(&format);
    call.set_operand(index, text);
    call_twin(call);
    Some(text)
}

/// Puts calls into the forms that have twins.
pub fn prepare(module: &Module<'_>) {
    for call in module.instructions() {
        let is_concerned =
            |callee: Value<'_>| callee.name() == "fwrite" || SYMMETRIC.contains(&&*callee.name());
        let Some(name) = call.callee().filter(|&callee| is_concerned(callee)).and_then(|_| name(call)) else {
            continue;
        };
        let is_constant = |index: usize| call.operand(index).underlying_object().is_read_only();
        let tests_zero = |user: &Value<'_>| {
            matches!(user.predicate(), Some(Predicate::LLVMIntEQ | Predicate::LLVMIntNE))
                && user.operand(1).is_null()
        };
        if SYMMETRIC.contains(&&*name)
            && is_constant(0)
            && !is_constant(1)
            && call.users().iter().all(tests_zero)
        {
            let (first, second) = (call.operand(0), call.operand(1));
            call.set_operand(0, second);
            call.set_operand(1, first);
        }
        // LLVM makes this of `fputs` and `fprintf`.
        if let ("fwrite", &[text, size, count, stream]) = (&*name, &call.arguments()[..]) {
            let bytes = size.unsigned().zip(count.unsigned()).map(|(size, count)| (size * count) as usize);
            if call.is_unused()
                && !is_known("replaces-fputs")
                && module.named_function("fputs").is_none_or(Value::is_declaration)
                && bytes.is_some()
                && text.c_string().map(|text| text.len()) == bytes
            {
                Builder::before(call).call("fputs", module.int(16), &[text, stream]);
                call.erase();
            }
        }
    }
}
