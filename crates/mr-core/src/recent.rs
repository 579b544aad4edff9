//! A list that forgets its oldest items, so that history takes bounded memory.

use alloc::collections::VecDeque;

#[derive(Debug)]
pub struct Recent<T> {
    items: VecDeque<T>,
    limit: usize,
}

impl<T> Recent<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            items: VecDeque::new(),
            limit,
        }
    }

    pub fn push(&mut self, item: T) {
        self.items.push_back(item);
        if self.items.len() > self.limit {
            self.items.pop_front();
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.items.retain(keep);
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter()
    }
}
