//! On AVR the right answer is avr-gcc's, since LLVM's own back end is often wrong.

use std::path::Path;

use mi_test_support::firmware::{self, Compiler};

use super::{OUR_SECONDS, REFERENCE_SECONDS, Verdict};

/// The second has return addresses of three bytes.
const DEVICES: [&str; 2] = ["atmega1284p", "atmega2560"];
const INCLUDE: &str = "-std=gnu11 -I/usr/include/csmith";

/// One program, with what it should print.
pub struct Trial<'p> {
    source: &'p Path,
    device: &'static str,
    wanted: Option<String>,
    /// Decides the way that each level is built.
    turn: u64,
}

impl<'p> Trial<'p> {
    pub fn new(source: &'p Path, seed: u64) -> Self {
        let device = DEVICES[(seed / 2 % 2) as usize];
        let trial = Self { source, device, wanted: None, turn: seed / 4 };
        Self { wanted: trial.print_by_gcc("-O1"), ..trial }
    }

    /// What avr-gcc's build at `level` prints, if it links and finishes.
    fn print_by_gcc(&self, level: &str) -> Option<String> {
        let (flags, object) = (format!("{level} {INCLUDE}"), self.source.with_file_name("gcc.o"));
        let object = Compiler::Gcc.compile(self.device, &flags, self.source, &object).ok()?;
        let image = Compiler::Gcc.link(self.device, "", &[object]).ok()?;
        Some(firmware::run(self.device, &image, REFERENCE_SECONDS).ok()?.output)
    }

    /// Whether it overflows or shifts too far. csmith's guards against that count on a wider `int`.
    fn is_undefined(&self, plugin: &Path) -> bool {
        let flags = format!("-O0 -fsanitize=shift,signed-integer-overflow -fsanitize-trap=all {INCLUDE}");
        let (compiler, object) = (Compiler::Plugin(plugin), self.source.with_file_name("guarded.o"));
        let object = compiler.compile(self.device, &flags, self.source, &object);
        let image = object.and_then(|object| compiler.link(self.device, "", &[object]));
        let outcome = image.and_then(|image| firmware::run(self.device, &image, OUR_SECONDS));
        outcome.is_err_and(|message| message.contains("[exit 134]"))
    }

    /// Builds it by turns with the plug-in, as a whole program, and with half of its functions by avr-gcc.
    pub fn compare(&mut self, level: &str, plugin: &Path, toolchain: &Path) -> Result<Verdict, String> {
        let Some(wanted) = &self.wanted else { return Ok(Verdict::NoReference) };
        self.turn += 1;
        let (compiler, flags, link_flags) = match self.turn % 3 {
            0 => (Compiler::Plugin(plugin), "", ""),
            1 => (Compiler::Toolchain(toolchain), "-flto", "-flto -mrelax"),
            _ => (Compiler::Toolchain(toolchain), "-DPART=0", ""),
        };
        let build = |compiler: Compiler<'_>, flags: &str, name: &str| {
            compiler.compile(
                self.device,
                &format!("{flags} {INCLUDE}"),
                self.source,
                &self.source.with_file_name(name),
            )
        };
        let mut objects = vec![build(compiler, &format!("-{level} {flags}"), "ours.o")?];
        if flags.contains("PART")
            && std::fs::read_to_string(self.source).is_ok_and(|text| text.contains("PART =="))
        {
            objects.push(build(Compiler::Gcc, "-Os -DPART=1", "half.o")?);
        }
        let got = compiler
            .link(self.device, link_flags, &objects)
            .and_then(|image| firmware::run(self.device, &image, OUR_SECONDS));
        match got.map(|run| run.output) {
            Ok(got) if got == *wanted => Ok(Verdict::SameOutput),
            // Unoptimised code keeps data that the reference has dropped, and may not fit the RAM.
            _ if level == "O0" && self.print_by_gcc("-O0") != self.wanted => Ok(Verdict::NoReference),
            _ if self.is_undefined(plugin) => Ok(Verdict::NoReference),
            got => Err(format!(
                "with `-mmcu={} {flags}`, avr-gcc's build prints {wanted:?} and ours gives {got:?}",
                self.device
            )),
        }
    }
}
