//! Output, of which a file is written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempPath;

use crate::failure::Failure;

const NULL_DEVICE: &str = "/dev/null";

/// A file or standard output, open for writing. If it is dropped unfinished, a file stays as it was.
pub struct Output {
    path: Option<PathBuf>,
    writer: BufWriter<Box<dyn Write>>,
    /// The new file that takes the text, and the name that it gets once it is whole.
    draft: Option<(TempPath, PathBuf)>,
}

/// Writes `text` to a file, or to standard output.
pub fn write(path: Option<&Path>, text: &[u8]) -> Result<(), Failure> {
    let mut output = Output::create(path)?;
    output.write(|out| out.write_all(text))?;
    output.finish()
}

impl Output {
    /// Without a path, or with `-`, it is standard output.
    pub fn create(path: Option<&Path>) -> Result<Self, Failure> {
        let path = path.filter(|&path| path != Path::new("-"));
        let open = || -> io::Result<(Box<dyn Write>, _)> {
            Ok(match path {
                None => (Box::new(io::stdout()), None),
                // A device or a pipe must not be replaced.
                Some(path) if path.exists() && !path.is_file() => (Box::new(File::create(path)?), None),
                Some(path) => {
                    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
                    let (file, draft) = draft_beside(&path)?;
                    (Box::new(file), Some((draft, path)))
                }
            })
        };
        let (writer, draft) = open().map_err(|error| unwritable(path, &error))?;
        Ok(Self { path: path.map(Path::to_owned), writer: BufWriter::with_capacity(1 << 14, writer), draft })
    }

    /// Whether nobody sees what is written before [`Output::finish`].
    pub fn is_private(&self) -> bool {
        self.draft.is_some() || self.path.as_deref() == Some(Path::new(NULL_DEVICE))
    }

    /// Lets `fill` write. A reader that stops listening is no error.
    pub fn write(&mut self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        match fill(&mut self.writer) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(unwritable(self.path.as_deref(), &error))
            }
            _ => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        self.write(|out| out.flush())?;
        let Some((draft, path)) = self.draft else { return Ok(()) };
        let mut drafts = drafts();
        drafts.retain(|other| *other != *draft);
        draft.persist(path).map_err(|error| unwritable(self.path.as_deref(), &error.error))
    }
}

fn unwritable(path: Option<&Path>, error: &io::Error) -> Failure {
    Failure::new(format!("cannot write {}: {error}", path.unwrap_or(Path::new("the output")).display()))
}

/// A new file that can take the place of `path`.
fn draft_beside(path: &Path) -> io::Result<(File, TempPath)> {
    let permissions = path.metadata().ok().map(|old| old.permissions());
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    let (folder, mut drafts) = (path.parent().unwrap_or(Path::new(".")), drafts());
    let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    drafts.push(draft.path().to_owned());
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    Ok(draft.into_parts())
}

/// The files to remove before Ctrl-C or `kill` ends the process.
fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        // Without the handlers the output is still right, so a failure is not worth stopping for.
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
        std::thread::spawn(move || {
            for signal in signals.forever() {
                let drafts = drafts();
                for draft in drafts.iter() {
                    _ = fs::remove_file(draft);
                }
                _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;
    use std::time::Duration;

    use super::*;

    /// The signal ends the process, so the test runs a second copy of itself.
    #[test]
    fn an_interrupted_write_leaves_nothing() {
        if let Some(path) = std::env::var_os("INTERRUPTED_OUTPUT") {
            let Ok(_unfinished) = Output::create(Some(Path::new(&path))) else { return };
            signal_hook::low_level::raise(SIGINT).unwrap();
            return std::thread::sleep(Duration::from_secs(60));
        }
        let folder = tempfile::tempdir().unwrap();
        let mut copy = Command::new(std::env::current_exe().unwrap());
        copy.arg("an_interrupted_write").env("INTERRUPTED_OUTPUT", folder.path().join("out.mir"));
        assert_eq!(copy.output().unwrap().status.signal(), Some(SIGINT));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
