//! A remote shell with one command in it, whose stdin and output are relayed.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::client::Client;
use super::service::Service;
use super::soap::{Answer, Call, Fault, Id, LARGEST_INPUT};
use crate::transport::refusal::{Refusal, RefusalKind};
use crate::transport::relay::{Relay, Starting, Streams};
use crate::transport::session::Stream;
use crate::transport::ssh::Network;

const BUSY_PAUSE: Duration = Duration::from_millis(50);

struct RemoteShell {
    /// A Receive waits for output, so it needs a connection to itself.
    sender: Client,
    receiver: Client,
    shell: Id,
    command: Id,
}

/// `line` is for cmd.exe, and must hold no markup.
pub fn start(
    service: &Arc<Service>,
    network: &Arc<Network>,
    line: String,
) -> Result<Starting, Refusal> {
    let ask = || network.ask(&format!("WinRM password for {}", service.user));
    let Some(password) = service.password.clone().or_else(ask) else {
        return Err(Refusal::fatal(
            "WinRM needs a password",
            "set `password` under `connection`",
        ));
    };
    let mut sender = Client::new(service, &password, network);
    let receiver = Client::new(service, &password, network);
    Ok(Starting::new(async move {
        let shell = create(&mut sender, Call::Create).await?;
        let run = Call::Command {
            shell: &shell,
            line: &line,
        };
        match create(&mut sender, run).await {
            Ok(command) => Ok(RemoteShell {
                sender,
                receiver,
                shell,
                command,
            }),
            Err(refusal) => {
                delete(&mut sender, &shell).await;
                Err(refusal)
            }
        }
    })?)
}

impl Relay for RemoteShell {
    const DELAY: Duration = Duration::ZERO;

    async fn carry(&mut self, streams: &mut Streams) -> Result<(), Refusal> {
        let (stdin, stdout) = streams.stdio.split();
        let (shell, command) = (&self.shell, &self.command);
        tokio::select! {
            outcome = send(&mut self.sender, shell, command, stdin) => outcome,
            outcome = receive(&mut self.receiver, shell, command, stdout, &mut streams.stderr) => outcome,
        }
    }

    async fn close(mut self) {
        delete(&mut self.sender, &self.shell).await;
    }
}

async fn send(
    client: &mut Client,
    shell: &Id,
    command: &Id,
    mut stdin: impl AsyncRead + Unpin,
) -> Result<(), Refusal> {
    let mut buffer = vec![0; LARGEST_INPUT];
    while let count @ 1.. = stdin.read(&mut buffer).await? {
        let send = Call::Send {
            shell,
            command,
            bytes: &buffer[..count],
        };
        // After any other fault, even a timeout, the bytes may have arrived.
        while let Some(fault) = call(client, send).await?.fault {
            if fault.code != Some(Fault::BUSY) {
                return Err(refusal(fault));
            }
            tokio::time::sleep(BUSY_PAUSE).await;
        }
    }
    Ok(())
}

async fn receive(
    client: &mut Client,
    shell: &Id,
    command: &Id,
    mut stdout: impl AsyncWrite + Unpin,
    mut stderr: impl AsyncWrite + Unpin,
) -> Result<(), Refusal> {
    loop {
        let answer = call(client, Call::Receive { shell, command }).await?;
        if let Some(fault) = answer.fault
            && fault.code != Some(Fault::TIMED_OUT)
        {
            return Err(refusal(fault));
        }
        for (stream, bytes) in answer.output {
            match stream {
                Stream::Stdout => stdout.write_all(&bytes).await?,
                Stream::Stderr => stderr.write_all(&bytes).await?,
            }
        }
        if answer.has_ended {
            return Ok(());
        }
    }
}

/// A host allows a user only so many shells. If this fails, the idle timeout frees it.
async fn delete(client: &mut Client, shell: &Id) {
    let _ = call(client, Call::Delete { shell }).await;
}

async fn create(client: &mut Client, creation: Call<'_>) -> Result<Id, Refusal> {
    let answer = call(client, creation).await?;
    match answer.fault {
        Some(fault) => Err(refusal(fault)),
        None => answer.id.ok_or_else(not_winrm),
    }
}

async fn call(client: &mut Client, call: Call<'_>) -> Result<Answer, Refusal> {
    let envelope = client.post(call.envelope(&client.service.url())).await?;
    Answer::parse(&envelope).ok_or_else(not_winrm)
}

fn not_winrm() -> Refusal {
    Refusal::not_up("its answer is not WinRM's")
}

fn refusal(Fault { code, text }: Fault) -> Refusal {
    let problem = match code {
        Some(code) => format!("WinRM's fault {code}: {text}"),
        None => format!("WinRM's fault: {text}"),
    };
    match code {
        Some(Fault::ACCESS_DENIED) => Refusal::new(
            RefusalKind::Login,
            problem,
            "check that the user may open remote shells",
        ),
        Some(Fault::TOO_MANY_SHELLS | Fault::TOO_MANY_OPERATIONS) => Refusal::new(
            RefusalKind::NotUp,
            problem,
            "close the user's other shells, or raise the host's quota",
        ),
        _ => Refusal::not_up(problem),
    }
}
