//! Seeded choices for the tests that generate their inputs.

/// SplitMix64, so that a seed means the same choices for good.
pub struct Random(u64);

impl Random {
    /// `KDBIND_SEED` picks other choices than the usual ones.
    pub fn from_environment() -> Self {
        Self(setting("KDBIND_SEED", 1) as u64)
    }

    pub fn pick<T>(&mut self, mut items: impl ExactSizeIterator<Item = T>) -> T {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        items.nth(((mixed ^ mixed >> 31) % items.len() as u64) as usize).unwrap()
    }

    pub fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        *self.pick(items.iter())
    }
}

/// A number from the environment.
pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}
