//! Maps for what a reply nearly always has just one of. They allocate only for a second key.

use std::borrow::Borrow;
use std::hash::Hash;

use crate::{Map, OrderedMap};

/// A map that keeps its latest entry inline.
pub struct SmallMap<K, V> {
    latest: Option<(K, V)>,
    earlier: Option<Box<Map<K, V>>>,
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self { latest: None, earlier: None }
    }
}

impl<K: Hash + Eq, V> SmallMap<K, V> {
    #[inline]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match &self.latest {
            Some((latest, value)) if latest.borrow() == key => Some(value),
            _ => self.earlier.as_ref()?.get(key),
        }
    }

    #[inline]
    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        match &mut self.latest {
            Some((latest, value)) if (*latest).borrow() == key => Some(value),
            _ => self.earlier.as_mut()?.get_mut(key),
        }
    }

    #[inline]
    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        match self.latest.take_if(|(latest, _)| (*latest).borrow() == key) {
            Some((_, value)) => Some(value),
            None => self.earlier.as_mut()?.remove(key),
        }
    }

    /// Returns the value that the key had.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let replaced = self.remove(&key);
        if let Some((key, value)) = self.latest.replace((key, value)) {
            self.earlier.get_or_insert_default().insert(key, value);
        }
        replaced
    }

    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        let value = self.remove(&key).unwrap_or_default();
        if let Some((key, value)) = self.latest.take() {
            self.earlier.get_or_insert_default().insert(key, value);
        }
        &mut self.latest.insert((key, value)).1
    }
}

/// A value for each choice of a reply. Choice 0 always has one.
#[derive(Default)]
pub struct PerChoice<T> {
    pub first: T,
    others: Option<Box<OrderedMap<i64, T>>>,
}

impl<T: Default> PerChoice<T> {
    #[inline]
    pub fn get(&self, choice: i64) -> Option<&T> {
        if choice == 0 { Some(&self.first) } else { self.others.as_ref()?.get(&choice) }
    }

    #[inline]
    pub fn get_or_default(&mut self, choice: i64) -> &mut T {
        if choice == 0 { &mut self.first } else { self.other(choice) }
    }

    #[cold]
    fn other(&mut self, choice: i64) -> &mut T {
        self.others.get_or_insert_default().entry(choice).or_default()
    }

    pub fn count_others(&self) -> usize {
        self.others.as_ref().map_or(0, |others| others.len())
    }

    /// Choice 0, and then the others in the order in which they came.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        let others = self.others.iter().flat_map(|others| others.iter()).map(|(&choice, value)| (choice, value));
        std::iter::once((0, &self.first)).chain(others)
    }
}
