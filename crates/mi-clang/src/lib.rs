//! clang and LLVM for AVR, linked into the program with the plug-in's passes.
//!
//! This is the bridge under `mi-cc`. Its C++ half is in `bridge/`, beside `src/`.

#![allow(unsafe_code)]

pub mod bitcode;
mod compile;
pub mod relay;

pub use compile::{Clang, PROGRAM};

unsafe extern "C" {
    safe static mi_built_in: bool;
}

/// Tells the plug-in that it needs no host. Its own reference is weak, which takes nothing from an archive.
#[used]
static BUILT_IN: &bool = &mi_built_in;

/// `Slice` of `mi/slice.h`.
#[repr(C)]
struct Slice<T> {
    data: *const T,
    size: usize,
}

impl<T> Slice<T> {
    fn new(items: &[T]) -> Self {
        Self { data: items.as_ptr(), size: items.len() }
    }

    fn empty() -> Self {
        Self::new(&[])
    }

    /// # Safety
    /// What it points to must last as long as the result.
    unsafe fn get(&self) -> &[T] {
        // SAFETY: C++ may give a null pointer only for an empty array.
        if self.size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.size) } }
    }
}
