//! What a kernel may ask while it decides whether it takes a node, and what it answers.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::caches::Caches;
use super::constants::Constants;
use super::pack::{Packing, Prepacked};
use super::step::Kernel;
use super::steps;
use crate::error::Result;
use crate::graph::pattern::Matcher;
use crate::graph::{Family, Graph, Node, ValueId};
use crate::kernels::Precision;
use crate::tensor::Tensor;

/// A kernel with its operands, where `None` stands for one that is left out.
pub struct Choice {
    pub kernel: Box<dyn Kernel>,
    pub operands: Vec<Option<ValueId>>,
}

impl Choice {
    pub fn new(kernel: impl Kernel + 'static, operands: &[Option<ValueId>]) -> Choice {
        Choice { kernel: Box::new(kernel), operands: operands.to_vec() }
    }
}

pub struct Chooser<'a> {
    pub graph: &'a Graph,
    pub matcher: Matcher<'a>,
    pub constants: &'a Constants<'a>,
    pub caches: Caches,
    pub precision: Precision,
    /// What the kernel that is being chosen has asked for.
    requests: RefCell<Vec<Packing>>,
}

impl<'a> Chooser<'a> {
    pub fn new(graph: &'a Graph, constants: &'a Constants<'a>) -> Self {
        Chooser {
            graph,
            matcher: Matcher::new(graph),
            constants,
            caches: Caches::default(),
            precision: Precision::Float32,
            requests: RefCell::default(),
        }
    }

    pub fn is_constant(&self, value: ValueId) -> bool {
        self.constants.contains(value)
    }

    /// Asks for constants to be read and packed, which happens after all kernels are chosen. Only
    /// the packed form is kept. Requests for the same type, `sources` and `options` share it, so
    /// `options` must hold whatever else `make` depends on.
    pub fn prepack<T: 'static>(
        &self,
        sources: &[Option<ValueId>],
        options: &[i64],
        make: impl FnOnce(&[Option<Tensor>]) -> Result<T> + 'static,
    ) -> Prepacked<T> {
        let (packing, prepacked) = Packing::new(sources, options, make);
        self.requests.borrow_mut().push(packing);
        prepacked
    }

    /// Runs `choose`, and gives its answer with the weights that it asked for.
    pub fn attempt<T>(&self, choose: impl FnOnce() -> Option<T>) -> Option<(T, Vec<Packing>)> {
        let answer = choose();
        let requests = self.requests.take();
        Some((answer?, requests))
    }
}

/// The first outputs of the large nodes that must be decomposed. One that computes a constant
/// stays, so that a kernel can see a quantised weight for what it is.
pub fn large_nodes_without_kernel(graph: &Graph) -> FxHashSet<ValueId> {
    let constants = Constants::new(graph);
    let chooser = Chooser::new(graph, &constants);
    let mut lacking = FxHashSet::default();
    graph.body.for_each_node(&mut |node: &Node| {
        if node.op.family() == Family::Large
            && !chooser.is_constant(node.outputs[0])
            && chooser.attempt(|| steps::fast_path(&chooser, node)).is_none()
        {
            lacking.insert(node.outputs[0]);
        }
    });
    lacking
}
