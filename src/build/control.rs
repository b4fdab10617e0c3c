//! If and Loop. Their bodies are built by closures, and may use any value from outside.

use super::builder::{Scope, with_builder};
use super::{Operand, Val, fail, warn};
use crate::error::{Error, Result, ensure, error};
use crate::graph::{Body, ControlOp, Dim, Fact, Node, attrs};
use crate::tensor::DType;

/// Builds a subgraph, and gives it with the facts of its outputs.
fn body(inputs: Vec<Fact>, build: impl FnOnce(Vec<Val>) -> Vec<Val>) -> (Body, Vec<Fact>) {
    let inputs = with_builder(|builder| {
        builder.open_scope();
        let declare = |fact| {
            let value = builder.add_value(fact, None);
            builder.declare_input(value, None);
            Val::from(value)
        };
        inputs.into_iter().map(declare).collect()
    });
    let outputs = build(inputs);
    let facts = outputs.iter().map(|output| output.with_fact(Fact::like)).collect();
    (with_builder(|builder| builder.close_scope(outputs.into_iter().map(Val::id).collect())), facts)
}

fn finish(
    op: ControlOp,
    inputs: Vec<Option<Val>>,
    bodies: Vec<Body>,
    count: usize,
    facts: Result<Vec<Fact>>,
) -> Vec<Val> {
    let facts = facts.map_err(fail).unwrap_or_default();
    with_builder(|builder| {
        if builder.has_failed() {
            return vec![Val::PLACEHOLDER; count];
        }
        let outputs: Vec<_> = facts.into_iter().map(|fact| builder.add_result(fact)).collect();
        let inputs = inputs.iter().map(|input| input.map(Val::id)).collect();
        builder.push(Node {
            inputs,
            outputs: outputs.clone(),
            bodies,
            ..Node::of(op.into(), attrs!())
        });
        outputs.into_iter().map(Val::from).collect()
    })
}

fn unknown_size() -> Dim {
    with_builder(|builder| builder.graph.symbols.size())
}

fn require_same_kind(a: &Fact, b: &Fact, what: &str) -> Result<()> {
    ensure!(
        a.dtype == b.dtype && a.rank() == b.rank(),
        Undecided,
        "{what} must agree in type and rank, not {a:?} and {b:?}"
    );
    Ok(())
}

/// The results of `yes` or of `no`. A constant condition builds only the one that it picks.
pub fn branch(
    condition: Val,
    yes: impl FnOnce() -> Vec<Val>,
    no: impl FnOnce() -> Vec<Val>,
) -> Vec<Val> {
    let condition = condition.cast(DType::Bool).reshape(&[]);
    if let Some(known) = condition.uniform_value() {
        return if known != 0.0 { yes() } else { no() };
    }
    either(condition, body(Vec::new(), |_| yes()), body(Vec::new(), |_| no()), ONE_RANK)
}

/// Ends a run with `message` unless `holds` is true.
pub fn require(holds: Val, message: &str) {
    if holds.uniform_value().is_none_or(|known| known == 0.0) {
        let error = error!(InvalidInput, "{message}. Check the values of the inputs");
        let passing = (Draft::default(), vec![true.to_val(DType::Bool)]);
        Draft::unless(!holds.cast(DType::Bool).reshape(&[]), error, passing);
    }
}

/// A side of a branch that is built in several goes, for when its results depend on what the other
/// side does.
#[derive(Default)]
pub struct Draft(Scope);

impl Draft {
    pub fn extend<T>(&mut self, build: impl FnOnce() -> T) -> T {
        with_builder(|builder| builder.resume_scope(std::mem::take(&mut self.0)));
        let result = build();
        self.0 = with_builder(|builder| builder.suspend_scope());
        result
    }

    pub fn asserts(&self) -> bool {
        self.0.body.asserts()
    }

    /// As `branch`, for two drafts with their results.
    pub fn choose(condition: Val, yes: (Draft, Vec<Val>), no: (Draft, Vec<Val>)) -> Vec<Val> {
        Draft::choose_among_ranks(condition, yes, no, ONE_RANK)
    }

    pub fn choose_among_ranks(
        condition: Val,
        yes: (Draft, Vec<Val>),
        no: (Draft, Vec<Val>),
        stated: StatedFact,
    ) -> Vec<Val> {
        either(condition, yes.0.close(yes.1), no.0.close(no.1), stated)
    }

    /// The results of a draft, for a run in which `fails` is false. Any other run ends in `error`.
    pub fn unless(fails: Val, error: Error, (draft, results): (Draft, Vec<Val>)) -> Vec<Val> {
        let (body, facts) = draft.close(results);
        let failing = Body { failure: Some(error), ..Body::default() };
        either(fails, (failing, facts.clone()), (body, facts), ONE_RANK)
    }

    /// As `unless`, for a graph that is to be written. ONNX has no operator that fails, so the
    /// other side reads past the end of a tensor.
    pub fn unless_in_file(
        fails: Val,
        error: &Error,
        (draft, results): (Draft, Vec<Val>),
    ) -> Vec<Val> {
        warn(&format!("a run that takes one of its branches fails, because of {error}"));
        let (kept, facts) = draft.close(results);
        let (failing, _) = body(Vec::new(), |_| {
            let beyond = Val::numbers(&[0.0], DType::F32).gather(0, fails.cast(DType::I64));
            let filled = |fact: &Fact| {
                let sizes = fact.shape.iter().map(|size| size.fixed().unwrap_or(1).into());
                beyond.cast(fact.dtype).expand(&sizes.collect::<Vec<Dim>>())
            };
            facts.iter().map(filled).collect()
        });
        either(fails, (failing, facts.clone()), (kept, facts), ONE_RANK)
    }

    fn close(self, results: Vec<Val>) -> (Body, Vec<Fact>) {
        let facts = results.iter().map(|result| result.with_fact(Fact::like)).collect();
        (Body { outputs: results.into_iter().map(Val::id).collect(), ..self.0.body }, facts)
    }
}

/// The fact to state for the result at a position, when its two sides differ in rank. No node may
/// use such a result. `None` makes it an error.
type StatedFact<'a> = &'a dyn Fn(usize, &Fact, &Fact) -> Option<Fact>;

const ONE_RANK: StatedFact = &|_, _, _| None;

fn either(
    condition: Val,
    (yes, yes_facts): (Body, Vec<Fact>),
    (no, no_facts): (Body, Vec<Fact>),
    stated: StatedFact,
) -> Vec<Val> {
    let merge = |(position, (a, b)): (usize, (&Fact, &Fact))| {
        if a.dtype == b.dtype
            && a.rank() != b.rank()
            && let Some(fact) = stated(position, a, b)
        {
            return Ok(fact);
        }
        require_same_kind(a, b, "the results of two branches")?;
        Ok(a.with_shape(
            a.shape
                .iter()
                .zip(&b.shape)
                .map(|(&a, &b)| if a == b { a } else { unknown_size() })
                .collect(),
        ))
    };
    let facts = (|| {
        ensure!(
            yes_facts.len() == no_facts.len(),
            InvalidInput,
            "two branches must have equally many results"
        );
        yes_facts.iter().zip(&no_facts).enumerate().map(merge).collect()
    })();
    finish(ControlOp::If, vec![Some(condition)], vec![yes, no], yes_facts.len(), facts)
}

/// A loop that ends after `trips` rounds or when its condition turns false, whichever comes first.
#[derive(Default)]
pub struct Loop {
    pub trips: Option<Val>,
    pub condition: Option<Val>,
    /// What each round hands to the next.
    pub carried: Vec<Val>,
    /// The sizes that may change from round to round, as a position in `carried` and an axis.
    pub varying: Vec<(usize, usize)>,
}

/// What one round of a loop gives.
#[derive(Default)]
pub struct Iteration {
    /// Whether to go on. `None` leaves it to the trip count.
    pub condition: Option<Val>,
    pub carried: Vec<Val>,
    /// Values to collect from every round, along a new first axis.
    pub scanned: Vec<Val>,
}

impl Loop {
    /// `round` gets the round's number, the condition and the carried values. The result is the
    /// carried values, then the scanned ones.
    pub fn build(self, round: impl FnOnce(Val, Val, Vec<Val>) -> Iteration) -> Vec<Val> {
        if !self.carried.is_empty() {
            return self.emit(round);
        }
        // Before opset 11, a loop must carry something.
        let idle = Loop { carried: vec![0.to_val(DType::I64)], ..self };
        idle.emit(|number, condition, carried| Iteration {
            carried,
            ..round(number, condition, Vec::new())
        })
        .split_off(1)
    }

    fn emit(self, round: impl FnOnce(Val, Val, Vec<Val>) -> Iteration) -> Vec<Val> {
        let trips = self.trips.map(|trips| trips.cast(DType::I64).reshape(&[]));
        let condition = self.condition.map(|condition| condition.cast(DType::Bool).reshape(&[]));
        let inputs = self.round_inputs();
        let mut counted = condition.is_none_or(|condition| condition.uniform_value() == Some(1.0));
        let (body, results) = body(inputs.clone(), |mut values| {
            let carried = values.split_off(2);
            let Iteration { condition, carried, scanned } = round(values[0], values[1], carried);
            counted &= condition.is_none_or(|condition| condition == values[1]);
            [vec![condition.unwrap_or(values[1]).cast(DType::Bool).reshape(&[])], carried, scanned]
                .concat()
        });
        let count = trips
            .filter(|_| counted)
            .and_then(|trips| trips.with_fact(|fact| fact.elements()?.pop()));
        let facts = self.result_facts(
            &inputs[2..],
            &results[1..],
            count.map_or_else(unknown_size, |count| count.at_least(0)),
        );
        // onnxruntime needs both of these inputs to be there.
        let limits = [
            trips.unwrap_or_else(|| i64::MAX.to_val(DType::I64)),
            condition.unwrap_or_else(|| true.to_val(DType::Bool)),
        ];
        let inputs = limits.into_iter().chain(self.carried.iter().copied()).map(Some).collect();
        finish(
            ControlOp::Loop,
            inputs,
            vec![body],
            (results.len() - 1).max(self.carried.len()),
            facts,
        )
    }

    /// As `build`, for a body that may change any size. It is tried out, to learn which ones it
    /// does change.
    pub fn build_with_any_sizes(
        mut self,
        round: &dyn Fn(Val, Val, Vec<Val>) -> Iteration,
    ) -> Vec<Val> {
        loop {
            let inputs = self.round_inputs();
            let (_, after) = body(inputs.clone(), |values| {
                round(values[0], values[1], values[2..].to_vec()).carried
            });
            let known = self.varying.len();
            for (position, (a, b)) in inputs[2..].iter().zip(&after).enumerate() {
                let changed =
                    (0..a.rank().min(b.rank())).filter(|&axis| a.shape[axis] != b.shape[axis]);
                let new: Vec<_> = changed
                    .map(|axis| (position, axis))
                    .filter(|size| !self.varying.contains(size))
                    .collect();
                self.varying.extend(new);
            }
            if self.varying.len() == known || with_builder(|builder| builder.has_failed()) {
                return self.build(round);
            }
        }
    }

    fn round_inputs(&self) -> Vec<Fact> {
        [
            vec![Fact::new(DType::I64, Vec::new()), Fact::new(DType::Bool, Vec::new())],
            self.carried_facts(),
        ]
        .concat()
    }

    fn carried_facts(&self) -> Vec<Fact> {
        let mut facts: Vec<Fact> =
            self.carried.iter().map(|value| value.with_fact(Fact::like)).collect();
        for &(position, axis) in &self.varying {
            facts
                .get_mut(position)
                .and_then(|fact| fact.shape.get_mut(axis))
                .into_iter()
                .for_each(|size| *size = unknown_size());
        }
        facts
    }

    fn result_facts(&self, before: &[Fact], after: &[Fact], rounds: Dim) -> Result<Vec<Fact>> {
        ensure!(
            after.len() >= before.len(),
            InvalidInput,
            "a loop's body must give each carried value"
        );
        for (position, (a, b)) in before.iter().zip(after).enumerate() {
            require_same_kind(a, b, "the values before and after a round of a loop")?;
            let changes = |axis| {
                !self.varying.contains(&(position, axis))
                    && a.shape[axis].equals(b.shape[axis]) == Some(false)
            };
            ensure!(
                !(0..a.rank()).any(changes),
                Unsupported,
                "a loop changes the shape {a:?} to {b:?}"
            );
        }
        let scanned = after[before.len()..]
            .iter()
            .map(|fact| fact.with_shape([&[rounds], &fact.shape[..]].concat()));
        Ok(self.carried_facts().into_iter().chain(scanned).collect())
    }
}

/// Applies `round` to values of unchanging shape `count` times, as a Loop. It gets the round's
/// number.
pub fn repeat<const N: usize>(
    count: Dim,
    start: [Val; N],
    round: impl FnOnce(Dim, [Val; N]) -> [Val; N],
) -> [Val; N] {
    if count == 0 {
        return start;
    }
    let as_array = |values: Vec<Val>| values.try_into().unwrap_or([Val::PLACEHOLDER; N]);
    let repeated =
        Loop { trips: Some(count.to_val(DType::I64)), carried: start.to_vec(), ..Loop::default() };
    as_array(repeated.build(|number, _, carried| Iteration {
        carried: round(number.item_as_size(), as_array(carried)).to_vec(),
        ..Iteration::default()
    }))
}

/// Applies `round` for as long as `goes_on` is true of any element. The values are broadcast to one
/// shape first.
pub fn repeat_while_any(
    start: &[Val],
    goes_on: &dyn Fn(&[Val]) -> Val,
    round: &dyn Fn(&[Val]) -> Vec<Val>,
) -> Vec<Val> {
    let is_unfinished = |values: &[Val]| Some(goes_on(values).ravel().any(&[0], false));
    let carried = Val::broadcast(start);
    Loop { condition: is_unfinished(&carried), carried, ..Loop::default() }.build(|_, _, values| {
        let carried = round(&values);
        Iteration { condition: is_unfinished(&carried), carried, ..Iteration::default() }
    })
}
