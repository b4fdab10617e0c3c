//! An assertion is an If whose first branch fails. Sessions keep these, and files have none, since
//! ONNX has no operator that fails.

use super::{Body, Graph, Node};
use crate::error::{Code, Error, Result};

impl Node {
    /// The error of an assertion. A branch that could not be built has another code.
    pub fn assertion(&self) -> Option<&Error> {
        self.bodies.first()?.failure.as_ref().filter(|error| error.code() == Code::InvalidInput)
    }

    /// Whether it must run even if nothing uses its results.
    pub fn asserts(&self) -> bool {
        self.assertion().is_some() || self.bodies.iter().any(Body::asserts)
    }
}

impl Body {
    pub fn asserts(&self) -> bool {
        self.nodes.iter().any(Node::asserts)
    }

    fn remove_assertions(&mut self) {
        self.nodes.retain(|node| node.assertion().is_none());
        self.nodes.iter_mut().flat_map(|node| &mut node.bodies).for_each(Body::remove_assertions);
    }
}

impl Graph {
    /// Gives the error of an assertion that every run would break.
    pub fn refuse_broken_assertions(&self) -> Result<()> {
        for node in &self.body.nodes {
            let always_fails = node.input(0).is_some_and(|fails| self[fails].number() == Some(1.0));
            if let Some(error) = node.assertion().filter(|_| always_fails) {
                return Err(error.clone().at(&node.origin));
            }
        }
        Ok(())
    }

    pub fn remove_assertions(&mut self) {
        if self.body.asserts() {
            self.body.remove_assertions();
            self.remove_dead_nodes();
        }
    }
}
