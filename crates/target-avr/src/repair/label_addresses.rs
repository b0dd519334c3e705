//! `avr-label-addresses`: makes `ldi` load a label's word address, which `ijmp` needs.
//!
//! LLVM's printer only divides the addresses of functions by two, and no operand flag asks it to. So the
//! instruction becomes an assembly statement that names the relocation itself.

use mi_core::ir::{Address, AddressBase, Cursor, Function, Inst, Operand, RegOperand};
use mi_core::pass::{Context, Error, Pass};

use crate::isa::selector;
use crate::{feature, op};

/// Makes `ldi` load the word address of a label.
pub const LABEL_ADDRESSES: Pass =
    Pass::new("avr-label-addresses", "Load the word address of a label, not its byte address", run)
        .unchecked();

/// The numbers that describe one output register and one constant of an assembly statement.
const OUTPUT_GROUP: i64 = 1 << 3 | 2;
const CONSTANT_GROUP: i64 = 1 << 3 | 5;

/// An `ldi` of one byte of a label's address.
struct LabelLoad {
    inst: Inst,
    result: RegOperand,
    label: Address,
}

impl LabelLoad {
    fn of(function: &Function, inst: Inst) -> Option<Self> {
        let (op::LDIRdK, &[Operand::Reg(result), Operand::Address(label), ..]) =
            (function.opcode(inst), function.operands(inst))
        else {
            return None;
        };
        let selects_a_byte =
            label.flags & (selector::LOW | selector::HIGH) != 0 && label.flags & Address::UNKNOWN_FLAGS == 0;
        (selects_a_byte && matches!(label.base(), AddressBase::IrBlock(_))).then_some(Self {
            inst,
            result,
            label,
        })
    }
}

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let loads: Vec<LabelLoad> =
        function.all_insts().filter_map(|inst| LabelLoad::of(function, inst)).collect();
    for LabelLoad { inst, result, label } in loads {
        if label.offset != 0 || label.flags & selector::NEGATED != 0 {
            return Err(Error::at(inst, "a label's word address cannot take an offset"));
        }
        let byte = if label.flags == selector::LOW { "lo8" } else { "hi8" };
        // Beyond 128 KB the linker has to supply a stub that a 16-bit pointer can reach.
        let selection = if function.subtarget().has(feature::EIJMPCALL) {
            format!("{byte}(gs($1))")
        } else {
            format!("pm_{byte}($1)")
        };
        let text = function.intern(&format!("&\"ldi $0, {selection}\""), 0);
        let mut cursor = Cursor::before(function, inst);
        let statement =
            cursor.build(mi_core::op::INLINEASM).operand(Address::new(AddressBase::External(text))).imm(0);
        statement
            .imm(OUTPUT_GROUP)
            .operand(result)
            .imm(CONSTANT_GROUP)
            .operand(Address::new(label.base()))
            .finish();
        function.remove_inst(inst);
        context.count("bytes of label addresses corrected");
        context.remark(inst, || format!("loads `{selection}` of the label"));
    }
    Ok(())
}
