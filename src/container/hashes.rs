//! Checks the hashes of a container's parts, while they are inflated for the walk anyway.
//!
//! Hashing takes longer than all other work on a compressed bundle, and is several times as fast on
//! several at once. So parts of similar size are inflated together, as a batch.

use std::cmp::Reverse;
use std::sync::Mutex;

use super::format::Hashed;
use crate::bytes::budget::Allowance;
use crate::bytes::compression::InflateError;
use crate::bytes::md5::{self, LANES};
use crate::bytes::threads::Threads;
use crate::diagnostic::Fault;

/// Small parts make batches of this size, which are worth the threads.
const SMALLEST_BATCH: u64 = 16 << 20;

/// Parts with their positions, from the largest.
type Batch<'e> = [(usize, Hashed<'e>)];
type Plain = Result<Vec<u8>, InflateError>;

/// Takes a part's position, and its plain bytes if it has a hash.
pub(super) type Work<'w, R> =
    dyn Fn(usize, Option<Result<&[u8], Fault>>, &Allowance) -> R + Sync + 'w;

/// For each part, which have `bytes` in all: what the work gives, and whether its hash is wrong.
pub(super) fn map<R: Send>(
    parts: &[Option<Hashed>],
    bytes: u64,
    threads: &Threads,
    allowance: &Allowance,
    work: &Work<R>,
) -> Vec<(R, bool)> {
    // One that is past the limit goes the usual way, and is refused there.
    let fitting = |at: usize| parts[at].filter(|part| allowance.check(part.size).is_ok());
    let others = Vec::from_iter((0..parts.len()).filter(|&at| fitting(at).is_none()));
    let mut done = threads.map(&others, bytes, |&at| (at, work(at, None, allowance), false));

    let mut hashed = Vec::from_iter((0..parts.len()).filter_map(|at| Some((at, fitting(at)?))));
    hashed.sort_by_key(|(_, part)| Reverse(part.size));
    let batches = batches(&hashed, allowance.left() / 8);
    if let Some(most) = batches.iter().map(|batch| size(batch)).max() {
        let held = allowance.hold(most, |_, inner| {
            let mut plain = Vec::new();
            for batch in batches {
                plain = inflate(batch, std::mem::take(&mut plain), threads, inner);
                done.extend(together(batch, &plain, threads, inner, work));
            }
            Ok(())
        });
        assert!(held.is_ok(), "each batch fits the allowance");
    }
    done.sort_by_key(|&(at, ..)| at);
    done.into_iter().map(|(_, result, is_wrong)| (result, is_wrong)).collect()
}

fn size(batch: &Batch) -> u64 {
    batch.iter().map(|(_, part)| part.size).sum()
}

/// Only a batch of one part has more than `most` bytes.
fn batches<'b, 'e>(mut rest: &'b Batch<'e>, most: u64) -> Vec<&'b Batch<'e>> {
    let mut batches = Vec::new();
    while let Some((_, largest)) = rest.first() {
        let (room, mut sum) =
            (largest.size.saturating_mul(LANES as u64).max(SMALLEST_BATCH).min(most), 0u64);
        let fitting = rest.iter().take_while(|(_, part)| {
            sum = sum.saturating_add(part.size);
            sum <= room
        });
        let batch;
        (batch, rest) = rest.split_at(fitting.count().max(1));
        batches.push(batch);
    }
    batches
}

/// In the buffers of the batch before.
fn inflate(batch: &Batch, old: Vec<Plain>, threads: &Threads, allowance: &Allowance) -> Vec<Plain> {
    let mut old = old.into_iter().flatten();
    let jobs = Vec::from_iter(batch.iter().map(|(_, part)| (part, Mutex::new(old.next()))));
    drop(old);
    threads.map(&jobs, size(batch), |(part, old)| {
        allowance.spend(part.size)?;
        let old = old.lock().ok().and_then(|mut old| old.take()).unwrap_or_default();
        part.method.inflate_over(old, part.data, part.size as usize, allowance.inflaters())
    })
}

fn together<R: Send>(
    batch: &Batch,
    plain: &[Plain],
    threads: &Threads,
    allowance: &Allowance,
    work: &Work<R>,
) -> Vec<(usize, R, bool)> {
    let messages = Vec::from_iter(plain.iter().map(|plain| plain.as_deref().unwrap_or_default()));
    let groups = Vec::from_iter(messages.chunks(LANES));

    // Hashing is the longest job, so it starts first.
    let jobs = Vec::from_iter(0..groups.len() + batch.len());
    let done = threads.map(&jobs, size(batch), |&job| match job.checked_sub(groups.len()) {
        None => (md5::side_by_side(groups[job]), None),
        Some(index) => {
            let plain = plain[index].as_deref().map_err(|&error| error.into());
            (Vec::new(), Some(work(batch[index].0, Some(plain), allowance)))
        }
    });
    let (digests, results): (Vec<_>, Vec<_>) = done.into_iter().unzip();
    let verdicts =
        batch.iter().zip(plain).zip(digests.concat()).map(|((&(at, part), plain), digest)| {
            (at, plain.is_ok() && !digest.starts_with(&part.hash))
        });
    verdicts
        .zip(results.into_iter().flatten())
        .map(|((at, is_wrong), result)| (at, result, is_wrong))
        .collect()
}
