//! The reasons why the enqueue graph can be incomplete.

use std::fmt;

use crate::code_object::Address;

/// Why a kernel may reach more than was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unknown {
    IndirectCall(Address),
    NoSymbol(Address),
    Undecodable(Address),
    NamelessTable(Address),
    NoCode,
    NamelessHandle,
    IgnoredRelocations,
    Gpu,
    TooMuchWork,
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IndirectCall(at) => write!(f, "an indirect call at {at}"),
            Self::NoSymbol(at) => write!(f, "a call to {at}, which has no symbol"),
            Self::Undecodable(at) => write!(f, "code at {at} that kdbind cannot follow"),
            Self::NamelessTable(at) => {
                write!(f, "data at {at}, which has no symbol, may point at handles")
            }
            Self::NoCode => f.write_str("its code was not found"),
            Self::NamelessHandle => f.write_str("the object may have a handle without a symbol"),
            Self::IgnoredRelocations => f.write_str("the loader ignores some relocations"),
            Self::Gpu => f.write_str("kdbind cannot read this GPU's code"),
            Self::TooMuchWork => f.write_str("the code is past the limit of work for its size"),
        }
    }
}
