//! Why a host does no work, and what its user can do about that.

use std::io;

use crate::node::{ClusterOptions, Network};

pub(super) enum Problem {
    /// The `ssh` of this machine cannot be run.
    NoSsh(io::Error),
    /// The login failed, for the reason that ssh gave.
    Login(String),
    /// The host had not let this process in when the job ended.
    Unanswered,
    /// It had not yet received the program by then.
    Receiving,
    /// Each platform is what `uname -sm` prints.
    Platform { theirs: String, ours: String },
    /// The program could not be stored or run, for the reason that the host gave.
    Start(String),
    /// The agent found no coordinator at these addresses.
    CutOff(ClusterOptions),
    /// The agent could not keep a worker running, and has said why.
    Failed,
}

impl Problem {
    /// Whether the host was reached, and either end would not have the other.
    pub(super) fn is_denial(&self) -> bool {
        let phrases = ["Permission denied", "Host key verification failed"];
        matches!(self, Self::Login(reason) if phrases.iter().any(|it| reason.contains(it)))
    }

    pub(super) fn describe(&self, host: &str) -> String {
        match self {
            Self::NoSsh(cause) => {
                format!("cannot run ssh to reach {host}: {cause}; install OpenSSH's client")
            }
            Self::Login(reason) if self.is_denial() => format!(
                "cannot log in to {host} ({reason}); `ssh {host}` must work without asking \
                 anything, so accept the host's key once, and load your own with `ssh-add`"
            ),
            Self::Login(reason) => format!(
                "cannot log in to {host} ({reason}); check its name, and that `ssh {host}` works"
            ),
            Self::Unanswered => {
                format!("{host} had not answered when the job ended; check that `ssh {host}` works")
            }
            Self::Receiving => format!(
                "{host} was still receiving this program when the job ended; it will work on a job \
                 that lasts longer, and keep the program from then on"
            ),
            Self::Platform { theirs, ours } => format!(
                "{host} is {theirs}, and this program is built for {ours}; leave it out, or build \
                 the program there and start the job from a machine of that kind"
            ),
            Self::Start(reason) => format!("cannot start this program on {host}: {reason}"),
            Self::CutOff(access) => {
                let (protocol, other_way) = match access.transport {
                    Network::Quic => ("UDP", ", or use `--transport tcp`"),
                    Network::Tcp => ("TCP", ""),
                };
                format!(
                    "{host} does not reach this machine at {} over {protocol}; let {protocol} pass \
                     between the machines{other_way}. If this one is behind NAT, start the job from \
                     one of the hosts",
                    access.coordinator.join(" or ")
                )
            }
            Self::Failed => format!("{host} cannot keep a worker running; its messages say why"),
        }
    }
}
