//! Values under small numbers, which are reused.

use std::ops::{Index, IndexMut, Range};

/// A value stays readable after its number is released, until that is given out again.
pub struct Slab<T> {
    all: Vec<T>,
    released: Vec<usize>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { all: Vec::new(), released: Vec::new() }
    }
}

impl<T> Slab<T> {
    pub fn ids(&self) -> Range<usize> {
        0..self.all.len()
    }

    pub fn get(&mut self, id: usize) -> Option<&mut T> {
        self.all.get_mut(id)
    }

    pub fn insert(&mut self, value: T) -> usize {
        let Some(id) = self.released.pop() else {
            self.all.push(value);
            return self.all.len() - 1;
        };
        self.all[id] = value;
        id
    }

    pub fn release(&mut self, id: usize) {
        self.released.push(id);
    }
}

impl<T> Index<usize> for Slab<T> {
    type Output = T;

    fn index(&self, id: usize) -> &T {
        &self.all[id]
    }
}

impl<T> IndexMut<usize> for Slab<T> {
    fn index_mut(&mut self, id: usize) -> &mut T {
        &mut self.all[id]
    }
}
