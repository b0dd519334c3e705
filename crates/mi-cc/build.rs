//! Links the program at a fixed address, which spares each start the relocation of LLVM's tables.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-bins=-no-pie");
}
