//! Checks the hashes of compressed bundles, while they are inflated for the walk anyway.
//!
//! Hashing takes longer than all other work on a compressed bundle, and is several times as fast on
//! several at once. So bundles of similar size are inflated together, as a batch.

use std::cmp::Reverse;
use std::sync::Mutex;

use super::compressed::{CompressedBundle, Payload};
use super::format::{Codec, Part, Storage};
use crate::bytes::budget::{Allowance, Meter};
use crate::bytes::compression::InflateError;
use crate::bytes::md5::{self, LANES};
use crate::bytes::threads::Threads;
use crate::diagnostic::{Fault, fault};

/// Small bundles make batches of this size, which are worth the threads.
const SMALLEST_BATCH: u64 = 16 << 20;

/// One batch may take this share of what is left of the budget.
const BUDGET_SHARE: u64 = 8;

/// A bundle that is ready for the walk.
pub(super) struct Inflated<'p> {
    /// Its position among the container's parts.
    pub index: usize,
    pub codec: &'static dyn Codec,
    pub plain: Result<&'p [u8], Fault>,
}

/// What has come of one bundle.
pub(super) struct Checked<R> {
    pub index: usize,
    pub result: R,
    pub wrong_hash: Option<Fault>,
}

pub(super) type Work<'w, R> = dyn Fn(Inflated, &mut Allowance) -> R + Sync + 'w;

struct Bundle<'e> {
    index: usize,
    payload: Payload<'e>,
}

type Plain = Result<Vec<u8>, InflateError>;

/// Inflates the compressed bundles among a container's parts, and does work on each while they are hashed.
pub(super) fn check<R: Send>(
    container: &[u8],
    parts: &[Part],
    threads: &Threads,
    allowance: &mut Allowance,
    work: &Work<R>,
) -> Vec<Checked<R>> {
    let bundles = bundles_from_the_largest(container, parts, allowance.meter());
    let batches = batches(&bundles, allowance.meter().left() / BUDGET_SHARE);
    let Some(largest) = batches.iter().map(|batch| size(batch)).max() else { return Vec::new() };
    let held = allowance.hold(largest, |_, inner| {
        let mut checked = Vec::new();
        let mut plain = Vec::new();
        for batch in batches {
            plain = inflate(batch, plain, threads, inner.meter());
            checked.extend(hash_and_visit(batch, &plain, threads, inner, work));
        }
        Ok(checked)
    });
    held.ok().expect("each batch fits the allowance")
}

/// A bundle that is past the limit is left out. It goes the usual way, and is refused there.
fn bundles_from_the_largest<'e>(
    container: &'e [u8],
    parts: &[Part],
    meter: Meter,
) -> Vec<Bundle<'e>> {
    let mut bundles = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let bytes = &container[part.range.clone()];
        if let Storage::Encoded(codec) = &part.storage
            && codec.compression(bytes).is_some()
            && let Ok(payload) = Payload::of(bytes)
            && meter.check(payload.size).is_ok()
        {
            bundles.push(Bundle { index, payload });
        }
    }
    bundles.sort_by_key(|bundle| Reverse(bundle.payload.size));
    bundles
}

fn size(batch: &[Bundle]) -> u64 {
    batch.iter().map(|bundle| bundle.payload.size).sum()
}

/// Only a batch of one bundle has more than `most` bytes.
fn batches<'b, 'e>(mut rest: &'b [Bundle<'e>], most: u64) -> Vec<&'b [Bundle<'e>]> {
    let mut batches = Vec::new();
    while let Some(largest) = rest.first() {
        let limit = largest.payload.size.saturating_mul(LANES as u64).max(SMALLEST_BATCH).min(most);
        let mut count = 1;
        let mut sum = largest.payload.size;
        while let Some(next) = rest.get(count)
            && sum.saturating_add(next.payload.size) <= limit
        {
            sum += next.payload.size;
            count += 1;
        }
        batches.push(&rest[..count]);
        rest = &rest[count..];
    }
    batches
}

/// Inflates a batch into the buffers of the one before, whose pages need not be cleared again.
fn inflate(batch: &[Bundle], old: Vec<Plain>, threads: &Threads, meter: Meter) -> Vec<Plain> {
    let mut old = old.into_iter().flatten();
    let jobs = Vec::from_iter(batch.iter().map(|bundle| (bundle.payload, Mutex::new(old.next()))));
    drop(old);
    threads.map(&jobs, size(batch), |(payload, buffer)| {
        meter.spend(payload.size)?;
        let buffer = buffer.lock().ok().and_then(|mut buffer| buffer.take()).unwrap_or_default();
        let plain = payload.method.inflate_over(
            buffer,
            payload.data,
            payload.size as usize,
            meter.inflaters(),
        );
        plain.inspect_err(|&error| meter.record(error))
    })
}

enum Task<'m> {
    /// As many messages as a vector has lanes.
    Hash(&'m [&'m [u8]]),
    /// The bundle at this position in the batch.
    Visit(usize),
}

enum Done<R> {
    Hashed(Vec<[u8; 16]>),
    Visited(R),
}

fn hash_and_visit<R: Send>(
    batch: &[Bundle],
    plain: &[Plain],
    threads: &Threads,
    allowance: &mut Allowance,
    work: &Work<R>,
) -> Vec<Checked<R>> {
    let messages = Vec::from_iter(plain.iter().map(|plain| plain.as_deref().unwrap_or_default()));
    // Hashing takes longest, so it starts first.
    let mut tasks = Vec::from_iter(messages.chunks(LANES).map(Task::Hash));
    tasks.extend((0..batch.len()).map(Task::Visit));
    let done = allowance.map(threads, &tasks, size(batch), |task, allowance| match *task {
        Task::Hash(messages) => Done::Hashed(md5::side_by_side(messages)),
        Task::Visit(position) => {
            let plain = plain[position].as_deref().map_err(|&error| Fault::from(error));
            let bundle = Inflated { index: batch[position].index, codec: &CompressedBundle, plain };
            Done::Visited(work(bundle, allowance))
        }
    });

    let mut digests = Vec::new();
    let mut checked = Vec::new();
    for task in done {
        match task {
            Done::Hashed(group) => digests.extend(group),
            Done::Visited(result) => {
                let position = checked.len();
                let Bundle { index, payload } = batch[position];
                let is_wrong =
                    plain[position].is_ok() && !digests[position].starts_with(&payload.hash);
                let wrong_hash = is_wrong.then(|| {
                    fault!(BundleHash, "the header's hash is not that of the inflated bundle")
                });
                checked.push(Checked { index, result, wrong_hash });
            }
        }
    }
    checked
}
