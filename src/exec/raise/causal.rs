//! Recognises a causal mask from how it is made, so that it never has to be made.

use crate::graph::pattern::Matcher;
use crate::graph::{Dim, LayoutOp, Op, Operator, ValueId};
use crate::tensor::DType;

/// No exporter takes more nodes than this from a mask back to its positions.
const MAX_DEPTH: usize = 8;

/// What a mask says of the keys up to each query's own position.
#[derive(Clone, Copy, PartialEq)]
pub enum Causal {
    /// It is true for those, and false for the others.
    Visible,
    /// It is false for those, and true for the others.
    Hidden,
    /// It is zero for those, and minus infinity for the others.
    Additive,
}

/// `lengths` are the numbers of queries and of keys.
pub fn causal_mask(matcher: &Matcher, mask: ValueId, lengths: &[Dim]) -> Option<Causal> {
    Search { matcher, lengths }.mask(mask, MAX_DEPTH)
}

struct Search<'a> {
    matcher: &'a Matcher<'a>,
    lengths: &'a [Dim],
}

impl Search<'_> {
    fn mask(&self, mask: ValueId, depth: usize) -> Option<Causal> {
        let graph = self.matcher.graph;
        let fact = &graph[mask];
        // A mask with more than one matrix could make the result larger than the scores are.
        let outer = fact.shape.strip_suffix(self.lengths)?;
        outer.iter().all(|&size| size == 1).then_some(())?;
        let Some(node) = self.matcher.producer(mask) else {
            return self.constant(mask, fact.dtype);
        };
        let depth = depth.checked_sub(1)?;
        let [first, second] = [node.input(0)?, node.input(1).unwrap_or(mask)];
        let order = || Some([self.positions(first)?, self.positions(second)?]);
        let number = |position| graph[node.input(position)?].number();
        Some(match node.op {
            Op::Unsqueeze | Op::Reshape | Op::Expand => self.mask(first, depth)?,
            // Our files store a constant mask as floats.
            Op::Cast if fact.dtype == DType::Bool => self.constant(first, DType::Bool)?,
            Op::Not => match self.mask(first, depth)? {
                Causal::Visible => Causal::Hidden,
                _ => Causal::Visible,
            },
            Op::LessOrEqual if order()? == [KEYS, QUERIES] => Causal::Visible,
            Op::GreaterOrEqual if order()? == [QUERIES, KEYS] => Causal::Visible,
            Op::Greater if order()? == [KEYS, QUERIES] => Causal::Hidden,
            Op::Less if order()? == [QUERIES, KEYS] => Causal::Hidden,
            Op::Where => match (self.mask(first, depth)?, [number(1)?, number(2)?]) {
                (Causal::Visible, [0.0, f64::NEG_INFINITY]) => Causal::Additive,
                (Causal::Hidden, [f64::NEG_INFINITY, 0.0]) => Causal::Additive,
                _ => return None,
            },
            _ => {
                let Operator::Layout(LayoutOp::Trilu(trilu)) = &*node.operator else { return None };
                let diagonal = node.input(1).map_or(Some(0.0), |_| number(1))?;
                match (trilu.upper, diagonal, fact.dtype, self.uniform(first)?) {
                    (false, 0.0, DType::Bool, 1.0) => Causal::Visible,
                    (true, 1.0, DType::Bool, 1.0) => Causal::Hidden,
                    (true, 1.0, _, f64::NEG_INFINITY) => Causal::Additive,
                    _ => return None,
                }
            }
        })
    }

    /// A small mask has been computed already, so only its values can tell.
    fn constant(&self, mask: ValueId, dtype: DType) -> Option<Causal> {
        let tensor = self.matcher.graph[mask].tensor()?;
        let keys = self.lengths[KEYS].fixed()? as usize;
        let has = |[seen, unseen]: [f64; 2]| {
            let wanted = |at: usize| if at % keys <= at / keys { seen } else { unseen };
            tensor.numbers().enumerate().all(|(at, value)| value == wanted(at))
        };
        match dtype {
            DType::Bool if has([1.0, 0.0]) => Some(Causal::Visible),
            DType::Bool => has([0.0, 1.0]).then_some(Causal::Hidden),
            _ => has([0.0, f64::NEG_INFINITY]).then_some(Causal::Additive),
        }
    }

    /// The number that every element of a value is.
    fn uniform(&self, value: ValueId) -> Option<f64> {
        let graph = self.matcher.graph;
        let Some(node) = self.matcher.producer(value) else {
            let mut numbers = graph[value].tensor()?.numbers();
            return numbers.next().filter(|&first| numbers.all(|number| number == first));
        };
        match &*node.operator {
            Operator::Layout(LayoutOp::Expand) => graph[node.input(0)?].number(),
            Operator::Layout(LayoutOp::ConstantOfShape(filled)) => {
                filled.value.as_ref()?.numbers().next()
            }
            _ => None,
        }
    }

    /// The axis of the mask along which a value counts from 0, if that is all it does.
    fn positions(&self, mut value: ValueId) -> Option<usize> {
        let graph = self.matcher.graph;
        let shape = &graph[value].shape;
        let axis = match shape[..] {
            [.., last] if last == self.lengths[KEYS] && last != 1 => KEYS,
            [.., rows, last] if rows == self.lengths[QUERIES] && last == 1 => QUERIES,
            _ => return None,
        };
        (graph[value].len() == self.lengths[axis]).then_some(())?;
        for _ in 0..MAX_DEPTH {
            // An integer of 32 bits holds every position, and so does float32 in any tensor that
            // fits.
            (graph[value].dtype.size() >= 4).then_some(())?;
            let Some(node) = self.matcher.producer(value) else {
                let mut numbers = graph[value].tensor()?.numbers().enumerate();
                return numbers.all(|(at, number)| number == at as f64).then_some(axis);
            };
            let number = |position| graph[node.input(position)?].number();
            match node.op {
                Op::Range => return ([number(0)?, number(2)?] == [0.0, 1.0]).then_some(axis),
                // With one axis of any length, a Transpose is a reshape too.
                op if op.is_reshape() || matches!(op, Op::Cast | Op::Transpose) => {
                    value = node.input(0)?
                }
                _ => return None,
            }
        }
        None
    }
}

/// These are the axes of a mask, as positions in `lengths`.
const QUERIES: usize = 0;
const KEYS: usize = 1;
