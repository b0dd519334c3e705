//! `avr-expand-pseudo`: turns the pseudos that outlive register allocation into real instructions.
//!
//! AVR computes on bytes, and most pseudos are operations on words. Each is expanded in one go, straight to
//! real instructions. The result equals LLVM's unless that would be wrong where the pseudo stands;
//! `docs/avr-expansion.md` lists those cases.
//!
//! An expansion changes only what its pseudo declares, and the temporary register and SREG where nothing
//! reads them afterwards. [`emit`] keeps that true, and works out the operand flags.
//!
//! # Tests
//!
//! ```sh
//! cargo test -p mi-tests --test avr_expand -- --include-ignored
//! ```
//!
//! This generates each pseudo with each mix of `killed`, `dead` and `undef`, overlapping registers, boundary constants, and
//! a live SREG and temporary register, on seven CPUs. Each expansion must pass the verifier and match the pseudo on a model
//! of the CPU. Wherever it differs from llc's, llc's must fail one of those checks.

mod arithmetic;
mod code;
mod emit;
mod flash;
mod memory;
mod mnemonics;
mod operands;
mod reuse;
mod shifts;
mod surroundings;
mod system;
#[cfg(test)]
mod tests;

use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Family, Function};
use mi_core::pass::{Context, Error, Pass};

use self::code::Code;
use self::emit::Emit;
use self::flash::Flash;
use self::operands::{Operands, Refusal, Value};
use self::reuse::Reuse;
use self::surroundings::Surroundings;
use crate::isa::chip::Chip;
use crate::tables::TABLES;
use crate::{op, reg};

/// `avr-expand-pseudo`, which runs after register allocation and frame layout.
pub const EXPAND_PSEUDO: Pass =
    Pass::new("avr-expand-pseudo", "Expand AVR pseudo instructions into real ones", run);

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    if let Some(inst) = function.virtual_register_user() {
        let message = "`avr-expand-pseudo` needs physical registers only: it runs after register allocation";
        return Err(Error::at(inst, message));
    }
    function.forget_use_order();
    let (mut code, mut surroundings) = (Code::new(), Surroundings::default());
    let mut reuse = Reuse::new(function);
    let fixed = Chip(function).fixed_registers();
    let pseudos = function.find_insts(|opcode| TABLES.desc(opcode).is(Traits::PSEUDO) & !opcode.is_shared());
    let mut count = pseudos.len() as u64;
    // A loop of its own overlaps the cache misses, which the branches of the next would meet one by one.
    let families: Vec<Option<Family>> = pseudos
        .iter()
        .map(|&pseudo| function.family(pseudo).filter(|_| !function.is_bundled(pseudo)))
        .collect();
    for (pseudo, family) in pseudos.into_iter().zip(families) {
        if reuse.replace(function, pseudo, family) {
            continue;
        }
        let opcode = function.opcode(pseudo);
        let refused =
            |why: Refusal| Error::at(pseudo, format!("`{}` {why}", function.tables().opcode_name(opcode)));
        let mut out = Emit::new(function, pseudo, fixed, &mut code, &mut surroundings, context);
        if !expand(&mut out, opcode, &mut Operands(function.operands(pseudo).iter())).map_err(refused)? {
            context.missed(pseudo, || "left alone: an earlier stage lowers this pseudo".to_owned());
            count -= 1;
            continue;
        }
        if function.is_bundled(pseudo) {
            out.refuse("cannot be expanded inside a bundle");
        }
        out.finish().map_err(refused)?;
        let (family, first) = (family.filter(|_| out.is_reusable()), function.inst_limit());
        code.replace(function, pseudo);
        if let Some(family) = family {
            reuse.remember(function, family, first, pseudo);
        }
    }
    context.add("pseudos expanded", count);
    Ok(())
}

/// Writes the expansion of `opcode`, and tells whether it has one.
fn expand(out: &mut Emit, opcode: Opcode, next: &mut Operands) -> Result<bool, Refusal> {
    match opcode {
        op::ADDWRdRr => arithmetic::add(out, next.updated_word()?, next.word()?),
        op::ADCWRdRr => arithmetic::add_with_carry(out, next.updated_word()?, next.word()?),
        op::SUBWRdRr => arithmetic::subtract(out, next.updated_word()?, next.word()?),
        op::SBCWRdRr => arithmetic::subtract_with_carry(out, next.updated_word()?, next.word()?),
        op::SUBIWRdK => arithmetic::subtract_constant(out, next.updated_word()?, next.constant()?),
        op::SBCIWRdK => arithmetic::subtract_constant_with_carry(out, next.updated_word()?, next.number()?),
        op::NEGWRd => arithmetic::negate(out, next.updated_word()?, next.byte()?),
        op::CPWRdRr => arithmetic::compare(out, next.word()?, next.word()?),
        op::CPCWRdRr => arithmetic::compare_with_carry(out, next.word()?, next.word()?),
        op::ANDWRdRr => arithmetic::and(out, next.updated_word()?, next.word()?),
        op::ORWRdRr => arithmetic::or(out, next.updated_word()?, next.word()?),
        op::EORWRdRr => arithmetic::exclusive_or(out, next.updated_word()?, next.word()?),
        op::COMWRd => arithmetic::complement(out, next.updated_word()?),
        op::ANDIWRdK => arithmetic::and_constant(out, next.updated_word()?, next.number()?),
        op::ORIWRdK => arithmetic::or_constant(out, next.updated_word()?, next.number()?),
        op::LDIWRdK => arithmetic::load_constant(out, next.word()?, next.constant()?),
        op::SEXT => arithmetic::sign_extend(out, next.word()?, next.byte()?),
        op::ZEXT => arithmetic::zero_extend(out, next.word()?, next.byte()?),

        op::LSLWRd => shifts::left(out, next.updated_word()?),
        op::LSRWRd => shifts::right(out, next.updated_word()?),
        op::ASRWRd => shifts::signed_right(out, next.updated_word()?),
        op::LSLWHiRd => _ = out.lsl(next.updated_word()?.hi),
        op::LSRWLoRd => _ = out.lsr(next.updated_word()?.lo),
        op::ASRWLoRd => _ = out.asr(next.updated_word()?.lo),
        op::LSLWNRd => shifts::left_by(out, next.updated_word()?, next.number()?),
        op::LSRWNRd => shifts::right_by(out, next.updated_word()?, next.number()?),
        op::ASRWNRd => shifts::signed_right_by(out, next.updated_word()?, next.number()?),
        op::LSLBNRd => shifts::byte_left_by(out, next.updated_byte()?, next.number()?),
        op::LSRBNRd => shifts::byte_right_by(out, next.updated_byte()?, next.number()?),
        op::ASRBNRd => shifts::byte_signed_right_by(out, next.updated_byte()?, next.number()?),
        op::ROLWRd => shifts::left_through_carry(out, next.updated_word()?),
        op::RORWRd => shifts::right_through_carry(out, next.updated_word()?),
        op::ROLBRdR1 => shifts::rotate_byte_left(out, next.updated_byte()?, Value::new(reg::R1)),
        op::ROLBRdR17 => shifts::rotate_byte_left(out, next.updated_byte()?, Value::new(reg::R17)),
        op::RORBRd => shifts::rotate_byte_right(out, next.updated_byte()?),

        op::LDSWRdK => memory::load_direct(out, next.word()?, next.constant()?),
        op::LDWRdPtr => memory::load(out, next.word()?, next.pointer()?, None),
        op::LDDWRdPtrQ | op::LDDWRdYQ => {
            memory::load(out, next.word()?, next.pointer()?, Some(next.offset()?))
        }
        op::LDWRdPtrPi => memory::load_incrementing(out, next.word()?, next.updated_pointer()?),
        op::LDWRdPtrPd => memory::load_decrementing(out, next.word()?, next.updated_pointer()?),
        op::STSWKRr => memory::store_direct(out, next.constant()?, next.word()?),
        op::STWPtrRr => memory::store(out, next.pointer()?, None, next.word()?),
        op::STDWPtrQRr => memory::store(out, next.pointer()?, Some(next.offset()?), next.word()?),
        op::STWPtrPiRr => {
            memory::store_incrementing(out, next.updated_pointer()?, next.word()?, next.number()?)
        }
        op::STWPtrPdRr => {
            memory::store_decrementing(out, next.updated_pointer()?, next.word()?, next.number()?)
        }
        op::STDWSPQRr => memory::store_argument(out, next.after_sp()?.offset()?, next.word()?),
        op::STDSPQRr => memory::store_argument_byte(out, next.after_sp()?.offset()?, next.byte()?),

        op::LPMBRdZ => flash::load_byte(out, next.byte()?, Flash::near(next.z()?)),
        op::LPMWRdZ => flash::load_word(out, next.word()?, Flash::near(next.z()?)),
        op::LPMWRdZPi => flash::load_word_incrementing(out, next.word()?, Flash::near(next.z()?)),
        op::ELPMBRdZ => flash::load_byte(out, next.byte()?, Flash::far(next.z()?, next.byte()?)),
        op::ELPMWRdZ => flash::load_word(out, next.word()?, Flash::far(next.z()?, next.byte()?)),
        op::ELPMBRdZPi => {
            flash::load_byte_incrementing(out, next.byte()?, Flash::far(next.z()?, next.byte()?))
        }
        op::ELPMWRdZPi => {
            flash::load_word_incrementing(out, next.word()?, Flash::far(next.z()?, next.byte()?))
        }

        op::INWRdA => system::input(out, next.word()?, next.number()?),
        op::OUTWARr => system::output(out, next.number()?, next.word()?),
        op::PUSHWRr => system::push(out, next.word()?),
        op::POPWRd => system::pop(out, next.word()?),
        op::SPREAD => system::read_stack_pointer(out, next.word()?),
        op::SPWRITE => system::write_stack_pointer(out, next.after_sp()?.word()?),
        op::AtomicLoad8 => system::atomic_load_byte(out, next.byte()?, next.pointer()?),
        op::AtomicLoad16 => system::atomic_load(out, next.word()?, next.pointer()?),
        op::AtomicStore8 => system::atomic_store_byte(out, next.pointer()?, next.byte()?),
        op::AtomicStore16 => system::atomic_store(out, next.pointer()?, next.word()?),
        // One core sees its own accesses in order.
        op::AtomicFence => {}

        _ => return Ok(false),
    }
    Ok(true)
}
