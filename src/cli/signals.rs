//! Ctrl-C and SIGTERM. They request a stop if the job polls for one, and otherwise remove temporary files and exit. A
//! second Ctrl-C always exits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::channel;

use rheobase::job::remove_temporary_outputs_and_exit;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

pub const CTRL_C_STATUS: u8 = 130;

static IS_POLLED: AtomicBool = AtomicBool::new(false);
static IS_STOP_REQUESTED: AtomicBool = AtomicBool::new(false);
static WAS_CTRL_C: AtomicBool = AtomicBool::new(false);

/// Where a handler cannot be installed, the signal keeps its default action.
pub fn install_handlers() {
    // Turns an exceeded file size limit into a write error, like a full disk.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    let (installing, installed) = channel::<()>();
    let handle_signals = move || {
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
        drop(installing);
        for is_ctrl_c in signals.forever().map(|signal| signal == SIGINT) {
            let is_second_ctrl_c = is_ctrl_c && WAS_CTRL_C.swap(true, Relaxed);
            if is_second_ctrl_c || !IS_POLLED.load(Relaxed) {
                remove_temporary_outputs_and_exit(if is_ctrl_c { CTRL_C_STATUS.into() } else { 1 });
            }
            IS_STOP_REQUESTED.store(true, Relaxed);
        }
    };
    let _ = std::thread::Builder::new().stack_size(1 << 18).spawn(handle_signals);
    let _ = installed.recv();
}

/// Whether a signal has requested a stop. Before the first call there is no state to save, so a signal exits.
pub fn poll_stop_request() -> bool {
    IS_POLLED.store(true, Relaxed);
    IS_STOP_REQUESTED.load(Relaxed)
}

pub fn was_ctrl_c() -> bool {
    WAS_CTRL_C.load(Relaxed)
}
