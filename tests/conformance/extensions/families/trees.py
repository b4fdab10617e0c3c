"""Ensembles of decision trees, with every test, aggregate and transform."""

from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray
from onnx import TensorProto, numpy_helper

from conformance.extensions.declare import Draw, Fed, Sample, generator, single
from conformance.extensions.families.classical import TRANSFORMS, class_labels

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"]
# Thresholds and features come from one short list, so that they are often equal.
VALUES = [-np.inf, -2.0, -0.3, -0.0, 0.0, 0.1, 1.0, 2.0, 3.0, np.inf]
FEATURES = 4


@dataclass
class Node:
    tree: int
    id: int
    mode: str = "LEAF"
    feature: int = 0
    value: float = 0.0
    tracks_true: int = 0
    children: list["Node"] = field(default_factory=list)


def grow(draw: Draw, modes: list[str], least_depth: int = 0) -> list[Node]:
    """The nodes of a few trees, each before its children."""
    nodes: list[Node] = []

    def add(tree: int, depth: int) -> Node:
        node = Node(tree, sum(other.tree == tree for other in nodes))
        nodes.append(node)
        if depth < least_depth or (depth < 5 and draw.flag(0.8 - depth / 10)):
            node.mode = draw.choice(*modes)
            node.feature = draw.size(0, FEATURES - 1)
            node.value = draw.choice(*VALUES)
            node.tracks_true = int(draw.flag())
            node.children = [add(tree, depth + 1), add(tree, depth + 1)]
        return node

    for tree in range(draw.size(1, 5)):
        add(tree, 0)
    return nodes


def samples(draw: Draw, dtype: type) -> Fed:
    shape = (draw.choice(1, 3, 21), FEATURES)
    if np.issubdtype(dtype, np.integer):
        return draw.fed(draw.integers(-3, 3, *shape, dtype=dtype), 0, 1)
    return draw.fed(draw.random.choice([*VALUES, np.nan, np.nan, 0.5, -1.0], shape).astype(dtype), 0, 1)


def tensor(values: object, dtype: type) -> TensorProto:
    return numpy_helper.from_array(np.asarray(values, dtype))


def votes_of(draw: Draw, leaves: list[Node], targets: int) -> list[tuple[Node, int]]:
    """Leaves vote as in a random forest, in a booster, in a binary classifier, or at random."""
    chooser = draw.choice(
        lambda _: range(targets),
        lambda leaf: [leaf.tree % targets],
        lambda _: [0],
        lambda _: draw.random.permutation(targets)[: draw.size(1, targets)],
    )
    return [(leaf, int(target)) for leaf in leaves for target in chooser(leaf)]


def by_ids(draw: Draw, operator: str, prefix: str, targets: int, x: Fed, base: ndarray | None, **own: object) -> Sample:
    nodes = grow(draw, MODES[:6] if draw.flag() else [draw.choice(*MODES[:6])])
    votes = votes_of(draw, [node for node in nodes if not node.children], targets)
    if prefix == "class" and targets == 2 and base is not None and len(base) == 1 and any(own for _, own in votes):
        # onnxruntime would leave the second score unwritten for a sample that no leaf gives one.
        votes += [(leaf, 1) for leaf in nodes if not leaf.children and leaf.tree == 0]
    low = draw.choice(0.0, -0.2)
    floats = {
        "nodes_values": [node.value for node in nodes],
        f"{prefix}_weights": draw.uniform(low, 0.2 if own["post_transform"] == "PROBIT" else 0.5, len(votes)),
        "base_values": base,
    }
    version = draw.choice(1, 3)
    for name, values in floats.items():
        if values is not None and version == 3 and x.array.dtype == np.float64:
            own[f"{name}_as_tensor"] = tensor(values, np.float64)
        elif values is not None:
            own[name] = list(map(float, values))
    own |= {
        f"{prefix}_treeids": [leaf.tree for leaf, _ in votes],
        f"{prefix}_nodeids": [leaf.id for leaf, _ in votes],
        f"{prefix}_ids": [target for _, target in votes],
    }
    return single(
        f"ai.onnx.ml::{operator}",
        [x],
        outputs=2 if prefix == "class" else 1,
        version=version,
        nodes_treeids=[node.tree for node in nodes],
        nodes_nodeids=[node.id for node in nodes],
        nodes_modes=[node.mode for node in nodes],
        nodes_featureids=[node.feature for node in nodes],
        nodes_truenodeids=[node.children[0].id if node.children else 0 for node in nodes],
        nodes_falsenodeids=[node.children[1].id if node.children else 0 for node in nodes],
        nodes_missing_value_tracks_true=draw.maybe([node.tracks_true for node in nodes], 0.8),
        **own,
    )


@generator
def tree_regressor(draw: Draw) -> Sample:
    targets = draw.size(1, 3)
    return by_ids(
        draw,
        "TreeEnsembleRegressor",
        "target",
        targets,
        samples(draw, draw.choice(np.float32, np.float32, np.float64)),
        draw.maybe(draw.normal(targets, scale=0.1)),
        n_targets=targets,
        aggregate_function=draw.choice(None, "SUM", "AVERAGE", "MIN", "MAX"),
        post_transform=draw.choice(None, *TRANSFORMS),
    )


def classifier(draw: Draw, classes: int, base_length: int, transforms: list[str]) -> Sample:
    return by_ids(
        draw,
        "TreeEnsembleClassifier",
        "class",
        classes,
        samples(draw, draw.choice(np.float32, np.float32, np.float64, np.int64, np.int32)),
        draw.maybe(draw.normal(base_length, scale=0.1)),
        post_transform=draw.choice(None, *transforms),
        # With one class that is a string, onnxruntime reads past the end of the labels.
        **(class_labels(draw, classes, "int64s") if classes > 1 else {"classlabels_int64s": [7]}),
    )


@generator
def tree_classifier(draw: Draw) -> Sample:
    classes = draw.choice(1, 3, 3, 4, 5)
    return classifier(draw, classes, classes, TRANSFORMS)


@generator
def tree_binary_classifier(draw: Draw) -> Sample:
    """With PROBIT, onnxruntime leaves the second score unwritten."""
    return classifier(draw, 2, draw.size(1, 2), [name for name in TRANSFORMS if name != "PROBIT"])


@generator
def tree_ensemble(draw: Draw) -> Sample:
    nodes = grow(draw, MODES, least_depth=1)
    branches = [node for node in nodes if node.children]
    leaves = [node for node in nodes if not node.children]
    dtype = draw.choice(np.float32, np.float64)
    targets = draw.size(1, 3)
    is_boosted = draw.flag()
    sets = [draw.random.permutation([0, 1, 2, 3, -2, 40])[: draw.size(1, 6)] for _ in branches]
    members = [x for node, own in zip(branches, sets, strict=True) if node.mode == MODES[6] for x in (*own, np.nan)]
    x = samples(draw, dtype)
    if members:
        # onnxruntime drops the fraction of a feature before it looks it up in a set.
        x.array = np.trunc(x.array)
    sides = {}
    for side, name in enumerate(("true", "false")):
        children = [node.children[side] for node in branches]
        sides[f"nodes_{name}leafs"] = [int(not child.children) for child in children]
        sides[f"nodes_{name}nodeids"] = [(branches if child.children else leaves).index(child) for child in children]
    return single(
        "ai.onnx.ml::TreeEnsemble",
        [x],
        opset=21,
        version=5,
        n_targets=targets,
        aggregate_function=draw.choice(None, 0, 1, 2, 3),
        post_transform=draw.choice(None, 0, 1, 2, 3, 4),
        tree_roots=[place for place, node in enumerate(branches) if node.id == 0],
        nodes_modes=tensor([MODES.index(node.mode) for node in branches], np.uint8),
        nodes_featureids=[node.feature for node in branches],
        nodes_splits=tensor([node.value for node in branches], dtype),
        nodes_missing_value_tracks_true=draw.maybe([node.tracks_true for node in branches], 0.8),
        membership_values=tensor(members, dtype) if members else None,
        leaf_targetids=[leaf.tree % targets if is_boosted else draw.size(0, targets - 1) for leaf in leaves],
        leaf_weights=tensor(draw.uniform(-0.1, 0.3, len(leaves)), dtype),
        **sides,
    )
