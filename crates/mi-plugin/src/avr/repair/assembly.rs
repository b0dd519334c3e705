//! Inline assembly as avr-gcc takes it.
//!
//! - `asm("subi %A0, 1 $ sbci %D0, 0" : "+d"(wide))`: LLVM has no operand of more than two bytes. It gets
//!   registers in a row, since `%r0+2` counts on that.
//! - `register long x asm("r22")`: LLVM gives it r22 alone.
//! - `asm("out %i0, %1" :: "n"(&PORTB), …)` and `%x0`: LLVM does not know these modifiers.
//! - `asm("lds %0, %1" : "=r"(t) : "m"(level))`: LLVM prints `Z`, and may point it at a copy.
//! - `asm("cp %1, %2" : "=@cclo"(below) : …)`, and `sbrc %T0%T1` for a bit of a wide operand.
//! - `asm("ldi %0, 8" : "+r"(bit))`, as in Adafruit's NeoPixel, works only because avr-gcc prefers the upper registers.
//! - Every statement may change the flags.

use target_avr::Device;

use super::constraints::{Form, Operand, REGISTER_LETTERS, choose_form, named_register, parse};
use super::template::{Mention, rewrite};
use crate::bridge::ir::{Builder, Module, Opcode, Value};

/// The registers that a wide operand may get, by its constraint. None gets Y or Z.
const WIDE_CLASSES: [(char, u32, u32); 4] = [('r', 2, 27), ('d', 16, 27), ('a', 16, 23), ('l', 2, 15)];
/// The bytes that a pointer and its displacement reach.
const REACH: i64 = 64;

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    let statements: Vec<_> =
        module.instructions().filter_map(|inst| Some((inst, inst.callee()?.assembly()?))).collect();
    for (call, statement) in statements {
        gather_locals(call, &statement.1);
        if let Err(message) = repair(call, statement, device) {
            call.error(&message);
        }
    }
}

/// The class that the instruction at `mention` needs, if that is narrower than `r`.
fn needed_class(mention: &Mention<'_>) -> Option<&'static str> {
    let is_first = !mention.before.contains(',');
    match &*mention.mnemonic() {
        _ if mention.modifier == Some('a') => Some("e"),
        "ldi" | "andi" | "ori" | "subi" | "sbci" | "cpi" | "sbr" | "cbr" | "ser" if is_first => Some("d"),
        "adiw" | "sbiw" if is_first => Some("w"),
        "muls" => Some("d"),
        "mulsu" | "fmul" | "fmuls" | "fmulsu" => Some("a"),
        _ => None,
    }
}

/// Puts the local variables that are operands of class `Q` side by side, where one pointer reaches them all.
fn gather_locals(call: Value<'_>, constraints: &str) {
    let mut locals: Vec<(Value<'_>, i64)> = Vec::new();
    for operand in parse(call, constraints)
        .0
        .iter()
        .filter(|operand| operand.is_indirect && operand.letters.contains('Q'))
    {
        let Some(local) = operand.argument.map(|address| address.base_and_offset().0) else { continue };
        let size = local
            .allocated_type()
            .filter(|_| local.alignment() == 1)
            .and_then(|ty| Some(ty.size() * local.operand(0).unsigned()?));
        if let Some(size) = size.filter(|_| locals.iter().all(|&(known, _)| known != local)) {
            locals.push((local, size as i64));
        }
    }
    if locals.len() < 2 {
        return;
    }
    // The largest comes last, since only its start needs to be in reach.
    locals.sort_by_key(|&(_, size)| size);
    let (module, total) = (call.module(), locals.iter().map(|&(_, size)| size).sum());
    let out = Builder::before(call.block().function().entry().first());
    let (block, mut offset) = (out.alloca(module.int(8), module.int(16).number(total)), 0);
    let places: Vec<Value<'_>> = locals
        .iter()
        .map(|&(_, size)| {
            offset += size;
            out.offset(block, module.int(16).number(offset - size))
        })
        .collect();
    for ((local, _), place) in locals.into_iter().zip(places) {
        for marker in local
            .users()
            .into_iter()
            .filter(|user| user.callee().is_some_and(|callee| callee.name().starts_with("llvm.lifetime")))
        {
            marker.erase();
        }
        local.replace(place);
    }
}

/// Lets operands in memory that lie close together share a pointer, since only Y and Z take a displacement.
fn share_pointers<'m>(operands: &mut [Operand<'m>]) {
    let place = |operand: &Operand<'m>| {
        operand.argument.filter(|_| operand.form == Form::Pointer).map(Value::base_and_offset)
    };
    let distance = |first: &Operand<'m>, second: &Operand<'m>| {
        let ((base, from), (other, to)) = (place(first)?, place(second)?);
        let is_near = base == other && to - from + i64::from(second.bytes()) <= REACH;
        (is_near && second.letters.contains('Q')).then_some((to - from) as u32)
    };
    let mut ascending: Vec<usize> =
        (0..operands.len()).filter(|&index| place(&operands[index]).is_some()).collect();
    ascending.sort_by_key(|&index| place(&operands[index]).map(|(_, offset)| offset));
    for (position, &index) in ascending.iter().enumerate() {
        let near = ascending[..position]
            .iter()
            .find_map(|&first| Some(Form::Near(first, distance(&operands[first], &operands[index])?)));
        operands[index].form = near.unwrap_or(Form::Pointer);
    }
}

/// The operand in memory that Y must point to for the length of the statement, because Z is taken.
/// avr-gcc would reach it from the frame pointer, which Y may be here too.
fn borrower_of_y(operands: &[Operand<'_>], clobbers: &[String]) -> Option<usize> {
    let is_z = |constraint: &str| ["z", "Z", "b", "{r30}", "{r31}"].contains(&constraint);
    let has_z = operands.iter().any(|operand| operand.has_register() && is_z(&operand.letters))
        || clobbers.iter().any(|clobber| is_z(&clobber[1..]));
    let has_y = operands.iter().any(|operand| operand.letters.eq_ignore_ascii_case("y"));
    let pointers: Vec<usize> =
        (0..operands.len()).filter(|&index| operands[index].form == Form::Pointer).collect();
    pointers.first().copied().filter(|_| has_z && !has_y && pointers.len() == 1)
}

/// Makes each output such as `=@cclo` a register, and gives the instructions that set it.
fn test_flags(operands: &mut [Operand<'_>]) -> String {
    let mut text = String::new();
    for (index, operand) in operands.iter_mut().enumerate() {
        if let Some(condition) = operand.letters.strip_prefix("{@cc").and_then(|rest| rest.strip_suffix('}'))
        {
            for (byte, letter) in (0..operand.bytes()).zip('A'..) {
                text += &format!("\n\tldi ${{{index}:{letter}}}, {}", u8::from(byte == 0));
            }
            text += &format!(
                "\n\tbr{condition} .Lflag${{:uid}}_{index}\n\tldi ${{{index}:A}}, 0\n.Lflag${{:uid}}_{index}:"
            );
            operand.letters = "d".to_owned();
        }
    }
    text
}

/// Writes `%T0%T1` as the register of operand 0 that has the bit which operand 1 numbers, and that bit's place.
/// `%T0%t1` is the register alone.
fn select_bits(template: &str, operands: &[Operand<'_>]) -> String {
    let mut wide = None;
    rewrite(template, |mention| {
        let bit =
            operands.get(mention.operand).and_then(|bit| bit.argument?.unsigned()).filter(|&bit| bit < 64);
        match (mention.modifier, wide.take(), bit) {
            (Some('T'), None, _) => {
                wide = Some(mention.operand);
                String::new()
            }
            (Some(modifier @ ('T' | 't')), Some(register), Some(bit)) => {
                let byte = format!("${{{register}:{}}}", char::from(b'A' + bit as u8 / 8));
                if modifier == 'T' { format!("{byte},{}", bit % 8) } else { byte }
            }
            _ => mention.of(mention.operand),
        }
    })
}

/// Gives registers to the operands that LLVM cannot take. `numbered` are those whose number the text needs.
fn pin(
    operands: &mut [Operand<'_>],
    clobbers: &[String],
    numbered: &[usize],
    device: Device<'_>,
) -> Result<(), String> {
    let span = |first: u32, bytes: u32| ((1u64 << bytes.min(32)) - 1) << first;
    let pointer = |letters: &str| {
        ["x", "y", "z"]
            .iter()
            .position(|name| letters.eq_ignore_ascii_case(name))
            .map(|index| 26 + 2 * index as u32)
    };
    let mut taken = clobbers
        .iter()
        .filter_map(|clobber| named_register(&clobber[1..]))
        .fold(0, |all, number| all | span(number, 1));
    taken |= if device.is_reduced() { span(0, 18) } else { 0 };
    for (index, operand) in operands.iter_mut().enumerate().filter(|(_, operand)| operand.form == Form::Plain)
    {
        let (named, bytes) = (named_register(&operand.letters), operand.bytes());
        if let Some(first) = named.or(pointer(&operand.letters)) {
            if first + bytes > 32 {
                return Err(format!(
                    "an operand of {bytes} bytes does not fit the registers from r{first} on"
                ));
            }
            taken |= span(first, bytes);
            operand.form = if named.is_some() || bytes > 2 || numbered.contains(&index) {
                Form::Pinned(first)
            } else {
                Form::Plain
            };
        }
    }
    for index in 0..operands.len() {
        let (operand, bytes) = (&operands[index], operands[index].bytes());
        let is_numbered = numbered
            .iter()
            .any(|&number| number == index || operands.get(number).and_then(Operand::tie) == Some(index));
        let class = WIDE_CLASSES
            .iter()
            .chain(&[('w', 24, 27), ('e', 26, 31), ('b', 30, 31)])
            .find(|(letter, ..)| operand.letters == letter.to_string());
        if let Some(output) = operand.tie().and_then(|tie| operands.get(tie)) {
            (operands[index].form, operands[index].ty) = (output.form, output.ty);
        } else if let Some(&(_, lowest, highest)) =
            class.filter(|_| operand.form == Form::Plain && (bytes > 2 || is_numbered))
        {
            // From r25 down, where results and arguments are, and X last.
            let firsts = (lowest..=25).rev().filter(|first| first + bytes <= 26).chain(lowest..32);
            let mut firsts =
                firsts.filter(|&first| first % 2 == 0 && first + bytes <= highest + 1 && first != 28);
            let first = firsts.find(|&first| taken & span(first, bytes) == 0);
            let first = first.ok_or_else(|| {
                format!("no {bytes} registers in a row are left for the operand `{}`", operand.letters)
            })?;
            taken |= span(first, bytes);
            operands[index].form = Form::Pinned(first);
        }
    }
    Ok(())
}

/// What stands in the new text for a mention of `operand`.
fn spell(mention: &Mention<'_>, operand: &Operand<'_>, device: Device<'_>) -> String {
    let (number, byte) = (operand.number, mention.byte());
    let is_constant =
        operand.letters.chars().all(|letter| letter.is_alphabetic() && !REGISTER_LETTERS.contains(letter));
    match (operand.form, mention.modifier) {
        (Form::Pinned(first), Some('r')) => first.to_string(),
        (Form::Pinned(first @ (26 | 28 | 30)), Some('a')) => {
            ["X", "Y", "Z"][(first as usize - 26) / 2].to_owned()
        }
        (Form::Pinned(first), None | Some('A'..='H')) => format!("r{}", first + byte),
        (Form::Near(_, distance), _) => format!("${{{number}:a}}+{}", distance + byte),
        (Form::Pointer, _) if byte > 0 || ["ldd", "std"].contains(&&*mention.mnemonic()) => {
            format!("${{{number}:a}}+{byte}")
        }
        (Form::Pointer, _) => format!("${{{number}:a}}"),
        (Form::Plain | Form::Absolute, Some('i')) if is_constant => {
            format!("(${{{number}}}-{})", device.io_base())
        }
        (Form::Plain | Form::Absolute, Some('B'..='H')) if is_constant => format!("(${{{number}}}+{byte})"),
        (Form::Plain | Form::Absolute, Some('x' | 'm' | 'A' | 'a')) if is_constant => {
            format!("${{{number}}}")
        }
        (Form::Label, Some('x')) => format!("${{{number}:l}}"),
        // As data, a function is its word address.
        (Form::Plain, None) if is_constant && operand.argument.is_some_and(Value::is_function) => {
            let is_data =
                ["lo8(", "hi8(", ".word"].iter().any(|opening| mention.before.trim_end().ends_with(opening));
            if is_data { format!("gs(${{{number}}})") } else { mention.of(number) }
        }
        _ => mention.of(number),
    }
}

fn repair<'m>(
    call: Value<'m>,
    (template, constraints, is_volatile): (String, String, bool),
    device: Device<'_>,
) -> Result<(), String> {
    let (mut operands, mut clobbers) = parse(call, &constraints);
    let template = select_bits(&template, &operands) + &test_flags(&mut operands);
    let (mut mentioned, mut numbered, mut narrowed) = (Vec::new(), Vec::new(), Vec::new());
    rewrite(&template, |mention| {
        mentioned.push(mention.operand);
        narrowed.extend(needed_class(mention).map(|class| (mention.operand, class)));
        if mention.modifier == Some('r') {
            numbered.push(mention.operand);
        }
        String::new()
    });
    for (index, operand) in operands.iter_mut().enumerate() {
        choose_form(operand, mentioned.contains(&index));
    }
    for (index, class) in narrowed {
        let index = operands.get(index).and_then(Operand::tie).unwrap_or(index);
        if let Some(operand) =
            operands.get_mut(index).filter(|operand| operand.letters == "r" || operand.letters == "d")
        {
            operand.letters = class.to_owned();
        }
    }
    share_pointers(&mut operands);
    pin(&mut operands, &clobbers, &numbered, device)?;

    let borrower = borrower_of_y(&operands, &clobbers).filter(|_| call.has_opcode(Opcode::LLVMCall));

    let (out, module) = (Builder::before(call), call.module());
    let (mut listed, mut results, mut arguments) = (Vec::<String>::new(), Vec::new(), Vec::new());
    for operand in operands.iter_mut().filter(|operand| operand.is_output && operand.has_register()) {
        operand.number = listed.len();
        for (letters, _, ty) in operand.pieces(module) {
            listed.push(format!("={}{letters}", if operand.is_early { "&" } else { "" }));
            results.push(ty);
        }
    }
    for index in 0..operands.len() {
        let operand = &operands[index];
        let (number, output) = (listed.len(), operand.tie().and_then(|tie| operands.get(tie)));
        match (operand.form, operand.argument) {
            (Form::Label, _) => listed.push("!i".to_owned()),
            (Form::Absolute | Form::Pointer, Some(address)) if output.is_none() => {
                let class = if borrower == Some(index) { "r" } else { "b" };
                listed.push(if operand.form == Form::Absolute { "i" } else { class }.to_owned());
                arguments.push(address);
            }
            (Form::Plain | Form::Pinned(_), Some(argument)) if !operand.is_output => {
                let value = if operand.is_indirect { out.load(operand.ty, argument) } else { argument };
                for (piece, (letters, byte, ty)) in
                    output.unwrap_or(operand).pieces(module).into_iter().enumerate()
                {
                    listed.push(output.map_or(letters, |output| (output.number + piece).to_string()));
                    let is_pinned = operand.form != Form::Plain;
                    let whole =
                        if is_pinned { out.convert(value, module.int(8 * operand.bytes())) } else { value };
                    arguments.push(out.convert(out.lshr(whole, 8 * byte), ty));
                }
            }
            _ => continue,
        }
        operands[index].number = number;
    }
    for index in 0..operands.len() {
        if let Form::Near(first, _) = operands[index].form {
            operands[index].number = operands[first].number;
        }
    }
    let text = rewrite(&template, |mention| {
        operands
            .get(mention.operand)
            .map_or(mention.of(mention.operand), |operand| spell(mention, operand, device))
    });
    let text = match borrower.map(|index| operands[index].number) {
        Some(number) => format!(
            "push r28\n\tpush r29\n\tmov r28, ${{{number}:A}}\n\tmov r29, ${{{number}:B}}\n\t{}\n\tpop r29\n\tpop r28",
            text.replace(&format!("${{{number}:a}}"), "Y")
        ),
        None => text,
    };
    let touches_memory = operands.iter().any(|operand| operand.is_indirect && !operand.has_register());
    if touches_memory {
        clobbers.push("~{memory}".to_owned());
    }
    clobbers.push("~{sreg}".to_owned());
    listed.append(&mut clobbers);
    let (statement, result) =
        ((&*text, &*listed.join(","), is_volatile || touches_memory), module.tuple(&results));

    let is_same_call = result == call.ty()
        && arguments == call.arguments()
        && !operands.iter().any(|operand| operand.is_indirect);
    if is_same_call {
        call.set_operand(call.operands().len() - 1, out.assembly_callee(statement, result, &arguments));
        return Ok(());
    }
    if !call.has_opcode(Opcode::LLVMCall) {
        return Err("`asm goto` cannot have an operand in memory or of more than two bytes".to_owned());
    }
    let new = out.assembly(statement, result, &arguments);
    new.copy_metadata(call, "srcloc");
    let mut direct = Vec::new();
    for operand in operands.iter().filter(|operand| operand.is_output && operand.has_register()) {
        let whole = module.int(8 * operand.bytes());
        let pieces = operand.pieces(module).into_iter().zip(operand.number..);
        let pieces =
            pieces.map(|((_, byte, _), index)| out.shl(out.convert(out.part(new, index), whole), 8 * byte));
        let value = pieces.reduce(|a, b| out.or(a, b)).ok_or("an output of inline assembly has no size")?;
        match operand.argument {
            Some(address) => _ = out.store(value, address),
            None => direct.push(out.convert(value, operand.ty)),
        }
    }
    call.replace(out.tuple(call.ty(), &direct));
    Ok(())
}
