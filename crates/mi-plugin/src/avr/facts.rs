//! What the passes on a whole program may assume.

/// Whether mi-cc vouches for `fact`. It takes each from the linker, or checks it on the image.
///
/// | Fact | Meaning |
/// |---|---|
/// | `linked` | The module is all the bitcode of a link. |
/// | `one-file` | The user has given `-fwhole-program`. |
/// | `all-classes` | No other code defines a class, or calls through a pointer. |
/// | `all-constructors` | No other code runs between the constructors and `main`, or enters `main`. |
/// | `no-handlers` | Each interrupt has avr-libc's default vector, which starts the program anew. |
/// | `text-at-zero` | The code starts at address 0. |
/// | `usual-layout` | The linker's own script places the sections. |
/// | `replaces-NAME` | This function of `<stdio.h>` or `<string.h>` is not avr-libc's. mi-cc names all such. |
/// | `private-heap` | Only the module uses the heap, and only through avr-libc's `malloc`, `free` and `realloc`. |
/// | `low-ram` | The device has no data at or above 0x8000. |
/// | `full-ram` | An earlier attempt has not fitted into RAM. |
/// | `rotate-loops` | This is an attempt at `-Oz` in which LLVM optimises as at `-Os`. |
/// | `size-level` | This is an attempt at `-Oz` in which all is done as at `-Os`. |
/// | `inline-more`, `inline-less` | This is an attempt at `-Oz` in which calls are priced higher, or lower. |
/// | `report` | The user wants to know what keeps a constant in RAM. |
pub fn is_known(fact: &str) -> bool {
    std::env::var("MI_PROGRAM").is_ok_and(|facts| facts.split(',').any(|part| part == fact))
}
