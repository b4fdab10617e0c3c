//! Turns bodies into tasks: gives operands their slots and layouts, and finds where each is used
//! last.

use rustc_hash::{FxHashMap, FxHashSet};

use super::constants::Constants;
use super::control::Control;
use super::fuse::fuse;
use super::kernel::Kernel;
use super::layout::{Order, agree, rearranged, row_major, trimmed};
use super::step::{Step, Variable};
use super::{Routine, Slot, Task, Work};
use crate::error::Result;
use crate::graph::{Body, Fact, Family, Graph, Node, Op, ValueId};
use crate::host::{Host, Stage};
use crate::ops::Generator;
use crate::tensor::Tensor;

/// How to compute a node or a group.
pub struct Choice {
    pub kernel: Kernel,
    pub operands: Vec<Operand>,
    /// Of the results. `None` is row-major.
    pub order: Option<Order>,
}

pub enum Operand {
    Absent,
    /// A value, in whatever order it has.
    AsItIs(ValueId),
    InOrder(ValueId, Order),
    /// A constant that the graph does not have.
    Made(Tensor),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Fast,
    /// Each node by itself, row-major. It is slow, and serves to check what is not.
    Plain,
}

pub struct Planner<'a> {
    pub graph: &'a Graph,
    pub constants: Constants<'a>,
    pub use_counts: Vec<u32>,
    host: &'a Host,
    style: Style,
    /// Of the values that do not lie row-major in their own slots.
    orders: FxHashMap<ValueId, Order>,
    /// The slots that hold values in other orders.
    copies: FxHashMap<(ValueId, Order), Slot>,
    shape_only: FxHashSet<ValueId>,
    /// Of the body that is being planned.
    tasks: Vec<Task>,
}

/// The plan, and the constants by slot.
pub async fn plan(
    graph: &Graph,
    host: &Host,
    style: Style,
) -> Result<(Routine, Vec<Option<Tensor>>)> {
    let (constants, use_counts) = (Constants::new(graph, host), graph.use_counts());
    let (orders, copies, shape_only, tasks) = Default::default();
    let mut planner =
        Planner { graph, constants, use_counts, host, style, orders, copies, shape_only, tasks };
    Ok((planner.body(&graph.body).await?, planner.constants.resident))
}

impl Planner<'_> {
    pub fn order(&self, value: ValueId) -> Order {
        self.orders.get(&value).cloned().unwrap_or_else(|| row_major(self.graph[value].rank()))
    }

    pub fn lies_in(&self, value: ValueId, order: &[usize]) -> bool {
        let shape = &self.graph[value].shape;
        agree(shape, &self.order(value), &trimmed(order, shape.len()))
    }

    pub fn row_major(&self, value: Option<ValueId>) -> Operand {
        value.map_or(Operand::Absent, |value| {
            Operand::InOrder(value, row_major(self.graph[value].rank()))
        })
    }

    async fn body(&mut self, body: &Body) -> Result<Routine> {
        let outer_tasks = std::mem::take(&mut self.tasks);
        let first_new_slot = self.constants.resident.len();
        let (mut groups, is_fused) = match self.style {
            Style::Fast => fuse(self.graph, body, &self.constants, &self.use_counts),
            Style::Plain => (FxHashMap::default(), vec![false; body.nodes.len()]),
        };
        for (index, node) in body.nodes.iter().enumerate() {
            if let Some(group) = groups.remove(&index) {
                let choice = self.choose_fused(&group, &body.nodes).await?;
                self.add_step(
                    choice,
                    group.nodes.iter().map(|&index| body.nodes[index].clone()).collect(),
                )
                .await?;
            } else if node.op.family() == Family::Control {
                Box::pin(self.add_control(node)).await?;
            } else if !is_fused[index]
                && !node.outputs.iter().any(|&output| self.constants.contains(output))
            {
                let mut node = node.clone();
                if node.op == Op::MaxPool
                    && matches!(node.outputs[..], [_, at] if self.use_counts[at.index()] == 0)
                {
                    node.outputs.pop();
                }
                let choice = match (self.style, Generator::of(&node.attrs)) {
                    (_, Some(generator)) => self.on_row_major(Kernel::Seeded(generator), &node),
                    (Style::Fast, _) => self.choose(&node),
                    (Style::Plain, _) => self.on_row_major(Kernel::General(None), &node),
                };
                self.add_step(choice, vec![node]).await?;
            }
            if std::ptr::eq(body, &self.graph.body) {
                self.host.progress(Stage::Loading, index as u64 + 1, body.nodes.len() as u64).await;
            }
        }
        let mut outputs = Vec::new();
        for &output in &body.outputs {
            outputs.extend(self.slot(&self.row_major(Some(output))).await?);
        }
        // The copies that this body makes do not exist outside it.
        self.copies.retain(|_, slot| *slot < first_new_slot);
        let inputs = body.inputs.iter().map(|input| input.index()).collect();
        Ok(Routine::new(inputs, std::mem::replace(&mut self.tasks, outer_tasks), outputs))
    }

    fn new_slot(&mut self, constant: Option<Tensor>) -> Slot {
        self.constants.resident.push(constant);
        self.constants.resident.len() - 1
    }

    async fn slot(&mut self, operand: &Operand) -> Result<Option<Slot>> {
        Ok(Some(match *operand {
            Operand::Absent => return Ok(None),
            Operand::Made(ref tensor) => self.new_slot(Some(tensor.clone())),
            Operand::InOrder(value, ref order) if !self.lies_in(value, order) => {
                self.copy(value, trimmed(order, self.graph[value].rank())).await?
            }
            Operand::AsItIs(value) | Operand::InOrder(value, _) => {
                if self.constants.contains(value) {
                    self.constants.keep(value).await?;
                }
                value.index()
            }
        }))
    }

    /// A slot that has `value` in another order than its own slot.
    async fn copy(&mut self, value: ValueId, to: Order) -> Result<Slot> {
        let (key, from) = ((value, to.clone()), self.order(value));
        if let Some(&slot) = self.copies.get(&key) {
            return Ok(slot);
        }
        let slot = self.new_slot(None);
        if self.constants.contains(value) {
            self.constants.resident[slot] =
                Some(rearranged(&self.constants.load(value).await?, &from, &to)?);
        } else {
            let is_shape_only = self.shape_only.contains(&value);
            let variables = vec![Some(Variable { value, by_contents: is_shape_only })];
            let (kernel, (nodes, constants, memos)) =
                (Kernel::Rearrange { from, to }, Default::default());
            let step = Step { kernel, nodes, variables, constants, is_shape_only, memos };
            self.add_task(Work::Step(step), vec![Some(value.index())], vec![slot]);
        }
        self.copies.insert(key, slot);
        Ok(slot)
    }

    fn add_task(&mut self, work: Work, operands: Vec<Option<Slot>>, results: Vec<Slot>) {
        self.tasks.push(Task {
            work,
            hands_over: vec![false; operands.len()],
            operands,
            results,
            last_uses: Vec::new(),
        });
    }

    async fn add_step(
        &mut self,
        Choice { kernel, mut operands, order }: Choice,
        nodes: Vec<Node>,
    ) -> Result<()> {
        let graph = self.graph;
        let is_inner = |value: &ValueId| nodes.iter().any(|node| node.outputs.contains(value));
        let inputs = nodes.iter().flat_map(|node| node.inputs.iter().flatten().copied());
        let inputs: Vec<ValueId> = inputs.filter(|value| !is_inner(value)).collect();
        // Inference needs every input, also those that the kernel does without.
        let given: FxHashSet<ValueId> = operands.iter().filter_map(Operand::value).collect();
        for &input in inputs.iter().filter(|input| !given.contains(input)) {
            if !self.constants.contains(input)
                || graph[input].dtype.is_integer() && graph[input].rank() < 2
            {
                operands.push(self.row_major(Some(input)));
            }
        }
        let reads_no_data = nodes[0].op == Op::Shape;
        let is_known =
            |input: &ValueId| self.constants.contains(*input) || self.shape_only.contains(input);
        let is_shape_only =
            reads_no_data || (nodes[0].op.is_deterministic() && inputs.iter().all(is_known));
        let mut deciding = FxHashSet::default();
        for node in &nodes {
            if !matches!(
                node.op.family(),
                Family::Unary | Family::Binary | Family::Product | Family::Normalize
            ) {
                deciding.extend(node.inputs.iter().flatten().copied());
            }
        }
        let may_decide_shape =
            |value: ValueId| graph[value].rank() <= 1 && deciding.contains(&value);
        let (mut slots, mut variables) = (Vec::new(), Vec::new());
        for operand in &operands {
            slots.push(self.slot(operand).await?);
            variables.push(operand.value().filter(|&value| !self.constants.contains(value)).map(
                |value| Variable {
                    value,
                    by_contents: !reads_no_data && (is_shape_only || may_decide_shape(value)),
                },
            ));
        }
        let constant = |&value: &ValueId| match &self.constants.resident[value.index()] {
            Some(tensor) => (value, Fact::of_tensor(tensor)),
            None => (value, graph[value].like()),
        };
        let constants =
            inputs.iter().filter(|&&input| self.constants.contains(input)).map(constant).collect();
        let outputs = nodes[nodes.len() - 1].outputs.clone();
        if is_shape_only {
            self.shape_only.extend(&outputs);
        }
        if let Some(order) = order {
            self.orders.extend(outputs.iter().map(|&output| (output, order.clone())));
        }
        let step =
            Step { kernel, nodes, variables, constants, is_shape_only, memos: Default::default() };
        self.add_task(
            Work::Step(step),
            slots,
            outputs.iter().map(|output| output.index()).collect(),
        );
        Ok(())
    }

    async fn add_control(&mut self, node: &Node) -> Result<()> {
        let (mut operands, mut bodies) = (Vec::new(), Vec::new());
        for &input in &node.inputs {
            operands.push(self.slot(&self.row_major(input)).await?);
        }
        for body in &node.bodies {
            bodies.push(self.body(body).await?);
        }
        let outputs = node.outputs.iter().map(|&output| self.graph[output].like()).collect();
        let control = Control { op: node.op, origin: node.origin.clone(), bodies, outputs };
        self.add_task(
            Work::Control(control),
            operands,
            node.outputs.iter().map(|output| output.index()).collect(),
        );
        Ok(())
    }
}

impl Operand {
    fn value(&self) -> Option<ValueId> {
        match *self {
            Operand::AsItIs(value) | Operand::InOrder(value, _) => Some(value),
            Operand::Absent | Operand::Made(_) => None,
        }
    }
}

impl Routine {
    fn new(inputs: Vec<Slot>, mut tasks: Vec<Task>, outputs: Vec<Slot>) -> Self {
        // Going backwards, the first task to touch a slot is its last user. Slots of other bodies
        // are left to them.
        let mut own: FxHashSet<Slot> =
            tasks.iter().flat_map(|task| &task.results).chain(&inputs).copied().collect();
        let mut leftovers: Vec<Slot> =
            outputs.iter().copied().filter(|slot| own.remove(slot)).collect();
        for task in tasks.iter_mut().rev() {
            let mut last_uses = Vec::new();
            if let Work::Step(_) = task.work {
                for (slot, hands_over) in task.operands.iter().zip(&mut task.hands_over).rev() {
                    *hands_over = slot.is_some_and(|slot| own.remove(&slot));
                    last_uses.extend(slot.filter(|_| *hands_over));
                }
            }
            task.for_each_slot(&mut |slot| last_uses.extend(own.take(&slot)));
            task.last_uses = last_uses;
        }
        leftovers.extend(own);
        Routine { inputs, tasks, outputs, leftovers }
    }
}

impl Task {
    fn for_each_slot(&self, visit: &mut dyn FnMut(Slot)) {
        self.operands.iter().flatten().chain(&self.results).for_each(|&slot| visit(slot));
        if let Work::Control(control) = &self.work {
            for body in &control.bodies {
                body.tasks.iter().for_each(|task| task.for_each_slot(visit));
                body.outputs.iter().for_each(|&slot| visit(slot));
            }
        }
    }
}
