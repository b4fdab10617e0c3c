//! The layout pass. It gives each value an order of axes, and moves data only where a kernel needs
//! another order than the one that its operand has.

use rustc_hash::FxHashMap;

use super::caches::{Caches, with_outermost};
use super::order::{Order, agree, channels_last, row_major, trimmed, without};
use super::step::{Block, Place, Role, Slot, Step, Work};
use super::steps::Rearrange;
use crate::graph::{Fact, Graph, Node, ValueId};
use crate::kernels::checkpoint;

/// What a kernel answers to the layout pass.
pub struct Arrangement {
    /// The order in which it reads each operand. Operands beyond the list are row-major.
    pub operands: Vec<Order>,
    /// The order of its results. `None` is row-major.
    pub results: Option<Order>,
}

/// What a kernel sees of its step, with the operands as earlier steps have left them.
pub struct Layouts<'a> {
    arranger: &'a Arranger<'a>,
    step: &'a Step,
}

impl Layouts<'_> {
    /// The step's first node.
    pub fn node(&self) -> &Node {
        &self.step.nodes[0]
    }

    /// How many operands the kernel has, those that are left out included.
    pub fn count(&self) -> usize {
        self.step.kernel_operands
    }

    pub fn operand(&self, position: usize) -> Option<&Fact> {
        Some(&self.arranger.graph[self.place(position)?.value])
    }

    pub fn result(&self) -> &Fact {
        &self.arranger.graph[self.step.results[0].value]
    }

    /// The order in which an operand lies. One that is left out has no axes.
    pub fn order(&self, position: usize) -> Order {
        self.place(position).map(|place| self.arranger.order(place.value)).unwrap_or_default()
    }

    /// Whether an operand could be read in `order` without moving it.
    pub fn lies_in(&self, position: usize, order: &[usize]) -> bool {
        self.place(position).is_none_or(|place| self.arranger.lies_in(place.value, order))
    }

    /// The order that suits a step whose operands must all lie alike. An image stays channels-last,
    /// since a convolution is likely to follow. Otherwise the first operand as large as the result
    /// leads.
    pub fn leading_order(&self) -> Order {
        let result = self.result();
        let plain = row_major(result.rank());
        let alike =
            || (0..self.count()).filter(|&position| self.order(position).len() == plain.len());
        let is_turned = |&position: &usize| !self.lies_in(position, &plain);
        let is_image = |&position: &usize| self.lies_in(position, &channels_last(plain.len()));
        let is_whole = |&position: &usize| {
            self.place(position).is_some_and(|place| place.role != Role::Constant)
                && self.operand(position).is_some_and(|operand| operand.shape == result.shape)
        };
        let image = alike().filter(is_turned).find(is_image);
        let leader = image.or_else(|| alike().find(is_whole)).or_else(|| alike().find(is_turned));
        leader.map_or_else(|| plain.clone(), |position| self.order(position))
    }

    pub fn row_major(&self) -> Arrangement {
        Arrangement { operands: Vec::new(), results: None }
    }

    /// Reads the first `count` operands in `order`, and writes the results in it too.
    pub fn all_in(&self, order: Order, count: usize) -> Arrangement {
        Arrangement { operands: vec![order.clone(); count], results: Some(order) }
    }

    /// Reads the first operand as it lies. The result keeps that order of the axes that it has.
    pub fn reducing(&self, axes: &[usize]) -> Arrangement {
        let order = self.order(0);
        let keeps_axes = self.result().rank() == order.len();
        let results = if keeps_axes { order.clone() } else { without(&order, axes) };
        Arrangement { operands: vec![order], results: Some(results) }
    }

    fn place(&self, position: usize) -> Option<&Place> {
        self.step.operands[..self.count()].get(position)?.as_ref()
    }
}

struct Arranger<'a> {
    graph: &'a Graph,
    /// The orders of the values that do not lie row-major in their own slots.
    orders: FxHashMap<ValueId, Order>,
    /// The slots that hold values in other orders.
    copies: FxHashMap<(ValueId, Order), Slot>,
    /// As `copies`, for constants, which every block can read.
    constant_copies: FxHashMap<(ValueId, Order), Slot>,
    shape_only: Vec<bool>,
    slots: usize,
}

/// Gives the number of slots that a run needs.
pub fn arrange(graph: &Graph, caches: &Caches, main: &mut Block) -> usize {
    let order_of =
        |(&value, &axis): (&ValueId, &usize)| (value, with_outermost(axis, graph[value].rank()));
    let orders: FxHashMap<ValueId, Order> = caches.iter().map(order_of).collect();
    let mut arranger = Arranger {
        graph,
        orders: orders.clone(),
        copies: FxHashMap::default(),
        constant_copies: FxHashMap::default(),
        shape_only: vec![false; graph.values.len()],
        slots: graph.values.len(),
    };
    arranger.block(main, &orders);
    arranger.slots
}

impl Arranger<'_> {
    fn order(&self, value: ValueId) -> Order {
        self.orders.get(&value).cloned().unwrap_or_else(|| row_major(self.graph[value].rank()))
    }

    fn lies_in(&self, value: ValueId, order: &[usize]) -> bool {
        let shape = &self.graph[value].shape;
        agree(shape, &self.order(value), &trimmed(order, shape.len()))
    }

    /// The outputs are row-major, but for those in `orders`.
    fn block(&mut self, block: &mut Block, orders: &FxHashMap<ValueId, Order>) {
        let first_new_slot = self.slots;
        for mut step in std::mem::take(&mut block.steps) {
            checkpoint();
            self.step(&mut step, &mut block.steps);
            block.steps.push(step);
        }
        for output in &mut block.outputs {
            self.provide(output, orders.get(&output.value), &mut block.steps);
        }
        // The copies that this block makes do not exist outside it.
        self.copies.retain(|_, slot| *slot < first_new_slot);
    }

    /// Arranges a step, and adds the changes of layout that it needs to `earlier`.
    fn step(&mut self, step: &mut Step, earlier: &mut Vec<Step>) {
        let layouts = Layouts { arranger: self, step };
        let Arrangement { operands: mut orders, results } = match &step.work {
            Work::Kernel(kernel) => kernel.arrange(&layouts),
            Work::Control(_) => layouts.row_major(),
        };
        orders.truncate(step.kernel_operands);
        let of_epilogue = step.epilogue.as_ref().map_or(0, |epilogue| epilogue.operands.len() - 1);
        let epilogue = step.kernel_operands..step.kernel_operands + of_epilogue;
        for (position, operand) in step.operands.iter_mut().enumerate() {
            let order =
                if epilogue.contains(&position) { results.as_ref() } else { orders.get(position) };
            operand.iter_mut().for_each(|operand| self.provide(operand, order, earlier));
        }
        step.blocks_mut().iter_mut().for_each(|block| self.block(block, &FxHashMap::default()));
        for result in &mut step.results {
            // A scalar among the results has no order to take.
            let rank = self.graph[result.value].rank();
            let order = results.clone().filter(|order| order.len() == rank);
            self.orders.extend(order.map(|order| (result.value, order)));
            self.shape_only[result.value.index()] = step.is_shape_only;
            result.order = self.order(result.value);
        }
    }

    /// Points an operand to a slot that has it in `order`, or row-major.
    fn provide(&mut self, operand: &mut Place, order: Option<&Order>, earlier: &mut Vec<Step>) {
        let rank = self.graph[operand.value].rank();
        // A scalar operator may have a parameter with axes, all of size 1.
        let order = order.filter(|order| order.len() >= rank);
        operand.order = order.map_or_else(|| row_major(rank), |order| trimmed(order, rank));
        if self.lies_in(operand.value, &operand.order) {
            return;
        }
        let is_constant = operand.role == Role::Constant;
        let copies = if is_constant { &mut self.constant_copies } else { &mut self.copies };
        operand.slot = *copies.entry((operand.value, operand.order.clone())).or_insert(self.slots);
        if operand.slot == self.slots {
            self.slots += 1;
            earlier.extend((!is_constant).then(|| self.rearrangement(operand)));
        }
    }

    fn rearrangement(&self, copy: &Place) -> Step {
        let is_shape_only = self.shape_only[copy.value.index()];
        let role = if is_shape_only { Role::Deciding } else { Role::Data };
        let source = Place { order: self.order(copy.value), ..Place::of(copy.value, role) };
        let step = Step::new(Work::Kernel(Box::new(Rearrange)), Vec::new(), vec![Some(source)]);
        Step { results: vec![copy.clone()], is_shape_only, ..step }
    }
}
