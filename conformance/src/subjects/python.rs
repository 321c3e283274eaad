//! Python libraries as subjects, through adapters that are embedded in the binary.

use super::command::External;
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const SHARED: &str = include_str!("../../adapters/adapter.py");
pub(crate) const NUMPY: &str = include_str!("../../adapters/numpy_subject.py");
pub(crate) const TORCH: &str = include_str!("../../adapters/torch_subject.py");
pub(crate) const PADDLE: &str = include_str!("../../adapters/paddle_subject.py");

/// Makes the first argument the module `adapter`, and runs the second. Nothing is written to disk.
const LOADER: &str = "import sys, types
sys.path.remove('') if '' in sys.path else None
sys.modules['adapter'] = adapter = types.ModuleType('adapter')
exec(compile(sys.argv.pop(1), 'adapter.py', 'exec'), vars(adapter))
exec(compile(sys.argv.pop(1), 'subject.py', 'exec'))";

pub(crate) fn start(
    python: &Path,
    source: &str,
    arguments: &[&str],
    timeout: Duration,
) -> Result<External> {
    let mut command = Command::new(python);
    command.args(["-c", LOADER, SHARED, source]).args(arguments);
    let context = || {
        format!(
            "cannot start the adapter with {}; choose another with --python",
            python.display()
        )
    };
    External::start(command, timeout).with_context(context)
}
