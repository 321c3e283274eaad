//! The command, as a user runs it.

mod files;
#[cfg(unix)]
mod known;
#[cfg(target_os = "linux")]
mod limits;
mod outputs;
#[cfg(unix)]
mod protocol;
#[cfg(unix)]
mod reports;
#[cfg(target_os = "linux")]
mod shared_library;
mod stored;

use serde_json::Value as Json;
use std::process::{Command, Output};

const BINARY: &str = env!("CARGO_BIN_EXE_setitem-conformance");

/// `x[::-2] = [1000, 1001]`
const GOOD: &str = r#"{"id":"good","dtype":"int32","shape":[4],"index":"::-2","value_shape":[2],"expect":[0,1001,2,1000]}"#;

/// A folder to run the command in.
struct Folder(tempfile::TempDir);

struct Ran {
    status: i32,
    /// Standard output, then standard error.
    text: String,
}

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Folder {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn report(&self, name: &str) -> Json {
        self.read(name).parse::<Json>().unwrap()["reports"][0].take()
    }

    /// The words of `line` are the arguments, a `+` standing for a space inside one. The file `input` is standard input.
    fn run(&self, line: &str) -> Ran {
        let mut command = Command::new(BINARY);
        command
            .args(line.split(' ').map(|word| word.replace('+', " ")))
            .current_dir(self.0.path())
            .env("SUITE", BINARY);
        if let Ok(input) = std::fs::File::open(self.0.path().join("input")) {
            command.stdin(input);
        }
        command.output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        Ran {
            status: output.status.code().unwrap(),
            text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    fn expect(self, status: i32, words: &[&str]) -> String {
        let as_expected =
            self.status == status && words.iter().all(|word| self.text.contains(word));
        assert!(
            as_expected,
            "wanted status {status} and {words:?}, got {}:\n{}",
            self.status, self.text
        );
        self.text
    }
}
