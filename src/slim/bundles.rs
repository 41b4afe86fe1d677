//! Makes a new sequence of bundles, with the entries that HIP would pick and perhaps compressed.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use hashbrown::HashMap;

use super::goal::{COMPRESSED_VERSION, Goal};
use super::outcome::Gpus;
use crate::abi::{Release, Target};
use crate::bytes::pieces::Pieces;
use crate::container::repack::{self, Stored};
use crate::container::{Compression, Label};
use crate::diagnostic::Result;
use crate::files::contents::Contents;
use crate::files::spool::Spool;
use crate::loader::hip::{BundleForm, BundleTable, Offer};
use crate::resources::allowance::Allowance;
use crate::resources::context::{Context, Watcher};
use crate::resources::md5;
use crate::resources::threads::Threads;

/// The threads share bundles of so many bytes, whose results then wait in memory for their turn.
const BATCH: usize = 512 << 20;

const ZSTD: Compression = Compression { version: COMPRESSED_VERSION, is_zstd: true };

/// The bundles of one file.
pub(super) struct Bundles<'b> {
    pub source: &'b Contents<'b>,
    pub bytes: &'b [u8],
    pub goal: &'b Goal,
    /// The release whose HIP will read them, if anything tells.
    pub rocm: Option<Release>,
    /// It is unset for a file that has no code for any GPU that is kept.
    pub drops_code: bool,
}

/// A bundle's old and new place in its sequence.
pub(super) struct Moved {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

#[derive(Default)]
pub(super) struct Repacked {
    /// It is `None` if no bundle has changed.
    pub sequence: Option<Contents<'static>>,
    pub places: Vec<Moved>,
    pub gpus: Gpus,
    pub reasons: BTreeSet<String>,
}

#[derive(Default)]
struct NewBundle<'a> {
    /// It is `None` if the bundle stays as it is.
    bytes: Option<Pieces<'a>>,
    gpus: Gpus,
    reason: Option<&'static str>,
}

/// The bytes of a bundle that is not compressed, or has been inflated.
struct Plain<'p> {
    bytes: &'p [u8],
    digest: Option<md5::Digest>,
    /// This is how it was in its file.
    compression: Option<Compression>,
    /// This is the file that the bytes lie in.
    source: &'p dyn Watcher,
}

/// The new sequence while it grows.
#[derive(Default)]
struct Sequence<'b> {
    repacked: Repacked,
    /// It is made only when a bundle has changed.
    spool: Option<Spool>,
    unwritten: Pieces<'b>,
    has_changed: bool,
}

impl<'b> Sequence<'b> {
    fn add(&mut self, old: &'b [u8], stored: &Stored, new: NewBundle<'b>, alignment: usize) {
        self.has_changed |= new.bytes.is_some();
        self.repacked.gpus.add(&new.gpus);
        self.repacked.reasons.extend(new.reason.map(str::to_owned));

        let written = self.spool.as_ref().map_or(0, Spool::len);
        let start = (written + self.unwritten.len()).next_multiple_of(alignment);
        self.unwritten.pad_to(start - written);
        self.unwritten.append(new.bytes.unwrap_or_else(|| old[stored.range.clone()].into()));
        let new = start..written + self.unwritten.len();
        self.repacked.places.push(Moved { old: stored.range.clone(), new });
    }

    fn write_if_changed(&mut self, source: &dyn Watcher) -> Result<()> {
        if !self.has_changed {
            return Ok(());
        }
        let mut spool = self.spool.take().map_or_else(Spool::new, Ok)?;
        spool.append(&std::mem::take(&mut self.unwritten), &[source])?;
        self.spool = Some(spool);
        Ok(())
    }

    fn finish(self) -> Result<Repacked> {
        let sequence = self.spool.map(|spool| spool.finish(0o600)).transpose()?;
        Ok(Repacked { sequence, ..self.repacked })
    }
}

impl<'b> Bundles<'b> {
    /// Each bundle starts at a multiple of the `alignment`.
    pub fn repack(&self, alignment: usize, context: &Context) -> Result<Repacked> {
        Allowance::for_file(&context.budget, self.bytes.len(), None, |allowance| {
            let all = repack::list(self.bytes, allowance.meter())?;
            let digests = self.digests(&all, &context.threads);
            let mut sequence = Sequence::default();
            for batch in
                all.chunk_by(|one, next| one.range.start / BATCH == next.range.start / BATCH)
            {
                let size = batch.iter().map(|it| it.range.len() as u64).sum();
                let results = allowance.map(&context.threads, batch, size, |stored, allowance| {
                    self.new_bundle(stored, digests.get(&stored.range.start).copied(), allowance)
                });
                for (stored, new) in batch.iter().zip(results) {
                    sequence.add(self.bytes, stored, new?, alignment);
                }
                sequence.write_if_changed(self.source)?;
            }
            sequence.finish()
        })
    }

    /// Hashing is much faster with several bundles side by side. So that is done first, for those that
    /// will be compressed whole. The result is by their starts.
    fn digests(&self, all: &[Stored], threads: &Threads) -> HashMap<usize, md5::Digest> {
        if self.drops_code || self.wanted_compression(None).is_none() {
            return HashMap::new();
        }
        let mut plain = Vec::from_iter(
            all.iter().filter(|it| it.compression.is_none()).map(|it| it.range.clone()),
        );
        plain.sort_by_key(|range| Reverse(range.len()));
        let groups = Vec::from_iter(plain.chunks(md5::LANES));
        let digests = threads.map(&groups, self.bytes.len() as u64, |group| {
            let messages = Vec::from_iter(group.iter().map(|range| &self.bytes[range.clone()]));
            md5::digests(&messages, |count| self.source.passed(count))
        });
        plain.iter().map(|range| range.start).zip(digests.into_iter().flatten()).collect()
    }

    fn new_bundle(
        &self,
        stored: &Stored,
        digest: Option<md5::Digest>,
        allowance: &mut Allowance,
    ) -> Result<NewBundle<'b>> {
        let bytes = &self.bytes[stored.range.clone()];
        if stored.compression.is_none() {
            return self.of_plain(Plain { bytes, digest, compression: None, source: self.source });
        }
        self.source.passed(bytes.len());
        repack::inflate(bytes, allowance, |bytes| {
            let plain = Plain { bytes, digest: None, compression: stored.compression, source: &() };
            let NewBundle { bytes, gpus, reason } = self.of_plain(plain)?;
            let bytes = bytes.map(Pieces::into_vec).transpose()?.map(Pieces::from);
            Ok(NewBundle { bytes, gpus, reason })
        })?
    }

    fn of_plain<'p>(&self, plain: Plain<'p>) -> Result<NewBundle<'p>> {
        let Plain { bytes: plain, digest, compression: old, source } = plain;
        let labels = repack::labels(plain)?;
        let table = BundleTable::new(&labels, form_of(old), self.rocm);
        let picks = self.picks(&table);
        let mut new = NewBundle::default();
        let mut kept = Vec::new();
        for entry in &table.entries {
            let name = match entry.offer {
                Offer::Gpu(target) => Some(target.to_string()),
                Offer::SpirV => Some("amdgcnspirv".to_owned()),
                Offer::Foreign | Offer::Nothing(_) => None,
            };
            // What this HIP does not take for any GPU's code may be meant for another reader.
            let is_picked = picks.iter().flatten().any(|id| *id == entry.label.id);
            if is_picked || name.is_none() || !self.drops_code {
                kept.push(entry.label);
                new.gpus.kept.extend(name);
            } else {
                new.gpus.dropped.extend(name);
            }
        }

        let is_whole = kept.len() == labels.len();
        let selected = if is_whole { plain.into() } else { repack::select(plain, &kept)? };
        let gives_same_picks = |form| {
            let labels = relabelled(&kept);
            self.picks(&BundleTable::new(&labels, form, self.rocm)) == picks
        };
        let mut wanted = self.wanted_compression(old);
        if wanted.is_some() && !gives_same_picks(BundleForm::Compressed) {
            new.reason =
                Some("HIP would pick other code from some of its bundles if they were compressed");
            wanted = None;
        }
        if is_whole && wanted == old {
            return Ok(new);
        }
        if !gives_same_picks(form_of(wanted)) {
            let gpus = Gpus { kept: &new.gpus.kept | &new.gpus.dropped, ..Gpus::default() };
            let reason =
                Some("HIP would pick other code from some of its bundles if they were changed");
            return Ok(NewBundle { bytes: None, gpus, reason });
        }
        let compressed =
            wanted.map(|form| repack::compress(&selected, digest, form, source)).transpose()?;
        new.bytes = match compressed {
            Some(compressed) if old.is_some() || compressed.len() < selected.len() => {
                Some(compressed.into())
            }
            _ if is_whole && old.is_none() => None,
            _ => Some(selected),
        };
        Ok(new)
    }

    /// For each mode of the GPUs that are kept, the ids of the entries that HIP may take.
    fn picks(&self, table: &BundleTable) -> Vec<Vec<Box<[u8]>>> {
        let of_mode =
            |&mode: &Target| table.pick(mode).iter().map(|it| it.label.id.clone()).collect();
        self.goal.modes.iter().map(of_mode).collect()
    }

    /// A bundle that is compressed keeps its form, unless the release cannot read that.
    fn wanted_compression(&self, old: Option<Compression>) -> Option<Compression> {
        let is_readable =
            |form: &Compression| self.rocm.is_none_or(|it| it.refusal(form.feature()).is_none());
        let wants_any = old.is_some() || self.goal.compresses;
        old.filter(is_readable).or(Some(ZSTD).filter(|it| wants_any && is_readable(it)))
    }
}

fn form_of(compression: Option<Compression>) -> BundleForm {
    if compression.is_some() { BundleForm::Compressed } else { BundleForm::Plain }
}

/// The labels as they will be in a bundle that has only these.
fn relabelled(kept: &[&Label]) -> Vec<Label> {
    let mut record = repack::FIRST_RECORD;
    let mut labels = Vec::new();
    for label in kept {
        labels.push(Label { record, id: label.id.clone(), is_empty: label.is_empty });
        record += repack::RECORD_SIZE + label.id.len();
    }
    labels
}
