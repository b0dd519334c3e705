//! What the user asked of the passes.

/// A switch or a number that a pass takes from the command line, as `-NAME` or `-NAME=VALUE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassOption {
    /// Its name, without the dash.
    pub name: &'static str,
    /// What it does, in a line.
    pub help: &'static str,
    /// Its value when it is not given. A switch is 0 or 1.
    pub default: u32,
    /// Whether it is a switch.
    pub is_switch: bool,
}

impl PassOption {
    /// An option that is on or off.
    pub const fn switch(name: &'static str, default: bool, help: &'static str) -> Self {
        Self { name, help, default: default as u32, is_switch: true }
    }

    /// An option that takes a number.
    pub const fn number(name: &'static str, default: u32, help: &'static str) -> Self {
        Self { name, help, default, is_switch: false }
    }
}

/// The settings that all passes of a run share. Start from the default, which is llc's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The `N` of `-ON`.
    pub opt_level: u8,
    /// Whether remarks are collected.
    pub remarks: bool,
    /// Whether anybody reads the counts. If not, passes may leave out those that take time.
    pub counts: bool,
    values: Vec<(String, u32)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { opt_level: 2, remarks: false, counts: true, values: Vec::new() }
    }
}

impl Settings {
    /// Sets the [`PassOption`] called `name`.
    pub fn set(&mut self, name: &str, value: u32) {
        self.values.push((name.to_owned(), value));
    }

    /// The value of `option`.
    pub fn get(&self, option: &PassOption) -> u32 {
        self.values.iter().rfind(|(name, _)| name == option.name).map_or(option.default, |&(_, value)| value)
    }
}
