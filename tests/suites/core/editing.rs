//! The editing API keeps order, ties and use lists true.

use mi_core::desc::Reg;
use mi_core::ir::{Cursor, Function, Inst, InstFlags, Operand, Piece, Position, RegFlags, RegOperand};
use mi_core::op;
use proptest::collection::vec;
use proptest::prelude::*;
use target_aarch64::{class, reg};

use crate::{aarch64, seeded};

fn body(function: &Function) -> String {
    function.display_body().to_string().lines().skip(1).map(str::trim).collect::<Vec<_>>().join(" | ")
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn lists_match_a_plain_model(edits in vec((0..14_u8, any::<usize>(), any::<usize>(), 0..4_usize, any::<bool>()), 1..60)) {
        let mut function = aarch64("bb.0:");
        let block = function.entry().unwrap();
        let regs = [function.create_vreg(class::GPR32), function.create_vreg(class::GPR32), reg::W0, Reg::NONE];
        let mut model: Vec<(Inst, Vec<Operand>)> = Vec::new();
        for (kind, first, second, reg, writes) in edits {
            let operand = Operand::Reg(if writes { RegOperand::def(regs[reg]) } else { RegOperand::read(regs[reg]) });
            if kind == 0 || model.is_empty() {
                let at = first % (model.len() + 1);
                let position = model.get(at).map_or(Position::End(block), |(inst, _)| Position::Before(*inst));
                model.insert(at, (function.insert_inst(position, op::KILL, &[operand, operand]), vec![operand; 2]));
                continue;
            }
            let at = first % model.len();
            let (inst, operands) = &mut model[at];
            let (inst, index) = (*inst, second % operands.len().max(1));
            match kind {
                1 => {
                    function.push_operand(inst, operand);
                    operands.push(operand);
                }
                2 if !operands.is_empty() => {
                    function.set_operand(inst, index, operand);
                    operands[index] = operand;
                }
                3 if !operands.is_empty() => {
                    function.remove_operand(inst, index);
                    operands.remove(index);
                }
                4 => {
                    function.move_inst(inst, Position::Start(block));
                    model[..=at].rotate_right(1);
                }
                5 | 6 => {
                    let copy = (function.insert_copy(Position::Before(inst), inst, 0), operands.clone());
                    model.insert(at, copy);
                }
                7 if !operands.is_empty() => {
                    function.set_reg_flags(inst, index, RegFlags::UNDEF, true);
                    operands[index] = operands[index].as_reg().unwrap().with(RegFlags::UNDEF).into();
                }
                8 => {
                    let (original, operands) = model[second % model.len()].clone();
                    function.expand_to_copies(inst, std::iter::empty(), original);
                    model[at].1 = operands;
                }
                9 => function.forget_use_order(),
                10 => {
                    *operands = vec![operand; second % 4];
                    function.replace_inst(inst, op::KILL, operands);
                }
                11 => {
                    let (first, piece) = (function.inst_limit(), |operands| Piece { opcode: op::KILL, operands, accesses_memory: false });
                    let all = [operands.as_slice(), &[operand]].concat();
                    let pieces = [piece(0..index), piece(index..all.len())];
                    function.expand_inst(inst, &pieces, &all, InstFlags::empty());
                    model.splice(at..=at, [(Inst::from_u32(first as u32), all[..index].to_vec()), (inst, all[index..].to_vec())]);
                }
                12 => {
                    let (first, (original, operands)) = (function.inst_limit(), model[second % model.len()].clone());
                    function.expand_to_copies(inst, [original].into_iter(), original);
                    model.splice(at..=at, [(Inst::from_u32(first as u32), operands.clone()), (inst, operands)]);
                }
                _ => function.remove_inst(model.remove(at).0),
            }
        }
        let read_back: Vec<_> = function.insts(block).map(|inst| (inst, function.operands(inst).to_vec())).collect();
        prop_assert_eq!(&read_back, &model);
        prop_assert!(function.insts(block).rev().eq(model.iter().rev().map(|(inst, _)| *inst)));
        for reg in regs.into_iter().filter(|reg| reg.is_some()) {
            prop_assert!(function.references(reg).map(|found| found.operand.is_use()).is_sorted());
            let mut listed: Vec<_> = function.references(reg).map(|found| (found.inst, found.index)).collect();
            let named = |inst| function.reg_operands(inst).filter(|(_, operand)| operand.reg == reg).map(move |(index, _)| (inst, index));
            let mut expected: Vec<_> = function.insts(block).flat_map(named).collect();
            prop_assert_eq!(function.has_def(reg), function.defs(reg).next().is_some());
            listed.sort();
            expected.sort();
            prop_assert_eq!(listed, expected);
        }
    }
}

#[test]
fn a_changed_use_goes_to_the_tail() {
    let mut function = aarch64("bb.0: | FAKE_USE %0:gpr32 | FAKE_USE %1:gpr32 | FAKE_USE %1");
    let (insts, value) = (function.all_insts().collect::<Vec<_>>(), function.vregs().nth(1).unwrap());
    function.set_reg(insts[0], 0, value);
    assert_eq!(
        function.uses(value).map(|read| read.inst).collect::<Vec<_>>(),
        [insts[1], insts[2], insts[0]]
    );
}

#[test]
fn a_cursor_adds_implicit_operands_ties_and_the_location() {
    let mut function = aarch64("bb.0: | RET_ReallyLR debug-location !7");
    let end = function.all_insts().next().unwrap();
    let mut cursor = Cursor::before(&mut function, end);
    cursor.build(target_aarch64::op::ADDSWrr).def(reg::W0).read(reg::W1).read(reg::W2).finish();
    let insert = cursor.build(target_aarch64::op::MOVKWi).def(reg::W0).read(reg::W0).imm(1).imm(16).finish();
    assert_eq!(function.tied_operand(insert, 1), Some(0));
    assert_eq!(
        body(&function),
        "$w0 = ADDSWrr $w1, $w2, implicit-def $nzcv, debug-location !7 | \
         $w0 = MOVKWi $w0, 1, 16, debug-location !7 | RET_ReallyLR debug-location !7"
    );
}

#[test]
fn a_replacement_keeps_the_location_and_the_memory_operands() {
    let mut function =
        aarch64("bb.0: | nsw KILL $w1, debug-instr-number 1, debug-location !7 :: (load (s8))");
    let inst = function.all_insts().next().unwrap();
    let operands = [RegOperand::def(reg::W0).into(), RegOperand::read(reg::W0).into(), 1.into(), 16.into()];
    function.replace_inst(inst, target_aarch64::op::MOVKWi, &operands);
    assert_eq!(function.tied_operand(inst, 1), Some(0));
    assert_eq!(body(&function), "$w0 = MOVKWi $w0, 1, 16, debug-location !7 :: (load (s8))");
}

#[test]
fn a_replacement_in_the_room_of_the_old_operands_loses_their_ties() {
    let mut function = aarch64("bb.0: | $w0 = MOVKWi $w0, 1, 16 | HINT 3");
    let inst = function.all_insts().next().unwrap();
    function.replace_inst(
        inst,
        op::COPY,
        &[RegOperand::def(reg::W0).into(), RegOperand::read(reg::W1).into()],
    );
    assert_eq!(function.ties(inst).collect::<Vec<_>>(), [None, None]);
    assert_eq!(body(&function), "$w0 = COPY $w1 | HINT 3");
}

#[test]
fn pieces_get_their_own_ties_and_the_memory_operands_that_they_ask_for() {
    let mut function =
        aarch64("bb.0: | nsw KILL $w1, debug-instr-number 1, debug-location !7 :: (load (s8))");
    let inst = function.all_insts().next().unwrap();
    let operands =
        [RegOperand::def(reg::W0).into(), RegOperand::read(reg::W0).into(), 1.into(), 16.into(), 3.into()];
    let pieces = [
        Piece { opcode: target_aarch64::op::MOVKWi, operands: 0..4, accesses_memory: true },
        Piece { opcode: target_aarch64::op::HINT, operands: 4..5, accesses_memory: false },
    ];
    function.expand_inst(inst, &pieces, &operands, InstFlags::FRAME_SETUP);
    let first = function.previous_inst(inst).unwrap();
    assert_eq!([function.tied_operand(first, 1), function.tied_operand(inst, 0)], [Some(0), None]);
    assert_eq!(
        body(&function),
        "$w0 = frame-setup MOVKWi $w0, 1, 16, debug-location !7 :: (load (s8)) | frame-setup HINT 3, debug-location !7"
    );
}

/// The search takes a short cut while the function is as it was read.
#[test]
fn instructions_are_found_in_layout_order() {
    let lines = "HINT 0 | KILL $w0 | HINT 1 | ".repeat(30);
    let read = aarch64(&format!("bb.0: | {lines}bb.1: | {lines}RET_ReallyLR"));
    let (insts, blocks): (Vec<_>, Vec<_>) = (read.all_insts().collect(), read.blocks().collect());
    let edits: [&dyn Fn(&mut Function); 5] = [
        &|_| {},
        &|function| function.remove_inst(insts[65]),
        &|function| function.move_inst(insts[0], Position::After(insts[5])),
        &|function| function.move_block_after(blocks[0], blocks[1]),
        &|function| _ = function.insert_copy(Position::Start(blocks[0]), insts[0], 0),
    ];
    for edit in edits {
        let mut function = read.clone();
        edit(&mut function);
        let is_hint = |opcode| opcode == target_aarch64::op::HINT;
        let hints: Vec<_> = function.all_insts().filter(|&inst| is_hint(function.opcode(inst))).collect();
        assert_eq!(function.find_insts(is_hint), hints);
    }
}

#[test]
fn ties_follow_their_operands() {
    let mut function = aarch64("bb.0: | $w0 = KILL $w1, implicit $w0(tied-def 0)");
    let inst = function.all_insts().next().unwrap();
    function.remove_operand(inst, 1);
    assert_eq!(body(&function), "$w0 = KILL implicit $w0(tied-def 0)");
}

#[test]
fn a_copy_keeps_its_tie_when_the_original_loses_it() {
    let mut function = aarch64("bb.0: | $w0 = MOVKWi $w0, 1, 16");
    let original = function.all_insts().next().unwrap();
    let copy = function.insert_copy(Position::After(original), original, 0);
    function.untie(original, 1);
    assert_eq!([original, copy].map(|inst| function.tied_operand(inst, 1)), [None, Some(0)]);
}

#[test]
fn only_the_kills_that_come_too_early_are_cleared() {
    let mut function = aarch64(
        "bb.0: | %0:gpr32 = IMPLICIT_DEF | %1:gpr32 = IMPLICIT_DEF | FAKE_USE killed %0, killed %1 | FAKE_USE killed %0 | \
         bb.1: | FAKE_USE killed %1",
    );
    function.clear_stale_kills(&function.vregs().collect());
    let text = body(&function);
    assert!(
        text.contains("FAKE_USE %0, %1 | FAKE_USE killed %0 |") && text.ends_with("FAKE_USE killed %1"),
        "{text}"
    );
}

#[test]
fn a_discarded_result_is_unknown_to_debuggers() {
    let mut function = aarch64("bb.0: | %0:gpr32 = COPY $w0 | DBG_VALUE %0, $noreg | DBG_VALUE $w0, $noreg");
    let copy = function.all_insts().next().unwrap();
    function.discard(copy);
    assert_eq!(body(&function), "DBG_VALUE $noreg, $noreg | DBG_VALUE $w0, $noreg");
}

#[test]
fn bundles_stay_whole() {
    let mut function = aarch64("bb.0: | BUNDLE { | HINT 1 | HINT 2 | } | HINT 3");
    let insts: Vec<Inst> = function.all_insts().collect();
    function.remove_inst(insts[2]);
    function.move_inst(insts[3], Position::Before(insts[1]));
    assert_eq!(body(&function), "BUNDLE { | HINT 3 | HINT 1 | }");
}

#[test]
fn an_edited_copy_leaves_its_family() {
    let mut function = aarch64("bb.0: | $w0 = KILL $w0");
    let original = function.all_insts().next().unwrap();
    let copies = [(); 4].map(|()| function.insert_copy(Position::Before(original), original, 0));
    function.set_reg(copies[0], 1, reg::W1);
    function.tie(copies[1], 0, 1);
    function.info_mut(copies[2]).debug_number = 1;
    assert_eq!(
        copies.map(|copy| function.family(copy) == function.family(original)),
        [false, false, false, true]
    );
    assert_eq!(
        body(&function),
        "$w0 = KILL $w1 | $w0 = KILL $w0(tied-def 0) | $w0 = KILL $w0, debug-instr-number 1 | $w0 = KILL $w0 | $w0 = KILL $w0"
    );
}

#[test]
fn a_split_edge_keeps_branches_and_phis_true() {
    let mut function = aarch64(
        "bb.0: | liveins: $w0 | %0:gpr32 = COPY $w0 | CBZW %0, %bb.2 | bb.1: | %1:gpr32 = MOVi32imm 1 \
         | bb.2: | %2:gpr32 = PHI %0, %bb.0, %1, %bb.1 | RET_ReallyLR",
    );
    let blocks: Vec<_> = function.blocks().collect();
    let mut splitter = mi_core::EdgeSplitter::default();
    assert_eq!(splitter.split(&mut function, blocks[2], blocks[0]), None);
    let middle = splitter.split(&mut function, blocks[0], blocks[2]).unwrap();
    assert_eq!(function.predecessors(middle), [blocks[0]]);
    assert_eq!(function.successors(middle).collect::<Vec<_>>(), [blocks[2]]);
    let phi = function.phis(blocks[2]).next().unwrap();
    assert_eq!(function.phi_inputs(phi).map(|input| input.2).collect::<Vec<_>>(), [middle, blocks[1]]);
    assert!(mi_core::verify::structure(&function).is_ok());
}
