"""Records tests/fixtures/try/language, for writing and comparing texts. From tests/: python -m record.try_language"""

import json

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor, nn
from torch.export import Dim

from record.exported import FIXTURES, save

FOLDER = FIXTURES / "try" / "language"
WORDS = "the cat sat on a mat and dog ran to it fast"
TOKENS = ["<|endoftext|>", "the", "s", ".", "Ċ", "<b>", *(f"Ġ{word}" for word in WORDS.split())]
PROMPT = "the cat sat"
TEXTS = ["the cat sat on a mat", "the dog ran"]
WIDTH, LONGEST, FIXED, WRITTEN = 16, 96, 10, 12


class Decoder(nn.Module):
    """Causal attention with absolute positions, so that a wrong mask, position or cache changes its text."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(len(TOKENS), WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.mix, self.head = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, len(TOKENS))

    def step(self, ids: Tensor, mask: Tensor, positions: Tensor, past: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        x = (self.tokens(ids) + self.places(positions))[:, None]
        query, key, value = self.mix(x).chunk(3, -1)
        if past:
            key, value = torch.cat([past[0], key], 2), torch.cat([past[1], value], 2)
        order = torch.arange(key.shape[2])
        own = torch.arange(ids.shape[1]) + (key.shape[2] - ids.shape[1])
        allowed = (order <= own[:, None]) & (mask[:, None, None] == 1)
        weights = (query @ key.mT).masked_fill(~allowed, -1e9).softmax(-1)
        return 3 * self.head(x + 4 * weights @ value)[:, 0], key, value

    def forward(self, input_ids: Tensor) -> dict[str, Tensor]:
        positions = torch.arange(input_ids.shape[1])[None]
        return {"logits": self.step(input_ids, torch.ones_like(input_ids), positions, [])[0]}


class Last(Decoder):
    def forward(self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor) -> dict[str, Tensor]:
        return {"logits": self.step(input_ids, attention_mask, position_ids, [])[0][:, -1]}


class Unmasked(Decoder):
    def forward(self, input_ids: Tensor) -> dict[str, Tensor]:
        return {"logits": super().forward(input_ids)["logits"][:, -1]}


class Cached(Decoder):
    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, key_0: Tensor, value_0: Tensor
    ) -> dict[str, Tensor]:
        logits, key, value = self.step(input_ids, attention_mask, position_ids, [key_0, value_0])
        return {"logits": logits, "new_value_0": value, "new_key_0": key}


class Encoder(nn.Module):
    """Its inputs are named inputs_0, inputs_1 and inputs_2, which does not say what they are for."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.types = nn.Embedding(len(TOKENS), 24), nn.Embedding(2, 24)

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        ids, types, mask = inputs
        x = self.tokens(ids) + self.types(types)
        mean = (x * mask[..., None]).sum(1, keepdim=True) / mask.sum()
        return {"pooler_output": mean[:, 0].tanh(), "hidden": (x + mean).tanh()}


class Gained(nn.Module):
    def forward(self, ids: Tensor, gain: Tensor) -> dict[str, Tensor]:
        return {"y": ids * gain}


def save_positional(name: str, model: nn.Module, example: tuple[Tensor, ...], axes: object = None) -> None:
    program = torch.export.export(model, example, dynamic_shapes=axes)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, FOLDER / name)


def save_merged(model: Cached, example: dict[str, Tensor], axes: dict) -> None:
    """As in Optimum's merged decoders, the cache counts only if use_cache_branch is set."""
    past = ["past_key_values.0.key", "past_key_values.0.value"]
    names = {"input_names": [*list(example)[:3], "key", "value"]}
    names["output_names"] = ["logits", "present.0.value", "present.0.key"]
    proto = torch.onnx.export(model, tuple(example.values()), dynamic_shapes=axes, verbose=False, **names).model_proto
    graph = proto.graph
    for item in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        del item.metadata_props[:]
    del graph.value_info[:]
    for value, name in zip(graph.input[3:], past, strict=True):
        value.name = name

    def branch(name: str, nodes: list[onnx.NodeProto]) -> onnx.GraphProto:
        outputs = [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None) for node in nodes]
        return helper.make_graph(nodes, name, [], outputs)

    nothing = numpy_helper.from_array(np.zeros((1, 1, 0, WIDTH), np.float32))
    kept = branch("kept", [helper.make_node("Identity", [name], [f"kept_{name}"]) for name in past])
    fresh = branch("fresh", [helper.make_node("Constant", [], [f"fresh_{name}"], value=nothing) for name in past])
    choice = helper.make_node("If", ["use_cache_branch"], ["key", "value"], then_branch=kept, else_branch=fresh)
    graph.node.insert(0, choice)
    graph.input.append(helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1]))
    onnx.save(proto, FOLDER / "merged.onnx")


def record_decoders(tokenizer: Tokenizer) -> dict[str, object]:
    model = Decoder().eval()

    def like(kind: type[Decoder]) -> Decoder:
        twin = kind().eval()
        twin.load_state_dict(model.state_dict())
        return twin

    def greedy(prompt: str, count: int) -> list[int]:
        ids = tokenizer.encode(prompt).ids
        for _ in range(count):
            ids.append(int(model(torch.tensor([ids]))["logits"][0, -1].argmax()))
        return ids[-count:]

    model.head.bias[0] = -20
    ids = torch.ones(1, FIXED, dtype=torch.int64)
    row = {"input_ids": ids, "attention_mask": ids.clone(), "position_ids": torch.arange(FIXED)[None]}
    save(FOLDER / "whole.pt2", model, {"input_ids": ids}, {"input_ids": {1: Dim("length", max=LONGEST)}})
    save(FOLDER / "fixed.pt2", model, {"input_ids": ids})
    save(FOLDER / "last.pt2", like(Last), row)
    save(FOLDER / "unmasked.pt2", like(Unmasked), {"input_ids": ids})
    cached = row | {"attention_mask": torch.ones(1, FIXED + 3, dtype=torch.int64)}
    cached |= {name: torch.randn(1, 1, 3, WIDTH) for name in ("key_0", "value_0")}
    axes = {name: {1 if name in row else 2: Dim.DYNAMIC} for name in cached}
    save(FOLDER / "cached.pt2", like(Cached), cached, axes)
    save_merged(like(Cached), cached, axes)

    written = greedy(PROMPT, WRITTEN)
    long_prompt = "the" + " cat sat on a mat and it ran" * 9
    end = next(token for place, token in enumerate(written) if place > 2 and token not in written[:place])
    (FOLDER / "generation_config.json").write_text(json.dumps({"eos_token_id": [0, end]}))
    logits = model(torch.tensor([tokenizer.encode(PROMPT).ids]))["logits"][0, -1]
    return {
        "prompt": PROMPT,
        "texts": [tokenizer.decode(written[:count]) for count in range(WRITTEN + 1)],
        "beforeEnd": tokenizer.decode(written[: written.index(end)]),
        "longPrompt": long_prompt,
        "afterLong": tokenizer.decode(greedy(long_prompt, WRITTEN)),
        "logits": logits.tolist(),
        "tokens": [tokenizer.decode([token], skip_special_tokens=False) for token in range(len(TOKENS))],
    }


def record_encoders(tokenizer: Tokenizer) -> dict[str, object]:
    model = Encoder().eval()
    ids = torch.tensor([[1, 7, 8, 9, 10, 11, 0, 0]])
    save_positional("numbered.pt2", model, (ids, torch.zeros_like(ids), (ids > 0).long()))
    length = {1: Dim("length", max=32)}
    save_positional("gained.pt2", Gained(), (ids, torch.full(ids.shape, 3)), (length, length))

    def embedded(text: str) -> dict[str, Tensor]:
        ids = torch.tensor([tokenizer.encode(text).ids])
        return model(ids, torch.zeros_like(ids), torch.ones_like(ids))

    first, second = map(embedded, TEXTS)
    poolings = {
        "mean": lambda outputs: outputs["hidden"].mean(1),
        "first": lambda outputs: outputs["hidden"][:, 0],
        "last": lambda outputs: outputs["hidden"][:, -1],
        "pooler": lambda outputs: outputs["pooler_output"],
    }
    cosines = {name: torch.cosine_similarity(pool(first), pool(second)).item() for name, pool in poolings.items()}
    pooled = second["pooler_output"][0].tolist()
    return {"pair": TEXTS, "cosines": cosines, "pooled": pooled, "ids": tokenizer.encode(TEXTS[1]).ids}


@torch.no_grad()
def main() -> None:
    torch.manual_seed(1)
    FOLDER.mkdir(exist_ok=True)
    vocabulary = {token: index for index, token in enumerate(TOKENS)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=TOKENS[0]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([TOKENS[0]])
    tokenizer.save(str(FOLDER / "tokenizer.json"), pretty=False)
    (FOLDER / "expected.json").write_text(json.dumps(record_decoders(tokenizer) | record_encoders(tokenizer)))


if __name__ == "__main__":
    main()
