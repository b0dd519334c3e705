//! The passes that the command line can name.

use mi_core::nearest_name;
use mi_core::pass::{Pass, PassOption};
use mi_core::target::Target;

use crate::failure::Failure;
use crate::targets;

/// A pass, with its target if it belongs to one.
pub type Entry = (Option<&'static dyn Target>, &'static Pass);

static VERIFIER: Pass =
    Pass::new("machineverifier", "Check the function and change nothing", |function, _| {
        mi_core::verify::function(function)
    })
    .with_aliases(&["verify"])
    .keeping_analyses()
    .accepting_generic_code();

pub struct Registry {
    passes: Vec<Entry>,
}

impl Default for Registry {
    fn default() -> Self {
        let shared = regalloc_prep::PASSES.iter().chain([&VERIFIER]).map(|pass| (None, pass));
        let of_targets = targets::ENABLED
            .iter()
            .flat_map(|&target| target.passes().iter().map(move |pass| (Some(target), pass)));
        let mut passes: Vec<Entry> = shared.chain(of_targets).collect();
        passes.dedup_by_key(|(_, pass)| pass.name());
        Self { passes }
    }
}

impl Registry {
    pub fn add(&mut self, target: Option<&'static dyn Target>, pass: &'static Pass) {
        self.passes.retain(|(_, other)| other.name() != pass.name());
        self.passes.push((target, pass));
    }

    /// The pass that has `name` among its names.
    pub fn find(&self, name: &str) -> Result<Entry, Failure> {
        let found = self.passes.iter().rfind(|(_, pass)| pass.names().any(|alias| alias == name));
        found.copied().ok_or_else(|| {
            let nearest = || nearest_name(name, self.passes.iter().flat_map(|(_, pass)| pass.names()));
            let help =
                targets::explain_missing(name).or_else(|| Some(format!("did you mean `{}`?", nearest()?)));
            Failure::new(format!("unknown pass `{name}`"))
                .with_help(help.as_deref().unwrap_or("`--list-passes` lists the passes."))
        })
    }

    /// The options of all passes, each once.
    pub fn options(&self) -> Vec<&'static PassOption> {
        let mut options: Vec<&PassOption> = self.passes.iter().flat_map(|(_, pass)| pass.options()).collect();
        options.sort_by_key(|option| option.name);
        options.dedup_by_key(|option| option.name);
        options
    }

    /// The text of `--list-passes`.
    pub fn listing(&self) -> String {
        let mut text = String::new();
        for (target, pass) in &self.passes {
            text += &format!(
                "{:<28}{:<9}{}\n",
                pass.name(),
                target.map_or("all", |target| target.name()),
                pass.summary()
            );
            text.extend(pass.names().skip(1).map(|alias| format!("    also called {alias}\n")));
            for option in pass.options() {
                let default = if option.is_switch {
                    (option.default != 0).to_string()
                } else {
                    option.default.to_string()
                };
                text += &format!("    -{}={default}: {}\n", option.name, option.help);
            }
        }
        text
    }
}
