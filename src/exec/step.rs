//! The graph of steps. Fusion builds it, and each later pass fills in its own fields.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::control::Control;
use super::expression::Expression;
use super::layout::{Arrangement, Layouts};
use super::memo::Memo;
use super::order::Order;
use super::pack::Packing;
use super::shapes::{Action, Shapes};
use crate::error::{Error, Result};
use crate::graph::{Fact, Node, ValueId};

/// One kind of step. Each has a file in `steps`.
pub trait Kernel {
    /// The name of the step in a profile. The default is the name of its operator.
    fn name(&self) -> Option<String> {
        None
    }

    /// In which order of axes the kernel reads each operand, and writes its results.
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.row_major()
    }

    /// Whether the element-wise step that follows can be merged into this one.
    fn fuses(&self) -> Fuses {
        Fuses::Nothing
    }

    /// The sizes that count the positions in a cache. If all of them have grown alike, and nothing
    /// else has changed, the step needs no inference, and its action must read them anew.
    fn growing(&self, _shapes: &Shapes) -> Vec<Growing> {
        Vec::new()
    }

    /// Does all the arithmetic on sizes, and gives an action that only computes. It is called once
    /// for each set of shapes, which inference has checked, and not for results that are all empty.
    fn prepare(&self, shapes: &Shapes) -> Result<Action>;
}

/// A size of the operand at some position.
#[derive(Clone, Copy, PartialEq)]
pub enum Growing {
    Axis(usize, usize),
    /// The operand is the size itself, as one int64.
    Value(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fuses {
    Nothing,
    /// The kernel gives one float32 result, and applies `Shapes::epilogue` to it.
    Epilogue,
    /// As `Epilogue`, for a row-major result, which may be reshaped before that step.
    EpilogueAfterReshapes,
}

/// Where a run keeps a tensor. Each value has the slot of its own index, and more slots if it is
/// needed in other layouts.
pub type Slot = usize;

/// A body as steps. Its inputs and outputs are row-major, unless they are caches.
#[derive(Default)]
pub struct Block {
    pub inputs: Vec<ValueId>,
    pub steps: Vec<Step>,
    pub outputs: Vec<Place>,
    /// Why the block could not be planned. It is an error only for a run that enters the block.
    pub failure: Option<Error>,
    /// The slots of its own that outlive its steps. Liveness finds them.
    pub leftovers: Vec<Slot>,
}

/// A value as a step reads or writes it.
#[derive(Clone)]
pub struct Place {
    pub value: ValueId,
    /// Layout sets this and the order.
    pub slot: Slot,
    pub order: Order,
    pub role: Role,
    /// Whether the step gets the tensor for itself, and so may overwrite it. Liveness sets this.
    pub is_last_use: bool,
}

/// What a prepared step must find unchanged in an operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Constant,
    /// Only its shape matters.
    Data,
    /// Its values matter too, since they decide a shape or a result that the step remembers.
    Deciding,
}

impl Place {
    pub fn of(value: ValueId, role: Role) -> Place {
        Place { value, slot: value.index(), order: Order::new(), role, is_last_use: false }
    }
}

pub enum Work {
    Kernel(Box<dyn Kernel>),
    Control(Control),
}

pub struct Step {
    pub work: Work,
    /// The nodes that the step stands for. Inferring them checks the operands and gives the shapes
    /// of the results. A change of layout has none.
    pub nodes: Vec<Node>,
    /// The kernel's own come first, where `None` stands for one that is left out. Those of the
    /// epilogue follow, and then any that only inference needs.
    pub operands: Vec<Option<Place>>,
    pub kernel_operands: usize,
    /// Its first operand is the kernel's result.
    pub epilogue: Option<Expression>,
    pub results: Vec<Place>,
    /// Whether the results follow from the shapes of the model's inputs alone.
    pub is_shape_only: bool,
    /// The weights that the kernel waits for. Packing empties this.
    pub packings: Vec<Packing>,
    /// What inference knows of the constant inputs of the nodes. Packing sets this.
    pub constants: FxHashMap<ValueId, Fact>,
    /// The slots that no later step reads. Liveness sets this.
    pub last_uses: Vec<Slot>,
    /// The latest comes last.
    pub memos: RefCell<Vec<Memo>>,
}

impl Step {
    pub fn new(work: Work, nodes: Vec<Node>, operands: Vec<Option<Place>>) -> Step {
        let outputs = nodes.last().map_or(&[][..], |node| &node.outputs);
        Step {
            results: outputs.iter().map(|&output| Place::of(output, Role::Data)).collect(),
            kernel_operands: operands.len(),
            work,
            nodes,
            operands,
            epilogue: None,
            is_shape_only: false,
            packings: Vec::new(),
            constants: FxHashMap::default(),
            last_uses: Vec::new(),
            memos: RefCell::default(),
        }
    }

    pub fn name(&self) -> String {
        let own = match &self.work {
            Work::Kernel(kernel) => kernel.name(),
            Work::Control(_) => None,
        };
        own.unwrap_or_else(|| self.nodes[0].op.name().to_owned())
    }

    /// The blocks of an If or a Loop.
    pub fn blocks_mut(&mut self) -> &mut [Block] {
        match &mut self.work {
            Work::Kernel(_) => &mut [],
            Work::Control(control) => &mut control.blocks,
        }
    }
}
