//! Wires the toolchain into an Arduino platform, for the IDE and `arduino-cli`, and takes it out again.
//!
//! A block at the end of `platform.local.txt` repeats each recipe that runs the compiler, with `mi-cc --for` before it.
//! So the platform's own avr-gcc stays the real one, and every other setting stays the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::tools::replace;

const BEGIN: &str = "\n# Begin of mi-cc's recipes. `mi-cc --remove-arduino` takes them out.\n";
const END: &str = "# End of mi-cc's recipes.\n";
/// How a recipe names the compiler.
const COMMANDS: [&str; 4] =
    ["{compiler.c.cmd}", "{compiler.cpp.cmd}", "{compiler.c.elf.cmd}", "{compiler.S.cmd}"];

/// The platforms for AVR that the Boards Manager has installed.
pub fn installed() -> Result<Vec<PathBuf>> {
    let data = env::var_os("ARDUINO_DIRECTORIES_DATA")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".arduino15")));
    let data = data.context("there is no home folder; name the platform's folder")?;
    let inside =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let architectures = inside(data.join("packages"))
        .flat_map(|package| ["avr", "megaavr"].map(|name| package.join("hardware").join(name)));
    let mut platforms: Vec<PathBuf> =
        architectures.flat_map(inside).filter(|folder| folder.join("platform.txt").exists()).collect();
    platforms.sort();
    ensure!(
        !platforms.is_empty(),
        "{} has no platform for AVR; name the folder of its platform.txt",
        data.display()
    );
    Ok(platforms)
}

/// Makes `platform` compile through `launcher`, or with none, as it did before.
pub fn wire(platform: &Path, launcher: Option<&Path>) -> Result<()> {
    let (shipped, local) = (platform.join("platform.txt"), platform.join("platform.local.txt"));
    let read =
        |path: &Path| fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let shipped = read(&shipped)?;
    let users = if local.exists() { read(&local)? } else { String::new() };
    let mut text = without_block(&users)
        .with_context(|| format!("{} has lost the line `{}`", local.display(), END.trim()))?;
    if let Some(launcher) = launcher {
        let block = recipes(&shipped, &text, &launcher.display().to_string());
        ensure!(!block.is_empty(), "{} has no recipe that runs avr-gcc", platform.display());
        text = text + BEGIN + &block + END;
    }
    // Even an empty file stays, since its time tells Arduino that its cached objects are another compiler's.
    replace(&local.canonicalize().unwrap_or(local), |path| fs::write(path, &text))
}

fn without_block(text: &str) -> Option<String> {
    let Some(start) = text.find(BEGIN.trim()) else { return Some(text.to_owned()) };
    let (before, after) = (&text[..start], text[start..].split_once(END.trim())?.1);
    let before = before.strip_suffix("\r\n").or(before.strip_suffix('\n')).unwrap_or(before);
    let after = after.strip_prefix("\r\n").or(after.strip_prefix('\n')).unwrap_or(after);
    let separator = if after.is_empty() || before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
    Some([before, separator, after].concat())
}

fn recipes(shipped: &str, users: &str, launcher: &str) -> String {
    let lines = [shipped, users].into_iter().flat_map(|text| text.trim_start_matches('\u{feff}').lines());
    let settings: BTreeMap<&str, &str> = lines
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim()))
        .collect();
    let runs_compiler = |recipe: &str| {
        let program = recipe.split_whitespace().next().unwrap_or_default().trim_matches('"');
        COMMANDS.iter().any(|command| program.ends_with(command))
    };
    let is_for_avr = settings.values().any(|value| value.contains("avr-gcc"));
    let chosen = settings
        .iter()
        .filter(|(key, recipe)| is_for_avr && key.starts_with("recipe.") && runs_compiler(recipe));
    chosen.map(|(key, recipe)| format!("{key}=\"{launcher}\" --for {recipe}\n")).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const SHIPPED: &str = "compiler.c.cmd=avr-gcc\nrecipe.c.o.pattern=\"{compiler.path}{compiler.c.cmd}\" -c\n\
        recipe.ar.pattern=\"{compiler.path}{compiler.ar.cmd}\" rcs\n";

    #[rstest]
    #[case("", "-c")]
    #[case("compiler.path=/mine/", "-c")]
    #[case(
        "\u{feff}# mine\r\n\r\n  recipe.c.o.pattern = \"{compiler.path}{compiler.c.cmd}\" -c -g\r\n",
        "-c -g"
    )]
    fn keeps_the_users_settings(#[case] users: &str, #[case] options: &str) {
        let folder = tempfile::tempdir().unwrap();
        let local = folder.path().join("platform.local.txt");
        fs::write(folder.path().join("platform.txt"), SHIPPED).unwrap();
        fs::write(&local, users).unwrap();
        for launcher in ["/old/mi-cc", "/new place/mi-cc"] {
            wire(folder.path(), Some(launcher.as_ref())).unwrap();
        }
        let recipe = format!(
            "recipe.c.o.pattern=\"/new place/mi-cc\" --for \"{{compiler.path}}{{compiler.c.cmd}}\" {options}\n"
        );
        assert_eq!(fs::read_to_string(&local).unwrap(), [users, BEGIN, &recipe, END].concat());
        wire(folder.path(), None).unwrap();
        assert_eq!(fs::read_to_string(&local).unwrap(), users);
    }

    #[test]
    fn keeps_what_was_added_after_the_block() {
        assert_eq!(without_block(&["a=1", BEGIN, "ours=2\n", END, "b=3\n"].concat()).unwrap(), "a=1\nb=3\n");
        assert_eq!(without_block(&["a=1", BEGIN, "b=3\n"].concat()), None);
    }
}
