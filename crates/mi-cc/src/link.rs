//! The link, which is the real avr-gcc's.
//!
//! Its linker shows us each object that it loads, and we claim those with bitcode. Once it has resolved their symbols,
//! one object of the [`whole`](crate::whole) program takes their place. So archives, groups and weak symbols mean what
//! they always do.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use mi_clang::relay::{Relay, Request};
use object::{Object, ObjectSection};

use crate::command::{Invocation, MEMORY_REPORT};
use crate::device::Device;
use crate::eeprom::RealLink;
use crate::gcc::Gcc;
use crate::generate::{Generator, Refused};
use crate::install;
use crate::survey::Survey;
use crate::tools::{self, Failed, Scratch};
use crate::whole::{Assumptions, Compiled, WholeProgram};

/// One run of the linker.
struct Attempt {
    is_done: bool,
    survey: Survey,
    /// Its standard output.
    printed: Vec<u8>,
    /// Its warnings and errors, and the compiler's.
    messages: String,
    compiled: Option<Compiled>,
}

/// Links `inputs`, which are the files and the options for the link in their order.
///
/// `objects` are the temporary ones among them, each with its source.
pub fn run(gcc: &Gcc, invocation: &Invocation, inputs: &[String], objects: &[(Scratch, &str)]) -> Result<()> {
    let output = invocation.output.as_deref().unwrap_or("a.out");
    let words = invocation.linker_words()?;
    let is_partial = words.iter().any(|word| ["-r", "--relocatable", "-Ur", "-i"].contains(&&**word));
    let linker = || {
        let mut linker = gcc.command();
        // A call that is still followed by a return is one that must not become a jump.
        linker.args(&invocation.machine).arg("-Wl,--no-call-ret-replacement");
        linker.args(inputs.iter().filter(|word| *word != MEMORY_REPORT)).args(["-o", output]);
        linker.args(invocation.has("-v").then_some("-v"));
        linker
    };
    let is_verbose = invocation.has("-v");
    let whole = || -> Result<Attempt> {
        let device = Device::ask(gcc, invocation)?;
        let mut assumed = Assumptions { is_partial, is_at_zero: !is_partial, is_ram_full: false };
        loop {
            let program =
                || Some(WholeProgram::new(RealLink { gcc, invocation, inputs }, &device, &words, assumed));
            let mut attempt = link(linker(), program(), None, output, is_verbose)?;
            if !attempt.survey.has_bitcode {
                return if attempt.survey.has_gcc_bytecode {
                    link(linker(), None, None, output, is_verbose)
                } else {
                    Ok(attempt)
                };
            } else if attempt.is_done && assumed.is_at_zero && !starts_at_zero(output) {
                assumed.is_at_zero = false;
            } else if !attempt.is_done && !assumed.is_ram_full && attempt.messages.contains("data'") {
                assumed.is_ram_full = true;
            } else if let Some(mut compiled) = attempt.compiled.take().filter(|_| attempt.is_done)
                && compiled.refit_start_up(output, Generator::new(invocation, &device))?
            {
                return link(linker(), program(), Some(compiled), output, is_verbose);
            } else {
                return Ok(attempt);
            }
        }
    };
    // A link without `-flto` rarely has bitcode, and is quicker without us. A slim object makes it fail.
    let would_fail =
        !is_partial && !words.iter().any(|word| word.contains("unresolved") || word.contains("noinhibit"));
    let plain = (would_fail && !invocation.wants_bitcode())
        .then(|| link(linker(), None, None, output, is_verbose))
        .transpose()?;
    let mut last = plain.filter(|plain| plain.is_done).map_or_else(whole, Ok)?;
    for (object, source) in objects {
        last.messages = last.messages.replace(&format!("{}:", object.path()), &format!("{source}:"));
    }
    tools::deliver("-", &last.printed)?;
    eprint!("{}", last.messages);
    if !last.is_done {
        ensure!(
            !last.survey.has_gcc_bytecode,
            "some objects are from the real avr-gcc with `-flto`; compile them anew"
        );
        return Err(Failed.into());
    }
    let wants_report = words.iter().any(|word| word == MEMORY_REPORT);
    if (wants_report || last.survey.has_bitcode) && !is_partial {
        avr_image::stack::report(output.as_ref(), wants_report)?;
    }
    Ok(())
}

/// Whether the code is known to start at address 0. A boot loader's does not, however the linker was told.
fn starts_at_zero(image: &str) -> bool {
    let address =
        |bytes: Vec<u8>| Some(object::File::parse(&*bytes).ok()?.section_by_name(".text")?.address());
    fs::read(image).ok().and_then(address) == Some(0)
}

/// Runs the linker, with the relay if there is a `program` to take its bitcode. That may be `compiled` already.
fn link(
    mut linker: Command,
    program: Option<WholeProgram<'_>>,
    mut compiled: Option<Compiled>,
    output: &str,
    is_verbose: bool,
) -> Result<Attempt> {
    let (out, err) = (Scratch::new()?, Scratch::new()?);
    linker.stdout(out.0.try_clone()?).stderr(err.0.try_clone()?);
    let Some(mut program) = program else {
        let is_done = tools::succeeds(&mut linker, is_verbose)?;
        return Ok(Attempt {
            is_done,
            survey: Survey::default(),
            printed: out.read()?,
            messages: err.text()?,
            compiled,
        });
    };
    let (relay, socket) = Relay::new()?;
    linker.args([
        "-fno-lto",
        "-fno-use-linker-plugin",
        "-Xlinker",
        "-plugin",
        "-Xlinker",
        &tools::installed(install::RELAY)?,
    ]);
    tools::show(&linker, is_verbose);
    let child = linker.stdin(socket).spawn();
    // The relay sees the linker's end only once the command has let go of the socket.
    linker.stdin(Stdio::null());
    let served = serve(relay, &mut program, &mut compiled, output);
    let is_done = tools::has_succeeded(&linker, child.and_then(|mut child| child.wait()))?;
    served.map_err(|error| match error.downcast::<Refused>() {
        Ok(refused) => {
            eprint!("{refused}");
            Failed.into()
        }
        Err(error) => error,
    })?;
    let mut messages = err.text()?;
    if let Some(Compiled { object, warnings, .. }) = &compiled {
        messages = warnings.clone() + &messages.replace(&object.path(), "the whole program");
    }
    Ok(Attempt { is_done, survey: program.survey, printed: out.read()?, messages, compiled })
}

/// Answers the linker until it ends.
fn serve(
    mut relay: Relay,
    program: &mut WholeProgram<'_>,
    compiled: &mut Option<Compiled>,
    output: &str,
) -> Result<()> {
    while let Some(request) = relay.request()? {
        match request {
            Request::File { path, offset, size } => {
                let mut bytes = vec![0; size];
                let read = File::open(&path).and_then(|file| file.read_exact_at(&mut bytes, offset));
                read.with_context(|| format!("cannot read {}", path.display()))?;
                relay.claim(program.load(&path, &bytes)?)?;
            }
            Request::Resolved(resolutions) => {
                let compiled = match compiled {
                    Some(compiled) => compiled,
                    None => compiled.insert(program.compile(&resolutions, output)?),
                };
                relay.supply(&compiled.objects())?;
            }
        }
    }
    Ok(())
}
