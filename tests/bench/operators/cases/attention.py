from bench.operators.declare import case
from bench.operators.values import flags, integers, trained, typical

for dtype in ("float32", "float16"):
    heads = [typical((1, 12, 197, 64), dtype)] * 3
    case("Attention", "plain", *heads, opset=23)
    new = [typical((1, 16, 1, 64), dtype), *[typical((1, 4, 1, 64), dtype)] * 2]
    cache = [typical((1, 4, 1023, 64), dtype)] * 2
    case("Attention", "one_token_grouped_cache", *new, None, *cache, outputs=3, opset=23)
    angles = [trained((2048, 32), dtype)] * 2
    positions = integers((1, 512), 0, 2048)
    case("RotaryEmbedding", "halves", typical((1, 16, 512, 64), dtype), *angles, positions, opset=23)

case("Attention", "causal", *[typical((1, 8, 256, 64))] * 3, is_causal=1, opset=23)
case("Attention", "causal_one_long_head", *[typical((1, 1, 1536, 32))] * 3, is_causal=1, opset=23)
case("Attention", "causal_grouped", typical((1, 9, 256, 64)), *[typical((1, 3, 256, 64))] * 2, is_causal=1, opset=23)
case("Attention", "boolean_mask", *[typical((2, 12, 128, 32))] * 3, flags((2, 1, 128, 128), share=0.9), opset=23)
case("Attention", "bias_in_windows", *[typical((64, 3, 49, 32))] * 3, trained((1, 3, 49, 49)), opset=23)
case("Attention", "one_query_across", typical((1, 6, 1, 64)), *[typical((1, 6, 1500, 64))] * 2, opset=23)
case("Attention", "heads_in_last_axis", *[typical((1, 197, 384))] * 3, q_num_heads=6, kv_num_heads=6, opset=23)

ANGLES = [trained((2048, 32))] * 2
case("RotaryEmbedding", "one_token", typical((1, 16, 1, 64)), *ANGLES, integers((1, 1), 0, 2048), opset=23)
POSITIONS = integers((1, 512), 0, 2048)
case("RotaryEmbedding", "interleaved", typical((1, 16, 512, 64)), *ANGLES, POSITIONS, interleaved=1, opset=23)
