"""Grouped matrix products, and the mixtures of experts that transformers builds with them."""

import torch
import transformers.integrations.moe
from torch import Tensor, nn
from torch.export import Dim

from conformance.operators.declare import case, untraceable_case

GROUPED = torch.ops.aten._grouped_mm.default
ENDS = torch.tensor([4, 4, 12], dtype=torch.int32)

untraceable_case("groups_of_rows", GROUPED, torch.randn(12, 4), torch.randn(3, 4, 8), ENDS)
untraceable_case("groups_of_columns", GROUPED, torch.randn(3, 8, 4), torch.randn(4, 12), ENDS)
untraceable_case("groups_of_terms", GROUPED, torch.randn(4, 12), torch.randn(12, 8), ENDS)
untraceable_case(
    "many_groups", GROUPED, torch.randn(9, 4), torch.randn(70, 4, 4), (torch.arange(1, 71) * 9 // 70).int()
)
untraceable_case("equal_groups", GROUPED, torch.randn(2, 3, 4), torch.randn(2, 4, 8))


class Experts(nn.Module):
    """Its weights are too large to be read while lowering. They repeat, so that the recording stays small."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, 2, 4).repeat(1, 48, 16))

    def forward(self, x: Tensor, ends: Tensor) -> Tensor:
        return torch.ops.transformers.grouped_mm_fallback(x, self.weight.transpose(-2, -1), ends)[:, :4]


case(
    "rows_of_no_expert",
    Experts(),
    (torch.randn(5, 4).repeat(1, 16), torch.tensor([0, 2, 4], dtype=torch.int32)),
    ({0: Dim.DYNAMIC}, None),
    (torch.randn(3, 4).repeat(1, 16), torch.tensor([3, 3, 3], dtype=torch.int32)),
)


class Logits(nn.Module):
    def __init__(self, kind: str, **sizes: object) -> None:
        super().__init__()
        common = {"vocab_size": 16, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "num_experts_per_tok": 2}
        tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 0)
        config = transformers.AutoConfig.for_model(kind, initializer_range=0.3, **common | heads | tokens | sizes)
        self.model = transformers.AutoModelForCausalLM.from_config(config)

    def forward(self, ids: Tensor) -> Tensor:
        return self.model(ids, use_cache=False).logits


LATENT = {"kv_lora_rank": 4, "q_lora_rank": 4, "qk_rope_head_dim": 2, "qk_nope_head_dim": 2, "v_head_dim": 4}
ROUTED = {"n_routed_experts": 4, "n_group": 2, "topk_group": 1, "first_k_dense_replace": 0}
MODELS = {
    "mixtral": {"num_local_experts": 4},
    "qwen3_moe": {"num_experts": 8, "moe_intermediate_size": 4, "head_dim": 4},
    "gpt_oss": {"num_local_experts": 4, "head_dim": 4, "sliding_window": 3},
    "deepseek_v3": {"moe_intermediate_size": 4, **LATENT, **ROUTED},
}
for kind, sizes in MODELS.items():
    case(kind, Logits(kind, **sizes), torch.randint(1, 16, (2, 5)), ({1: Dim.AUTO},), torch.randint(1, 16, (2, 7)))
