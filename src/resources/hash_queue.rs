//! The buffers that wait for their MD5, from all the files and threads of a run.
//!
//! Hashing is fast only with a buffer in each of the eight lanes of `md5`, but a file may have just
//! one. So a thread that is done with a buffer leaves it here, takes a ticket and goes on. The queue
//! has no thread of its own: whoever finds that enough is waiting hashes for everybody. The pages of
//! a buffer are given back as they are hashed, so the eight are half gone on average.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use super::md5::{self, BLOCK_LEN, Digest, LANES, Lane, State};
use super::pages;

/// So much of each buffer is hashed before its pages are given back.
const STEP: usize = 2 * pages::HUGE_PAGE;

/// The claim to a digest.
#[derive(Clone, Default)]
pub(crate) struct Ticket(Arc<OnceLock<Digest>>);

struct Message {
    bytes: Vec<u8>,
    state: State,
    /// The bytes before this offset have been hashed.
    hashed: usize,
    /// The bytes before this offset take no memory any more.
    given_back: usize,
    ticket: Ticket,
}

impl Message {
    fn blocks_left(&self) -> usize {
        (self.bytes.len() - self.hashed) / BLOCK_LEN
    }

    fn held(&self) -> u64 {
        (self.bytes.len() - self.given_back) as u64
    }
}

#[derive(Default)]
struct Waiting {
    /// These are the messages that no thread is working on, the oldest first.
    messages: VecDeque<Message>,
    /// The memory of all messages, with those that are being hashed.
    held: u64,
    hashing_threads: usize,
}

pub(crate) struct HashQueue {
    /// A thread goes on only when the queue holds at most so many bytes, or its buffer is done.
    capacity: u64,
    waiting: Mutex<Waiting>,
    step_has_ended: Condvar,
}

impl HashQueue {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, waiting: Mutex::default(), step_has_ended: Condvar::new() }
    }

    /// Takes over a buffer, and does the hashing that is due.
    pub fn add(&self, bytes: Vec<u8>) -> Ticket {
        let ticket = Ticket::default();
        let message = Message {
            bytes,
            state: State::INITIAL,
            hashed: 0,
            given_back: 0,
            ticket: ticket.clone(),
        };
        let mut waiting = self.lock();
        waiting.held += message.held();
        waiting.messages.push_back(message);
        loop {
            // Hashing starts before the queue is full, so that the other threads need not stop.
            let is_filling_up = waiting.held > self.capacity / 3 * 2;
            if waiting.messages.len() >= LANES || (is_filling_up && waiting.hashing_threads == 0) {
                waiting = self.step(waiting);
            } else if waiting.held > self.capacity && ticket.0.get().is_none() {
                waiting = self.wait(waiting);
            } else {
                return ticket;
            }
        }
    }

    /// Hashes until the ticket's buffer is done. The later this is asked, the fuller the lanes are.
    pub fn digest(&self, ticket: &Ticket) -> Digest {
        let mut waiting = self.lock();
        loop {
            if let Some(digest) = ticket.0.get() {
                return *digest;
            }
            let is_free = waiting.hashing_threads == 0;
            waiting = if is_free { self.step(waiting) } else { self.wait(waiting) };
        }
    }

    /// Hashes a stretch of the oldest messages. The lock is open meanwhile.
    fn step<'q>(&'q self, mut waiting: MutexGuard<'q, Waiting>) -> MutexGuard<'q, Waiting> {
        let count = waiting.messages.len().min(LANES);
        let mut messages = Vec::from_iter(waiting.messages.drain(..count));
        waiting.hashing_threads += 1;
        drop(waiting);

        let held = |messages: &[Message]| messages.iter().map(Message::held).sum::<u64>();
        let held_before = held(&messages);
        advance(&mut messages);

        let mut waiting = self.lock();
        waiting.held -= held_before - held(&messages);
        waiting.hashing_threads -= 1;
        for message in messages.into_iter().rev() {
            waiting.messages.push_front(message);
        }
        self.step_has_ended.notify_all();
        waiting
    }

    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'q>(&self, waiting: MutexGuard<'q, Waiting>) -> MutexGuard<'q, Waiting> {
        self.step_has_ended.wait(waiting).unwrap_or_else(PoisonError::into_inner)
    }
}

/// Hashes all messages for one step, or until the first one ends. Those that have ended are removed.
fn advance(messages: &mut Vec<Message>) {
    let count = messages.iter().map(Message::blocks_left).fold(STEP / BLOCK_LEN, usize::min);
    let mut lanes = Vec::new();
    for message in messages.iter_mut() {
        let (blocks, _) = message.bytes[message.hashed..].as_chunks();
        lanes.push(Lane { state: &mut message.state, blocks: &blocks[..count] });
        message.hashed += count * BLOCK_LEN;
    }
    md5::advance(&mut lanes);

    for done in messages.extract_if(.., |message| message.blocks_left() == 0) {
        let digest = done.state.finish(&done.bytes[done.hashed..], done.bytes.len());
        done.ticket.0.get_or_init(|| digest);
    }
    for message in messages {
        let hashed = &mut message.bytes[message.given_back..message.hashed];
        message.given_back += pages::give_back(hashed);
    }
}

#[cfg(test)]
mod tests {
    use ::md5::{Digest, Md5};

    use super::*;

    fn message(seed: usize, len: usize) -> Vec<u8> {
        Vec::from_iter((0..len).map(|at| (at * seed % 251) as u8))
    }

    #[test]
    fn each_ticket_gives_the_digest_of_its_own_buffer_whatever_the_capacity() {
        for capacity in [0, 5_000, u64::MAX] {
            let queue = HashQueue::new(capacity);
            let add_many = |thread: usize| {
                let messages = Vec::from_iter((0..60).map(|n| message(n + thread, n * n % 1999)));
                let tickets = Vec::from_iter(messages.iter().map(|it| queue.add(it.clone())));
                for (message, ticket) in messages.iter().zip(tickets) {
                    assert_eq!(queue.digest(&ticket)[..], Md5::digest(message)[..]);
                }
            };
            std::thread::scope(|scope| {
                for thread in 0..4 {
                    scope.spawn(move || add_many(thread));
                }
            });
            assert_eq!(queue.lock().held, 0);
        }
    }

    #[test]
    fn a_buffer_that_is_half_given_back_keeps_its_digest() {
        let capacity = 2 * STEP as u64;
        let queue = HashQueue::new(capacity);
        let large = message(7, 3 * STEP + 77);
        let ticket = queue.add(large.clone());
        assert!(queue.lock().held <= capacity);
        assert_eq!(queue.digest(&ticket)[..], Md5::digest(large)[..]);
    }
}
