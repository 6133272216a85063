//! Keeps the policy's answers, so that an ordinary request never enters Python.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio::task::block_in_place;

use crate::fault::Fault;
use crate::policy::{Address, BodyFacts, HookSet, Plan, Policy, Route};

/// Clients choose the paths and the models, so both the number and the size of the keys are bounded.
const MAX_ENTRIES: usize = 1024;
const MAX_KEY_BYTES: usize = 1024;

struct Cache<T>(RwLock<HashMap<Vec<u8>, Option<Arc<T>>>>);

impl<T> Cache<T> {
    fn get(&self, parts: &[&str], ask: impl FnOnce() -> Result<Option<T>, Fault>) -> Result<Option<Arc<T>>, Fault> {
        if parts.iter().map(|part| part.len()).sum::<usize>() > MAX_KEY_BYTES {
            return Ok(block_in_place(ask)?.map(Arc::new));
        }
        // 0xff is in no UTF-8 text, so different parts never join to the same key.
        let key = parts.iter().map(|part| part.as_bytes()).collect::<Vec<_>>().join(&0xff);
        if let Some(known) = self.0.read().get(&key) {
            return Ok(known.clone());
        }
        let answer = block_in_place(ask)?.map(Arc::new);
        let mut entries = self.0.write();
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key, answer.clone());
        Ok(answer)
    }
}

pub struct CachedPolicy {
    pub uncached: Box<dyn Policy>,
    pub hook_set: HookSet,
    routes: Cache<Route>,
    plans: Cache<Plan>,
}

impl CachedPolicy {
    pub fn new(policy: Box<dyn Policy>) -> Self {
        let (routes, plans) = (Cache(RwLock::default()), Cache(RwLock::default()));
        Self { hook_set: policy.hook_set(), uncached: policy, routes, plans }
    }

    pub fn route(&self, address: &Address) -> Result<Option<Arc<Route>>, Fault> {
        self.routes.get(&[address.method, address.host, address.path], || self.uncached.route(address))
    }

    pub fn plan(&self, address: &Address, body: BodyFacts, chosen: Option<&str>) -> Result<Option<Arc<Plan>>, Fault> {
        let ask = || self.uncached.plan(address, body, chosen);
        let flag = |is_set| if is_set { "y" } else { "n" };
        let [kind, model, first, second] = match body {
            BodyFacts::Absent => ["absent", "", "", ""],
            BodyFacts::Unreadable { .. } => return Ok(block_in_place(ask)?.map(Arc::new)),
            BodyFacts::Scanned { model, has_shape, has_marker } => {
                ["scanned", model, flag(has_shape), flag(has_marker)]
            }
        };
        let key = [address.method, address.host, address.path, kind, model, first, second, chosen.unwrap_or_default()];
        self.plans.get(&key, ask)
    }
}
