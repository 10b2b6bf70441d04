//! The one error type, and the exit codes.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How a command ended. The numbers are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Incidents found, applied but not recovered, or a damaged audit log.
    Found = 1,
    Error = 2,
    /// Nothing found, but part of the scope could not be read.
    Incomplete = 3,
    NotApproved = 4,
    Interrupted = 130,
}

/// The code in `Validation Error [CODE]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validation {
    ResourceNotFound,
    InvalidField,
    PermissionDenied,
}

impl Validation {
    pub fn code(self) -> &'static str {
        match self {
            Self::ResourceNotFound => "RESOURCE_NOT_FOUND",
            Self::InvalidField => "INVALID_FIELD",
            Self::PermissionDenied => "PERMISSION_DENIED",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad flags, settings or input files.
    Usage,
    /// No answer, or none in time.
    Connection,
    /// The server does not accept the credential.
    Unauthorized,
    /// RBAC refuses a read.
    Forbidden,
    /// The user's deny list refuses it.
    Denied,
    /// The server says that the object does not exist.
    NotFound,
    Conflict,
    Validation(Validation),
    /// Declined, no terminal, read-only, or beyond the role.
    NotApproved,
    Interrupted,
    /// Whoever read our output has gone.
    ClosedPipe,
    Other,
}

/// A cause and, where there is one, the next step. Its text is redacted when it is shown.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    pub fn validation(code: Validation, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Validation(code), message)
    }

    /// A failed file operation, as in `cannot read PATH: reason`.
    pub fn file(verb: &str, path: &std::path::Path, cause: impl fmt::Display) -> Self {
        Self::other(format!("cannot {verb} {}: {cause}", path.display()))
    }

    #[must_use]
    pub fn with_hint(mut self, next_step: impl Into<String>) -> Self {
        self.hint = Some(next_step.into());
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub fn exit(&self) -> Exit {
        match self.kind {
            ErrorKind::NotApproved => Exit::NotApproved,
            ErrorKind::Interrupted => Exit::Interrupted,
            ErrorKind::ClosedPipe => Exit::Success,
            _ => Exit::Error,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ErrorKind::Validation(code) => write!(f, "Validation Error [{}]: ", code.code())?,
            ErrorKind::NotApproved => f.write_str("Not applied: ")?,
            _ => f.write_str("error: ")?,
        }
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\n  {hint}"))
    }
}

impl std::error::Error for Error {}
