//! The operands of calls: their callees and their register masks.

use mi_core::ir::{Address, AddressBase, Function, Inst, Operand, RegMask};

use super::abi::Abi;
use super::regs::{Regs, register};
use crate::tables::TABLES;

/// The name of a symbol, without its sigil and quotes.
pub fn symbol_name(function: &Function, address: Address) -> Option<&str> {
    let (AddressBase::Global(name) | AddressBase::External(name)) = address.base() else { return None };
    Some(function.payload_text(name).get(1..)?.trim_matches('"'))
}

/// The byte registers that `inst` keeps by its mask, if it is a call.
pub fn kept_by(function: &Function, inst: Inst) -> Option<Regs> {
    let Operand::RegMask(mask) = function.operands(inst)[mask_index(function, inst)?] else { return None };
    Some(kept_by_mask(function, mask))
}

/// The byte registers that `mask` keeps.
pub fn kept_by_mask(function: &Function, mask: RegMask) -> Regs {
    let word = |index: usize| u64::from(function.mask_words(mask).get(index).copied().unwrap_or(0));
    // LLVM numbers them in a row, and all within the first two words.
    Regs((word(1) << 32 | word(0)) >> register(0).index()) & Regs::BYTES
}

/// Whether `inst` has a register mask, as calls do.
pub fn is_call(function: &Function, inst: Inst) -> bool {
    mask_index(function, inst).is_some()
}

fn mask_index(function: &Function, inst: Inst) -> Option<usize> {
    function.operands(inst).iter().position(|operand| matches!(operand, Operand::RegMask(_)))
}

/// The mask of a call that keeps the byte registers `kept`.
pub fn mask_keeping(function: &mut Function, kept: Regs) -> RegMask {
    let mut words = vec![0; TABLES.register_count().div_ceil(32)];
    for reg in TABLES.registers().filter(|&reg| !Regs::of(reg).is_empty() && kept.contains(Regs::of(reg))) {
        words[reg.index() / 32] |= 1 << (reg.index() % 32);
    }
    function.intern_mask(&words)
}

/// Makes `call` say that it changes just `clobbers` of the allocatable registers.
pub fn set_clobbers(function: &mut Function, abi: &Abi, call: Inst, clobbers: Regs) {
    if let Some(index) = mask_index(function, call) {
        let mask = mask_keeping(function, abi.allocatable - clobbers);
        function.set_operand(call, index, Operand::RegMask(mask));
    }
}

/// An operand of `source` as one of `function`. It names nothing that only `source` knows.
pub fn adopt(function: &mut Function, source: &Function, operand: Operand) -> Operand {
    match operand {
        Operand::RegMask(mask) => Operand::RegMask(function.intern_mask(source.mask_words(mask))),
        Operand::Address(address) => {
            let mut intern = |name| function.intern(source.payload_text(name), source.payload_handle(name));
            let base = match address.base() {
                AddressBase::Global(name) => AddressBase::Global(intern(name)),
                AddressBase::External(name) => AddressBase::External(intern(name)),
                other => other,
            };
            Address::new(base).with_flags(address.flags).plus(address.offset).into()
        }
        other => other,
    }
}
