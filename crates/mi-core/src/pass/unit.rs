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
}

/// The functions of one object file: the original ones, then those that passes added.
#[derive(Clone, Debug)]
pub struct Unit {
    members: Vec<Member>,
    originals: usize,
    order: Vec<usize>,
}

impl FromIterator<(Function, Linkage)> for Unit {
    fn from_iter<I: IntoIterator<Item = (Function, Linkage)>>(functions: I) -> Self {
        let member = |(function, linkage)| Member { function, linkage };
        let members: Vec<Member> = functions.into_iter().map(member).collect();
        Self { originals: members.len(), order: (0..members.len()).collect(), members }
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
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// Has the functions emitted in `order`.
    ///
    /// # Panics
    ///
    /// Unless `order` has each index once.
    pub fn set_order(&mut self, order: Vec<usize>) {
        let mut sorted = order.clone();
        sorted.sort_unstable();
        assert!(sorted.into_iter().eq(0..self.members.len()), "an order has each function once");
        self.order = order;
    }

    /// Names that start with `stem` and that no function has yet.
    pub fn fresh_names(&self, stem: &'static str) -> impl Iterator<Item = String> + use<> {
        let names = self.members.iter().map(|member| member.function.name.as_str());
        let taken = names.filter_map(|name| name.strip_prefix(stem)?.strip_prefix('.')?.parse::<u32>().ok());
        (taken.max().map_or(0, |last| u64::from(last) + 1)..).map(move |number| format!("{stem}.{number}"))
    }

    /// Adds a function that only this unit can see, before the function `before` or else last.
    ///
    /// Unless it joins [`Section::Common`] or a [`Section::Own`], the host picks its section. That may be the
    /// common one, so then it goes last if any function is there.
    pub fn add(&mut self, function: Function, section: Section, before: Option<usize>) -> usize {
        let is_placed = matches!(section, Section::Common | Section::Own(_));
        let linkage = Linkage {
            section: if is_placed { section } else { Section::Unknown },
            in_comdat: matches!(section, Section::Own(owner) if self.members[owner].linkage.in_comdat),
            ..Linkage::default()
        };
        let is_free =
            is_placed || self.members.iter().all(|member| member.linkage.section != Section::Common);
        let position = self.order.iter().position(|&index| is_free && Some(index) == before);
        self.order.insert(position.unwrap_or(self.order.len()), self.members.len());
        self.members.push(Member { function, linkage });
        self.members.len() - 1
    }
}
