"""The operators of `ai.onnx.ml` other than trees, and CDist."""

import numpy as np
from numpy import ndarray
from onnx import numpy_helper

from conformance.extensions.declare import Draw, Fed, Sample, generator, single

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
NUMBERS = [np.float32, np.float32, np.float64, np.int64, np.int32]
WORDS = ["", "a", "A", "cat", "cat ", "dog", "0", "größe", "猫", "🐈", *(f"word {index}" for index in range(30))]


def class_labels(draw: Draw, count: int, integers: str) -> dict[str, list]:
    if draw.flag():
        return {"classlabels_strings": draw.random.permutation(WORDS)[:count].tolist()}
    return {f"classlabels_{integers}": (draw.random.permutation(20)[:count] - 5).tolist()}


def features(draw: Draw, count: int, dtype: type = np.float32, may_be_vector: bool = True) -> Fed:
    if may_be_vector and draw.flag(0.15):
        return Fed(draw.normal(count, scale=1.5, dtype=dtype))
    return draw.fed(draw.normal(draw.size(1, 9), count, scale=1.5, dtype=dtype), 0, 1)


def floats(draw: Draw, count: int, scale: float = 1.0) -> list[float]:
    return draw.normal(count, scale=scale).tolist()


def transform(draw: Draw, shares_one_score: bool = False) -> str | None:
    """With PROBIT, onnxruntime leaves the second of two classes that share a score unwritten."""
    return draw.choice(None, *TRANSFORMS[: -1 if shares_one_score else None])


@generator
def linear_classifier(draw: Draw) -> Sample:
    rows, width = draw.size(1, 4), draw.size(1, 5)
    classes = max(rows, 2)
    return single(
        "ai.onnx.ml::LinearClassifier",
        [features(draw, width, draw.choice(*NUMBERS))],
        outputs=2,
        coefficients=floats(draw, rows * width, 0.3),
        intercepts=floats(draw, rows, 0.5),
        multi_class=draw.choice(None, 0, 1),
        post_transform=transform(draw, classes > rows),
        **class_labels(draw, classes, "ints"),
    )


@generator
def linear_regressor(draw: Draw) -> Sample:
    targets, width = draw.size(1, 4), draw.size(1, 5)
    return single(
        "ai.onnx.ml::LinearRegressor",
        [features(draw, width)],
        coefficients=floats(draw, targets * width, 0.3),
        intercepts=draw.maybe(floats(draw, targets, 0.5)),
        targets=None if targets == 1 and draw.flag() else targets,
        post_transform=transform(draw),
    )


def kernel(draw: Draw, vectors: int, width: int) -> dict[str, object]:
    return {
        "kernel_type": draw.choice(None, "LINEAR", "POLY", "RBF", "SIGMOID"),
        "kernel_params": [float(draw.uniform(0.1, 0.6)), float(draw.normal()), float(draw.size(1, 4))],
        "support_vectors": floats(draw, vectors * width) if vectors else None,
    }


@generator
def svm_classifier(draw: Draw) -> Sample:
    classes, width = draw.size(2, 5), draw.size(1, 4)
    pairs = classes * (classes - 1) // 2
    counts = draw.integers(1, 3, classes).tolist() if draw.flag(0.8) else []
    has_probabilities = bool(counts) and draw.flag()
    return single(
        "ai.onnx.ml::SVMClassifier",
        [features(draw, width, draw.choice(*NUMBERS))],
        outputs=2,
        vectors_per_class=counts or None,
        coefficients=draw.uniform(draw.choice(0, -1, -1), 1, (classes - 1) * sum(counts) or classes * width).tolist(),
        rho=floats(draw, pairs),
        prob_a=floats(draw, pairs) if has_probabilities else None,
        prob_b=floats(draw, pairs) if has_probabilities else None,
        post_transform=transform(draw, classes == 2 and not has_probabilities),
        **kernel(draw, sum(counts), width),
        **class_labels(draw, classes, "ints"),
    )


@generator
def svm_regressor(draw: Draw) -> Sample:
    vectors, width = draw.size(0, 5), draw.size(1, 4)
    return single(
        "ai.onnx.ml::SVMRegressor",
        [features(draw, width, may_be_vector=False)],
        n_supports=vectors,
        coefficients=floats(draw, vectors or width),
        rho=floats(draw, 1),
        one_class=draw.choice(None, 0, 1),
        post_transform=transform(draw),
        **kernel(draw, vectors, width),
    )


@generator
def c_dist(draw: Draw) -> Sample:
    width, dtype = draw.size(1, 6), draw.choice(np.float32, np.float64)
    operands = [features(draw, width, dtype, False), draw.weight(draw.normal(draw.size(1, 6), width, dtype=dtype))]
    return single("com.microsoft::CDist", operands, metric=draw.choice("sqeuclidean", "euclidean"))


def any_rank(draw: Draw, dtype: type, most: int = 3) -> ndarray:
    return draw.normal(*draw.integers(1, 4, draw.size(1, most)), scale=1.5, dtype=dtype)


def feature_count(draw: Draw, x: ndarray) -> int:
    return draw.choice(1, x.shape[min(1, x.ndim - 1)])


@generator
def scaler(draw: Draw) -> Sample:
    x = any_rank(draw, draw.choice(*NUMBERS))
    count = feature_count(draw, x)
    return single("ai.onnx.ml::Scaler", [draw.fed(x, 0)], offset=floats(draw, count), scale=floats(draw, count))


@generator
def normalizer(draw: Draw) -> Sample:
    x = any_rank(draw, draw.choice(*NUMBERS), 2)
    x[0] *= draw.flag()
    return single("ai.onnx.ml::Normalizer", [draw.fed(x, 0)], norm=draw.choice(None, "MAX", "L1", "L2"))


@generator
def binarizer(draw: Draw) -> Sample:
    x = any_rank(draw, np.float32).round()
    return single("ai.onnx.ml::Binarizer", [draw.fed(x, 0)], threshold=draw.choice(None, 1.0, -0.5))


@generator
def imputer(draw: Draw) -> Sample:
    x = any_rank(draw, draw.choice(np.float32, np.int64)).round()
    count = feature_count(draw, x)
    if x.dtype == np.int64:
        own = {
            "imputed_value_int64s": draw.integers(5, 9, count).tolist(),
            "replaced_value_int64": draw.choice(None, 1),
        }
    else:
        x[x < -1] = np.nan
        own = {"imputed_value_floats": floats(draw, count), "replaced_value_float": draw.choice(None, 1.0, np.nan)}
    return single("ai.onnx.ml::Imputer", [draw.fed(x, 0)], **own)


@generator
def array_feature_extractor(draw: Draw) -> Sample:
    x = any_rank(draw, draw.choice(*NUMBERS))
    x = x.astype(str).astype(object) if draw.flag(0.3) else x
    indices = draw.integers(0, x.shape[-1] - 1, *draw.integers(1, 3, draw.size(0, 2)))
    return single("ai.onnx.ml::ArrayFeatureExtractor", [draw.fed(x, 0), draw.weight(indices)])


@generator
def feature_vectorizer(draw: Draw) -> Sample:
    rows, dtype = draw.size(1, 3), draw.choice(*NUMBERS)
    shapes = [(rows, *draw.integers(1, 3, draw.size(1, 2))) for _ in range(draw.size(1, 3))]
    parts = [draw.fed(draw.normal(*shape, scale=3, dtype=dtype), 0, 1) for shape in shapes]
    return single("ai.onnx.ml::FeatureVectorizer", parts, inputdimensions=draw.integers(1, 5, len(parts)).tolist())


def pool(dtype: type) -> ndarray:
    if dtype is object:
        return np.array(WORDS, object)
    special = [np.nan, np.inf, -np.inf, 0.5] if np.issubdtype(dtype, np.floating) else [2**40, 2**40 + 1]
    return np.array([*range(-20, 20), *special]).astype(dtype)


def keys_and_input(draw: Draw, dtype: type) -> tuple[ndarray, Fed]:
    """There are few keys or many, some of them twice. Some elements of the input are no key."""
    keys = draw.random.choice(pool(dtype), draw.choice(1, 4, 9, 40))
    choices = np.concatenate([keys, draw.random.choice(pool(dtype), 3)])
    return keys, draw.fed(draw.random.choice(choices, draw.integers(1, 5, draw.size(1, 2))), 0)


@generator
def label_encoder(draw: Draw) -> Sample:
    version = draw.choice(2, 4)
    names = {object: "string", np.int64: "int64", np.float32: "float"}
    key_type, value_type = (draw.choice(*names, *[np.float64] * (version == 4)) for _ in range(2))
    keys, x = keys_and_input(draw, key_type)
    values = draw.random.choice(pool(value_type), len(keys) + 1)
    own = {}
    for name, array, dtype in (("keys", keys, key_type), ("values", values[1:], value_type)):
        if version == 4 and (dtype not in names or draw.flag()):
            own[f"{name}_tensor"] = numpy_helper.from_array(array)
        else:
            own[f"{name}_{names[dtype]}s"] = array.tolist()
    if "values_tensor" in own:
        own["default_tensor"] = numpy_helper.from_array(values[:1])
    elif draw.flag():
        own[f"default_{names[value_type]}"] = values.item(0)
    return single("ai.onnx.ml::LabelEncoder", [x], version=version, **own)


def defaults(draw: Draw) -> dict[str, object]:
    return {"default_int64": draw.maybe(77), "default_string": draw.maybe("other")}


@generator
def first_label_encoder(draw: Draw) -> Sample:
    classes, x = keys_and_input(draw, object)
    x = x if draw.flag() else Fed(draw.integers(-1, len(classes), 7))
    return single("ai.onnx.ml::LabelEncoder", [x], classes_strings=classes.tolist(), **defaults(draw))


@generator
def category_mapper(draw: Draw) -> Sample:
    types = draw.choice((object, np.int64), (np.int64, object))
    keys, x = keys_and_input(draw, types[0])
    lists = dict(zip(types, (keys.tolist(), draw.random.choice(pool(types[1]), len(keys)).tolist()), strict=True))
    own = {"cats_strings": lists[object], "cats_int64s": lists[np.int64], **defaults(draw)}
    return single("ai.onnx.ml::CategoryMapper", [x], **own)


@generator
def one_hot_encoder(draw: Draw) -> Sample:
    keys, x = keys_and_input(draw, draw.choice(object, np.int64))
    zeros = draw.choice(None, 1, 0)
    if zeros == 0:
        x.array = draw.random.choice(keys, x.array.shape)
    if keys.dtype != object and draw.flag():
        x.array = x.array.astype(np.float64)
    name = "cats_strings" if keys.dtype == object else "cats_int64s"
    return single("ai.onnx.ml::OneHotEncoder", [x], zeros=zeros, **{name: keys.tolist()})


@generator
def zip_map(draw: Draw) -> Sample:
    classes = draw.size(1, 4)
    return single("ai.onnx.ml::ZipMap", [features(draw, classes)], **class_labels(draw, classes, "int64s"))
