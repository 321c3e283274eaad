//! Rust computes in IEEE's default mode, which a C or Python program may have left: `-ffast-math` flushes subnormals to
//! zero, and `fesetround` and `feenableexcept` change the rest. Threads that a call starts inherit the mode that it runs in.

/// The bits that control arithmetic, and their defaults. The low six of x86's MXCSR only record exceptions.
const CONTROLS: usize = if cfg!(target_arch = "x86_64") {
    !0x3f
} else {
    !0
};
const DEFAULT: usize = if cfg!(target_arch = "x86_64") {
    0x1f80
} else {
    0
};

/// The thread is in the default mode until this is dropped, and then gets its own back.
#[derive(Debug)]
pub struct DefaultFloatMode(usize);

impl DefaultFloatMode {
    /// `None` if it is in that mode already.
    #[inline(always)]
    #[must_use]
    pub fn enter() -> Option<Self> {
        let own = get();
        (own & CONTROLS != DEFAULT).then(|| {
            // SAFETY: it is the mode that Rust assumes.
            unsafe { set(DEFAULT) };
            Self(own)
        })
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        // SAFETY: `get` gave this mode, and the call has done its arithmetic.
        unsafe { set(self.0) };
    }
}

/// On other processors than x86-64 and AArch64, the mode is taken to be the default.
#[inline(always)]
#[allow(unused_mut, unused_assignments)]
fn get() -> usize {
    let mut mode = DEFAULT;
    #[cfg(target_arch = "x86_64")]
    {
        let mut mxcsr = 0u32;
        // SAFETY: it stores four bytes to `mxcsr`.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", in(reg) &mut mxcsr, options(nostack, preserves_flags))
        };
        mode = mxcsr as usize;
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: any thread may read its FPCR.
    unsafe {
        std::arch::asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags))
    };
    mode
}

/// # Safety
/// `mode` is the default, or is from [`get`] and no floating-point arithmetic in Rust follows.
#[allow(unused_variables)]
unsafe fn set(mode: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it loads the low four bytes of `mode`, which has no reserved bit set.
    unsafe {
        std::arch::asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack))
    };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: any thread may write its FPCR, and `mode` has no reserved bit set.
    unsafe {
        std::arch::asm!("msr fpcr, {}", in(reg) mode, options(nostack))
    };
}
