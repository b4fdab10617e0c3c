"""Recurrent layers and attention."""

import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.export import Dim

from conformance.operators.declare import case, gradient_case, on_gpu, untraceable_case

aten = torch.ops.aten

STEPS = randn(5, 2, 3)
for name, layer in {
    "lstm": nn.LSTM(3, 4),
    "lstm_deep": nn.LSTM(3, 4, 2, bidirectional=True),
    "lstm_projected": nn.LSTM(3, 4, 2, bidirectional=True, proj_size=2),
    "lstm_projected_no_bias": nn.LSTM(3, 4, bias=False, proj_size=2),
    "gru_deep": nn.GRU(3, 4, 2, bidirectional=True, dropout=0.5),
    "gru_no_bias": nn.GRU(3, 4, bias=False),
    "rnn_tanh": nn.RNN(3, 4, 2),
    "rnn_relu": nn.RNN(3, 4, nonlinearity="relu", bidirectional=True),
}.items():
    case(name, layer, STEPS, ({1: Dim.DYNAMIC},), randn(5, 3, 3))
case("lstm_with_state", nn.LSTM(3, 4, 2, batch_first=True), (STEPS, (randn(2, 5, 4), randn(2, 5, 4))))
case("lstm_unbatched", nn.LSTM(3, 4), STEPS[:, 0])
case("lstm_float16", nn.LSTM(3, 4).half(), STEPS.half())
case("gru_float64", nn.GRU(3, 4, bidirectional=True).double(), (STEPS.double(), randn(2, 2, 4).double()))
case("lstm_decomposed", nn.LSTM(3, 2), STEPS[:2], decompose=True)
case("gru_decomposed", nn.GRU(3, 2), STEPS[:2], decompose=True)
for name, cell in {
    "lstm": nn.LSTMCell(3, 4),
    "gru": nn.GRUCell(3, 4),
    "rnn_tanh": nn.RNNCell(3, 4, bias=False),
    "rnn_relu": nn.RNNCell(3, 4, nonlinearity="relu"),
}.items():
    state = (randn(2, 4), randn(2, 4)) if name == "lstm" else randn(2, 4)
    case(f"{name}_cell", cell, (STEPS[0], state))

SIZES, ROWS = torch.tensor([3, 2, 2, 1]), randn(8, 3)
for name, layer, state in (
    ("lstm", nn.LSTM(3, 4, 2, bidirectional=True), [randn(4, 3, 4), randn(4, 3, 4)]),
    ("lstm", nn.LSTM(3, 4, bidirectional=True, proj_size=2), [randn(2, 3, 2), randn(2, 3, 4)]),
    ("gru", nn.GRU(3, 4, bidirectional=True), randn(2, 3, 4)),
):
    options = ([weight.detach() for weight in layer.parameters()], True, layer.num_layers, 0.0, False, True)
    untraceable_case(f"packed_{name}", getattr(aten, name).data, ROWS, SIZES, state, *options)
untraceable_case("pack", aten._pack_padded_sequence.default, STEPS, torch.tensor([2, 2, 2, 1, 1]), True)
untraceable_case("unpack", aten._pad_packed_sequence.default, ROWS, SIZES, True, -1.0, 5)

attend = F.scaled_dot_product_attention
QKV = (randn(2, 4, 3, 8), randn(2, 4, 5, 8), randn(2, 4, 5, 8))
OTHER_QKV = (randn(3, 4, 6, 8), randn(3, 4, 2, 8), randn(3, 4, 2, 8))
GROUPED = (QKV[0], randn(2, 2, 5, 8), randn(2, 2, 5, 8))
SEEN = torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 0, 0, 0, 1]]).bool()
BIAS = randn(3, 5).masked_fill(~SEEN, -torch.inf)


def masked(q, k, v, seen, bias):
    return (
        attend(q, k, v, seen),
        attend(q, k, v, bias, scale=0.3),
        attend(q, k, v, bias.clamp(torch.finfo(q.dtype).min)),
    )


case("attention_any_size", lambda *qkv: (attend(*qkv), attend(*qkv, is_causal=True)), QKV, "auto", OTHER_QKV)
case("attention_blind_rows", masked, (*QKV, SEEN, BIAS))
case("attention_blind_rows_decomposed", masked, (*QKV, SEEN, BIAS), decompose=True)
case("attention_float16", masked, (*(x.half() for x in QKV), SEEN, BIAS.half()))
case("attention_float16_large_scores", attend, tuple((x * 200).half() for x in QKV))
case("attention_no_keys", attend, (QKV[0], randn(2, 4, 0, 8), randn(2, 4, 0, 6)))
case("attention_shared_keys", attend, (QKV[0], randn(2, 1, 5, 8), randn(1, 1, 5, 6)))
case("attention_dropout", lambda *qkv: attend(*qkv, dropout_p=0.3), QKV)
case(
    "attention_inner_forms",
    lambda q, k, v, bias: (
        aten._scaled_dot_product_attention_math(q, k, v, bias, enable_gqa=True),
        aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, True),
        aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, attn_mask=bias, scale=0.2),
    ),
    (*GROUPED, BIAS),
)
gradient_case("attention", lambda *qkv: attend(*qkv, is_causal=True, enable_gqa=True), GROUPED)
gradient_case("attention_masked", attend, (*QKV, SEEN))
case(
    "efficient_attention",
    on_gpu(lambda *args: aten._scaled_dot_product_efficient_attention(*args, False)[0], attend),
    (*QKV, randn(2, 4, 3, 5)),
)
case(
    "cudnn_attention",
    on_gpu(lambda *args: aten._scaled_dot_product_cudnn_attention(*args, False)[0], attend),
    (*QKV, randn(2, 4, 3, 5)),
)
case(
    "flash_attention",
    on_gpu(
        lambda q, k: aten._scaled_dot_product_flash_attention(q, k, k, 0.0, True)[0],
        lambda q, k: attend(q, k, k, is_causal=True),
    ),
    QKV[1:],
)
case(
    "masked_softmax",
    lambda x, hidden, padding: (aten._masked_softmax(x, hidden, 3, 0), aten._masked_softmax(x, padding, 3, 1)),
    (randn(2, 2, 3, 3), torch.ones(3, 3).triu(1).bool(), torch.tensor([[0, 0, 1], [1, 0, 0]]).bool()),
)

TOKENS, PADDING = randn(2, 3, 8), torch.tensor([[0, 0, 1], [0, 0, 0]]).bool()
LATER = torch.ones(3, 3).triu(1).bool()
case(
    "multi_head",
    nn.MultiheadAttention(8, 2, add_bias_kv=True, add_zero_attn=True, kdim=4, vdim=6, batch_first=True),
    (TOKENS, randn(2, 3, 4), randn(2, 3, 6), PADDING),
)
case(
    "transformer",
    nn.Transformer(8, 2, 1, 1, 6, batch_first=True),
    (TOKENS, randn(2, 4, 8)),
    ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},) * 2,
    (randn(3, 5, 8), randn(3, 2, 8)),
)
PROJECTIONS = (randn(24, 8) / 3, randn(24), randn(8, 8) / 3, randn(8))


def fused_heads(x, padding, later, *weights):
    fused = aten._native_multi_head_attention
    return (
        fused(x, x, x, 8, 2, *weights),
        fused(x, x, x, 8, 2, *weights, padding, True, False, 1),
        fused(x, x, x, 8, 2, *weights, later, True, True, 0),
    )


def fused_layers(x, padding, *weights):
    fused = aten._transformer_encoder_layer_fwd
    return (
        fused(x, 8, 2, *weights[:4], False, False, 1e-5, *weights[4:]),
        fused(x, 8, 2, *weights[:4], True, True, 1e-3, *weights[4:], padding, 1),
    )


case("fused_heads", fused_heads, (TOKENS, PADDING, LATER, *PROJECTIONS))
rest = (*randn(4, 8).clone().unbind(), randn(6, 8), randn(6), randn(8, 6), randn(8))
case("fused_layers", fused_layers, (TOKENS, PADDING, *PROJECTIONS, *rest))
