//! The first Ctrl-C starts nothing new. The second, or SIGTERM, stops what is running.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use crate::diagnostic::{Result, error};
use crate::transport::{Interrupt, Level};

#[derive(Clone)]
pub struct Signals {
    /// `--fail-fast` raises this too.
    pub interrupt: Arc<Interrupt>,
    has_come: Arc<AtomicBool>,
}

impl Signals {
    pub fn listen() -> Result<Self> {
        let listen = || {
            let signals = Self { interrupt: Arc::new(Interrupt::new()?), has_come: Arc::default() };
            // Caught, a write past the file size limit is an error that we can explain.
            let mut incoming = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGXFSZ])?;
            let shared = signals.clone();
            std::thread::Builder::new().name("signals".into()).spawn(move || {
                for signal in incoming.forever().filter(|signal| *signal != SIGXFSZ) {
                    let is_first = !shared.has_come.swap(true, Ordering::SeqCst);
                    shared.interrupt.raise(if is_first && signal == SIGINT { Level::Draining } else { Level::Killing });
                }
            })?;
            Ok(signals)
        };
        listen().map_err(|cause: std::io::Error| error!("cannot listen for signals: {cause}"))
    }

    pub fn has_come(&self) -> bool {
        self.has_come.load(Ordering::SeqCst)
    }

    pub fn is_stopping(&self) -> bool {
        self.interrupt.level() > Level::Running
    }
}
