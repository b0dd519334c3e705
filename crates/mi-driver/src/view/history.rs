//! One function's text after each pass, with the lines of all stages set in common rows.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use mi_check::Verdict;
use mi_core::ir::Function;
use mi_core::pass;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::graph::{Drawing, Shape};
use super::ranges::{self, LineKind, Ranges};
use super::ruling::{Lines, Ruling};

/// After this long a diff settles for a rougher answer.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// A line of a body, with the registers that it writes and reads.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
struct Line(String, Vec<String>, Vec<String>);

impl Line {
    /// Its opcode and its numbers.
    fn outline(&self) -> Vec<&str> {
        let words = self.0.split(" :: ").next().unwrap_or_default().split([' ', ',']);
        words
            .filter(|word| {
                !word.starts_with(['%', '$'])
                    && word.contains(|letter: char| letter.is_ascii_uppercase() || letter.is_ascii_digit())
                    && !word.ends_with(')')
            })
            .collect()
    }
}

#[derive(Serialize)]
struct Remark {
    missed: bool,
    message: String,
    instruction: String,
    /// The line of the stage before that has the instruction.
    line: Option<usize>,
}

#[derive(Serialize)]
struct Stage {
    title: String,
    verdict: Option<Ruling>,
    /// Positions in `History::lines`.
    lines: Vec<usize>,
    /// How many lines differ from the stage before.
    changes: usize,
    remarks: Vec<Remark>,
    /// A position in `History::graphs`.
    graph: usize,
    #[serde(flatten)]
    ranges: Ranges,
}

/// All that the page shows of one function.
#[derive(Default, Serialize)]
pub struct History {
    pub name: String,
    stages: Vec<Stage>,
    /// For each row, the line that each stage has there.
    rows: Vec<Vec<Option<usize>>>,
    /// Each distinct line once.
    lines: Vec<Line>,
    /// Each distinct graph once, unless it is too large to draw.
    graphs: Vec<Option<Drawing>>,
    #[serde(skip)]
    known_lines: HashMap<Line, usize>,
    #[serde(skip)]
    last_shape: Option<Shape>,
    #[serde(skip)]
    last_places: Lines,
}

impl History {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn worst_verdict(&self) -> Option<&'static str> {
        let names = || self.stages.iter().filter_map(|stage| Some(stage.verdict.as_ref()?.name));
        ["differs", "unknown", "tested", "proved"]
            .into_iter()
            .find(|worst| names().any(|name| name == *worst))
    }

    pub fn changes(&self) -> usize {
        self.stages.iter().map(|stage| stage.changes).sum()
    }

    /// Adds a stage, with what the pass that made it has remarked, and with the verdict on that pass.
    pub fn record(
        &mut self,
        title: &str,
        function: &Function,
        remarks: &[pass::Remark],
        verdict: Option<&Verdict>,
    ) {
        let (lines, places): (Vec<usize>, Vec<LineKind>) =
            listing(function).map(|(line, place)| (self.intern(line), place)).unzip();
        let changes = self.align(&lines);
        let shape = Shape::of(function);
        if self.last_shape.as_ref() != Some(&shape) {
            self.graphs.push(shape.draw());
            self.last_shape = Some(shape);
        }
        let remarks = remarks.iter().map(|remark| {
            let line = self.last_places.insts.get(&remark.inst).copied();
            let earlier = line
                .zip(self.stages.last())
                .map(|(line, stage)| self.lines[stage.lines[line]].0.trim().to_owned());
            let instruction = earlier.unwrap_or_else(|| function.display_inst(remark.inst).to_string());
            Remark { missed: remark.missed, message: remark.message.clone(), instruction, line }
        });
        let mut positions = Lines::default();
        for (line, &place) in places.iter().enumerate() {
            match place {
                LineKind::Inst(inst) => positions.insts.insert(inst, line),
                LineKind::Label(block) => positions.blocks.insert(block, line),
                LineKind::Other => None,
            };
        }
        self.stages.push(Stage {
            title: title.to_owned(),
            verdict: verdict.map(|verdict| Ruling::new(verdict, [&self.last_places, &positions])),
            changes: if self.stages.is_empty() { 0 } else { changes },
            lines,
            remarks: remarks.collect(),
            graph: self.graphs.len() - 1,
            ranges: ranges::live_ranges(function, &places),
        });
        self.last_places = positions;
    }

    fn intern(&mut self, line: Line) -> usize {
        *self.known_lines.entry(line).or_insert_with_key(|line| {
            self.lines.push(line.clone());
            self.lines.len() - 1
        })
    }

    /// Runs of lines that stand side by side. Among changed lines, those go together that differ only in registers.
    fn pair_up(&self, earlier: &[usize], later: &[usize]) -> Vec<(Range<usize>, Range<usize>)> {
        let deadline = Some(Instant::now() + DIFF_TIME);
        let outlines =
            |lines: &[usize]| lines.iter().map(|&line| self.lines[line].outline()).collect::<Vec<_>>();
        let shifted = |range: Range<usize>, start: usize| range.start + start..range.end + start;
        let mut runs = Vec::new();
        for operation in capture_diff_slices_deadline(Algorithm::Patience, earlier, later, deadline) {
            match operation.as_tag_tuple() {
                (DiffTag::Replace, old, new) => {
                    let inner = capture_diff_slices_deadline(
                        Algorithm::Myers,
                        &outlines(&earlier[old.clone()]),
                        &outlines(&later[new.clone()]),
                        deadline,
                    );
                    runs.extend(
                        inner.iter().map(|it| {
                            (shifted(it.old_range(), old.start), shifted(it.new_range(), new.start))
                        }),
                    );
                }
                (_, old, new) => runs.push((old, new)),
            }
        }
        runs
    }

    /// Gives the rows a column for `lines`, with new rows where it has more. Returns how many lines differ.
    fn align(&mut self, lines: &[usize]) -> usize {
        let (column, earlier) = (self.stages.len(), self.stages.last().map_or(&[][..], |stage| &stage.lines));
        let mut old_rows = std::mem::take(&mut self.rows).into_iter();
        let mut changes = 0;
        for (old, mut new) in self.pair_up(earlier, lines) {
            changes += if earlier[old.clone()] == lines[new.clone()] { 0 } else { old.len().max(new.len()) };
            for _ in old {
                for mut row in old_rows.by_ref() {
                    let has_line = row[column - 1].is_some();
                    row.push(if has_line { new.next() } else { None });
                    self.rows.push(row);
                    if has_line {
                        break;
                    }
                }
            }
            self.rows.extend(new.map(|line| [vec![None; column], vec![Some(line)]].concat()));
        }
        self.rows.extend(old_rows.map(|row| [row, vec![None]].concat()));
        changes
    }
}

/// The lines of the body that are not blank.
fn listing(function: &Function) -> impl Iterator<Item = (Line, LineKind)> {
    let body = function.display_body().to_string();
    let texts: Vec<String> =
        body.lines().filter(|line| !line.trim().is_empty()).map(|line| line[2..].to_owned()).collect();
    let (mut blocks, mut insts) = (function.blocks(), function.all_insts());
    texts.into_iter().map(move |text| {
        let is_other =
            ["successors:", "liveins:", "}"].iter().any(|word| text.trim_start().starts_with(word));
        let place = match () {
            _ if is_other => None,
            _ if text.starts_with("bb.") => blocks.next().map(LineKind::Label),
            _ => insts.next().map(LineKind::Inst),
        };
        let mut line = Line(text, Vec::new(), Vec::new());
        if let Some(LineKind::Inst(inst)) = place {
            for (_, operand) in function.reg_operands(inst) {
                if operand.is_def() { &mut line.1 } else { &mut line.2 }
                    .push(function.display_reg(operand.reg).to_string());
            }
        }
        (line, place.unwrap_or(LineKind::Other))
    })
}

#[cfg(all(test, feature = "avr"))]
mod tests {
    use mi_core::text::Reader;

    use super::History;

    #[test]
    fn an_instruction_stands_beside_its_form_before_allocation() {
        let mut history = History::new("f");
        for body in [
            "%0:ld8 = COPY $r24\n  %1:ld8 = LDIRdK 7\n  %2:ld8 = COPY %1\n  PUSHRr %2, implicit-def $sp, implicit $sp",
            "$r25 = LDIRdK 7\n  PUSHRr $r25, implicit-def $sp, implicit $sp",
        ] {
            let text = format!("name: f\nbody: |\n  bb.0:\n  {body}\n");
            history.record("", &Reader::new(&target_avr::Avr).read(&text).unwrap().functions[0], &[], None);
        }
        assert_eq!(
            history.rows[1..],
            [[Some(1), None], [Some(2), Some(1)], [Some(3), None], [Some(4), Some(2)]]
        );
    }

    #[test]
    fn a_line_keeps_its_row_through_all_stages() {
        let stage = |numbers: &[u8]| {
            let lines: String = numbers.iter().map(|number| format!("  $r24 = LDIRdK {number}\n")).collect();
            let text = format!("name: f\nbody: |\n  bb.0:\n{lines}");
            Reader::new(&target_avr::Avr).read(&text).unwrap().functions.remove(0)
        };
        let mut history = History::new("f");
        for numbers in [[1, 2, 3], [1, 3, 4], [5, 3, 4]].iter() {
            history.record("", &stage(numbers), &[], None);
        }
        let same = |line| [Some(line); 3];
        let removed = [Some(2), None, None];
        assert_eq!(
            history.rows,
            [same(0), same(1), removed, [Some(3), Some(2), Some(2)], [None, Some(3), Some(3)]]
        );
    }
}
