//! Any other command. We see its files and its time, and hold it by freezing.

use super::{Adapter, Agent, Origin};
use crate::facts::{AgentFeatures, Enforcement};

pub const NAME: &str = "other";

pub struct Other;

impl Agent for Other {
    fn name(&self) -> &str {
        NAME
    }

    fn enforcement(&self) -> Enforcement {
        Enforcement::Freeze
    }

    fn features(&self) -> AgentFeatures {
        AgentFeatures { hides_calls: true, hides_tokens: true, ..AgentFeatures::default() }
    }

    fn adapter(&self, _origin: Origin) -> Box<dyn Adapter> {
        Box::new(Self)
    }
}

impl Adapter for Other {}
