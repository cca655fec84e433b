//! The errors of libssh2 that we tell apart.

use ssh2::ErrorCode;

/// No algorithm is shared, or the connection ended before the server had listed its own.
pub const KEX_FAILURE: ErrorCode = ErrorCode::Session(-5);
pub const REFUSED: ErrorCode = ErrorCode::Session(-18);
/// The server took the key and its signature, and yet did not let us in.
pub const WANTS_MORE: ErrorCode = ErrorCode::Session(-19);
pub const CHANNEL_FAILURE: ErrorCode = ErrorCode::Session(-21);
const EAGAIN: ErrorCode = ErrorCode::Session(-37);

pub fn would_block(cause: &ssh2::Error) -> bool {
    cause.code() == EAGAIN
}
