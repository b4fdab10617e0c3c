import numpy as np

from bench.operators.declare import case, extension_case
from bench.operators.values import Values, fed, typical, uniform, weight

token = [typical((1, 1, heads * 64)) for heads in (9, 3, 3)]
cache = [typical((1, 3, 511, 64))] * 2
lengths = [fed([511], "int32"), fed(512, "int32")]
attention = "com.microsoft::GroupQueryAttention"
extension_case(
    "AppendToCache", "one_token", attention, *token, *cache, *lengths, outputs=3, num_heads=9, kv_num_heads=3
)


def forest(trees: int, depth: int, features: int) -> dict[str, object]:
    """The attributes of full trees, in which node `n` has the children `2n + 1` and `2n + 2`."""
    generator = np.random.default_rng(0)
    size = 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    is_leaf = node >= size // 2
    return {
        "n_targets": 1,
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": generator.integers(0, features, node.size),
        "nodes_values": generator.standard_normal(node.size),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        "target_treeids": tree[is_leaf],
        "target_nodeids": node[is_leaf],
        "target_ids": 0 * node[is_leaf],
        "target_weights": generator.random(is_leaf.sum()),
    }


for label, rows in (("one_row", 1), ("batch", 1000)):
    extension_case("Forest", label, "ai.onnx.ml::TreeEnsembleRegressor", typical((rows, 30)), **forest(100, 6, 30))

WORDS = [f"word{number}" for number in range(2000)]
texts = Values("str", lambda generator: generator.choice(WORDS, (16, 200)))
unigrams = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0], "mode": "TF"}
case("TfIdfVectorizer", "words", texts, pool_strings=WORDS, ngram_indexes=range(len(WORDS)), **unigrams)


def whole_steps(rows: int, depth: int) -> Values:
    """Activations that 8 bits hold exactly, so that it does not matter which side rounds them."""
    is_largest = np.arange(depth) % 32 == 0
    return Values("float32", lambda generator: np.where(is_largest, 127, generator.integers(-127, 127, (rows, depth))))


nibbles = [weight(typical((1536, 18, 16), "uint8")), weight(uniform((1536, 18), 0.001, 0.002))]
four_bits = {"K": 576, "N": 1536, "bits": 4, "block_size": 32, "accuracy_level": 4}
for label, rows in (("one_row", 1), ("prompt", 128)):
    product = "com.microsoft::MatMulNBits"
    extension_case("ForInt8Activations", label, product, whole_steps(rows, 576), *nibbles, **four_bits)
