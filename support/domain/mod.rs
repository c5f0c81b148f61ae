//! The nouns that every other folder speaks in. All of it is plain data.

pub(crate) mod access;
pub(crate) mod activity;
pub(crate) mod axis;
pub(crate) mod call;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod fault;
pub(crate) mod handler;
pub(crate) mod journal;
pub(crate) mod lack;
pub(crate) mod lines;
pub(crate) mod matcher;
pub(crate) mod message;
pub(crate) mod observation;
pub(crate) mod obstacle;
pub(crate) mod oddity;
pub(crate) mod request;
pub(crate) mod rows;
pub(crate) mod secrets;
pub(crate) mod status;
pub(crate) mod text;

use std::hash::Hash;

use indexmap::IndexMap;

/// The groups stand in the order of their first items.
pub(crate) fn group_by<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}
