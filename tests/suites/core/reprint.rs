//! What is printed reads back as the same thing.

use mi_core::desc::{Reg, SubReg};
use mi_core::ir::{
    Address, AddressBase, Cursor, Function, InstFlags, MemFlags, Operand, Position, Probability, RegFlags,
    RegOperand,
};
use mi_core::op;
use mi_core::target::{Subtarget, Target};
use mi_core::text::{Reader, Style};
use proptest::collection::vec;
use proptest::prelude::*;
use rstest::rstest;

use crate::{document, reader, seeded};

const TARGETS: [&dyn Target; 4] =
    [&target_avr::Avr, &target_arm::Arm, &target_aarch64::AArch64, &target_x86::X86];

/// Among these is all that llc prints and cannot read.
#[rstest]
#[case("thumbv7m", "%0:rgpr = t2ADCrr $r0, $r1, 14 /* CC::al */, $noreg, $noreg, implicit $cpsr")]
#[case("thumbv7m", "%0:rgpr = t2MOVi 4, 9 /* CC::ls */, $cpsr, $noreg, implicit %0(tied-def 0)")]
#[case("avr", "$r24 = LDIRdK target-flags(<unknown>) @g + 3")]
#[case("avr", "$r24 = SUBIRdK $r24, target-flags(avr-hi, avr-neg) @\"a b\" - 1, implicit-def dead $sreg")]
#[case("avr", "$r24 = LDIRdK target-flags(avr-lo) blockaddress(@f, %ir-block.\"x (y\")")]
#[case("x86_64", "nofpexcept NOOP")]
#[case("x86_64", "nofpexcept nomerge NOOP")]
#[case("x86_64", "EH_LABEL <mcsymbol >")]
#[case("x86_64", "NOOP implicit-def %named:gr32")]
#[case(
    "x86_64",
    "CALL64r $rax, CustomRegMask($bh,$bl), post-instr-symbol <mcsymbol .L1>, cfi-type 7, debug-instr-number 2"
)]
#[case(
    "x86_64",
    "DBG_INSTR_REF !1, !DIExpression(DW_OP_LLVM_arg, 0), dbg-instr-ref(1, 0), debug-location !2"
)]
#[case("x86_64", "DBG_VALUE i128 -5, $noreg, float 1.500000e+00, <0x55d0>")]
#[case("x86_64", "INLINEASM &\"a; #b\", 25 /* sideeffect mayload maystore attdialect */, 13 /* imm */, 4")]
#[case(
    "x86_64",
    "frame-setup nsw nofpexcept NOOP :: (volatile load store syncscope(\"a)\") acquire monotonic (s8) on @g)"
)]
#[case("aarch64", "frame-destroy CFI_INSTRUCTION escape 0x0f, 0x09, debug-location !3")]
#[case("aarch64", "CFI_INSTRUCTION remember_state ")]
#[case("aarch64", "$x0 = ADDXri $x0, target-flags(aarch64-pageoff, aarch64-nc) &memcpy, 0")]
#[case("aarch64", "bb.1.x, y: z (landing-pad, align 16, call-frame-size 8):")]
#[case("aarch64", "bb.1 (%ir-block.\"x, y\", machine-block-address-taken, bbsections Cold, bb_id 3 1):")]
fn a_line_prints_as_it_was_read(#[case] triple: &str, #[case] line: &str) {
    let printed =
        reader().triple(triple).read(&document("", &format!("bb.0: | {line}"))).unwrap().to_string();
    assert!(printed.contains(&format!("  {line}\n")), "{printed}");
}

#[rstest]
#[case("thumbv7m", "$s0 = VADDS $s0, $s1, 14, $noreg", "$noreg, implicit $fpscr_rm\n")]
#[case(
    "avr",
    "INLINEASM &\"\", 0, 393226 /* regdef:DREGS */, def $r25r24",
    " /* regdef:DREGS */, def $r25r24"
)]
fn a_line_from_llvm_19_is_upgraded(#[case] triple: &str, #[case] line: &str, #[case] expected: &str) {
    let text = document("hasEHCatchret: false|frameInfo: { savePoint: '' }", &format!("bb.0: | {line}"));
    let printed = reader().triple(triple).read(&text).unwrap().to_string();
    assert!(printed.contains(expected), "{printed}");
}

#[test]
fn repeated_lines_keep_their_differences() {
    let lines = [
        "$w0 = LDRWui $x0, 0 :: (load (s32))",
        "$w0 = LDRWui $x0, 0 :: (volatile load (s32))",
        "$w0 = LDRWui $x0, 0 :: (volatile load (s32)), (load (s8))",
        "$w0 = LDRWui $x0, 0",
        "KILL &\"a :: b\" :: (load (s32))",
        "KILL &\"a :: c\" :: (load (s32))",
        "$w0 = LDRWui $x0, 0, debug-location !1 :: (load (s32))",
        "frame-setup KILL $w0",
        "$w0 = KILL $w0",
        "$w0 = KILL $w0(tied-def 0)",
        "KILL $w0 {",
        "KILL $w0",
        "}",
        "KILL $w0",
        "KILL @a",
        "KILL @b",
    ]
    .repeat(100);
    let text = document("", &format!("bb.0: | {}", lines.join("|")));
    let function = reader().triple("aarch64").read(&text).unwrap().functions.remove(0);
    assert!(function.display_body().to_string().lines().skip(1).map(str::trim).eq(lines));
    let last = function.all_insts().last().unwrap();
    assert_eq!(&text[function.info(last).source_offset as usize..], "KILL @b\n");
}

#[test]
fn a_repeated_comment_is_no_memory_operand() {
    let text = document(
        "",
        &format!("bb.0: | {}", ["KILL $w0 ; as ::", "KILL $w0 ; as :: (load (s32))"].repeat(200).join("|")),
    );
    let function = reader().triple("aarch64").read(&text).unwrap().functions.remove(0);
    assert!(function.display_body().to_string().lines().skip(1).map(str::trim).eq(["KILL $w0"; 400]));
}

#[test]
fn a_recycled_function_leaves_nothing_behind() {
    let bodies = [
        "bb.0.entry: | %0:gpr32 = MOVKWi undef %0, 1, 16 :: (load (s32) from @a) | %0.sub_32 = KILL @b | bb.1:",
        "bb.0: | %0:gpr32 = ADDWrr $w0, $w1 | KILL @b, @c, %0 :: (store (s8))",
        "bb.0: | $w0 = ADDWrr $w0, $w1",
    ];
    let text = bodies.map(|body| document("", body)).join("---\n");
    let source = reader().triple("aarch64").one_at_a_time(true).open(&text).unwrap();
    let facts = |function: &Function| {
        let regs = function.vregs().chain([target_aarch64::reg::W0]);
        let references: Vec<_> = regs.flat_map(|reg| function.references(reg)).collect();
        let ties: Vec<_> = function.all_insts().flat_map(|inst| function.ties(inst)).collect();
        (function.to_string(), references, ties)
    };
    let fresh = [0, 1, 2].map(|index| facts(&source.function(index).unwrap()));
    for index in [0, 1, 2, 0, 2, 1, 0] {
        let function = source.function(index).unwrap();
        assert_eq!(facts(&function), fresh[index]);
        source.recycle(function);
    }
}

#[test]
fn a_virtual_register_prints_with_any_number_of_digits() {
    let mut function = crate::aarch64("bb.0:");
    let regs: Vec<Reg> =
        (0..=1_000_000).map(|_| function.create_vreg(target_aarch64::class::GPR32)).collect();
    let (end, mut lines) = (Position::End(function.entry().unwrap()), Vec::new());
    for number in [0, 9, 10, 9_999, 10_000, 10_007, 99_999, 100_000, 120_304, 999_999, 1_000_000] {
        let operands = [RegOperand::def(regs[number]).into(), RegOperand::read(regs[number]).into()];
        function.insert_inst(end, op::COPY, &operands);
        lines.push(format!("%{number}:gpr32 = COPY %{number}"));
    }
    assert_eq!(function.display_body().to_string().lines().skip(1).map(str::trim).collect::<Vec<_>>(), lines);
}

proptest! {
    #![proptest_config(seeded(200))]

    /// A body takes the printer's short cut, and one instruction does not.
    #[test]
    fn a_short_cut_prints_what_the_long_way_prints(
        lines in vec((any::<bool>(), any::<u32>(), vec((0..8_u8, any::<u8>(), -20..20_000_i64), 0..16)), 1..60),
    ) {
        use target_arm::{Arm, class, op::t2CMPri};
        let mut function = Function::new("f", Subtarget::new(&Arm, "thumbv7m", "", "").unwrap());
        let (block, tables, vreg) = (function.append_block(), Arm.tables(), function.create_vreg(class::rGPR));
        let longest = tables.registers().max_by_key(|&reg| tables.register_name(reg).len()).unwrap();
        for (is_copy, flags, seeds) in lines {
            let operands = seeds.into_iter().map(|(kind, flags, number)| {
                let flagged = |reg| RegOperand::read(reg).with(RegFlags::from_bits_retain(flags));
                match kind {
                    0 => flagged(longest).into(),
                    1 => flagged(vreg).part(SubReg::new(u16::from(flags % 8))).into(),
                    2 => flagged(Reg::NONE).into(),
                    3 => RegOperand::def(vreg).into(),
                    4 => RegOperand::read(Reg::NONE).into(),
                    5 => Operand::Block(block),
                    6 => Operand::Imm(number % 2 + 13),
                    _ => Operand::Imm(number),
                }
            });
            let (operands, opcode) = (operands.collect::<Vec<_>>(), if is_copy { op::COPY } else { t2CMPri });
            let inst = function.insert_inst(Position::End(block), opcode, &operands);
            function.info_mut(inst).flags = InstFlags::from_bits_retain(flags) - InstFlags::BUNDLED;
        }
        let alone: Vec<_> = function.all_insts().map(|inst| format!("    {}", function.display_inst(inst))).collect();
        let body = function.display_body().to_string();
        prop_assert_eq!(body.lines().skip_while(|line| line != &alone[0]).collect::<Vec<_>>(), alone.iter().collect::<Vec<_>>());
    }

    /// A second space keeps the reader off its short cuts.
    #[test]
    fn a_short_cut_reads_what_the_long_way_reads(
        flags in "(frame-setup )?(nuw )?(nsw )?(nofpexcept )?(samesign )?",
        results in "((dead )?(%0:gpr32|%1:gpr32all|\\$w3|undef %2\\.sub_32:gpr64)(, \\$x0)? = )?",
        operands in vec("-?[1-9][0-9]{0,9}|0|%bb\\.0|(killed |undef )?(%0|%2\\.sub_32|\\$w[0-9]|\\$q0_q1_q2|\\$noreg)", 1..6),
        memory in "( :: \\((load \\(s8\\) from|store \\(s128\\) into) (@g|%ir\\.1|%ir\\.p \\+ 4|constant-pool)\\))?",
        live_ins in vec("\\$(w1|x28|q0_q1|q10_q11_q12)(:0x00000000000000[0-9A-F]{2})?", 1..4),
    ) {
        let header = "hasWinCFI: false|hasEHFunclets: false|registers: [{ id: 0, class: gpr32 }, \
            { id: 1, class: gpr32all }, { id: 2, class: gpr64 }]";
        let (line, live_ins) = (format!("{results}{flags}KILL {}", operands.join(", ")), live_ins.join(", "));
        let plain = format!("bb.0 (%ir-block.12): | liveins: {live_ins} | {line}{memory} | KILL $w0, $w1, $w2, $w3");
        let spaced = plain.replace(", ", " , ").replace(" = ", "  =  ").replace(" (%", "  (%").replace("KILL", " KILL");
        let read = |body: &str| reader().triple("aarch64").read(&document(header, body)).unwrap().functions.remove(0);
        let (function, other) = (read(&plain), read(&spaced));
        prop_assert_eq!(function.to_string(), other.to_string());
        let printed = function.to_string().replace("%0:gpr32", "%0").replace("%2.sub_32:gpr64", "%2.sub_32");
        let wanted = format!("KILL {}{memory}\n", operands.join(", "));
        prop_assert!(printed.contains(&wanted) && printed.contains(&live_ins), "{printed}");
        let kinds: Vec<_> = function.all_insts().flat_map(|inst| function.memory(inst)).map(|access| access.flags).collect();
        let words = [("load", MemFlags::LOAD), ("store", MemFlags::STORE), ("constant-pool", MemFlags::CONSTANT)];
        let kind: MemFlags = words.into_iter().filter(|(word, _)| memory.contains(word)).map(|(_, flag)| flag).collect();
        prop_assert_eq!(kinds, if memory.is_empty() { vec![] } else { vec![kind] });
    }
}

#[test]
fn every_register_and_class_is_found_by_its_name() {
    for target in TARGETS {
        let tables = target.tables();
        let physical = tables.registers().map(|reg| format!("KILL ${}", tables.register_name(reg)));
        let virtuals = tables.classes().flat_map(|class| {
            [(); 2].map(|()| format!("%{}:{} = IMPLICIT_DEF", class.index(), tables.class_name(class)))
        });
        let lines: Vec<_> = physical.chain(virtuals).collect();
        let text = document("", &format!("bb.0: | {}", lines.join("|")));
        let printed = reader().triple(target.default_triple()).read(&text).unwrap().to_string();
        let function = reader().read(&printed).unwrap().functions.remove(0);
        assert!(
            function.display_body().to_string().lines().skip(1).map(str::trim).eq(&lines),
            "{}",
            target.name()
        );
    }
}

#[test]
fn a_streamed_function_equals_a_printed_one() {
    // Megabytes of lines, which repeat at distances from one line to half of all.
    let line = |index: u32| format!("KILL @{}, {}", "g".repeat(200), index.trailing_zeros());
    let function =
        crate::aarch64(&format!("bb.0: | {}", (1..1 << 14).map(line).collect::<Vec<_>>().join("|")));
    let mut streamed = Vec::new();
    function.stream_mir(&mut streamed, Style::Full).unwrap();
    assert!(streamed == function.to_string().as_bytes());
    assert!(function.stream_mir(&mut &mut [0; 100][..], Style::Full).is_err());
}

#[test]
fn a_word_of_any_length_is_printed_whole() {
    let lines: Vec<_> =
        (1..1200).step_by(7).map(|length| format!("KILL @{}, 10005", "g".repeat(length))).collect();
    let function = crate::aarch64(&format!("bb.0: | {}", lines.join("|")));
    assert!(function.display_body().to_string().lines().skip(1).map(str::trim).eq(&lines));
}

#[rstest]
#[case("(0x2aaaaaab)")]
#[case("(0x2AAAAAAB)")]
#[case("(0x02aaaaaab)")]
#[case(" ( 715827883 ) ")]
fn a_probability_has_many_spellings(#[case] third: &str) {
    let function = crate::aarch64(&format!("bb.0: | successors: %bb.1{third}, %bb.0(0x55555555) | bb.1:"));
    assert_eq!(function.edges(function.entry().unwrap())[0].probability, Probability(0x2aaa_aaab));
}

#[test]
fn only_a_word_that_starts_a_line_of_ir_is_a_keyword() {
    let ir = "target triple = \"avr\"|\tdefine void @f() #0 { ret void }|attributes #0 = { optnone }|\
        ; define void @f() #1 { ret void }|; attributes #0 = { cold }|; target triple = \"x86_64\"";
    let text = format!("--- |\n  {}\n---\n{}", ir.replace('|', "\n  "), document("", "bb.0:"));
    let function = reader().read(&text).unwrap().functions.remove(0);
    assert_eq!(function.target().name(), target_avr::Avr.name());
    assert_eq!(function.attributes.iter().collect::<Vec<_>>(), [("optnone", "")]);
}

#[rstest]
#[case("attributes #0 = { optnone }|define void @f() #0 { ret void }|target triple = \"avr\"")]
#[case(
    "target triple = \"avr\"|attributes #0 = { optnone }|declare void @f() #0|define void @g() { ret void }"
)]
fn the_parts_of_the_ir_come_in_any_order(#[case] ir: &str) {
    let text = format!("--- |\n  {}\n---\n{}", ir.replace('|', "\n  "), document("", "bb.0:"));
    let function = reader().read(&text).unwrap().functions.remove(0);
    assert_eq!(function.target().name(), target_avr::Avr.name());
    assert_eq!(function.attributes.iter().collect::<Vec<_>>(), [("optnone", "")]);
}

#[test]
fn a_call_site_follows_its_call() {
    let text =
        document("callSites: [{ bb: 0, offset: 0, fwdArgRegs: [{ arg: 0, reg: $w0 }] }]", "bb.0: | BL @g");
    let mut function = reader().triple("aarch64").read(&text).unwrap().functions.remove(0);
    let start = Position::Start(function.entry().unwrap());
    Cursor::at(&mut function, start).build(op::KILL).finish();
    let expected = "  - { bb: 0, offset: 1, fwdArgRegs: \n      - { arg: 0, reg: '$w0' } }\n";
    assert!(function.to_string().contains(expected), "{function}");
}

#[test]
fn numbers_are_kept_on_request() {
    let printed = reader().triple("avr").read(&document("", "bb.0: | RJMPk %bb.0")).unwrap().to_string();
    let gaps = printed.replace("bb.0", "bb.7");
    assert_eq!(reader().keep_numbers(true).read(&gaps).unwrap().to_string(), gaps);
    assert_eq!(reader().read(&gaps).unwrap().to_string(), printed);
}

/// A function whose instructions take any operands, drawn from `seeds`.
fn arbitrary_function(target: &'static dyn Target, name: &str, seeds: &[Vec<(u8, u16, i64)>]) -> Function {
    let (tables, subtarget) =
        (target.tables(), Subtarget::new(target, target.default_triple(), "", "").unwrap());
    let mut function = Function::new(name, subtarget);
    let blocks = [function.append_block(), function.append_block(), function.append_block()];
    let vregs: Vec<Reg> = tables
        .classes()
        .step_by(tables.classes().len() / 3)
        .map(|class| function.create_vreg(class))
        .collect();
    function.add_edge(blocks[0], blocks[2], Probability(seeds.len() as u32));
    function.add_edge(blocks[0], blocks[1], Probability(7));
    function.normalize_probabilities(blocks[0]);
    let global = Address::new(AddressBase::Global(function.intern("@g", 0)));
    for (index, seeds) in seeds.iter().enumerate() {
        let operand = |&(kind, pick, value): &(u8, u16, i64)| {
            let (pick, flags) = (usize::from(pick), RegFlags::from_bits_truncate(value as u8));
            let flags = flags - if flags.contains(RegFlags::DEF) { RegFlags::KILL } else { RegFlags::DEAD };
            let part = SubReg::new((pick % (tables.sub_register_indices().len() + 1)) as u16);
            match kind {
                0 => Operand::Imm(value),
                1 => blocks[pick % 3].into(),
                2 => global.plus(value).into(),
                3 => RegOperand::read(Reg::physical((pick % tables.register_count()) as u16))
                    .with(flags)
                    .into(),
                _ => RegOperand::read(vregs[pick % 3]).part(part).with(flags - RegFlags::RENAMABLE).into(),
            }
        };
        let mut operands: Vec<Operand> = seeds.iter().map(operand).collect();
        operands.sort_by_key(|operand| operand.is_implicit());
        function.insert_inst(Position::End(blocks[index % 3]), op::KILL, &operands);
    }
    function.properties -= mi_core::ir::Properties::SSA;
    function
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn reading_undoes_printing(
        target in 0..TARGETS.len(),
        name in "[ -~\t\n\x01é]{1,10}",
        seeds in vec(vec((0..5_u8, any::<u16>(), any::<i64>()), 0..6), 0..9),
        simplified in any::<bool>(),
    ) {
        let function = arbitrary_function(TARGETS[target], &name, &seeds);
        let mut text = Vec::new();
        function.write_mir(&mut text, if simplified { Style::Simplified } else { Style::Full });
        let module = Reader::new(TARGETS[target]).keep_numbers(true).read(str::from_utf8(&text).unwrap()).unwrap();
        prop_assert_eq!(&module.functions[0].name, &name);
        prop_assert_eq!(module.functions[0].display_body().to_string(), function.display_body().to_string());
        // The stub of IR must name the function too.
        let again = reader().keep_numbers(true).read(&module.to_string()).unwrap();
        prop_assert_eq!(again.to_string(), module.to_string());
    }
}
