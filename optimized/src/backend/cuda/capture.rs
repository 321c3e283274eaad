//! Drops that must wait for the device. While a graph is being captured a wait would spoil it, so they are put off.

use super::stream::Stream;

impl Stream {
    /// Drops `owner` once the stream's work is done: now, or after the next `synchronize` if there can be no wait.
    pub(crate) fn drop_after_work(&self, owner: impl Send + 'static) {
        if self.wait().is_err() {
            self.after_synchronize(move || drop(owner));
        }
    }

    /// Runs `action` when no stream that we know of in this context is being captured: now, or after a `synchronize`.
    pub(crate) fn outside_captures(&self, action: impl FnOnce() + Send + 'static) {
        if !self.context().any_capturing() {
            return action();
        }
        let stream = self.clone();
        self.after_synchronize(move || stream.outside_captures(action));
    }
}
