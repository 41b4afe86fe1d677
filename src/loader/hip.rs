//! How HIP picks one entry of a bundle: by its id, and never by the code object in it.
//!
//! It takes the GPU's own entry, or else that of its generic target, or else SPIR-V, which it
//! compiles. comgr looks through a plain bundle itself, and hands a compressed one to LLVM's bundler,
//! and the two accept different ids.

use crate::abi::{Release, Target};
use crate::container::Label;

/// Of a plain bundle, HIP shows comgr only so many bytes.
const SHOWN_BYTES: usize = 4096;

/// What HIP makes of an id.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Offer {
    Gpu(Target),
    SpirV,
    /// For the host, or for a runtime such as OpenMP's.
    Foreign,
    /// Why it matches no GPU.
    Nothing(&'static str),
}

/// The entries of one bundle, in the order of its table.
pub(crate) struct Menu<'l> {
    pub entries: Vec<(&'l Label, Offer)>,
    is_compressed: bool,
}

impl<'l> Menu<'l> {
    /// Without a release, as the newest does.
    pub fn new(labels: &'l [Label], is_compressed: bool, rocm: Option<Release>) -> Self {
        let is_before = |major, minor| rocm.is_some_and(|rocm| rocm < Release(major, minor));
        let end = |label: &Label| label.record + 24 + label.id.len();
        let is_shown = |label: &Label| match labels.last() {
            _ if is_compressed || is_before(6, 0) => true,
            // Since HIP also asks for SPIR-V, comgr reads on to the table's end.
            Some(last) if !is_before(6, 4) => end(last) <= SHOWN_BYTES,
            _ => end(label) <= SHOWN_BYTES,
        };
        let takes_short_triples = is_before(6, if is_compressed { 4 } else { 0 });
        let entry = |label: &'l Label| match offer(&label.id, is_compressed, takes_short_triples) {
            Offer::Gpu(_) | Offer::SpirV if !is_shown(label) => (
                label,
                Offer::Nothing("the table of entries ends past the 4096 bytes that HIP reads"),
            ),
            offer => (label, offer),
        };
        Self { entries: labels.iter().map(entry).collect(), is_compressed }
    }

    /// The entries that HIP may take on a GPU whose features are all set. Among several that fit in
    /// a compressed bundle, the bundler's choice follows no order.
    pub fn pick(&self, mode: Target) -> Vec<(&'l Label, Offer)> {
        let rank = |&(label, offer): &(&Label, Offer)| match offer {
            _ if label.is_empty => None,
            Offer::Gpu(own) => own.runs_on(mode).then_some(u8::from(own.mach != mode.mach)),
            Offer::SpirV => Some(2),
            Offer::Foreign | Offer::Nothing(_) => None,
        };
        let Some(best) = self.entries.iter().filter_map(rank).min() else { return Vec::new() };
        let fitting = self.entries.iter().copied().filter(|entry| rank(entry) == Some(best));
        fitting.take(if self.is_compressed { usize::MAX } else { 1 }).collect()
    }
}

fn offer(id: &[u8], is_compressed: bool, takes_short_triples: bool) -> Offer {
    let (kind, isa) = str::from_utf8(id).ok().and_then(|id| id.split_once('-')).unwrap_or_default();
    match kind {
        "hip" | "hipv4" => {}
        "hcc" if !is_compressed => {}
        "host" | "openmp" | "sycl" | "cuda" => return Offer::Foreign,
        _ => return Offer::Nothing("its kind is neither hip nor hipv4"),
    }
    if matches!(isa, "spirv64-amd-amdhsa--amdgcnspirv" | "spirv64-amd-amdhsa-unknown-amdgcnspirv") {
        return Offer::SpirV;
    }
    let is_short_known = takes_short_triples && (is_compressed || kind != "hipv4");
    let target = isa.strip_prefix("amdgcn-amd-amdhsa-").and_then(|rest| {
        (rest.strip_prefix('-'))
            .or(rest.strip_prefix("unknown-").filter(|_| is_compressed))
            .or(Some(rest).filter(|rest| is_short_known && rest.starts_with("gfx")))
    });
    match target.map(|id| Target::parse(id).filter(|id| id.impossible_feature().is_none())) {
        None => Offer::Nothing("its triple is not amdgcn-amd-amdhsa with an empty environment"),
        Some(None) => {
            Offer::Nothing("its GPU or a feature is misspelt, or the GPU lacks that feature")
        }
        Some(Some(target)) => Offer::Gpu(target),
    }
}
