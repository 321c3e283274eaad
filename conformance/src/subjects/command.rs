//! A subject in another process, which is started again whenever it fails to answer.

use crate::format::protocol::{self, Reply};
use crate::format::read_line;
use crate::program::{Outcome, Program};
use crate::{Capabilities, Case, Refusal, Subject, Test};
use anyhow::{Context, Result, anyhow};
use setitem_reference::Dense;
use std::io::{BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// Importing a framework can take this long.
const START_TIME: Duration = Duration::from_secs(120);
/// A case gets its timeout once more for each so many bytes of memory.
const BYTES_PER_TIMEOUT: usize = 128 << 20;
/// How much of standard error is kept, to explain a crash.
const KEPT_BYTES: usize = 600;

/// A program that speaks the protocol of `docs/protocol.md` on its standard input and output.
pub(crate) struct External {
    command: Command,
    timeout: Duration,
    capabilities: Capabilities,
    process: Option<Process>,
    requests: u64,
}

impl External {
    pub fn start(mut command: Command, timeout: Duration) -> Result<External> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (process, capabilities) = Process::start(&mut command, timeout)?;
        Ok(External {
            command,
            timeout,
            capabilities,
            process: Some(process),
            requests: 0,
        })
    }

    pub fn shell(line: &str, timeout: Duration) -> Result<External> {
        let (shell, flag) = if cfg!(windows) {
            ("cmd", "/C")
        } else {
            ("sh", "-c")
        };
        let mut command = Command::new(shell);
        command.args([flag, line]);
        External::start(command, timeout).with_context(|| format!("cannot start {line:?}"))
    }

    fn ask<T>(
        &mut self,
        test: &Test,
        timeout: Duration,
        read: impl FnOnce(&str, u64) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => {
                let started = Process::start(&mut self.command, self.timeout);
                started
                    .map_err(|error| Refusal::Crash(format!("it does not start again: {error:#}")))?
                    .0
            }
        };
        self.requests += 1;
        let line = process.exchange(protocol::request(self.requests, test), timeout)?;
        let outcome = read(&line, self.requests);
        // After garbage there is no telling which request the next line answers.
        if !matches!(outcome, Err(Refusal::Garbage(_))) {
            self.process = Some(process);
        }
        outcome
    }
}

impl Subject for External {
    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        let timeout = self
            .timeout
            .saturating_mul(1 + (memory.len() / BYTES_PER_TIMEOUT) as u32);
        self.ask(&case.clone().into(), timeout, |line, id| {
            Reply::read_case(line, id, memory)
        })
    }

    fn run_program(&mut self, program: &Program) -> Result<Vec<Outcome>, Refusal> {
        self.ask(&program.clone().into(), self.timeout, Reply::read_program)
    }
}

impl Drop for External {
    /// Closes its input, and gives it a moment to finish in its own way.
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            process.requests = mpsc::channel().0;
            process.wait_briefly();
        }
    }
}

struct Process {
    child: Child,
    requests: Sender<String>,
    replies: Receiver<Result<Option<String>>>,
    stderr: Arc<Mutex<Vec<u8>>>,
    #[cfg(unix)]
    _group: Group,
}

impl Process {
    fn start(command: &mut Command, timeout: Duration) -> Result<(Process, Capabilities)> {
        #[cfg(unix)]
        let group = Group::around(command)?;
        let mut child = command.spawn()?;
        let pipes = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .zip(child.stderr.take());
        let ((mut input, output), mut errors) = pipes.context("the process has no pipes")?;
        let ((requests, to_write), (answered, replies)) =
            (mpsc::channel::<String>(), mpsc::channel());
        // Writing can block as well as reading, so both happen where they can be given up on.
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            for request in to_write {
                // If it has closed its input, what it printed or how it ended says more.
                let _ = input.write_all((request + "\n").as_bytes());
                let mut reply = read_line(&mut output);
                // A line after the reply would otherwise be blamed on the next case.
                if let (Ok(Some(line)), [_, ..]) = (&mut reply, output.buffer()) {
                    *line += &format!("\n{}", String::from_utf8_lossy(output.buffer()));
                }
                let _ = answered.send(reply);
            }
        });
        let stderr = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&stderr);
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(len @ 1..) = errors.read(&mut chunk) {
                let Ok(mut kept) = kept.lock() else { return };
                kept.extend(&chunk[..len]);
                let surplus = kept.len().saturating_sub(KEPT_BYTES);
                kept.drain(..surplus);
            }
        });

        let mut process = Process {
            child,
            requests,
            replies,
            stderr,
            #[cfg(unix)]
            _group: group,
        };
        let line = process
            .exchange(protocol::greeting(timeout), timeout.max(START_TIME))
            .map_err(|refusal| match refusal {
                Refusal::Crash(why) | Refusal::Timeout(why) | Refusal::Garbage(why) => {
                    anyhow!("no handshake: {why}")
                }
                other => anyhow!("no handshake: {other:?}"),
            })?;
        let start: String = line.chars().take(120).collect();
        let capabilities =
            protocol::read_handshake(&line).with_context(|| format!("bad handshake {start:?}"))?;
        Ok((process, capabilities))
    }

    fn exchange(&mut self, request: String, timeout: Duration) -> Result<String, Refusal> {
        let _ = self.requests.send(request);
        match self.replies.recv_timeout(timeout) {
            Ok(Ok(Some(line))) => Ok(line),
            Ok(Err(error)) => Err(Refusal::Garbage(error.to_string())),
            Err(RecvTimeoutError::Timeout) => {
                Err(Refusal::Timeout(format!("no reply in {timeout:?}")))
            }
            Ok(Ok(None)) | Err(RecvTimeoutError::Disconnected) => {
                let ending = self.wait_briefly().unwrap_or("it closed its output".into());
                let said = self.stderr.lock().map_or(Vec::new(), |kept| kept.clone());
                Err(Refusal::Crash(
                    format!("{ending}\n{}", String::from_utf8_lossy(&said))
                        .trim()
                        .into(),
                ))
            }
        }
    }

    /// How the process ended, if it does within a second and its last words have been read.
    fn wait_briefly(&mut self) -> Option<String> {
        let deadline = Instant::now() + Duration::from_secs(1);
        loop {
            let status = self.child.try_wait().ok().flatten();
            if (status.is_some() && Arc::strong_count(&self.stderr) == 1)
                || Instant::now() > deadline
            {
                return status.map(|status| format!("it ended with {status}"));
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A process group that ends with this value, or with this program even if it is killed. So neither a hung subject nor
/// what its shell has started is left behind.
#[cfg(unix)]
struct Group(Child);

#[cfg(unix)]
impl Group {
    /// Makes `command` start in a new group.
    fn around(command: &mut Command) -> Result<Group> {
        use std::os::unix::process::CommandExt;
        // The leader waits for its input to close.
        let leader = Command::new("/bin/sh")
            .args(["-c", "read -r _; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh")?;
        command.process_group(leader.id() as i32);
        Ok(Group(leader))
    }
}

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        // Waiting closes the leader's input.
        let _ = self.0.wait();
    }
}
