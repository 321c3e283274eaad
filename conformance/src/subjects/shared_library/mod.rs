//! A shared library that exports functions of `setitem.h`. It is loaded by `serve`, in a process that may crash.

mod abi;
mod arguments;
mod calls;

use super::command::External;
use crate::base::capabilities::{Capabilities, Feature};
use crate::case::Case;
use crate::format::protocol;
use crate::subject::{Refusal, Subject};
use anyhow::{Context, Result, bail};
use libloading::Library;
use setitem_reference::Dense;
use std::ffi::CStr;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// Each function, and the features that together need it.
const FUNCTIONS: [(&str, &[Feature]); 6] = [
    ("setitem_assign", &[]),
    ("setitem_set_value", &[Feature::Attributes]),
    ("setitem_gather", &[Feature::Take]),
    ("setitem_selected_shape", &[Feature::Take]),
    ("setitem_assign_grad", &[Feature::Gradients, Feature::Index]),
    (
        "setitem_set_value_grad",
        &[Feature::Gradients, Feature::Attributes],
    ),
];

const NOT_IN_THE_HEADER: [Feature; 6] = {
    use Feature::*;
    [Text, Scalars, Fill, OutOfPlace, Programs, DevicePrograms]
};

/// Starts this command again, to serve the library.
pub(crate) fn start(path: &Path, timeout: Duration) -> Result<External> {
    let started = || {
        let mut command = Command::new(std::env::current_exe()?);
        // The loader would look for a bare name among the system's libraries.
        command
            .args(["serve", "--subject-library"])
            .arg(path.canonicalize()?);
        External::start(command, timeout)
    };
    started().with_context(|| format!("cannot load {}", path.display()))
}

/// Loads the library into this process, and speaks the protocol for it.
pub(crate) fn serve(path: &Path) -> Result<()> {
    let replies = take_standard_output()?;
    protocol::serve(&mut SharedLibrary::load(path)?, io::stdin().lock(), replies)
}

/// Gives it for replies alone. What the library prints goes to standard error.
#[cfg(unix)]
fn take_standard_output() -> Result<impl Write> {
    let replies = std::fs::File::from(rustix::io::dup(io::stdout())?);
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(io::BufWriter::new(replies))
}

#[cfg(not(unix))]
fn take_standard_output() -> Result<impl Write> {
    Ok(io::stdout())
}

/// The fields of the handshake, in TOML, whose strings need no escapes in C.
fn read_declaration(text: &str) -> Result<Capabilities> {
    let mut fields: toml::Table = toml::from_str(text)?;
    fields.insert("protocol".into(), protocol::VERSION.into());
    Ok(protocol::read_handshake(&serde_json::to_string(&fields)?)?.capabilities)
}

struct SharedLibrary {
    /// It is never unloaded, since it may have started threads.
    library: ManuallyDrop<Library>,
    capabilities: Capabilities,
}

impl SharedLibrary {
    fn load(path: &Path) -> Result<SharedLibrary> {
        let mut loaded = SharedLibrary {
            // SAFETY: running the library is what the user has asked for, and this process is there to take the damage.
            library: ManuallyDrop::new(unsafe { Library::new(path.canonicalize()?.as_os_str())? }),
            capabilities: Capabilities::new("", &[]),
        };
        let declared = loaded.text("setitem_capabilities")?;
        loaded.capabilities =
            read_declaration(&declared).context("in what setitem_capabilities gives")?;
        let has = |&feature: &Feature| loaded.capabilities.has(feature);
        if let Some(feature) = NOT_IN_THE_HEADER.into_iter().find(has) {
            bail!(
                "no function of setitem.h has the feature {:?}",
                feature.name()
            );
        }
        for (name, _) in FUNCTIONS
            .iter()
            .filter(|(_, features)| features.iter().all(has))
        {
            // SAFETY: it is only looked for, and not called.
            unsafe { loaded.function::<*const ()>(name)? };
        }
        Ok(loaded)
    }

    /// # Safety
    /// `F` is the type of the function, as a pointer.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Refusal> {
        // SAFETY: it has that type, and the library stays loaded.
        let found = unsafe { self.library.get::<F>(name) };
        found
            .map(|function| *function)
            .map_err(|_| Refusal::error(format!("it does not export {name}")))
    }

    fn text(&self, function: &str) -> Result<String, Refusal> {
        // SAFETY: the header's functions that give text take no argument, and give null or a string that outlasts the call.
        unsafe {
            match self.function::<abi::Text>(function)?() {
                text if text.is_null() => Err(Refusal::error(format!("{function} gives NULL"))),
                text => Ok(CStr::from_ptr(text).to_string_lossy().into()),
            }
        }
    }
}

impl Subject for SharedLibrary {
    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        self.call(case, memory)
    }
}
