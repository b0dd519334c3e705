//! What metadata says about two accesses: types, as in "tbaa Metadata" of LLVM's Language Reference, and scopes.

use super::{Ir, names};

/// How many links of a chain of types are followed, in case they form a circle.
const LONGEST_CHAIN: usize = 64;

/// The metadata of one access. Nodes go by their numbers.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tags {
    types: Option<TypePath>,
    /// Scopes, each with its domain.
    scopes: Vec<(u32, u32)>,
    apart_from: Vec<(u32, u32)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct TypePath {
    /// The type of the whole object, then each type that holds the access within the one before, each with
    /// the offset of the access in it.
    nesting: Vec<(u32, u64)>,
    /// The type of the access, then its ancestors up to the root.
    ancestry: Vec<u32>,
}

impl Tags {
    /// The tags of a memory operand with this text.
    pub fn of(ir: &Ir<'_>, operand: &str) -> Self {
        let node = |key: &str| number(names(operand.split_once(key)?.1, '!').next()?);
        let scopes = |key: &str| {
            let listed = node(key).map(|list| links(ir, list)).unwrap_or_default();
            let with_domain = listed.into_iter().map(|(scope, _)| Some((scope, links(ir, scope).get(1)?.0)));
            with_domain.collect::<Option<_>>().unwrap_or_default()
        };
        Self {
            types: node("!tbaa ").and_then(|tag| TypePath::of(ir, tag)),
            scopes: scopes("!alias.scope "),
            apart_from: scopes("!noalias "),
        }
    }

    pub fn are_apart(&self, other: &Self) -> bool {
        let types = self.types.as_ref().zip(other.types.as_ref());
        types.is_some_and(|(first, other)| first.is_apart_from(other))
            || self.excludes(other)
            || other.excludes(self)
    }

    /// Whether in some domain `other` has scopes, and this access stays apart from them all.
    fn excludes(&self, other: &Self) -> bool {
        other.scopes.iter().any(|&(_, domain)| {
            other.scopes.iter().filter(|scope| scope.1 == domain).all(|scope| self.apart_from.contains(scope))
        })
    }
}

impl TypePath {
    fn of(ir: &Ir<'_>, tag: u32) -> Option<Self> {
        let &[(object, _), (access, offset)] = links(ir, tag).as_slice() else { return None };
        // In the newer format a type starts with its parent, not with its name.
        ir.definition(&format!("!{access}")).filter(|node| node.starts_with("!{!\""))?;
        let field = |&(outer, offset): &(u32, u64)| {
            let (inner, start) = links(ir, outer).into_iter().rfind(|&(_, start)| start <= offset)?;
            Some((inner, offset - start))
        };
        let parent = |&child: &u32| Some(links(ir, child).first()?.0);
        Some(Self {
            nesting: std::iter::successors(Some((object, offset)), field).take(LONGEST_CHAIN).collect(),
            ancestry: std::iter::successors(Some(access), parent).take(LONGEST_CHAIN).collect(),
        })
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        let has_same_root = self.ancestry.last() == other.ancestry.last();
        has_same_root && !self.may_lie_in(other) && !other.may_lie_in(self)
    }

    /// Whether `other` may be an access to this one's object, or to a part of it that holds this access.
    fn may_lie_in(&self, other: &Self) -> bool {
        let (object, offset) = other.nesting[0];
        let is_whole = object == other.ancestry[0];
        is_whole && self.ancestry.contains(&object)
            || self.nesting.iter().any(|&(outer, start)| outer == object && (start == offset || is_whole))
    }
}

fn number(name: &str) -> Option<u32> {
    name.strip_prefix('!')?.parse().ok()
}

/// The nodes that `node` lists, each with the number that follows it, or 0.
fn links(ir: &Ir<'_>, node: u32) -> Vec<(u32, u64)> {
    let text = ir.definition(&format!("!{node}")).unwrap_or_default();
    let unquoted: String = text.split('"').step_by(2).collect();
    let mut items = unquoted.split([',', '{', '}']).map(str::trim).peekable();
    let mut links = Vec::new();
    while let Some(item) = items.next() {
        let offset = items.peek().and_then(|next| next.strip_prefix("i64 ")?.parse().ok());
        links.extend(number(item).map(|link| (link, offset.unwrap_or(0))));
    }
    links
}
