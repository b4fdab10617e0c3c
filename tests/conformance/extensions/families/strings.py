"""The standard operators that move and compare strings."""

import numpy as np
from numpy import ndarray

from conformance.extensions.declare import Draw, Fed, Sample, generator, single
from conformance.extensions.families.classical import WORDS


def words(draw: Draw, *shape: int) -> ndarray:
    return np.array(draw.random.choice(WORDS[:10], shape), str).astype(object)


@generator
def string_moves(draw: Draw) -> Sample:
    x, other = draw.fed(words(draw, 3, 4), 0), draw.weight(words(draw, 3, 4))
    operator, operands, own = draw.choice(
        ("Identity", [x], {}),
        ("Cast", [x], {"to": 8}),
        ("Reshape", [x, np.int64([2, -1])], {}),
        ("Flatten", [x], {"axis": 0}),
        ("Unsqueeze", [x, np.int64([1])], {}),
        ("Transpose", [x], {}),
        ("Concat", [x, other], {"axis": draw.size(0, 1)}),
        ("Split", [x, np.int64([1, 3])], {"axis": 1, "outputs": 2}),
        ("Slice", [x, *np.int64([[3], [0], [1], [-2]])], {}),
        ("Expand", [x, np.int64([2, 1, 1])], {}),
        ("Tile", [x, np.int64([2, 3])], {}),
        # Along any other axis than the last, onnxruntime copies only the first string of each slice.
        ("Gather", [other, Fed(draw.integers(-3, 2, 5))], {"axis": 1}),
        ("GatherElements", [x, draw.integers(0, 2, 2, 4)], {}),
        ("GatherND", [x, draw.integers(0, 2, 3, 2)], {}),
        ("ScatterND", [x, np.int64([[1]]), words(draw, 1, 4)], {}),
        ("Where", [Fed(draw.normal(4) > 0), x, other], {}),
        ("Shape", [x], {}),
        ("Constant", [], {"value_strings": words(draw, 3).tolist()}),
        ("Constant", [], {"value_string": draw.choice(*WORDS)}),
    )
    return single(operator, operands, **own)


@generator
def string_equal(draw: Draw) -> Sample:
    operands = [draw.fed(words(draw, 5, 1), 0), draw.weight(words(draw, *draw.choice((), (6,), (5, 6))))]
    return single("Equal", operands[:: draw.choice(1, -1)], opset=19)


@generator
def string_ngrams(draw: Draw) -> Sample:
    return single(
        "TfIdfVectorizer",
        [draw.fed(np.array(WORDS, object)[draw.integers(1, 4, 3, 8)], 0)],
        mode=draw.choice("TF", "IDF"),
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=draw.size(0, 1),
        pool_strings=[WORDS[index] for index in (1, 3, 1, 2, 3, 3)],
        ngram_counts=[0, 2],
        ngram_indexes=draw.random.permutation(4).tolist(),
    )
