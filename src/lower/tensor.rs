//! A tensor as PyTorch has it: a view of a storage that other tensors may share and write to.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::complex::Parts;
use super::layout::Layout;
use super::sparse::Entries;
use super::view::{Step, write_back};
use crate::build::{Grid, Val};
use crate::error::{Result, ensure};
use crate::graph::Dim;
use crate::kernels::Checkpoint;
use crate::torch::ScalarType;

thread_local! {
    static STORAGES_MADE: Cell<u64> = const { Cell::new(0) };
}

struct Storage {
    number: u64,
    /// The tensor that the storage was made for, with every write so far.
    base: Cell<Parts>,
    layout: RefCell<Layout>,
    writes: Cell<u32>,
    /// Only a quantised tensor has it.
    grid: Cell<Option<Grid>>,
    /// Only a sparse tensor has them. They describe its contents before any write.
    entries: Cell<Option<Entries>>,
}

/// The steps from a storage's base to a view, last first. Views of one view share its chain.
struct Chain {
    step: Step,
    before: Option<Rc<Chain>>,
}

/// Unlinks in a loop, since a chain may be longer than the stack is deep.
impl Drop for Chain {
    fn drop(&mut self) {
        let mut next = self.before.take();
        while let Some(mut link) = next.and_then(Rc::into_inner) {
            next = link.before.take();
        }
    }
}

#[derive(Clone)]
struct View {
    storage: Rc<Storage>,
    chain: Option<Rc<Chain>>,
    layout: Layout,
    /// The contents after `writes` writes to the storage.
    parts: Parts,
    writes: u32,
    _checkpoint: Checkpoint,
}

impl View {
    fn steps(&self) -> Vec<&Step> {
        let links = std::iter::successors(self.chain.as_deref(), |link| link.before.as_deref());
        links.map(|link| &link.step).collect::<Vec<_>>().into_iter().rev().collect()
    }
}

/// Clones are one Python object: an in-place change of shape shows in all of them.
#[derive(Clone)]
pub struct Tensor(Rc<RefCell<View>>);

impl Tensor {
    /// A contiguous tensor with a storage of its own.
    pub fn new(parts: impl Into<Parts>) -> Tensor {
        let parts = parts.into();
        let layout = Layout::contiguous(&parts.re.shape());
        let storage = Rc::new(Storage {
            number: Tensor::next_storage_number(),
            base: Cell::new(parts),
            layout: RefCell::new(layout.clone()),
            writes: Cell::new(0),
            grid: Cell::new(None),
            entries: Cell::new(None),
        });
        Tensor::of(View { storage, chain: None, layout, parts, writes: 0, _checkpoint: Checkpoint })
    }

    fn of(view: View) -> Tensor {
        Tensor(Rc::new(RefCell::new(view)))
    }

    /// The contents now.
    pub fn parts(&self) -> Parts {
        let view = self.0.borrow();
        if view.writes == view.storage.writes.get() {
            return view.parts;
        }
        let replayed =
            view.steps().into_iter().fold(view.storage.base.get(), |parts, step| step.apply(parts));
        replayed.map(|part| part.assume_shape(&view.parts.re.shape()))
    }

    /// A value of this tensor's shape, to ask for sizes and axes. Its contents may be out of date.
    pub fn form(&self) -> Val {
        self.0.borrow().parts.re
    }

    pub fn shape(&self) -> Vec<Dim> {
        self.form().shape()
    }

    pub fn scalar_type(&self) -> ScalarType {
        self.0.borrow().parts.scalar_type()
    }

    pub fn layout(&self) -> Layout {
        self.0.borrow().layout.clone()
    }

    /// Takes a layout that is known from elsewhere. One of another rank is ignored.
    pub fn with_layout(self, layout: Layout) -> Tensor {
        if layout.strides.len() == self.shape().len() {
            let mut view = self.0.borrow_mut();
            if view.chain.is_none() {
                view.storage.layout.replace(layout.clone());
            }
            view.layout = layout;
        }
        self
    }

    pub fn grid(&self) -> Option<Grid> {
        self.0.borrow().storage.grid.get()
    }

    /// Notes that it is quantised.
    pub fn on_grid(self, grid: Grid) -> Tensor {
        self.0.borrow().storage.grid.set(Some(grid));
        self
    }

    pub fn entries(&self) -> Option<Entries> {
        let view = self.0.borrow();
        view.storage.entries.get().filter(|_| view.chain.is_none() && !self.was_written())
    }

    /// Notes that it is sparse.
    pub fn with_entries(self, entries: Entries) -> Tensor {
        self.0.borrow().storage.entries.set(Some(entries));
        self
    }

    pub fn assume_shape(&self, shape: &[Dim]) {
        self.0.borrow().parts.map(|part| part.assume_shape(shape));
    }

    pub fn shares_storage(&self, other: &Tensor) -> bool {
        Rc::ptr_eq(&self.0.borrow().storage, &other.0.borrow().storage)
    }

    /// Whether both are one Python object.
    pub fn is(&self, other: &Tensor) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// Tells storages apart. A later one has a greater number.
    pub fn storage_number(&self) -> u64 {
        self.0.borrow().storage.number
    }

    pub fn next_storage_number() -> u64 {
        STORAGES_MADE.replace(STORAGES_MADE.get() + 1)
    }

    /// Whether anything has been written to its storage.
    pub fn was_written(&self) -> bool {
        self.0.borrow().storage.writes.get() > 0
    }

    /// PyTorch's conjugate and negative bits, which say that the memory holds other signs than the
    /// view.
    fn sign_bits(&self) -> (bool, bool) {
        self.0.borrow().steps().iter().fold(
            (false, false),
            |(conjugated, negated), step| match step {
                Step::Conj => (!conjugated, negated),
                Step::Neg => (conjugated, !negated),
                Step::Real => (false, negated),
                Step::Imag => (false, negated != conjugated),
                _ => (conjugated, negated),
            },
        )
    }

    pub fn is_conjugated(&self) -> bool {
        self.sign_bits().0
    }

    pub fn is_negated(&self) -> bool {
        self.sign_bits().1
    }

    /// Whether it is the whole of a storage that was made after `next_storage_number` gave this
    /// one.
    pub fn is_new_since(&self, storage_number: u64) -> bool {
        self.storage_number() > storage_number && self.0.borrow().chain.is_none()
    }

    /// The same contents and strides, in a storage of its own.
    pub fn copied(&self) -> Tensor {
        Tensor::new(self.parts()).with_layout(self.layout())
    }

    /// Whether no other tensor shares its storage.
    pub fn is_only_view(&self) -> bool {
        Rc::strong_count(&self.0.borrow().storage) == 1
    }

    /// The same view of a copy of the storage.
    pub fn with_own_storage(&self) -> Tensor {
        let parts = self.parts();
        let view = self.0.borrow().clone();
        let storage = Storage {
            number: Tensor::next_storage_number(),
            base: view.storage.base.clone(),
            layout: view.storage.layout.clone(),
            writes: Cell::new(0),
            grid: view.storage.grid.clone(),
            entries: Cell::new(None),
        };
        Tensor::of(View { storage: Rc::new(storage), parts, writes: 0, ..view })
    }

    /// Another tensor for the same elements.
    pub fn alias(&self) -> Tensor {
        Tensor::of(self.0.borrow().clone())
    }

    /// The tensor that the storage was made for.
    pub fn base(&self) -> Tensor {
        let storage = self.0.borrow().storage.clone();
        let layout = storage.layout.borrow().clone();
        Tensor::of(View {
            chain: None,
            layout,
            parts: storage.base.get(),
            writes: storage.writes.get(),
            storage,
            _checkpoint: Checkpoint,
        })
    }

    pub fn view(&self, step: Step, layout: Layout) -> Tensor {
        let parts = step.apply(self.parts());
        self.view_holding(step, layout, parts)
    }

    /// A view whose contents the caller has found in a better way than `step` would.
    pub fn view_holding(&self, step: Step, layout: Layout, parts: Parts) -> Tensor {
        let View { storage, chain, .. } = self.0.borrow().clone();
        let chain = Some(Rc::new(Chain { step, before: chain }));
        // A failed step gives a placeholder, whose rank the strides must have too.
        let layout = Some(layout).filter(|layout| layout.strides.len() as i64 == parts.re.rank());
        let layout = layout.unwrap_or_else(|| Layout::contiguous(&parts.re.shape()));
        let writes = storage.writes.get();
        Tensor::of(View { chain, layout, parts, writes, storage, _checkpoint: Checkpoint })
    }

    /// Makes this object stand for another tensor, as `squeeze_` does.
    pub fn rebind(&self, other: &Tensor) {
        let view = other.0.borrow().clone();
        self.0.replace(view);
    }

    /// Replaces the contents, cast and broadcast to fit. Every view of the storage sees it.
    pub fn write(&self, new: impl Into<Parts>) -> Result<()> {
        let shape = self.shape();
        let new = new.into().cast(self.scalar_type());
        let new = new.map(|part| part.expand(&shape));
        let fits = new.re.rank() == shape.len() as i64
            && new.re.shape().iter().zip(&shape).all(|(a, &b)| a.equals(b) != Some(false));
        ensure!(
            fits,
            InvalidInput,
            "a result of shape {:?} cannot be written to a tensor of shape {shape:?}",
            new.re.shape()
        );
        let mut view = self.0.borrow_mut();
        view.storage.base.set(write_back(view.storage.base.get(), &view.steps(), new)?);
        view.storage.writes.set(view.storage.writes.get() + 1);
        (view.parts, view.writes) = (new, view.storage.writes.get());
        Ok(())
    }
}
