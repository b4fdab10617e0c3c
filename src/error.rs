//! The one error type. Its message says what went wrong, where, and what to do next.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of failure that callers can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    NotAModel,
    NoGraph,
    Damaged,
    Unsupported,
    /// Unsupported only until the inputs are known, since they decide a rank or an axis. Users see
    /// no difference.
    Undecided,
    OpsetTooLow,
    InvalidInput,
    Limit,
    Internal,
}

impl Code {
    pub fn name(self) -> &'static str {
        match self {
            Code::NotAModel => "NOT_A_MODEL",
            Code::NoGraph => "NO_GRAPH",
            Code::Damaged => "DAMAGED",
            Code::Unsupported | Code::Undecided => "UNSUPPORTED",
            Code::OpsetTooLow => "OPSET_TOO_LOW",
            Code::InvalidInput => "INVALID_INPUT",
            Code::Limit => "LIMIT",
            Code::Internal => "INTERNAL",
        }
    }
}

/// Keeps a name from a model from adding a line of its own to a message.
pub fn one_line(text: &str) -> String {
    text.replace('\n', "\\n").replace('\r', "\\r")
}

/// Boxed, so that a `Result` stays small enough for registers.
#[derive(Clone, Debug)]
pub struct Error(Box<(Code, String)>);

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(code: Code, message: fmt::Arguments) -> Self {
        Error(Box::new((code, one_line(&message.to_string()))))
    }

    pub fn code(&self) -> Code {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// Says where it happened, in front of what happened.
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.1 = format!("{}: {}", one_line(&place.to_string()), self.0.1);
        self
    }

    /// The only way to break a line in a message. Names in `lines` must have gone through
    /// [`one_line`].
    pub fn followed_by(mut self, lines: &str) -> Self {
        self.0.1.push_str(lines);
        self
    }

    /// Inconsistent shapes are the caller's fault in a run, but the file's fault while it is read.
    pub fn recode(mut self, from: Code, to: Code) -> Self {
        if self.0.0 == from {
            self.0.0 = to;
        }
        self
    }

    /// serde_json and prost tell only by their message that a file is nested too deep for them.
    pub fn or_too_deep(self) -> Self {
        match self.message().contains("recursion limit") {
            true => Error::new(
                Code::Limit,
                format_args!("the file is nested too deep. Flatten the model's branches and loops"),
            ),
            false => self,
        }
    }

    /// Ends the message with the next step that suits its code. The public entry points call this
    /// once.
    pub fn with_advice(mut self) -> Self {
        let advice = match self.code() {
            Code::Damaged => " Download or copy the file again.",
            Code::Undecided => {
                " Make that a constant in the model, or fix the sizes with the option inputs."
            }
            Code::Internal => {
                " This is a bug in lowtorch: please report it, with the model if you can."
            }
            _ => "",
        };
        if !self.0.1.ends_with(['.', '\n']) {
            self.0.1.push('.');
        }
        self.0.1.push_str(advice);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// `error!(Damaged, "entry {name} is missing")`
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Code::$code, format_args!($($message)+))
    };
}

macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($($error)+);
        }
    }};
}

pub(crate) use {bail, ensure, error};
