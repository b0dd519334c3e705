//! Each analysis against its definition, on random graphs.

use mi_core::analysis::{Dominators, LiveUnits, Loops, UnitLiveness, VirtualLiveness};
use mi_core::desc::Reg;
use mi_core::ir::{Block, Cursor, Function, Position, Probability, Properties, RegFlags, RegOperand};
use mi_core::op;
use mi_core::target::Subtarget;
use proptest::collection::vec;
use proptest::prelude::*;
use rstest::rstest;
use target_aarch64::{AArch64, class, reg};

use crate::{aarch64, seeded};

const BLOCKS: usize = 9;

fn graph(edges: &[(usize, usize)]) -> (Function, Vec<Block>) {
    let mut function = Function::new("f", Subtarget::new(&AArch64, "aarch64", "", "").unwrap());
    let blocks: Vec<Block> = (0..BLOCKS).map(|_| function.append_block()).collect();
    edges.iter().for_each(|&(from, to)| function.add_edge(blocks[from], blocks[to], Probability::UNKNOWN));
    (function, blocks)
}

/// Numbers of registers for which liveness takes its dense and its sparse way.
fn crowds() -> impl Strategy<Value = usize> {
    prop_oneof![Just(200), Just(2000)]
}

/// Adds registers that are live into a block of their own, which no edge reaches.
fn add_crowd(function: &mut Function, count: usize) -> Vec<Reg> {
    let crowd: Vec<Reg> = (0..count).map(|_| function.create_vreg(class::GPR32)).collect();
    let block = function.append_block();
    let reads = crowd.iter().copied().map(RegOperand::read);
    Cursor::at(function, Position::End(block)).build(op::FAKE_USE).operands(reads).finish();
    crowd
}

/// Whether a path leads from `from` to `to` without leaving a block for which `stops` holds.
fn reaches(function: &Function, from: Block, to: Block, stops: impl Fn(Block) -> bool) -> bool {
    let (mut work, mut seen) = (vec![from], vec![from]);
    while let Some(block) = work.pop() {
        for next in function.successors(block).filter(|_| !stops(block)) {
            if !seen.contains(&next) {
                seen.push(next);
                work.push(next);
            }
        }
    }
    seen.contains(&to)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_dominator_lies_on_every_path(edges in vec((0..BLOCKS, 0..BLOCKS), 0..22)) {
        let (function, blocks) = graph(&edges);
        let dominators = Dominators::new(&function);
        for &first in &blocks {
            for &second in &blocks {
                let expected = first == second || !reaches(&function, blocks[0], second, |block| block == first);
                prop_assert_eq!(dominators.dominates(first, second), expected, "{} and {}", first, second);
            }
        }
    }

    #[test]
    fn a_loop_holds_what_reaches_a_back_edge(edges in vec((0..BLOCKS, 0..BLOCKS), 0..22)) {
        let (function, blocks) = graph(&edges);
        let dominators = Dominators::new(&function);
        let loops = Loops::new(&function, &dominators);
        for &header in &blocks {
            let is_latch = |&&latch: &&Block| dominators.is_reachable(latch) && dominators.dominates(header, latch);
            let is_member = |&block: &Block| {
                let mut latches = function.predecessors(header).iter().filter(is_latch);
                dominators.is_reachable(block)
                    && latches.any(|&latch| block == header || latch != header && reaches(&function, block, latch, |stop| stop == header))
            };
            let expected: Vec<Block> = blocks.iter().copied().filter(is_member).collect();
            let found = loops.iter().find(|&id| loops.header(id) == header);
            let mut members = found.map(|id| loops.blocks(id).to_vec()).unwrap_or_default();
            members.sort();
            prop_assert_eq!(&members, &expected);
            if let Some(id) = found {
                prop_assert!(blocks.iter().all(|block| loops.contains(id, *block) == expected.contains(block)));
                prop_assert_eq!(loops.depth(id) as usize, loops.iter().filter(|&outer| loops.contains(outer, header)).count());
            }
        }
    }

    #[test]
    fn a_register_is_live_where_a_read_comes_before_a_write(
        edges in vec((0..BLOCKS, 0..BLOCKS), 0..16),
        accesses in vec((0..BLOCKS, any::<bool>()), 0..8),
    ) {
        let (mut function, blocks) = graph(&edges);
        let value = function.create_vreg(class::GPR32);
        for &(block, writes) in &accesses {
            let mut cursor = Cursor::at(&mut function, Position::End(blocks[block]));
            for reg in [value, reg::W3] {
                if writes { cursor.build(op::IMPLICIT_DEF).def(reg) } else { cursor.build(op::FAKE_USE).read(reg) }.finish();
            }
        }
        let first_access = |block: Block| accesses.iter().find(|access| blocks[access.0] == block).map(|access| access.1);
        let (virtuals, units) = (VirtualLiveness::new(&function), UnitLiveness::new(&function));
        for &block in &blocks {
            let mut readers = blocks.iter().filter(|&&reader| first_access(reader) == Some(false));
            let expected = readers.any(|&reader| reaches(&function, block, reader, |stop| first_access(stop).is_some()));
            prop_assert_eq!(virtuals.is_live_in(value, block), expected);
            prop_assert_eq!(units.live_in(block).overlaps(function.tables(), reg::X3), expected);
        }
    }

    #[test]
    fn an_operand_is_flagged_where_no_read_follows_it(
        edges in vec((0..BLOCKS, 0..BLOCKS), 0..16),
        accesses in vec((0..BLOCKS, any::<bool>(), any::<bool>()), 0..12),
        crowd in crowds(),
    ) {
        let (mut function, blocks) = graph(&edges);
        add_crowd(&mut function, crowd);
        let value = function.create_vreg(class::GPR32);
        function.properties -= Properties::SSA;
        for &(block, writes, is_flagged) in &accesses {
            let (opcode, operand, flag) = match writes {
                true => (op::IMPLICIT_DEF, RegOperand::def(value), RegFlags::DEAD),
                false => (op::FAKE_USE, RegOperand::read(value), RegFlags::KILL),
            };
            Cursor::at(&mut function, Position::End(blocks[block])).build(opcode).operand(operand.with_if(flag, is_flagged)).finish();
        }
        let liveness = VirtualLiveness::with_flags(&mut function);
        for inst in blocks.iter().flat_map(|&block| function.insts(block)) {
            let is_read_next = function.next_inst(inst).map(|next| function.reads_reg(next, value));
            let lives_on = is_read_next.unwrap_or(liveness.is_live_out(value, function.block_of(inst)));
            let operand = function.reg_operand(inst, 0).unwrap();
            prop_assert_eq!(operand.is_kill() || operand.is_dead(), !lives_on);
        }
    }

    #[test]
    fn registers_that_are_followed_together_keep_their_own_liveness(
        edges in vec((0..BLOCKS, 0..BLOCKS), 0..16),
        accesses in vec((0..BLOCKS, 0..7_usize, any::<bool>()), 0..32),
        crowd in crowds(),
    ) {
        let (mut function, blocks) = graph(&edges);
        let all = add_crowd(&mut function, crowd);
        let values = [0, 31, 32, 63, 64, 65, crowd - 1].map(|number| all[number]);
        for &(block, value, writes) in &accesses {
            let mut cursor = Cursor::at(&mut function, Position::End(blocks[block]));
            if writes { cursor.build(op::IMPLICIT_DEF).def(values[value]) } else { cursor.build(op::FAKE_USE).read(values[value]) }.finish();
        }
        let is_live_in = |value, block: Block| {
            let first_access = |block: Block| accesses.iter().find(|access| (blocks[access.0], values[access.1]) == (block, value)).map(|access| access.2);
            let mut readers = blocks.iter().filter(|&&reader| first_access(reader) == Some(false));
            readers.any(|&reader| reaches(&function, block, reader, |stop| first_access(stop).is_some()))
        };
        let liveness = VirtualLiveness::new(&function);
        for &block in &blocks {
            prop_assert!(liveness.live_in(block).eq(values.into_iter().filter(|&value| is_live_in(value, block))));
            let is_live_out = |&value: &_| function.successors(block).any(|successor| is_live_in(value, successor));
            prop_assert!(liveness.live_out(block).eq(values.into_iter().filter(is_live_out)));
            prop_assert!(values.iter().all(|value| liveness.is_live_out(*value, block) == is_live_out(value)));
        }
    }
}

#[rstest]
fn a_phi_reads_at_the_end_of_its_predecessor(#[values(0, 2000)] crowd: usize) {
    let mut function =
        aarch64("bb.0: | %0:gpr32 = IMPLICIT_DEF | bb.1: | %1:gpr32 = PHI %0, %bb.0 | RET_ReallyLR");
    add_crowd(&mut function, crowd);
    let (liveness, blocks) = (VirtualLiveness::new(&function), function.blocks().collect::<Vec<_>>());
    let input = function.vregs().next().unwrap();
    assert_eq!(liveness.live_out(blocks[0]).collect::<Vec<_>>(), [input]);
    assert_eq!(liveness.live_in(blocks[1]).next(), None);
    assert!(!liveness.is_live_into_successor(input, blocks[0]));
}

#[test]
fn a_call_ends_the_life_of_what_its_mask_clobbers() {
    let function = aarch64("bb.0: | BL @g, csr_aarch64_aapcs | RET_ReallyLR implicit $x9, implicit $x19");
    let mut live = LiveUnits::default();
    function.insts(function.entry().unwrap()).rev().for_each(|inst| live.step_backward(&function, inst));
    assert_eq!([reg::W9, reg::W19].map(|reg| live.overlaps(function.tables(), reg)), [false, true]);
}

#[test]
fn an_instruction_dominates_those_after_it() {
    let function = aarch64("bb.0: | HINT 0 | HINT 1 | HINT 2 | HINT 3 | RET_ReallyLR");
    let (dominators, insts) = (Dominators::new(&function), function.all_insts().collect::<Vec<_>>());
    for (first, &a) in insts.iter().enumerate() {
        for (second, &b) in insts.iter().enumerate() {
            assert_eq!(dominators.inst_dominates(&function, a, b), first <= second);
        }
    }
}
