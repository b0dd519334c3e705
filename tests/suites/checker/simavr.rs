//! Random sequences of real instructions leave the same registers and flags in simavr as by our definitions.

use std::fmt::Write;
use std::fs;

use mi_core::desc::{Opcode, Reg, Traits};
use mi_core::target::Target;
use mi_tests::board::{Board, checked};
use mi_tests::{llvm, run};
use target_avr::{Avr, class, op, reg};

use crate::{Random, read};

const SEQUENCES: usize = 600;
/// Eight bytes of RAM that the start-up code does not use.
const BUFFER: usize = 0x2100;

/// These call, return, read flash, only mark time, or are not in the ATmega1284P.
const LEFT_OUT: &str = "BREAK CALLk DESK EICALL EIJMP ELPM ELPMRdZ ELPMRdZPi ICALL IJMP LACZRd LASZRd LATZRd LDSRdKTiny \
    LPM LPMRdZ LPMRdZPi NOP RCALLk RET RETI SLEEP SPM SPMZPi STSKRrTiny WDR XCHZRd";

/// These reach I/O registers. The definitions let those answer anything, so only SREG is compared.
const PORT_BITS: &str = "CBIAb SBIAb SBICAb SBISAb";

const HARNESS: &str = r#"
#include <stdio.h>
unsigned char state[33];
extern void (*const sequences[])(void);
__attribute__((naked, noinline)) void capture(void (*sequence)(void)) {
  __asm__(".irp n,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,28,29\n push r\\n\n.endr\n movw r30, r24\n cli\n icall\n"
          ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
          " sts state + \\n, r\\n\n.endr\n in r0, 63\n sts state + 32, r0\n clr r1\n"
          ".irp n,29,28,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2\n pop r\\n\n.endr\n ret");
}
int main(void) {
  for (int index = 0; sequences[index]; index++) {
    capture(sequences[index]);
    fwrite(state, 1, sizeof state, stdout);
  }
  return 0;
}
"#;

struct Sequence {
    text: String,
    blocks: usize,
    random: Random,
}

impl Sequence {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "    {line}").unwrap();
    }

    fn next_block(&mut self) {
        self.blocks += 1;
        writeln!(self.text, "  bb.{}:", self.blocks).unwrap();
    }

    fn set_all(&mut self) {
        let flags = self.random.below(128);
        self.line(&format!("$r31 = LDIRdK {flags}\n    OUTARr 63, $r31"));
        for number in 0..32 {
            let value = self.random.byte();
            self.line(&format!("$r{} = LDIRdK {value}", if number < 16 { 31 } else { number }));
            if number < 16 {
                self.line(&format!("$r{number} = MOVRdRr $r31"));
            }
        }
    }

    /// Appends `opcode` with random operands, and what it needs around it.
    fn add(&mut self, opcode: Opcode) {
        let (tables, desc) = (Avr.tables(), Avr.tables().desc(opcode));
        let name = |reg: Reg| format!("${}", tables.register_name(reg));
        let is_data = desc.is(Traits::MAY_LOAD | Traits::MAY_STORE) && !desc.is(Traits::SIDE_EFFECTS);
        let is_stack = matches!(opcode, op::PUSHRr | op::POPRd);
        let (mut operands, mut pointer): (Vec<String>, _) = (Vec::new(), None);
        for (index, operand) in desc.operands().enumerate() {
            let is_last = index + 1 == desc.operands().len();
            operands.push(match (operand.tied_to(), operand.class()) {
                (Some(def), _) => operands[def].clone(),
                (_, Some(class)) => {
                    let members =
                        tables.members(if opcode == op::MOVWRdRr { class::DREGSMOVW } else { class });
                    let members: Vec<Reg> =
                        members.filter(|&reg| !is_data || !(reg::R26..=reg::R31).contains(&reg)).collect();
                    let reg = self.random.pick(&members);
                    pointer = pointer.or((is_data && tables.class_bits(class) == 16).then_some(reg));
                    name(reg)
                }
                _ if is_last && desc.is(Traits::BRANCH) && !matches!(opcode, op::SBRCRrB | op::SBRSRrB) => {
                    "TARGET".to_owned()
                }
                _ => self.immediate(opcode).to_string(),
            });
        }
        if is_data && !is_stack {
            (0..8).for_each(|byte| {
                self.line(&format!("STSKRr {}, $r{} :: (store (s8))", BUFFER - 2 + byte, 2 * byte))
            });
        }
        // The pointer sits at a page boundary, so that steps carry.
        let address = BUFFER - self.random.below(2);
        for part in pointer.into_iter().flat_map(|pointer| tables.sub_registers(pointer)) {
            let is_low = tables.encoding(part).is_multiple_of(2);
            self.line(&format!(
                "{} = LDIRdK {}",
                name(part),
                if is_low { address & 0xff } else { address >> 8 }
            ));
        }
        let results: Vec<String> = operands.drain(..desc.def_count()).collect();
        operands.extend(desc.implicit_defs().map(|reg| format!("implicit-def {}", name(reg))));
        operands.extend(desc.implicit_uses().map(|reg| format!("implicit {}", name(reg))));
        let head = if results.is_empty() { String::new() } else { format!("{} = ", results.join(", ")) };
        let access = if desc.is(Traits::MAY_STORE) { " :: (store (s8))" } else { " :: (load (s8))" };
        let line = format!(
            "{head}{} {}{}",
            tables.opcode_name(opcode),
            operands.join(", "),
            if is_data { access } else { "" }
        );
        self.surround(opcode, &line, is_data && desc.is(Traits::MAY_STORE));
    }

    fn surround(&mut self, opcode: Opcode, line: &str, stores: bool) {
        let stack = "implicit-def $sp, implicit $sp";
        match opcode {
            op::PUSHRr => self.line(&format!(
                "{line}\n    PUSHRr $r9, {stack}\n    $r3 = POPRd {stack}\n    $r4 = POPRd {stack}"
            )),
            op::POPRd => self.line(&format!("PUSHRr $r7, {stack}\n    {line}")),
            op::OUTARr => self.line("$r20 = ANDIRdK $r20, 127, implicit-def $sreg\n    OUTARr 63, $r20"),
            _ if Avr.tables().desc(opcode).is(Traits::BRANCH) => {
                self.next_block();
                let (next, target) = (self.blocks + 1, self.blocks + 2);
                let line = line.replace("TARGET", &format!("%bb.{target}"));
                let falls = if matches!(opcode, op::RJMPk | op::JMPk) {
                    String::new()
                } else {
                    format!(", %bb.{next}")
                };
                self.line(&format!("successors: %bb.{target}{falls}\n    {line}"));
                self.next_block();
                self.line("$r5 = SWAPRd $r5");
                self.next_block();
            }
            _ => {
                self.line(line);
                (0..8).filter(|_| stores).for_each(|byte| {
                    self.line(&format!("$r{byte} = LDSRdK {} :: (load (s8))", BUFFER - 2 + byte))
                });
            }
        }
    }

    fn immediate(&mut self, opcode: Opcode) -> usize {
        match opcode {
            op::ADIWRdK | op::SBIWRdK => usize::from(self.random.byte() & 63),
            op::BSETs => self.random.below(7),
            op::BCLRs | op::BLD | op::BST | op::BRBCsk | op::BRBSsk | op::SBRCRrB | op::SBRSRrB => {
                self.random.below(8)
            }
            op::LDDRdPtrQ | op::STDPtrQRr => self.random.below(6),
            op::LDSRdK | op::STSKRr => BUFFER + self.random.below(6),
            op::INRdA => 63,
            _ => self.random.byte().into(),
        }
    }
}

fn function(index: usize, opcodes: &[Opcode]) -> String {
    let mut sequence = Sequence { text: String::new(), blocks: 0, random: Random(index as u64) };
    sequence.set_all();
    for _ in 0..index % 3 {
        let opcode = sequence.random.pick(opcodes);
        sequence.add(opcode);
    }
    sequence.add(opcodes[index % opcodes.len()]);
    let results: String = (0..32).map(|number| format!("implicit $r{number}, ")).collect();
    format!("---\nname: f{index}\nbody: |\n  bb.0:\n{}    RET {results}implicit $sreg\n...\n", sequence.text)
}

#[test]
#[ignore = "needs llc, avr-gcc and simavr"]
fn definitions_agree_with_simavr() {
    let tables = Avr.tables();
    let is_left_out = |opcode: Opcode| {
        [LEFT_OUT, PORT_BITS].join(" ").split(' ').any(|name| name == tables.opcode_name(opcode))
    };
    let opcodes: Vec<Opcode> =
        tables.opcodes().filter(|&opcode| opcode >= op::ADCRdRr && !is_left_out(opcode)).collect();
    // Flash holds only so many sequences.
    for round in 0..4 {
        let indices = round * SEQUENCES..(round + 1) * SEQUENCES;
        let text: String = indices.clone().map(|index| function(index, &opcodes)).collect();
        let folder = tempfile::tempdir().unwrap();
        let [object, source, image] = ["f.o", "main.c", "main.elf"].map(|name| folder.path().join(name));
        let flags = [
            "-mtriple=avr",
            "-mcpu=atmega1284p",
            "-x=mir",
            "-start-after=branch-relaxation",
            "-filetype=obj",
            "-o",
        ];
        run(llvm("llc").args(flags).arg(&object), &text).success();
        let names: Vec<String> = indices.map(|index| format!("f{index}")).collect();
        let table = format!(
            "void {}(void);\nvoid (*const sequences[])(void) = {{{}, 0}};\n",
            names.join("(void), "),
            names.join(", ")
        );
        fs::write(&source, HARNESS.to_owned() + &table).unwrap();
        checked(
            Board::Avr
                .linker(folder.path())
                .unwrap()
                .arg("-Os")
                .args([&source, &object])
                .arg("-o")
                .arg(&image),
        )
        .unwrap();
        let simulated: Vec<u128> =
            Board::Avr.run(&image, 20).unwrap().output.chars().map(u128::from).collect();
        assert_eq!(simulated.len(), 33 * SEQUENCES);
        for (function, simulated) in read(&text).iter().zip(simulated.chunks(33)) {
            let defined: Vec<u128> =
                mi_check::run(function, &[]).unwrap().iter().map(|(_, bits)| bits.value().unwrap()).collect();
            assert_eq!(defined, simulated, "{}", function.display_body());
        }
    }
}
