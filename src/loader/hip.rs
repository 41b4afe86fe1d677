//! How HIP picks one entry of a bundle: by its id, and never by the code object in it.
//!
//! It takes the GPU's own entry, or else that of its generic target, or else SPIR-V, which it
//! compiles. comgr looks through a plain bundle itself, and hands a compressed one to LLVM's bundler,
//! and the two accept different ids.

use crate::abi::{Release, Target};
use crate::container::Label;

/// Of a plain bundle, HIP shows comgr only so many bytes.
const SHOWN_BYTES: usize = 4096;

/// The offset, the size and the id's length, which stand before each id in a bundle's table.
const RECORD_SIZE: usize = 24;

/// What HIP makes of an id.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Offer {
    Gpu(Target),
    SpirV,
    /// The entry is for the host, or for another runtime, such as OpenMP's.
    Foreign,
    /// The id matches no GPU, for this reason.
    Nothing(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BundleForm {
    Plain,
    Compressed,
}

#[derive(Clone, Copy)]
pub(crate) struct BundleEntry<'l> {
    pub label: &'l Label,
    pub offer: Offer,
}

/// The entries of one bundle, in the order of its table.
pub(crate) struct BundleTable<'l> {
    pub entries: Vec<BundleEntry<'l>>,
    form: BundleForm,
}

/// How well an entry suits a GPU, from the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Own,
    Generic,
    SpirV,
}

impl<'l> BundleTable<'l> {
    /// Without a release, it reads the table as the newest does.
    pub fn new(labels: &'l [Label], form: BundleForm, rocm: Option<Release>) -> Self {
        let reader = Reader { form, rocm };
        let mut entries = Vec::new();
        for label in labels {
            let mut offer = reader.offer(&label.id);
            if matches!(offer, Offer::Gpu(_) | Offer::SpirV) && !reader.sees(label, labels) {
                offer =
                    Offer::Nothing("the table of entries ends past the 4096 bytes that HIP reads");
            }
            entries.push(BundleEntry { label, offer });
        }
        Self { entries, form }
    }

    /// The entries that are meant for HIP, whether or not it can match them.
    pub fn hip_entries(&self) -> impl Iterator<Item = &BundleEntry<'l>> {
        self.entries.iter().filter(|entry| entry.offer != Offer::Foreign)
    }

    /// The entries that HIP may take on a GPU whose features are all set. Among several that fit in
    /// a compressed bundle, the bundler's choice follows no order.
    pub fn pick(&self, mode: Target) -> Vec<BundleEntry<'l>> {
        let Some(best) = self.entries.iter().filter_map(|entry| entry.fit(mode)).min() else {
            return Vec::new();
        };
        let fitting = self.entries.iter().copied().filter(|entry| entry.fit(mode) == Some(best));
        match self.form {
            BundleForm::Plain => fitting.take(1).collect(),
            BundleForm::Compressed => fitting.collect(),
        }
    }
}

impl BundleEntry<'_> {
    fn fit(&self, mode: Target) -> Option<Fit> {
        if self.label.is_empty {
            return None;
        }
        match self.offer {
            Offer::Gpu(own) if !own.runs_on(mode) => None,
            Offer::Gpu(own) if own.mach == mode.mach => Some(Fit::Own),
            Offer::Gpu(_) => Some(Fit::Generic),
            Offer::SpirV => Some(Fit::SpirV),
            Offer::Foreign | Offer::Nothing(_) => None,
        }
    }
}

/// The code that reads a bundle's table in one release.
struct Reader {
    form: BundleForm,
    rocm: Option<Release>,
}

impl Reader {
    fn is_before(&self, release: Release) -> bool {
        self.rocm.is_some_and(|rocm| rocm < release)
    }

    fn sees(&self, label: &Label, all: &[Label]) -> bool {
        if self.form == BundleForm::Compressed || self.is_before(Release(6, 0)) {
            return true;
        }
        // Since HIP also asks for SPIR-V, comgr reads on to the table's end.
        let last_read =
            if self.is_before(Release(6, 4)) { label } else { all.last().unwrap_or(label) };
        last_read.record + RECORD_SIZE + last_read.id.len() <= SHOWN_BYTES
    }

    fn offer(&self, id: &[u8]) -> Offer {
        let (kind, isa) =
            str::from_utf8(id).ok().and_then(|id| id.split_once('-')).unwrap_or_default();
        match kind {
            "hip" | "hipv4" => {}
            "hcc" if self.form == BundleForm::Plain => {}
            "host" | "openmp" | "sycl" | "cuda" => return Offer::Foreign,
            _ => return Offer::Nothing("its kind is neither hip nor hipv4"),
        }
        match isa {
            "spirv64-amd-amdhsa--amdgcnspirv" => return Offer::SpirV,
            "spirv64-amd-amdhsa-unknown-amdgcnspirv"
                if self.form == BundleForm::Plain && self.is_before(Release(7, 0)) =>
            {
                return Offer::Nothing(
                    "up to 6.4, SPIR-V in a plain bundle needs an empty environment",
                );
            }
            "spirv64-amd-amdhsa-unknown-amdgcnspirv" => return Offer::SpirV,
            _ => {}
        }
        let Some(id) = self.target_id(kind, isa) else {
            return Offer::Nothing("its triple is not amdgcn-amd-amdhsa with an empty environment");
        };
        match Target::parse(id) {
            Some(target) if target.impossible_feature().is_none() => Offer::Gpu(target),
            _ => Offer::Nothing("its GPU or a feature is misspelt, or the GPU lacks that feature"),
        }
    }

    /// What follows the triple, if this reader accepts the triple.
    fn target_id<'i>(&self, kind: &str, isa: &'i str) -> Option<&'i str> {
        let rest = isa.strip_prefix("amdgcn-amd-amdhsa-")?;
        let takes_short_triple = match self.form {
            BundleForm::Plain => self.is_before(Release(6, 0)) && kind != "hipv4",
            BundleForm::Compressed => self.is_before(Release(6, 4)),
        };
        if let Some(id) = rest.strip_prefix('-') {
            Some(id)
        } else if let Some(id) = rest.strip_prefix("unknown-") {
            (self.form == BundleForm::Compressed).then_some(id)
        } else {
            (takes_short_triple && rest.starts_with("gfx")).then_some(rest)
        }
    }
}
