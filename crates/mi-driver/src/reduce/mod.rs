//! `mi-driver reduce`: shrinks two functions that differ, as long as they differ in the same way.
//!
//! The instructions of the two are aligned into [groups]. A group leaves both sides or neither, so the reduction
//! does not itself make a rewrite wrong. Where the pass is known, it is [run again](rerun) instead.

mod groups;
mod rerun;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::Args;
use mi_check::{Difference, Effort, Verdict};
use mi_core::analysis::postorder;
use mi_core::desc::Traits;
use mi_core::ir::{
    AddressBase, Block, BlockFlags, Cursor, Function, Inst, Operand, Probability, Properties, RegOperand,
};
use mi_core::text::Style;
use mi_core::verify;

use self::groups::Group;
use self::rerun::Rerun;
use crate::check::{Sides, read_both};
use crate::checker::Limits;
use crate::failure::{self, Failure};
use crate::files::Input;
use crate::flags::TargetFlags;
use crate::llc::Llc;
use crate::output;
use crate::verdicts::Status;
use crate::{checker, excerpt, versions};

/// From this many groups on, a run is also tried with operands or inputs in place of the results that are still used.
const SHORTEST_CUT: usize = 4;

/// Shrink two functions that differ to the instructions that a bug report needs
#[derive(Args)]
#[command(after_help = "Exit status: 0 reduced, 2 bad input, or no function differs.")]
pub struct ReduceFlags {
    /// The MIR file before the rewrite
    before: PathBuf,
    /// The MIR file after it
    after: PathBuf,
    /// Write PREFIX.before.mir and PREFIX.after.mir, and with a pass PREFIX.mir
    #[arg(short = 'o', value_name = "PREFIX", default_value = "reduced")]
    output: PathBuf,
    /// The function to reduce [default: the first that differs]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The pass of llc that made the second file [default: the one that `audit` has noted in the first]
    #[arg(long, value_name = "PASS")]
    pass: Option<String>,
    /// The llc that runs the pass [default: llc-22, or else llc]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    #[command(flatten)]
    target: TargetFlags,
}

struct Reducer<'s, 'a> {
    sides: &'s Sides<'a>,
    functions: [Function; 2],
    /// What the difference must keep.
    symptom: Symptom,
    /// What it takes to show the difference. Most steps lose it, and a full search for it is slow.
    limits: Limits,
}

/// What differs, without its numbers; the opcodes that it comes from; and which of the values are defined.
type Symptom = (String, [Option<String>; 2], [bool; 2]);

fn symptom(functions: [&Function; 2], difference: &Difference) -> Symptom {
    let words = difference.subject.split(' ').filter(|word| !word.starts_with("0x"));
    let source = |side: usize| {
        let (inst, _) = [&difference.before, &difference.after][side].source.as_ref()?;
        Some(functions[side].tables().opcode_name(functions[side].opcode(*inst)).to_owned())
    };
    (
        words.collect::<Vec<_>>().join(" "),
        [source(0), source(1)],
        [&difference.before, &difference.after].map(|it| !it.value.contains('?')),
    )
}

pub fn run(flags: &ReduceFlags) -> Result<Status, Failure> {
    let (inputs, _) = read_both([&flags.before, &flags.after], &flags.target)?;
    let sides = Sides::open(&inputs, &flags.target)?;
    let mut reducer = first_that_differs(&sides, flags.function.as_slice())?;
    let path = |ending: &str| {
        let mut path = flags.output.clone().into_os_string();
        path.push(ending);
        PathBuf::from(path)
    };
    let paths = [".before.mir", ".after.mir"].map(path);
    let noted = || {
        inputs[0]
            .text
            .lines()
            .next()?
            .strip_prefix("# pass: ")
            .filter(|_| flags.llc.is_some() || Llc::find(None).is_ok())
    };
    if let Some(pass) = flags.pass.as_deref().or_else(noted) {
        let rerun = Rerun {
            llc: &Llc::find(flags.llc.as_deref())?,
            pass: pass.trim(),
            target: &flags.target,
            ir: sides.sources[0].ir_text(),
        };
        if write_test(&rerun, &reducer.functions[0], &path(".mir"), &paths)? {
            return Ok(Status::Success);
        }
        failure::warn(&format!(
            "`llc -run-pass={pass}` does not show the difference, so the pair is reduced without it"
        ));
    }
    let size =
        |reducer: &Reducer<'_, '_>| reducer.functions.each_ref().map(|function| function.all_insts().count());
    let [old_before, old_after] = size(&reducer);
    while reducer.shrink() {}

    // The short style can lose what the verdict rests on, so the files are read back.
    let printed = [Style::Simplified, Style::Full].into_iter().find_map(|style| {
        let inputs = [0, 1]
            .map(|side| print(&reducer.functions[side], sides.sources[side].ir_text(), &paths[side], style));
        let verdict =
            Sides::open(&inputs, &flags.target).and_then(|sides| sides.verdict([Some(0); 2], true)).ok()?;
        matches!(verdict, Verdict::Differs(_)).then_some(inputs)
    });
    let outputs = printed
        .ok_or_else(|| Failure::new("the reduced functions no longer differ once they are printed"))?;
    paths
        .iter()
        .zip(&outputs)
        .try_for_each(|(path, output)| output::write(Some(path), output.text.as_bytes()))?;
    let ([before, after], [first, second]) = (size(&reducer), &reducer.functions);
    let verdict = checker::check([first, second], sides.irs.each_ref(), Limits::none(true));
    let report = format!(
        "{}, from {old_before} instructions to {before}:\n{}\n{}, from {old_after} to {after}:\n{}\n{}: {verdict}\n",
        outputs[0].name,
        first.display_body(),
        outputs[1].name,
        second.display_body(),
        first.name
    );
    output::write(None, report.as_bytes()).map(|()| Status::Success)
}

/// Reduces `function` with the pass, and writes a test for llc and the pair. Gives `false` if the pass is right on it.
fn write_test(
    rerun: &Rerun<'_>,
    function: &Function,
    path: &Path,
    pair: &[PathBuf; 2],
) -> Result<bool, Failure> {
    let Some(found) = rerun.reproduce(function.clone(), Style::Full)? else { return Ok(false) };
    let reduced = rerun.shrink(found)?;
    let comments: String =
        format!("{}: {}", function.name, reduced.verdict).lines().map(|line| format!("# {line}\n")).collect();
    let input = versions::for_llc(rerun.llc.version, &reduced.files[0].text);
    let test = format!("# RUN: llc {} -o - %s\n#\n{comments}{input}", rerun.flags(function).join(" "));
    output::write(Some(path), test.as_bytes())?;
    for (path, file) in pair.iter().zip(&reduced.files) {
        output::write(Some(path), file.text.as_bytes())?;
    }
    let [before, after] = [input.as_str(), &reduced.files[1].text]
        .map(|text| text.rfind("\nbody:").map_or("", |start| &text[start..]));
    let (name, pass) = (&function.name, rerun.pass);
    let report = format!("{}:{before}After {pass}:{after}{name}: {}\n", path.display(), reduced.verdict);
    output::write(None, report.as_bytes())?;
    Ok(true)
}

fn first_that_differs<'s, 'a>(sides: &'s Sides<'a>, wanted: &[String]) -> Result<Reducer<'s, 'a>, Failure> {
    for (_, indices) in sides.pairs(wanted)? {
        if let ([Some(before), Some(after)], Verdict::Differs(difference)) =
            (indices, sides.verdict(indices, true)?)
        {
            let functions = [sides.read(0, before)?, sides.read(1, after)?];
            let quick = Limits { effort: Effort::Quick, ..Limits::none(true) };
            let (difference, limits) = match checker::check(functions.each_ref(), sides.irs.each_ref(), quick)
            {
                Verdict::Differs(difference) => (difference, quick),
                _ => (difference, Limits::none(true)),
            };
            return Ok(Reducer {
                sides,
                symptom: symptom(functions.each_ref(), &difference),
                functions,
                limits,
            });
        }
    }
    Err(Failure::new("no function differs, so there is nothing to reduce")
        .with_help("`mi-driver check` gives the verdicts."))
}

impl Reducer<'_, '_> {
    /// Tries ever shorter runs of groups, then simpler definitions. Tells whether anything has gone.
    fn shrink(&mut self) -> bool {
        let (mut groups, size) = (groups::align(&self.functions), self.functions[0].all_insts().count());
        let mut length = groups.len().div_ceil(2);
        while length > 0 {
            for start in (0..groups.len()).step_by(length).rev() {
                let run = start..groups.len().min(start + length);
                let remove = |side: usize, function: &mut Function| {
                    for &inst in groups[run.clone()].iter().flat_map(|group| &group[side]) {
                        function.remove_inst(inst);
                    }
                };
                let steady: Vec<&Group> =
                    groups[run.clone()].iter().filter(|it| self.is_steady(it)).collect();
                let cut = |side: usize, function: &mut Function| {
                    for group in steady.iter().rev() {
                        cut_out(function, group[side][0]);
                    }
                };
                if self.attempt(remove) || steady.len() >= SHORTEST_CUT && self.attempt(cut) {
                    groups.drain(run);
                }
            }
            length /= 2;
        }
        let mut has_shrunk = self.functions[0].all_insts().count() < size;
        for group in groups.iter().rev().filter(|group| self.can_be_input(group)).collect::<Vec<_>>() {
            let passes_on = |reducer: &mut Self, index: usize| {
                (0..2).all(|side| can_pass_on(&reducer.functions[side], group[side][0], index))
                    && reducer.attempt(|side, function| pass_on(function, group[side][0], index))
            };
            has_shrunk |= (1..4).any(|index| passes_on(self, index))
                || self.attempt(|side, function| make_input(function, group[side][0]));
        }
        let block_count =
            |reducer: &Self| reducer.functions.iter().map(|it| it.blocks().count()).sum::<usize>();
        let earlier = block_count(self);
        self.attempt(|_, function| tidy_blocks(function));
        has_shrunk || block_count(self) < earlier
    }

    /// Edits both sides, and keeps the result if it has the same symptom.
    fn attempt(&mut self, edit: impl Fn(usize, &mut Function)) -> bool {
        let mut functions = self.functions.clone();
        for (side, function) in functions.iter_mut().enumerate() {
            function.properties -= Properties::TRACKS_LIVENESS;
            edit(side, function);
        }
        let keeps_symptom = functions.iter().all(|function| verify::structure(function).is_ok())
            && match checker::check(functions.each_ref(), self.sides.irs.each_ref(), self.limits) {
                Verdict::Differs(difference) => symptom(functions.each_ref(), &difference) == self.symptom,
                _ => false,
            };
        if keeps_symptom {
            self.functions = functions;
        }
        keeps_symptom
    }

    /// Whether the rewrite has left `group` as it was, and its virtual registers mean the same wherever it stands.
    fn is_steady(&self, [before, after]: &Group) -> bool {
        let (&[before], &[after]) = (before.as_slice(), after.as_slice()) else { return false };
        self.functions[0].opcode(before) == self.functions[1].opcode(after)
            && self.functions.iter().zip([before, after]).all(|(function, inst)| {
                !function.is_phi(inst)
                    && !function.has_trait(inst, Traits::TERMINATOR)
                    && function
                        .reg_operands(inst)
                        .all(|(_, it)| it.reg.is_virtual() && function.unique_def(it.reg).is_some())
            })
    }

    /// Whether `group` is one computation of a virtual register, which might as well be an input.
    fn can_be_input(&self, group: &Group) -> bool {
        (0..2).all(|side| {
            let (function, &[inst]) = (&self.functions[side], group[side].as_slice()) else { return false };
            function
                .reg_operand(inst, 0)
                .is_some_and(|it| it.is_def() && it.reg.is_virtual() && !it.sub.is_some())
                && function.reg_operands(inst).any(|(_, it)| it.is_use() && it.reg.is_virtual())
        })
    }
}

fn print(function: &Function, ir: &str, path: &Path, style: Style) -> Input {
    let mut bytes = Vec::new();
    function.write_mir(&mut bytes, style);
    // Each register that is left has its class in the body.
    let (text, mut is_listing) = (String::from_utf8_lossy(&bytes), false);
    let lines = text.split_inclusive('\n').filter(|line| {
        is_listing = line.starts_with("registers:")
            || line.starts_with("liveins:")
            || line.starts_with("jumpTable:") && !uses_jump_tables(function)
            || is_listing && line.starts_with(' ');
        !is_listing
    });
    let text = excerpt::file(ir, &function.name, &lines.collect::<String>());
    Input { name: path.display().to_string(), text: text.into() }
}

/// Whether the operand at `index` can take the place of the result of `inst`.
fn can_pass_on(function: &Function, inst: Inst, index: usize) -> bool {
    let operands = function.reg_operand(inst, 0).zip(function.reg_operand(inst, index));
    operands.is_some_and(|(result, source)| {
        let bits = |it: RegOperand| function.class(it.reg).map(|class| function.tables().class_bits(class));
        source.is_use()
            && source.reg.is_virtual()
            && source.reg != result.reg
            && !source.sub.is_some()
            && bits(source) == bits(result)
            && function.register_type(source.reg) == function.register_type(result.reg)
            && function.unique_def(result.reg).is_some()
    })
}

fn pass_on(function: &mut Function, inst: Inst, index: usize) {
    if let Some((result, source)) = function.reg_operand(inst, 0).zip(function.reg_operand(inst, index)) {
        function.remove_inst(inst);
        function.replace_reg(result.reg, source.reg);
    }
}

/// Removes `inst`. What reads its result gets its first operand, or else an input.
fn cut_out(function: &mut Function, inst: Inst) {
    let result = function.reg_operand(inst, 0).filter(|it| it.is_def());
    match result.filter(|it| function.uses(it.reg).next().is_some()) {
        Some(_) if can_pass_on(function, inst, 1) => pass_on(function, inst, 1),
        Some(_) => make_input(function, inst),
        None => function.remove_inst(inst),
    }
}

/// Replaces `inst` with a copy of some physical register.
fn make_input(function: &mut Function, inst: Inst) {
    let Some(result) = function.reg_operand(inst, 0) else { return };
    let Some(class) = function.class(result.reg) else { return };
    let mut members = function.tables().members(class).take(4).cycle();
    if let Some(source) = members.nth(result.reg.index() % 4) {
        Cursor::before(function, inst).copy(RegOperand::def(result.reg), RegOperand::read(source));
        function.remove_inst(inst);
    }
}

/// Drops the edges that have lost their branches, the blocks that nothing reaches, and empty blocks.
fn tidy_blocks(function: &mut Function) {
    let blocks: Vec<Block> = function.blocks().collect();
    for &block in &blocks {
        let operands = || {
            function
                .insts(block)
                .filter(|&inst| function.has_trait(inst, Traits::BRANCH))
                .flat_map(|inst| function.operands(inst))
        };
        let is_taken = |&to: &Block| {
            operands().any(|operand| operand.as_block() == Some(to))
                || function.may_fall_through(block) && function.next_block(block) == Some(to)
                || function.insts(block).any(|inst| function.has_trait(inst, Traits::INDIRECT_BRANCH))
                || function.block(to).flags.contains(BlockFlags::LANDING_PAD)
        };
        let lost: Vec<Block> = function.successors(block).filter(|to| !is_taken(to)).collect();
        let next =
            function.next_block(block).filter(|_| !lost.is_empty() && function.may_fall_through(block));
        for to in lost {
            function.remove_edge(block, to);
        }
        if let Some(next) = next.filter(|&next| !function.predecessors(next).contains(&block)) {
            function.add_edge(block, next, Probability::UNKNOWN);
        }
    }
    let has_tables = uses_jump_tables(function);
    let tables = function.jump_tables().filter(|_| has_tables);
    let tabled: HashSet<Block> = tables.flat_map(|table| function.jump_table(table)).copied().collect();
    let reached: HashSet<Block> = postorder(function).into_iter().collect();
    for &block in blocks.iter().filter(|block| !tabled.contains(block)) {
        let next = function
            .next_block(block)
            .filter(|&next| function.phis(next).next().is_none() && function.successors(block).eq([next]));
        match next.filter(|_| function.first_inst(block).is_none()) {
            _ if !reached.contains(&block) => function.remove_block(block),
            Some(next) => bypass(function, block, next),
            None => {}
        }
    }
    if let Some(entry) = function.entry().filter(|_| !has_tables) {
        for table in function.jump_tables() {
            function.jump_table_mut(table).fill(entry);
        }
    }
    for phi in function.blocks().flat_map(|block| function.phis(block)).collect::<Vec<_>>() {
        let stale = function
            .phi_inputs(phi)
            .filter(|(_, _, from)| !function.predecessors(function.block_of(phi)).contains(from));
        for index in stale.map(|(index, ..)| index).collect::<Vec<_>>().into_iter().rev() {
            function.remove_operand(phi, index + 1);
            function.remove_operand(phi, index);
        }
    }
}

fn uses_jump_tables(function: &Function) -> bool {
    function.all_insts().flat_map(|inst| function.operands(inst)).any(|operand| {
        matches!(operand, Operand::Address(address) if matches!(address.base(), AddressBase::JumpTable(_)))
    })
}

fn bypass(function: &mut Function, empty: Block, next: Block) {
    for from in function.predecessors(empty).to_vec() {
        function.redirect_edge(from, empty, next);
        for inst in function.insts(from).collect::<Vec<_>>() {
            if let Some(index) =
                function.operands(inst).iter().position(|&operand| operand == Operand::Block(empty))
            {
                function.set_operand(inst, index, next);
            }
        }
    }
    function.remove_block(empty);
}
