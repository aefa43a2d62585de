//! A bounded store for state that clients create. Entries expire, and a full store drops its oldest entry.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::secret;

const CAPACITY: usize = 4096;

pub struct Store<T> {
    life: Duration,
    entries: Mutex<HashMap<String, (Instant, T)>>,
}

impl<T: Clone> Store<T> {
    pub fn lasting_minutes(minutes: u64) -> Self {
        Self { life: Duration::from_secs(minutes * 60), entries: Mutex::default() }
    }

    /// Stores `value` under a new secret key, and returns the key.
    pub fn issue(&self, value: T) -> io::Result<String> {
        let key = secret::generate()?;
        self.insert(&key, value);
        Ok(key)
    }

    pub fn insert(&self, key: &str, value: T) {
        let mut entries = lock(&self.entries);
        if entries.len() >= CAPACITY
            && let Some(oldest) = entries.iter().min_by_key(|(_, (made, _))| made).map(|(key, _)| key.clone())
        {
            entries.remove(&oldest);
        }
        entries.insert(key.into(), (Instant::now(), value));
    }

    pub fn get(&self, key: &str) -> Option<T> {
        self.update(key, |value| value.clone())
    }

    pub fn contains(&self, key: &str) -> bool {
        self.update(key, |_| ()).is_some()
    }

    pub fn take(&self, key: &str) -> Option<T> {
        lock(&self.entries).remove(key).filter(|(made, _)| made.elapsed() < self.life).map(|(_, value)| value)
    }

    pub fn oldest_first(&self) -> Vec<(String, T)> {
        let entries = lock(&self.entries);
        let mut live: Vec<_> = entries.iter().filter(|(_, (made, _))| made.elapsed() < self.life).collect();
        live.sort_by_key(|(_, (made, _))| made);
        live.into_iter().map(|(key, (_, value))| (key.clone(), value.clone())).collect()
    }

    /// Runs `change` under the lock, so that two requests cannot both use a single-use entry.
    pub fn update<R>(&self, key: &str, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut entries = lock(&self.entries);
        entries.get_mut(key).filter(|(made, _)| made.elapsed() < self.life).map(|(_, value)| change(value))
    }
}

/// Appends `item`, and first drops the oldest item if the queue is full.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, capacity: usize) {
    if queue.len() >= capacity {
        queue.pop_front();
    }
    queue.push_back(item);
}

/// Ignores poisoning, because no change under these locks can be left half done.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
