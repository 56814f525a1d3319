//! The lists under `sandbox`, for code that treats them all alike.

use nac_executor::Sandbox;

/// One of the lists of a [`Sandbox`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum SandboxList {
    Write,
    Read,
    Env,
    Http,
}

impl SandboxList {
    pub const ALL: [Self; 4] = [Self::Write, Self::Read, Self::Env, Self::Http];

    /// Its key from the top of a job file.
    pub fn full_key(self) -> &'static str {
        match self {
            Self::Write => "sandbox.write",
            Self::Read => "sandbox.read",
            Self::Env => "sandbox.env",
            Self::Http => "sandbox.http",
        }
    }

    pub fn of(self, sandbox: &Sandbox) -> &[String] {
        match self {
            Self::Write => &sandbox.write,
            Self::Read => &sandbox.read,
            Self::Env => &sandbox.env,
            Self::Http => &sandbox.http,
        }
    }

    pub fn of_mut(self, sandbox: &mut Sandbox) -> &mut Vec<String> {
        match self {
            Self::Write => &mut sandbox.write,
            Self::Read => &mut sandbox.read,
            Self::Env => &mut sandbox.env,
            Self::Http => &mut sandbox.http,
        }
    }
}
