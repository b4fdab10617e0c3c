//! The fusion pass. It turns the nodes of a graph into steps, each of which one kernel computes.
//!
//! First the patterns of `steps::FUSIONS` take their nodes. Then each run of element-wise nodes
//! becomes one program, and a program that follows a product becomes its epilogue.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Style;
use super::choice::{Choice, Chooser};
use super::control::Control;
use super::expression::Expression;
use super::pack::Packing;
use super::step::{Block, Fuses, Place, Role, Step, Work};
use super::steps::{self, Elementwise, FUSIONS};
use crate::graph::{Body, Family, Node, Op, ValueId};
use crate::kernels::checkpoint;
use crate::sorting::{sort, sort_by_key};
use crate::tensor::DType;

/// This bounds the blocks that a program keeps in cache, and the time to compile it.
const MAX_PROGRAM_NODES: usize = 24;

/// Some nodes of a body, by their ascending positions. Only the last gives values that others use.
#[derive(Default)]
struct Group {
    nodes: Vec<usize>,
    /// An element-wise group has no kernel until it is complete.
    choice: Option<(Choice, Vec<Packing>)>,
    epilogue: Option<Expression>,
}

struct Fuser<'a> {
    chooser: &'a Chooser<'a>,
    style: Style,
    /// The values that follow from the shapes of the model's inputs alone.
    shape_only: FxHashSet<ValueId>,
}

pub fn fuse(chooser: &Chooser, style: Style) -> Block {
    let mut shape_only = FxHashSet::default();
    chooser.graph.body.for_each_node(&mut |node| {
        let is_known = |x: &ValueId| chooser.is_constant(*x) || shape_only.contains(x);
        let follows = node.op.is_deterministic() && node.inputs.iter().flatten().all(is_known);
        if node.op == Op::Shape || follows {
            shape_only.extend(&node.outputs);
        }
    });
    Fuser { chooser, style, shape_only }.block(&chooser.graph.body)
}

impl Fuser<'_> {
    fn block(&self, body: &Body) -> Block {
        let mut groups = Groups::of(self, body);
        if self.style == Style::Fast {
            (0..body.nodes.len()).rev().for_each(|index| groups.match_patterns(index));
            (0..body.nodes.len()).for_each(|index| groups.choose_kernel(index));
            (0..body.nodes.len()).rev().for_each(|index| groups.grow_program(index));
            (0..body.nodes.len()).for_each(|index| groups.attach_epilogue(index));
        }
        let output = |&value: &ValueId| self.place(value, Role::Data);
        Block {
            inputs: body.inputs.clone(),
            steps: groups
                .groups
                .into_iter()
                .flatten()
                .inspect(|_| checkpoint())
                .map(|group| self.step(body, group))
                .collect(),
            outputs: body.outputs.iter().map(output).collect(),
            failure: body.failure.clone(),
            leftovers: Vec::new(),
        }
    }

    fn place(&self, value: ValueId, role: Role) -> Place {
        Place::of(value, if self.chooser.is_constant(value) { Role::Constant } else { role })
    }

    fn step(&self, body: &Body, group: Group) -> Step {
        let nodes: Vec<&Node> = group.nodes.iter().map(|&index| &body.nodes[index]).collect();
        if nodes[0].op.family() == Family::Control {
            return self.control_step(nodes[0]);
        }
        let (choice, packings) = group.choice.unwrap_or_else(|| {
            let program =
                (self.style == Style::Fast).then(|| Elementwise::of(self.chooser, &nodes));
            (program.flatten().unwrap_or_else(|| steps::reference(nodes[0])), Vec::new())
        });
        let mut operands = choice.operands;
        let kernel_operands = operands.len();
        let of_epilogue = group.epilogue.iter().flat_map(|epilogue| &epilogue.operands[1..]);
        operands.extend(of_epilogue.map(|operand| Some(operand.value)));

        // Inference needs every input that varies, and the values of those that give sizes.
        let is_shape_only = self.shape_only.contains(&nodes[nodes.len() - 1].outputs[0]);
        let mut given: FxHashSet<ValueId> = operands.iter().flatten().copied().collect();
        given.extend(nodes.iter().flat_map(|node| &node.outputs));
        let mut deciding = FxHashSet::default();
        for node in &nodes {
            for (position, input) in node.inputs.iter().enumerate() {
                let Some(input) = *input else { continue };
                let gives_sizes = node.op.is_shaped_by(position);
                if gives_sizes || (is_shape_only && node.op != Op::Shape) {
                    deciding.insert(input);
                }
                if (gives_sizes || !self.chooser.is_constant(input)) && given.insert(input) {
                    operands.push(Some(input));
                }
            }
        }
        let place = |value: ValueId| {
            self.place(value, if deciding.contains(&value) { Role::Deciding } else { Role::Data })
        };
        let operands = operands.into_iter().map(|operand| operand.map(place)).collect();
        let step =
            Step::new(Work::Kernel(choice.kernel), nodes.into_iter().cloned().collect(), operands);
        Step { kernel_operands, epilogue: group.epilogue, is_shape_only, packings, ..step }
    }

    fn control_step(&self, node: &Node) -> Step {
        let graph = self.chooser.graph;
        let control = Control {
            blocks: node.bodies.iter().map(|body| self.block(body)).collect(),
            results: node.outputs.iter().map(|&output| graph[output].like()).collect(),
        };
        let operands = node.inputs.iter().map(|input| input.map(|x| self.place(x, Role::Data)));
        let without_bodies = Node {
            inputs: node.inputs.clone(),
            outputs: node.outputs.clone(),
            origin: node.origin.clone(),
            ..Node::of((*node.operator).clone(), node.attrs.clone())
        };
        Step::new(Work::Control(control), vec![without_bodies], operands.collect())
    }
}

/// The groups of one body, each at the position of its last node.
struct Groups<'a> {
    fuser: &'a Fuser<'a>,
    nodes: &'a [Node],
    groups: Vec<Option<Group>>,
    /// The position of the node that gives each value of this body.
    producers: FxHashMap<ValueId, usize>,
}

impl<'a> Groups<'a> {
    /// Each node starts in a group of its own, unless it gives a constant.
    fn of(fuser: &'a Fuser<'a>, body: &'a Body) -> Self {
        let mut groups = Vec::new();
        let mut producers = FxHashMap::default();
        for (index, node) in body.nodes.iter().enumerate() {
            checkpoint();
            let runs = !node.outputs.iter().any(|&output| fuser.chooser.is_constant(output));
            groups.push(runs.then(|| Group { nodes: vec![index], choice: None, epilogue: None }));
            producers.extend(node.outputs.iter().map(|&output| (output, index)));
        }
        Groups { fuser, nodes: &body.nodes, groups, producers }
    }

    /// Whether a node is still alone, and without a kernel.
    fn is_free(&self, index: usize) -> bool {
        checkpoint();
        self.groups[index]
            .as_ref()
            .is_some_and(|group| group.nodes.len() == 1 && group.choice.is_none())
    }

    /// Moves the groups that end at `others` into the one that ends at `index`.
    fn merge(&mut self, index: usize, others: &[usize]) -> &mut Group {
        let taken: Vec<Group> =
            others.iter().filter_map(|&other| self.groups[other].take()).collect();
        let group = self.groups[index].get_or_insert_default();
        for other in taken {
            group.nodes.extend(other.nodes);
            group.choice = group.choice.take().or(other.choice);
        }
        sort(&mut group.nodes);
        group
    }

    fn match_patterns(&mut self, index: usize) {
        let chooser = self.fuser.chooser;
        for fusion in FUSIONS {
            if self.is_free(index)
                && let Some(((choice, covered), packings)) =
                    chooser.attempt(|| fusion(chooser, &self.nodes[index]))
                && let Some(inner) = covered[1..]
                    .iter()
                    .map(|node| self.free_position(node))
                    .collect::<Option<Vec<_>>>()
            {
                self.merge(index, &inner).choice = Some((choice, packings));
            }
        }
    }

    fn free_position(&self, node: &Node) -> Option<usize> {
        self.producers.get(&node.outputs[0]).copied().filter(|&index| self.is_free(index))
    }

    fn is_elementwise(&self, index: usize) -> bool {
        Expression::of(self.fuser.chooser, &[&self.nodes[index]], None).is_some()
    }

    fn choose_kernel(&mut self, index: usize) {
        let chooser = self.fuser.chooser;
        let node = &self.nodes[index];
        if self.is_free(index) && !self.is_elementwise(index) {
            let fast = chooser.attempt(|| steps::fast_path(chooser, node));
            self.merge(index, &[]).choice =
                Some(fast.unwrap_or_else(|| (steps::reference(node), Vec::new())));
        }
    }

    fn members(&self, index: usize) -> Vec<&'a Node> {
        let positions = self.groups[index].iter().flat_map(|group| &group.nodes);
        positions.map(|&position| &self.nodes[position]).collect()
    }

    /// The inputs of a group that nothing else reads, and that are as large as its result. A
    /// smaller one would be computed again for each element, and one that a step remembers in every
    /// run.
    fn private_inputs(&self, index: usize) -> Vec<ValueId> {
        let Fuser { chooser, shape_only, .. } = self.fuser;
        let members = self.members(index);
        let inputs = || members.iter().flat_map(|node| node.inputs.iter().flatten().copied());
        let result = self.nodes[index].outputs[0];
        let is_private = |&input: &ValueId| {
            inputs().filter(|&other| other == input).count() == chooser.matcher.use_count(input)
                && chooser.graph[input].shape == chooser.graph[result].shape
                && shape_only.contains(&input) == shape_only.contains(&result)
        };
        inputs().filter(is_private).collect()
    }

    /// Takes in the element-wise nodes that only this program needs.
    fn grow_program(&mut self, index: usize) {
        if !self.is_free(index) {
            return;
        }
        for _ in 1..MAX_PROGRAM_NODES {
            let producer = |input: &ValueId| self.producers.get(input).copied();
            let inputs = self.private_inputs(index);
            match inputs.iter().filter_map(producer).filter(|&other| self.is_free(other)).max() {
                Some(latest) => self.merge(index, &[latest]),
                None => return,
            };
        }
    }

    /// The positions of the reshapes that lead to `value` from a kernel that takes an epilogue, and
    /// lastly the position of that kernel.
    fn path_from_product(&self, mut value: ValueId) -> Option<Vec<usize>> {
        let mut path = Vec::new();
        loop {
            let index = *self.producers.get(&value)?;
            let group = self.groups[index].as_ref().filter(|group| group.epilogue.is_none())?;
            path.push(index);
            match group.choice.as_ref()?.0.kernel.fuses() {
                Fuses::EpilogueAfterReshapes => return Some(path),
                Fuses::Epilogue if path.len() == 1 => return Some(path),
                _ if self.nodes[index].op.is_reshape() => value = self.nodes[index].input(0)?,
                _ => return None,
            }
            if self.fuser.chooser.matcher.use_count(value) != 1 {
                return None;
            }
        }
    }

    fn attach_epilogue(&mut self, index: usize) {
        let chooser = self.fuser.chooser;
        let is_program = self.groups[index].as_ref().is_some_and(|group| group.choice.is_none());
        if !is_program || chooser.graph[self.nodes[index].outputs[0]].dtype != DType::F32 {
            return;
        }
        let inputs = self.private_inputs(index).into_iter();
        let paths = inputs.filter_map(|input| Some((input, self.path_from_product(input)?)));
        // The latest product is the one whose input is likeliest to be in cache still.
        if let Some((product, path)) = paths.max_by_key(|(_, path)| path[path.len() - 1])
            && let Some(epilogue) = Expression::of(chooser, &self.members(index), Some(product))
        {
            // The kernel's own nodes come first, since it reads its attributes from there.
            let kernel = path[path.len() - 1];
            let own = self.groups[kernel]
                .iter()
                .flat_map(|group| group.nodes.clone())
                .collect::<Vec<_>>();
            let group = self.merge(index, &path.into_iter().rev().collect::<Vec<_>>());
            sort_by_key(&mut group.nodes, |node| i64::from(!own.contains(node)));
            group.epilogue = Some(epilogue);
        }
    }
}
