//! Our `malloc`, `free` and `realloc` choose the chunks that avr-libc's do, and give way where a program looks inside.

use rstest::rstest;

use super::memory::build;

/// Whether the image has avr-libc's heap. The program must print what avr-gcc's build prints.
fn has_library_heap(options: &str, source: &str) -> bool {
    let source = format!("#include <stdlib.h>\n{source}");
    let (project, _) = build("atmega328p", &format!("-Os -Wl,--gc-sections {options}"), &source);
    project.shell("avr-nm a.elf").success().contains(" __flp\n")
}

/// Prints a checksum of every address that it gets, and `!` if a block has lost its bytes.
const CHURN: &str = r#"extern char __heap_start;
static struct { char *at; uint8_t size; } blocks[16];
static void run() {
  uint32_t state = SEED, sum = 0;
  for (unsigned round = 1; round <= 3000; round++) {
    state = state * 1664525 + 1013904223;
    uint8_t index = state >> 28, size = 2 + (uint8_t)(state >> 16) % LARGEST, action = state >> 24 & 3;
    auto &block = blocks[index];
    if (action < 2) free(block.at), block.at = 0, block.size = 0;
    if (action == 1) block.at = (char *)malloc(size - 2 + zero), size -= 2;
    if (action > 1) block.at = (char *)realloc(block.at, size);
    if (!action) continue;
    for (uint8_t i = 0; i < size; i++) {
      if (i < block.size && block.at[i] != index + i) put('!', 0);
      block.at[i] = index + i;
    }
    block.size = size, sum = sum * 31 + (block.at - &__heap_start);
    if (round % 256 == 0) printf("%lx ", sum);
  }
  printf("%lx", sum);
}"#;

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn random_calls_get_the_same_chunks(#[values(5, 14, 50)] largest: u32) {
    assert!(!has_library_heap(&format!("-DSEED={largest} -DLARGEST={largest}"), CHURN));
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_full_heap_refuses_and_keeps_its_blocks() {
    let source = r#"void *volatile got;
        static void run() {
          char *first = strcpy((char *)malloc(600 + zero), "kept");
          static const unsigned SIZES[] = {3000, 0x8000, 0xff00};
          put(got = malloc(0xfffe + zero), 0), put(got = malloc(0xffff + zero), 0);
          for (unsigned size : SIZES) put(got = malloc(size + zero), 0), put(got = realloc(first, size + zero), 0);
          uint8_t count = 0;
          while (got = malloc(500)) count++;
          put('0' + count, 0), say(first);
        }"#;
    let shown = "static void put(void *block, int) { put(block ? 'y' : 'n', (FILE *)0); }\n";
    assert!(!has_library_heap("", &format!("{shown}{source}")));
}

#[rstest]
#[case::its_break("", r#"extern char *__brkval; put(__brkval > (char *)block ? 'y' : 'n', 0);"#)]
#[case::its_margin("", "__malloc_margin = 4000; block = malloc(9); put('0' + !block, 0);")]
#[case::its_end("-Wl,--defsym=__heap_end=0x800200", "block = malloc(600); put('0' + !block, 0);")]
#[case::a_library_function("", "block = strdup(buffer); say((char *)block); free(block);")]
#[case::cleared(
    "",
    "void *new_block = malloc(9); block = memset(new_block, 0, 9); free(block); block = calloc(2, 3);"
)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn avr_libcs_heap_stays(#[case] options: &str, #[case] body: &str) {
    assert!(has_library_heap(
        options,
        &format!("void *volatile block; static void run() {{ block = malloc(4); {body} }}")
    ));
}
