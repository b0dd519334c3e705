//! All functions of one object file, for passes that look across them or add to them.

use crate::ir::Function;

/// Where a function's code goes. Functions of one section follow each other in the [order](Unit::order).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Section {
    /// The text section that functions share by default.
    Common,
    /// The section of the function with this index, as with `-function-sections` or a comdat.
    /// The linker may discard it, so nothing else may refer to what a pass adds to it.
    Own(usize),
    /// A section that the user named. Its code may have to run without any other, as a boot loader does.
    Named,
    /// A section about which nothing is known.
    #[default]
    Unknown,
}

/// What the linker is told about a function. The default promises nothing about its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Linkage {
    /// Where its code goes.
    pub section: Section,
    /// Whether it is weak, so that its name may lead to another definition.
    pub is_replaceable: bool,
    /// Whether it is in a comdat, and may thus name symbols that exist only as long as it does.
    pub in_comdat: bool,
    /// The most bytes that can lie between the function before and its first instruction.
    pub padding: u32,
}

/// A function with its place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// The function.
    pub function: Function,
    /// How it is linked.
    pub linkage: Linkage,
    /// For a function that a pass added: the original one that it goes before, unless it goes last.
    pub before: Option<usize>,
}

/// The functions of one object file: the original ones in their order, then those that passes added.
#[derive(Clone, Debug)]
pub struct Unit {
    members: Vec<Member>,
    originals: usize,
}

impl FromIterator<(Function, Linkage)> for Unit {
    fn from_iter<I: IntoIterator<Item = (Function, Linkage)>>(functions: I) -> Self {
        let member = |(function, linkage)| Member { function, linkage, before: None };
        let members: Vec<Member> = functions.into_iter().map(member).collect();
        Self { originals: members.len(), members }
    }
}

impl Unit {
    /// All functions, by index.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// How many functions there were before passes added any.
    pub fn originals(&self) -> usize {
        self.originals
    }

    /// The function at `index`, for editing.
    pub fn function_mut(&mut self, index: usize) -> &mut Function {
        &mut self.members[index].function
    }

    /// The indices of all functions, in the order in which they are emitted.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.members.len()).collect();
        order.sort_by_key(|&index| match self.members[index].before {
            _ if index < self.originals => (index, true),
            before => (before.unwrap_or(self.originals), false),
        });
        order
    }

    /// Names that start with `stem` and that no function has yet.
    pub fn fresh_names(&self, stem: &'static str) -> impl Iterator<Item = String> + use<> {
        let names = self.members.iter().map(|member| member.function.name.as_str());
        let taken = names.filter_map(|name| name.strip_prefix(stem)?.strip_prefix('.')?.parse::<u32>().ok());
        (taken.max().map_or(0, |last| u64::from(last) + 1)..).map(move |number| format!("{stem}.{number}"))
    }

    /// Adds a function that only this unit can see, before the original function `before`.
    ///
    /// Unless it joins [`Section::Common`] or a [`Section::Own`], it goes last and where the host sees fit.
    pub fn add(&mut self, function: Function, section: Section, before: usize) -> usize {
        let is_placed = matches!(section, Section::Common | Section::Own(_));
        let linkage = Linkage {
            section: if is_placed { section } else { Section::Unknown },
            in_comdat: matches!(section, Section::Own(owner) if self.members[owner].linkage.in_comdat),
            ..Linkage::default()
        };
        let before = (is_placed && before < self.originals).then_some(before);
        self.members.push(Member { function, linkage, before });
        self.members.len() - 1
    }
}
