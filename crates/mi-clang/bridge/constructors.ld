/* LLVM's static constructors take milliseconds, and most commands need no LLVM. So `start.cpp` runs them on demand. */
SECTIONS {
  .llvm_constructors : ALIGN(8) {
    mi_constructors_begin = .;
    KEEP(*libLLVM*.a:*(.init_array)) KEEP(*libclang*.a:*(.init_array))
    mi_constructors_end = .;
  }
} INSERT AFTER .init_array;
