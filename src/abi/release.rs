//! ROCm releases, and the table of what each can load.

use std::fmt;
use std::str::FromStr;

/// A ROCm release: major, minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(pub u16, pub u16);

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Result<Vec<u16>, _> = text.split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major, minor] | &[major, minor, _]) => Ok(Self(major, minor)),
            _ => Err("a ROCm release is written X.Y, such as 6.3".to_owned()),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Something in a code object that not every release can load.
#[derive(Clone, Copy)]
pub(crate) enum Feature {
    Version(u8),
    /// Its name, and the release from the table of GPUs.
    Gpu(&'static str, Release),
    RepeatedPrintf,
    EmitRelocs,
    Abs32,
}

impl Feature {
    /// The release in whose ROCr or comgr it first shows.
    pub fn since(self) -> Release {
        match self {
            Self::Version(..=3) => Release(0, 0),
            Self::Version(4) => Release(4, 1),
            Self::Version(5) => Release(5, 2),
            // ROCr 6.2 knows the header already, but LLVM gives 6.3 as the first whole runtime.
            Self::Version(6..) => Release(6, 3),
            Self::Gpu(_, since) => since,
            // A lower bound: the comgr of 5.2 is known to drop such a note.
            Self::RepeatedPrintf => Release(5, 3),
            Self::EmitRelocs | Self::Abs32 => Release(6, 2),
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => write!(f, "code object version {version}"),
            Self::Gpu(name, _) => write!(f, "code for {name}"),
            Self::RepeatedPrintf => f.write_str("the kernels of a note that repeats a printf list"),
            Self::EmitRelocs => f.write_str("the relocations of --emit-relocs"),
            Self::Abs32 => f.write_str("an R_AMDGPU_ABS32 relocation"),
        }
    }
}
