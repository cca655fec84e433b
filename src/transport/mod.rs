//! How to reach a host. The rest of landfall sees a [`Session`], whatever carries it.

mod attempt;
mod backoff;
mod bytes;
mod capture;
mod endpoint;
mod host_call;
mod interrupt;
mod link;
mod local;
mod operation;
mod paths;
mod probe;
mod refusal;
mod session;
mod sh;
mod ssh;
mod survey;
mod wire;

pub use attempt::Attempt;
pub use bytes::{BadSource, Bytes, DiskFile, Version};
pub use endpoint::{Carrier, Endpoint};
pub use host_call::{Argument, HostCall, Library};
pub use interrupt::{Interrupt, Level};
pub use link::{Link, LinkState};
pub use operation::{
    Body, Command, Entry, EntryKind, Expected, Guard, NEW_FILE, Operation, Setting, Tree, Upload,
};
pub use paths::{remote_name, remote_path};
pub use probe::{Account, Found, Kind, Probe, ProbedPath};
pub use refusal::RefusalKind;
pub use session::{BootId, Control, End, Listener, NoAnswer, Session, Stop, Stream};
pub use sh::archive_script;
pub use ssh::{Check, DefaultUser, Hop, KeyText, Network, PinName, Pins, Route, host_and_port};
pub use survey::{Findings, JointSurvey, Query, QueryBody, Reply, Survey};
