//! A process and all that it starts. `cmd.exe` has no `exec`, so killing it alone would leave its command running.

use std::ffi::c_void;
use std::os::windows::io::{AsHandle, BorrowedHandle, HandleOrNull, OwnedHandle};
use std::process::Child;
use std::ptr::null;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn CreateJobObjectW(security: *const c_void, name: *const u16) -> HandleOrNull;
    safe fn AssignProcessToJobObject(job: BorrowedHandle, process: BorrowedHandle) -> i32;
    safe fn TerminateJobObject(job: BorrowedHandle, exit_code: u32) -> i32;
}

pub struct Job(OwnedHandle);

impl Job {
    /// `None` if Windows refuses.
    pub fn of(child: &Child) -> Option<Self> {
        // SAFETY: both pointers may be null.
        let job = OwnedHandle::try_from(unsafe { CreateJobObjectW(null(), null()) }).ok()?;
        (AssignProcessToJobObject(job.as_handle(), child.as_handle()) != 0).then_some(Self(job))
    }

    pub fn kill(&self) {
        TerminateJobObject(self.0.as_handle(), 1);
    }
}
