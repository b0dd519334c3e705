//! Cuts what `llc -print-changed` prints into the snapshots of each function.

use std::collections::{BTreeSet, HashMap};

use crate::llc::END_OF_FUNCTION;
use crate::versions;

const TITLE: &str = "*** IR Dump After ";

/// A function as one pass left it.
pub struct Snapshot<'a> {
    pub function: &'a str,
    pub pass: &'a str,
    /// How many passes ran on the function before this one.
    pub position: usize,
    /// From the line with its properties to its last instruction.
    pub text: &'a str,
    /// Whether it should mean the same as the snapshot before. What instruction selection makes has no such snapshot.
    pub follows: bool,
    /// Whether `localstackalloc` and `prologepilog` have run.
    pub has_local_block: bool,
    pub is_laid_out: bool,
    /// How many stack objects came from instruction selection. Later ones are spill slots.
    pub variables: usize,
    /// How many fixed stack objects it has in the end.
    pub fixed_objects: usize,
    pub calls_outlined_code: bool,
}

pub struct Dump<'a> {
    /// Function by function, in order.
    pub snapshots: Vec<Snapshot<'a>>,
    /// The names of all passes that ran.
    pub passes: BTreeSet<&'a str>,
}

/// The passes that have run on one function, and its snapshots.
#[derive(Default)]
struct Course<'a> {
    passes: Vec<&'a str>,
    snapshots: Vec<Snapshot<'a>>,
}

pub fn read(text: &str) -> Dump<'_> {
    let (mut courses, mut places): (Vec<Course<'_>>, HashMap<&str, usize>) = Default::default();
    let mut rest = text;
    while let Some((line, tail)) = rest.split_once('\n') {
        rest = tail;
        let Some((pass, function, is_changed)) = title(line.trim_end()) else { continue };
        let place = *places.entry(function).or_insert(courses.len());
        courses.resize_with(courses.len().max(place + 1), Course::default);
        courses[place].passes.push(pass);
        if let Some((body, tail)) = (is_changed && rest.starts_with("# Machine code"))
            .then(|| rest.split_once(END_OF_FUNCTION))
            .flatten()
        {
            courses[place].add(function, pass, body);
            rest = tail;
        }
    }
    for course in &mut courses {
        let fixed_objects = course.snapshots.last().map_or(0, |last| last.fixed_objects);
        for snapshot in course.snapshots.iter_mut() {
            snapshot.fixed_objects = fixed_objects;
        }
    }
    let passes = courses.iter().flat_map(|course| course.passes.iter().copied()).collect();
    Dump { snapshots: courses.into_iter().flat_map(|course| course.snapshots).collect(), passes }
}

/// The pass and the function that a title names, and whether the one changed the other.
fn title(line: &str) -> Option<(&str, &str, bool)> {
    let (pass, function) = line.strip_prefix(TITLE)?.strip_suffix(" ***")?.split_once(") on ")?;
    let (description, name) = pass.rsplit_once(" (")?;
    let unchanged = function.strip_suffix(" omitted because no change");
    // llc also names the functions that its filter leaves out.
    (!function.ends_with(" filtered out")).then(|| {
        (if name.is_empty() { description } else { name }, unchanged.unwrap_or(function), unchanged.is_none())
    })
}

impl<'a> Course<'a> {
    fn add(&mut self, function: &'a str, pass: &'a str, text: &'a str) {
        let has_code =
            text.contains("\nbb.") && !text.lines().next().is_some_and(|head| head.contains("FailedISel"));
        if !has_code {
            return;
        }
        let selects = pass.ends_with("-isel") && pass != "finalize-isel";
        let earlier = self.snapshots.last().filter(|_| !selects);
        let fixed_objects = text.matches("\n  fi#-").count();
        let is_allocating = !text.lines().next().is_some_and(|head| head.contains("IsSSA"));
        self.snapshots.push(Snapshot {
            function,
            pass,
            position: self.passes.len(),
            text,
            follows: earlier.is_some(),
            has_local_block: self.passes.contains(&"localstackalloc"),
            is_laid_out: self.passes.iter().any(|pass| versions::is_pass(pass, "prologepilog")),
            variables: earlier
                .filter(|_| is_allocating)
                .map_or_else(|| text.matches("\n  fi#").count() - fixed_objects, |it| it.variables),
            fixed_objects,
            calls_outlined_code: text.contains("@OUTLINED_FUNCTION_"),
        });
    }
}
