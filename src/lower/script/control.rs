//! Branches and loops. Those that are known now are followed, and the others become If and Loop.

use std::rc::Rc;

use super::heap::{Container, Kind, Object, Place};
use super::machine::{Machine, Task};
use super::merge::{Carried, Form, Snapshot};
use crate::build::{Builder, Draft, Iteration, Loop, Operand, Val, require};
use crate::error::Result;
use crate::graph::Dim;
use crate::lower::param::scalar;
use crate::lower::value::{Scalar, Value};
use crate::tensor::DType;
use crate::torch::script::Datum;
use crate::torch::script::code::{Action, Assignment, Block, Operation, Repeat, Slot};

/// A longer loop becomes a Loop even if its length is known.
const MAX_UNROLLED_ROUNDS: i64 = 512;
/// How often the rest of a program may be converted once for each side of a branch.
const MAX_SPLITS: usize = 16;

/// The part of the program that one subgraph holds.
#[derive(Clone)]
pub struct Extent {
    /// It ends when this many tasks are left.
    pub tasks: usize,
    /// The frame that holds its results.
    pub frame: usize,
    pub results: Rc<[Slot]>,
}

/// Schedules one side of a branch.
pub type Side<'a> = &'a dyn Fn(&mut Machine, bool) -> Result<()>;

/// What a path leaves behind.
struct Outcome {
    results: Snapshot,
    changes: Vec<(Place, Snapshot)>,
}

/// The state that paths hand on where they meet: the tuple of results, and the places that any of
/// them changes.
struct Meeting {
    places: Vec<Place>,
    /// These two have the results first, and are then parallel to `places`.
    before: Vec<Snapshot>,
    forms: Vec<Form>,
}

impl Meeting {
    fn snapshots<'a>(&'a self, outcome: &'a Outcome) -> Vec<&'a Snapshot> {
        let after = |(place, before): (&Place, &'a Snapshot)| {
            outcome
                .changes
                .iter()
                .find(|change| change.0.identity() == place.identity())
                .map_or(before, |change| &change.1)
        };
        [&outcome.results]
            .into_iter()
            .chain(self.places.iter().zip(&self.before[1..]).map(after))
            .collect()
    }

    fn cover(&mut self, outcome: &Outcome) -> bool {
        let mut forms = std::mem::take(&mut self.forms);
        let changed = forms
            .iter_mut()
            .zip(self.snapshots(outcome))
            .fold(false, |any, (form, new)| form.cover(new) | any);
        self.forms = forms;
        changed
    }

    fn flatten(&self, snapshots: Vec<&Snapshot>) -> Result<Vec<Carried>> {
        let mut flat = Vec::new();
        self.forms
            .iter()
            .zip(snapshots)
            .try_for_each(|(form, snapshot)| form.flatten(Some(snapshot), &mut flat))?;
        Ok(flat)
    }

    fn values(&self, outcome: &Outcome) -> Result<Vec<Val>> {
        Ok(self.flatten(self.snapshots(outcome))?.into_iter().map(|carried| carried.0).collect())
    }

    fn has_conflict(&self) -> bool {
        self.forms.iter().any(Form::has_conflict)
    }
}

fn only_raises(block: &Block) -> bool {
    block.iter().any(|instruction| {
        let Action::Set(set) = &instruction.action else { return false };
        matches!(&set.operation, Operation::Operator(name) if name == "prim::RaiseException")
    })
}

impl Machine<'_> {
    /// In a block that raises, this is the message or its template.
    fn first_text(&self, block: &Block) -> Option<Rc<str>> {
        let held = |&slot: &Slot| match &self.frame().slots[slot] {
            Object::Leaf(Value::Text(text)) => Some(text.clone()),
            _ => None,
        };
        block.iter().find_map(|instruction| match &instruction.action {
            Action::Set(Assignment {
                operation: Operation::Literal(Datum::Text(text)), ..
            }) => Some(text.clone()),
            Action::Set(set) => set.operands.iter().find_map(held),
            _ => None,
        })
    }

    fn number_in(&self, slot: Slot) -> Result<Scalar> {
        scalar(&self.heap.value(&self.frame().slots[slot])?)
    }

    fn extent_here(&self, results: &Rc<[Slot]>) -> Extent {
        Extent { tasks: self.tasks.len(), frame: self.frames.len() - 1, results: results.clone() }
    }

    pub fn branch(
        &mut self,
        condition: Slot,
        yes: &Block,
        no: &Block,
        results: &Rc<[Slot]>,
    ) -> Result<()> {
        let side = |machine: &mut Machine, is_true: bool| {
            machine.tasks.push(Task::Run(if is_true { yes } else { no }.clone(), 0));
            Ok(())
        };
        match self.number_in(condition)? {
            known if known.known().is_some() => side(self, !known.is(0.0)),
            condition if only_raises(yes) || only_raises(no) => {
                let is_true = only_raises(no);
                let text = self
                    .first_text(if is_true { no } else { yes })
                    .unwrap_or("it has no message".into());
                let message =
                    format!("the model raises an exception at {}: {text}", self.position());
                require(condition.to_val(DType::Bool).equal(is_true), &message);
                side(self, is_true)
            }
            condition => self.decide(condition.to_val(DType::Bool), results, &side),
        }
    }

    /// Where the sides give values that no graph can hold as one, such as tensors of two ranks,
    /// what follows them moves into both.
    pub fn decide(&mut self, condition: Val, results: &Rc<[Slot]>, side: Side) -> Result<()> {
        if !self.fork(condition, &self.extent_here(results), side, self.splits < MAX_SPLITS)? {
            self.splits += 1;
            self.fork(condition, &self.extent.clone(), side, false)?;
        }
        Ok(())
    }

    /// Gives false, having done nothing, if it `may_decline` and the sides conflict.
    fn fork(
        &mut self,
        condition: Val,
        extent: &Extent,
        side: Side,
        may_decline: bool,
    ) -> Result<bool> {
        let mut sides = Vec::new();
        for is_true in [true, false] {
            let mut draft = Draft::default();
            match draft.extend(|| self.try_path(extent, &mut |machine| side(machine, is_true))) {
                Ok(outcome) => sides.push((draft, outcome)),
                // The graph goes on with the other side, and asserts that it is taken.
                Err(error) if std::mem::take(&mut self.has_raised) => {
                    let message = error.message().trim_end_matches(". Check the option inputs");
                    require(condition.equal(!is_true), message);
                    return side(self, !is_true).map(|()| true);
                }
                Err(error) => return Err(error),
            }
        }
        let mut meeting = self.meeting(extent)?;
        for (_, outcome) in &sides {
            self.add_places(&mut meeting, outcome)?;
        }
        meeting.forms = meeting.snapshots(&sides[0].1).into_iter().map(Form::of).collect();
        meeting.cover(&sides[1].1);
        if may_decline && meeting.has_conflict() {
            return Ok(false);
        }
        let mut bodies = Vec::new();
        for (mut draft, outcome) in sides {
            let values = draft.extend(|| meeting.values(&outcome))?;
            bodies.push((draft, values));
        }
        let asserts = bodies.iter().any(|side| side.0.asserts());
        let mut no = bodies.remove(1);
        let mut yes = bodies.remove(0);
        let count = yes.1.len();
        // An If needs a result, even if it is there only for what it asserts.
        if count == 0 && asserts {
            (yes.1, no.1) = (vec![condition], vec![condition]);
        }
        let mut values =
            if yes.1.is_empty() { Vec::new() } else { Draft::choose(condition, yes, no) };
        values.truncate(count);
        self.resume(extent, &meeting, values)?;
        self.tasks.truncate(extent.tasks);
        self.frames.truncate(extent.frame + 1);
        Ok(true)
    }

    /// Runs to the end of `extent`, and puts everything back as it was. After an error that the
    /// model did not raise itself, the frames stay, to say where it happened.
    fn try_path(
        &mut self,
        extent: &Extent,
        start: &mut dyn FnMut(&mut Machine) -> Result<()>,
    ) -> Result<Outcome> {
        let tasks = self.tasks[extent.tasks..].to_vec();
        let frames = self.frames[extent.frame..].to_vec();
        self.heap.spend(frames.iter().map(|frame| frame.slots.len() / 16).sum())?;
        self.heap.open_journal()?;
        let outer = std::mem::replace(&mut self.extent, extent.clone());
        let outcome = start(self).and_then(|()| self.run()).and_then(|()| {
            let changed = self.heap.changed_places().into_iter();
            let changes = changed
                .map(|place| self.snapshot(&place).map(|after| (place, after)))
                .collect::<Result<_>>()?;
            Ok(Outcome { results: self.results(extent)?, changes })
        });
        if outcome.is_ok() || self.has_raised {
            self.extent = outer;
            self.tasks.truncate(extent.tasks);
            self.tasks.extend(tasks);
            self.frames.truncate(extent.frame);
            self.frames.extend(frames);
            self.heap.undo()?;
        }
        Builder::check().and(outcome)
    }

    fn snapshot(&mut self, place: &Place) -> Result<Snapshot> {
        let content = self.heap.read(place);
        Snapshot::of(&self.heap, &content, 0)
    }

    fn results(&mut self, extent: &Extent) -> Result<Snapshot> {
        let results = extent
            .results
            .iter()
            .map(|&slot| self.frames[extent.frame].slots[slot].clone())
            .collect();
        let results = self.heap.add(Container::of(Kind::Tuple, results));
        Snapshot::of(&self.heap, &results, 0)
    }

    fn meeting(&mut self, extent: &Extent) -> Result<Meeting> {
        let results = self.results(extent)?;
        Ok(Meeting { places: Vec::new(), forms: vec![Form::of(&results)], before: vec![results] })
    }

    /// Call it once the path is undone. Says whether any place is new.
    fn add_places(&mut self, meeting: &mut Meeting, outcome: &Outcome) -> Result<bool> {
        let known = meeting.places.len();
        for (place, _) in &outcome.changes {
            self.heap.spend(known / 16)?;
            if meeting.places.iter().all(|own| own.identity() != place.identity()) {
                let before = self.snapshot(place)?;
                meeting.forms.push(Form::of(&before));
                meeting.before.push(before);
                meeting.places.push(place.clone());
            }
        }
        Ok(meeting.places.len() > known)
    }

    /// Goes on from a meeting, with the values that the graph has there.
    fn resume(&mut self, extent: &Extent, meeting: &Meeting, values: Vec<Val>) -> Result<()> {
        let mut values = values.into_iter();
        let position = self.position();
        let restored =
            meeting.forms.iter().map(|form| form.restore(&mut self.heap, &mut values, &position));
        let objects: Vec<Object> = restored.collect();
        for (&slot, result) in extent.results.iter().zip(&self.heap.get(&objects[0])?.items) {
            self.frames[extent.frame].slots[slot] = result.clone();
        }
        meeting
            .places
            .iter()
            .zip(&objects[1..])
            .try_for_each(|(place, content)| self.heap.write(place, content))
    }

    /// Goes on with a loop that has had `done` rounds.
    pub fn repeat(&mut self, repeat: &Rc<Repeat>, done: i64) -> Result<()> {
        let limit = self.number_in(repeat.limit)?;
        let trips = repeat.counter.map(|_| limit.to_val(DType::I64).item() - done);
        let goes_on = match trips {
            Some(trips) => trips.is_at_least(1),
            None => limit.known().map(|known| known != 0.0),
        };
        let next = |machine: &mut Machine, goes_on: bool| {
            if goes_on {
                machine.tasks.push(Task::Repeat(repeat.clone(), done + 1));
                machine.start_round(repeat, done.into());
            }
            Ok(())
        };
        let left = trips.map_or(Some(1), Dim::fixed);
        let is_short = left.is_some_and(|left| left.saturating_add(done) <= MAX_UNROLLED_ROUNDS);
        if let Some(goes_on) = goes_on.filter(|&goes_on| is_short || !goes_on) {
            return next(self, goes_on);
        }
        let condition = trips
            .map_or_else(|| limit.to_val(DType::Bool), |trips| trips.to_val(DType::I64).greater(0));
        // A first round often differs in kind, as when a state starts as None. It then runs on its
        // own.
        match (self.build_loop(repeat, done, trips, condition)?, goes_on) {
            (true, _) => Ok(()),
            (false, Some(goes_on)) => next(self, goes_on),
            (false, None) => self.decide(condition, &repeat.carried, &next),
        }
    }

    fn start_round(&mut self, repeat: &Repeat, number: Dim) {
        if let Some(counter) = repeat.counter {
            self.set(counter, Scalar::Int(number).into());
        }
        self.tasks.push(Task::Run(repeat.body.clone(), 0));
    }

    /// Builds the loop again and again, until a round changes nothing but what is carried. The
    /// earlier ones stay unused. Gives false, having done nothing, if the first round conflicts
    /// with the start.
    fn build_loop(
        &mut self,
        repeat: &Repeat,
        done: i64,
        trips: Option<Dim>,
        condition: Val,
    ) -> Result<bool> {
        let extent = self.extent_here(&repeat.carried);
        let mut meeting = self.meeting(&extent)?;
        let mut was_stable = false;
        loop {
            let (carried, varies): (Vec<Val>, Vec<_>) =
                meeting.flatten(meeting.before.iter().collect())?.into_iter().unzip();
            let axes = varies
                .iter()
                .enumerate()
                .flat_map(|(at, axes)| (0..axes.len()).map(move |axis| (at, axis)));
            let varying = axes.filter(|&(at, axis)| varies[at][axis]).collect();
            let (trips, condition) = (
                trips.map(|trips| trips.at_least(0).to_val(DType::I64)),
                trips.is_none().then_some(condition),
            );
            let changes = self.heap.aliases.changes;
            let mut is_stable = Ok(false);
            let results =
                Loop { trips, condition, carried, varying }.build(|number, _, carried| {
                    let round = self.build_round(
                        repeat,
                        &extent,
                        &mut meeting,
                        number.item_as_size() + done,
                        carried.clone(),
                    );
                    is_stable = round.as_ref().map(Option::is_some).map_err(Clone::clone);
                    round.ok().flatten().unwrap_or(Iteration { carried, ..Iteration::default() })
                });
            // The loop may have no round, so an exception in it does not rule out the branch around
            // it.
            self.has_raised = false;
            let is_stable = is_stable?;
            Builder::check()?;
            if done == 0 && meeting.has_conflict() {
                return Ok(false);
            }
            // One more pass shows whether a change in place spoils what the next round reads.
            if is_stable && (was_stable || changes == self.heap.aliases.changes) {
                return self.resume(&extent, &meeting, results).map(|()| true);
            }
            was_stable = is_stable;
        }
    }

    /// `None` if the round shows that more must be carried.
    fn build_round(
        &mut self,
        repeat: &Repeat,
        extent: &Extent,
        meeting: &mut Meeting,
        number: Dim,
        carried: Vec<Val>,
    ) -> Result<Option<Iteration>> {
        let outcome = self.try_path(extent, &mut |machine| {
            machine
                .resume(extent, meeting, carried.clone())
                .map(|()| machine.start_round(repeat, number))
        })?;
        if self.add_places(meeting, &outcome)? | meeting.cover(&outcome) {
            return Ok(None);
        }
        let limit = extent.results.iter().position(|&slot| slot == repeat.limit);
        let condition = limit.map(|position| outcome.results.item(position)).transpose()?;
        Ok(Some(Iteration { condition, carried: meeting.values(&outcome)?, scanned: Vec::new() }))
    }
}
