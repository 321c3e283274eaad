//! Any text as a line of a case file, a message of the protocol, or a report.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    setitem_conformance::fuzzing::read_everything(&String::from_utf8_lossy(bytes));
});
