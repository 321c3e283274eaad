//! A subject in another process, which is started again whenever it fails to answer.

use super::process::Process;
use crate::base::capabilities::Capabilities;
use crate::base::failure::FailureKind;
use crate::case::Case;
use crate::format::protocol::{self, Handshake, Reply, request};
use crate::program::{Outcome, Program};
use crate::subject::{Refusal, Subject};
use crate::test::Test;
use anyhow::{Context, Result};
use setitem_reference::Dense;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A case gets its timeout once more for each so many bytes of memory.
const BYTES_PER_TIMEOUT: usize = 128 << 20;
/// A subject's first call may import and compile. It gets so many times the timeout, and at least so long.
const FIRST_CALL: (u32, Duration) = (12, Duration::from_secs(30));

/// A program that speaks the protocol of `docs/protocol.md` on its standard input and output.
pub(crate) struct External {
    command: Command,
    timeout: Duration,
    handshake: Handshake,
    process: Option<Process>,
    requests: u64,
    /// Whether the process has carried out a call. Until then it may still import and compile.
    is_warm: bool,
    /// The longest that a call has taken before that.
    slowest_cold_call: Duration,
    /// Whether any process has become warm or has hung, so that `slowest_cold_call` is all that there is to go by.
    has_settled: bool,
}

impl External {
    pub fn start(mut command: Command, timeout: Duration) -> Result<External> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (process, handshake) = Process::start(&mut command, timeout)?;
        Ok(External {
            command,
            timeout,
            handshake,
            process: Some(process),
            requests: 0,
            is_warm: false,
            slowest_cold_call: Duration::ZERO,
            has_settled: false,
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
        request: impl FnOnce(u64, &Test) -> String,
        read: impl FnOnce(&str, u64) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => {
                self.is_warm = false;
                let started = Process::start(&mut self.command, self.timeout);
                started
                    .map_err(|error| Refusal::Crash(format!("it does not start again: {error:#}")))?
                    .0
            }
        };
        self.requests += 1;
        let request = request(self.requests, test);
        let (began, limit) = (Instant::now(), protocol::reply_limit(test));
        let allowed = match (self.is_warm, self.has_settled) {
            (true, _) => timeout,
            (false, true) => timeout + 2 * self.slowest_cold_call,
            (false, false) => (timeout * FIRST_CALL.0).max(FIRST_CALL.1),
        };
        let line = process.exchange(request, limit, allowed);
        self.has_settled |= matches!(line, Err(Refusal::Timeout(_)));
        let outcome = read(&line?, self.requests);
        if !self.is_warm {
            self.slowest_cold_call = self.slowest_cold_call.max(began.elapsed());
            self.is_warm = outcome.is_ok();
            self.has_settled |= self.is_warm;
        }
        // After garbage there is no telling which request the next line answers.
        if !matches!(outcome, Err(Refusal::Garbage(_))) {
            self.process = Some(process);
        }
        outcome
    }
}

impl Subject for External {
    fn capabilities(&self) -> Capabilities {
        self.handshake.capabilities.clone()
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        let timeout = self
            .timeout
            .saturating_mul(1 + (memory.len() / BYTES_PER_TIMEOUT) as u32);
        self.ask(&case.clone().into(), timeout, request, |line, id| {
            Reply::read_case(line, id, memory)
        })
    }

    fn run_program(&mut self, program: &Program) -> Result<Vec<Outcome>, Refusal> {
        self.ask(
            &program.clone().into(),
            self.timeout,
            request,
            Reply::read_program,
        )
    }

    fn reproducer(&mut self, case: &Case, kind: FailureKind) -> Option<String> {
        if !self.handshake.writes_reproducers {
            return None;
        }
        let request = |id, test: &Test| protocol::reproducer_request(id, test, kind);
        self.ask(
            &case.clone().into(),
            self.timeout,
            request,
            Reply::read_reproducer,
        )
        .ok()?
    }
}

impl Drop for External {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            process.finish();
        }
    }
}
