//! The packing pass. It reads each weight when a step first needs it, in the form that the step
//! needs.

use std::any::{Any, TypeId};
use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::constants::{Constants, Failure};
use super::order::rearranged;
use super::step::{Block, Place, Role, Step};
use crate::error::{Result, error};
use crate::graph::{Fact, ValueId};
use crate::host::{Host, Stage, require_not_cancelled};
use crate::tensor::Tensor;

type Shelf = Rc<OnceCell<Rc<dyn Any>>>;
type Key = (TypeId, Vec<Option<ValueId>>, Vec<i64>);
type Make = Box<dyn FnOnce(&[Option<Tensor>]) -> Result<Rc<dyn Any>>>;

/// A request for weights in a kernel's own form. `Chooser::prepack` makes it.
pub struct Packing {
    key: Key,
    make: Make,
    shelf: Shelf,
}

/// Weights that are there by the time a kernel is prepared.
pub struct Prepacked<T>(Shelf, std::marker::PhantomData<T>);

impl<T: 'static> Prepacked<T> {
    pub fn get(&self) -> Result<Rc<T>> {
        let packed = self.0.get().and_then(|packed| packed.clone().downcast().ok());
        packed.ok_or_else(|| error!(Internal, "a weight was not packed"))
    }
}

impl Packing {
    pub fn new<T: 'static>(
        sources: &[Option<ValueId>],
        options: &[i64],
        make: impl FnOnce(&[Option<Tensor>]) -> Result<T> + 'static,
    ) -> (Packing, Prepacked<T>) {
        let shelf = Shelf::default();
        let packing = Packing {
            key: (TypeId::of::<T>(), sources.to_vec(), options.to_vec()),
            make: Box::new(|tensors| Ok(Rc::new(make(tensors)?))),
            shelf: shelf.clone(),
        };
        (packing, Prepacked(shelf, std::marker::PhantomData))
    }
}

struct Packer<'a> {
    host: &'a Host,
    constants: Constants<'a>,
    /// The constants that steps read as they are, by slot.
    resident: Vec<Option<Tensor>>,
    /// The two sides of a branch often use the same weights.
    packed: FxHashMap<Key, Rc<dyn Any>>,
    /// Progress is counted in steps.
    done: u64,
    total: u64,
}

/// Gives the constants that steps read as they are, in a list of `slots` places.
pub async fn pack(
    host: &Host,
    constants: Constants<'_>,
    main: &mut Block,
    slots: usize,
) -> Result<Vec<Option<Tensor>>> {
    let resident = vec![None; slots];
    let total = count_steps(main);
    let mut packer =
        Packer { host, constants, resident, packed: FxHashMap::default(), done: 0, total };
    match packer.block(main).await {
        Ok(()) => Ok(packer.resident),
        Err(Failure::Reading(error) | Failure::Computing(error)) => Err(error),
    }
}

fn count_steps(block: &mut Block) -> u64 {
    let inner = |step: &mut Step| step.blocks_mut().iter_mut().map(count_steps).sum::<u64>();
    block.steps.iter_mut().map(|step| 1 + inner(step)).sum()
}

impl Packer<'_> {
    async fn block(&mut self, block: &mut Block) -> Result<(), Failure> {
        for step in &mut block.steps {
            self.step(step).await?;
            self.done += 1;
            self.host.progress(Stage::Loading, self.done, self.total).await;
        }
        for output in &block.outputs {
            self.keep(output).await?;
        }
        Ok(())
    }

    async fn step(&mut self, step: &mut Step) -> Result<(), Failure> {
        for operand in step.operands.iter().flatten() {
            self.keep(operand).await?;
        }
        for Packing { key, make, shelf } in std::mem::take(&mut step.packings) {
            if !self.packed.contains_key(&key) {
                let sources = self.constants.load_all(self.host, &key.1, &self.resident).await?;
                self.packed.insert(key.clone(), make(&sources).map_err(Failure::Computing)?);
            }
            shelf.get_or_init(|| self.packed[&key].clone());
        }
        let inputs = step.nodes.iter().flat_map(|node| node.inputs.iter().flatten());
        for &input in inputs.filter(|&&input| self.constants.contains(input)) {
            let resident = self.resident[input.index()].as_ref();
            let fact = resident.map_or_else(|| self.constants.graph[input].like(), Fact::of_tensor);
            step.constants.insert(input, fact);
        }
        for block in step.blocks_mut() {
            let done_after = self.done + count_steps(block);
            match Box::pin(self.block(block)).await {
                Err(Failure::Computing(error)) => {
                    require_not_cancelled().map_err(Failure::Reading)?;
                    *block = Block { failure: Some(error), ..Block::default() };
                    self.done = done_after;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Makes a constant resident, in the order in which it is read.
    async fn keep(&mut self, place: &Place) -> Result<(), Failure> {
        if place.role != Role::Constant || self.resident[place.slot].is_some() {
            return Ok(());
        }
        let mut tensor = self.constants.load(self.host, place.value, &self.resident).await?;
        if place.slot != place.value.index() {
            tensor = rearranged(&tensor, &place.order).map_err(Failure::Computing)?;
        }
        self.resident[place.slot] = Some(tensor);
        Ok(())
    }
}
