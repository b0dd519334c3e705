//! The ways into builds that do not look at `PATH`.

use super::Project;
use crate::assert_fails_with;

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn the_launcher_stands_in_for_a_compiler_that_is_not_on_path() {
    let project = Project::new(&[]);
    let script = "real=$(PATH=$REAL_PATH command -v avr-gcc); PATH=/nowhere $MI_TOOLCHAIN/bin/mi-cc --for $real -mmcu=atmega328p -Os -flto sum.c -o a.elf
        avr-strings -a a.elf | grep -q clang";
    project.shell(script).success();
    assert!(project.simulate().contains("sum 338350"));
    assert_fails_with(&project.shell("mi-cc --for cc sum.c"), "cc is not avr-gcc");
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and Arduino"]
fn arduino_builds_with_us_until_we_are_removed() {
    let project = Project::new(&[(
        "blink.ino",
        "void setup() { Serial.begin(9600); }\nvoid loop() { Serial.println(\"hi\"); }\n",
    )]);
    let script = r#"export ARDUINO_DIRECTORIES_DATA=$PWD/data; platform=data/packages/mine/hardware/avr/1.0
        mkdir -p data/packages/mine/hardware/avr hardware/mine build; cp -rL /usr/share/arduino/hardware/arduino/avr $platform
        ln -s $PWD/$platform hardware/mine/avr; echo compiler.cpp.extra_flags=-DDECIMAL_DIG=9 | tee mine > $platform/platform.local.txt
        mkdir blink; mv blink.ino blink; mi-cc --arduino
        PATH=$REAL_PATH arduino-builder -compile -hardware hardware -hardware /usr/share/arduino-builder -tools /usr/bin \
          -fqbn mine:avr:uno -build-path "$PWD/build" blink/blink.ino
        avr-strings -a build/blink.ino.elf | grep -q clang
        mi-cc --remove-arduino $platform; cmp mine $platform/platform.local.txt"#;
    project.shell(script).success();
    assert_fails_with(&project.shell("mi-cc --arduino ."), "platform.txt");
}

/// SCons is not installed, so a stand-in for its environment shows what the script does to a command.
#[test]
#[ignore = "needs LLVM 22 and Python"]
fn the_script_for_platformio_puts_the_launcher_before_the_compiler() {
    let scons = "class Base(dict):\n    Replace = dict.update\nenv = Base(SPAWN=lambda *all: print(*all[3]))\ndef DefaultEnvironment(): return env\n";
    let project = Project::new(&[("fake.py", scons)]);
    let script = r#"python3 -Bc 'import fake, runpy, sys
sys.modules.update(dict.fromkeys(["SCons", "SCons.Script", "SCons.Environment"], fake))
kept = runpy.run_path(sys.argv[1])
for tool in "avr-g++", "avr-size": fake.env["SPAWN"]("sh", str, tool, [tool, "a"], {})' $MI_TOOLCHAIN/platformio.py"#;
    assert!(project.shell(script).success().ends_with("/bin/mi-cc --for avr-g++ a\navr-size a\n"));
}
