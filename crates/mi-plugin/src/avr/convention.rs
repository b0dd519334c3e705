//! How avr-gcc passes an argument, where clang would do otherwise. `bridge/avr/arguments.h` carries it out.

/// What clang knows of an argument's type.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Argument {
    /// Whether it is a record, a complex number, a far pointer, a pointer to a member function or a `_BitInt`.
    pub has_parts: bool,
    /// Whether C++ forbids a copy of its bytes, as with a copy constructor or a destructor.
    pub is_pinned: bool,
    /// Whether LLVM's type for it has an integer, such as `i24`, that LLVM would widen.
    pub has_odd_integer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Passing {
    /// As clang does.
    Unchanged,
    /// As one value, which goes into consecutive registers or wholly on the stack.
    Whole,
    /// The same, as an array of bytes.
    Bytes,
    /// As the address of the caller's copy.
    Address,
}

pub fn passing(argument: Argument) -> Passing {
    match argument {
        Argument { has_parts: false, .. } => Passing::Unchanged,
        Argument { is_pinned: true, .. } => Passing::Address,
        Argument { has_odd_integer: true, .. } => Passing::Bytes,
        _ => Passing::Whole,
    }
}
