//! A connection through a bastion, from when it is asked for until it is made.

use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::transport::refusal::Refusal;

/// What makes tunnels. A bastion is itself dialled, so dialling knows it only by this.
pub trait Gateway: Send + Sync {
    fn enqueue(&self, opening: Opening);

    /// Logs in, if the tunnel is still queued and no login can serve it.
    fn ensure_login(&self, tunnel: &Tunnel) -> Result<(), Refusal>;
}

/// The side of the host that waits.
pub struct Tunnel {
    gateway: Arc<dyn Gateway>,
    answer: Receiver<Result<UnixStream, Refusal>>,
    /// Dropped with the tunnel, which tells the gateway not to bother.
    wanted: Arc<()>,
}

/// The gateway's side.
pub struct Opening {
    pub host: String,
    pub port: u16,
    pub reply: Sender<Result<UnixStream, Refusal>>,
    wanted: Weak<()>,
}

impl Tunnel {
    pub fn request(gateway: &Arc<dyn Gateway>, host: &str, port: u16) -> Self {
        let (reply, answer) = channel();
        let wanted = Arc::new(());
        gateway.enqueue(Opening {
            host: host.to_owned(),
            port,
            reply,
            wanted: Arc::downgrade(&wanted),
        });
        Self {
            gateway: gateway.clone(),
            answer,
            wanted,
        }
    }

    /// `None` if it is not open within `patience`.
    pub fn take(&self, patience: Duration) -> Result<Option<UnixStream>, Refusal> {
        if let Ok(answer) = self.answer.try_recv() {
            return answer.map(Some);
        }
        self.gateway.ensure_login(self)?;
        match self.answer.recv_timeout(patience) {
            Ok(answer) => answer.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                Err(Refusal::not_up("the connection to the bastion was lost"))
            }
        }
    }
}

impl Opening {
    pub fn is_wanted(&self) -> bool {
        self.wanted.strong_count() > 0
    }

    pub fn is_for(&self, tunnel: &Tunnel) -> bool {
        self.wanted.as_ptr() == Arc::as_ptr(&tunnel.wanted)
    }
}
