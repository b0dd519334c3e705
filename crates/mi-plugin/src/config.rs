//! What the user asks for through the environment, which is the one channel that every host has.

use std::path::PathBuf;

use mi_core::nearest_name;
use mi_core::pass::{PassOption, Settings};

use crate::stock::{self, AFTER_SSA, ALLOCATOR, LEAVING_SSA, NEEDS, Stock};
use crate::switches::items;
use crate::{Placement, Result};

/// The passes to choose from.
pub struct Available<'a> {
    pub stock: &'a [Stock],
    /// Those of a user's own library.
    pub registered: &'a [Placement],
}

/// The choices for one pipeline.
#[derive(Debug)]
pub struct Config {
    /// The passes that run.
    pub placements: Vec<Placement>,
    pub settings: Settings,
    pub stats: bool,
    pub verify: bool,
    pub check: bool,
    pub dump: Option<PathBuf>,
}

impl Config {
    /// Chooses the passes for `target`. `variable` gives a variable's value, which is empty if it is unset.
    pub fn new(available: &Available<'_>, target: &str, variable: impl Fn(&str) -> String) -> Result<Self> {
        let &Available { stock, registered } = available;
        let chosen = |only_stand_ins: bool| -> Vec<Placement> {
            let stock = stock.iter().filter(|stock| stock.stands_in || !only_stand_ins);
            stock.map(|stock| stock.placement).chain(registered.iter().copied()).collect()
        };
        let known = chosen(false);
        let mut placements = match variable("MI_PASSES").trim() {
            "" | "all" => known.clone(),
            "llvm" => chosen(true),
            "none" => registered.to_vec(),
            other => return Err(format!("MI_PASSES is `{other}`; it takes `all`, `llvm` or `none`")),
        };
        let switch = |name: &str| match variable(name).trim() {
            "" | "0" => Ok(false),
            "1" => Ok(true),
            other => Err(format!("{name} is `{other}`; it takes 0 or 1")),
        };
        let mut settings = Settings::default();
        for assignment in items(&variable("MI_OPTIONS")) {
            set_option(&mut settings, &known, assignment)?;
        }
        let mut disabled: Vec<&str> =
            items(&variable("MI_DISABLE")).map(|name| find_pass(&known, name)).collect::<Result<_>>()?;
        for (pass, needed) in NEEDS {
            if disabled.contains(needed) {
                disabled.push(pass);
            }
        }
        let is_for_target = |placement: &Placement| placement.target.is_none_or(|name| name == target);
        placements.retain(|placement| is_for_target(placement) && !disabled.contains(&placement.pass.name()));
        // A user who names one of these passes, or places a pass after it, expects it to run.
        let is_expected = |name: &&str| {
            disabled.contains(name) || registered.iter().any(|own| is_for_target(own) && own.anchor == *name)
        };
        if !LEAVING_SSA.iter().chain(AFTER_SSA).any(is_expected)
            && let Some(allocator) =
                placements.iter_mut().find(|placement| placement.pass.name() == ALLOCATOR)
        {
            *allocator = allocator.displacing(LEAVING_SSA);
            placements.retain(|placement| !LEAVING_SSA.contains(&placement.anchor));
        }
        let dump = Some(variable("MI_DUMP")).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Ok(Self {
            placements,
            settings,
            stats: switch("MI_STATS")?,
            verify: switch("MI_VERIFY")?,
            check: switch("MI_CHECK")?,
            dump,
        })
    }
}

/// The passes of other targets count, so that one setting serves a whole build.
fn find_pass(placements: &[Placement], name: &str) -> Result<&'static str> {
    let passes = placements.iter().map(|placement| placement.pass);
    let mut names = passes.clone().map(|pass| pass.name()).chain(stock::other_names());
    let found = passes.clone().find(|pass| pass.names().any(|known| known == name)).map(|pass| pass.name());
    found
        .or(names.clone().find(|&known| known == name))
        .ok_or_else(|| unknown("MI_DISABLE", "pass", name, &mut names))
}

fn set_option(settings: &mut Settings, placements: &[Placement], assignment: &str) -> Result<()> {
    let (name, value) = assignment.split_once('=').unwrap_or((assignment, "true"));
    let name = name.trim_start_matches('-');
    let options = placements.iter().flat_map(|placement| placement.pass.options());
    let option: &PassOption = (options.clone().find(|option| option.name == name))
        .ok_or_else(|| unknown("MI_OPTIONS", "option", name, options.map(|option| option.name)))?;
    let (value, expected) = match (option.is_switch, value) {
        (true, "true" | "1") => (Some(1), ""),
        (true, "false" | "0") => (Some(0), ""),
        (true, _) => (None, "true or false"),
        (false, number) => (number.parse().ok(), "a number"),
    };
    settings
        .set(name, value.ok_or_else(|| format!("MI_OPTIONS has `{assignment}`; `{name}` takes {expected}"))?);
    Ok(())
}

fn unknown(variable: &str, kind: &str, name: &str, valid: impl Iterator<Item = &'static str>) -> String {
    let hint = nearest_name(name, valid).map(|nearest| format!("; did you mean `{nearest}`?"));
    format!("{variable} names the unknown {kind} `{name}`{}", hint.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use mi_core::pass::Pass;
    use rstest::rstest;

    use super::*;
    use crate::stock::PHI_ELIMINATION;

    const LIMIT: PassOption = PassOption::number("limit", 3, "");
    const EAGER: PassOption = PassOption::switch("eager", false, "");

    fn config(variables: &[(&str, &str)]) -> Result<Config> {
        let pass = |name| Pass::new(name, "", |_, _| Ok(()));
        let placements = [
            Placement::instead_of("livevars", pass("livevars")),
            Placement::instead_of(PHI_ELIMINATION, pass(PHI_ELIMINATION).with_aliases(&["phi"])),
            Placement::after("machine-cp", pass("shrink").with_options(&[LIMIT, EAGER])).on("avr"),
            Placement::after("machine-cp", pass("widen")).on("arm"),
        ];
        let value =
            |name: &str| variables.iter().find(|(variable, _)| *variable == name).map_or("", |pair| pair.1);
        let stock = &placements.map(|placement| Stock { placement, stands_in: placement.target.is_none() });
        let registered = &[Placement::after("greedy", pass("mine"))];
        Config::new(&Available { stock, registered }, "avr", |name| value(name).to_owned())
    }

    #[rstest]
    #[case("MI_PASSES", "", &["livevars", PHI_ELIMINATION, "shrink", "mine"])]
    #[case("MI_PASSES", "llvm", &["livevars", PHI_ELIMINATION, "mine"])]
    #[case("MI_PASSES", "none", &["mine"])]
    #[case("MI_DISABLE", "widen, shrink,", &["livevars", PHI_ELIMINATION, "mine"])]
    #[case("MI_DISABLE", "phi", &["shrink", "mine"])]
    fn chooses_passes(#[case] name: &str, #[case] value: &str, #[case] expected: &[&str]) {
        let placements = config(&[(name, value)]).unwrap().placements;
        assert_eq!(placements.iter().map(|placement| placement.pass.name()).collect::<Vec<_>>(), expected);
    }

    #[rstest]
    #[case("", "branch-relaxation", true)]
    #[case("", "twoaddressinstruction", false)]
    #[case("", "greedy", false)]
    #[case("livevars", "branch-relaxation", false)]
    #[case("avr-frame", "branch-relaxation", false)]
    #[case("avr-lower-copies", "branch-relaxation", true)]
    fn our_allocator_takes_ssa_form_unless_a_user_expects_otherwise(
        #[case] disabled: &str,
        #[case] anchor: &'static str,
        #[case] is_in_ssa: bool,
    ) {
        let pass = |name| Pass::new(name, "", |_, _| Ok(()));
        let stock = &[
            ("livevars", "livevars"),
            ("regallocfast", ALLOCATOR),
            ("prologepilog", "avr-frame"),
            ("postrapseudos", "avr-lower-copies"),
        ]
        .map(|(anchor, name)| Stock {
            placement: Placement::instead_of(anchor, pass(name)),
            stands_in: false,
        });
        let available = Available { stock, registered: &[Placement::before(anchor, pass("mine"))] };
        let value = |name: &str| if name == "MI_DISABLE" { disabled.to_owned() } else { String::new() };
        let config = Config::new(&available, "avr", value).unwrap();
        let has_ours = config.placements.iter().any(|placement| placement.anchor == "livevars");
        assert_eq!(
            config.placements.iter().any(|placement| placement.displaced.contains(&"livevars")),
            is_in_ssa
        );
        assert_eq!(has_ours, !is_in_ssa && disabled != "livevars");
    }

    #[test]
    fn sets_options() {
        let settings = config(&[("MI_OPTIONS", "-limit=7,eager")]).unwrap().settings;
        assert_eq!((settings.get(&LIMIT), settings.get(&EAGER)), (7, 1));
    }

    #[rstest]
    #[case("MI_PASSES", "gcc", "MI_PASSES is `gcc`; it takes `all`, `llvm` or `none`")]
    #[case("MI_STATS", "yes", "MI_STATS is `yes`; it takes 0 or 1")]
    #[case("MI_DISABLE", "shrnk", "MI_DISABLE names the unknown pass `shrnk`; did you mean `shrink`?")]
    #[case("MI_OPTIONS", "limt=1", "MI_OPTIONS names the unknown option `limt`; did you mean `limit`?")]
    #[case("MI_OPTIONS", "limit", "MI_OPTIONS has `limit`; `limit` takes a number")]
    #[case("MI_OPTIONS", "eager=2", "MI_OPTIONS has `eager=2`; `eager` takes true or false")]
    fn refuses_bad_values(#[case] name: &str, #[case] value: &str, #[case] message: &str) {
        assert_eq!(config(&[(name, value)]).unwrap_err(), message);
    }
}
