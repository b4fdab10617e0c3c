"""Writes src/opset/schemas.txt: what each version of each ONNX operator takes, and what onnxruntime runs of that.

A line holds the name, the version, the attributes, the inputs, the outputs and the type variables. An input or output
is the index of its type variable, with `?` if it is optional and `*` if it repeats. A type variable is two hexadecimal
masks over DTYPES: what the standard allows, and what onnxruntime's CPU provider also has a kernel for. `-` is an empty
list. A version that changes none of this is left out.

The operators that onnxruntime has beside the standard set follow, as `domain::name`. An attribute of theirs is
`name:kind`, with `!` if it is required, and the word `extension` stands in place of the type variables.
"""

from collections import defaultdict
from pathlib import Path

from onnx.defs import OpSchema, get_all_schemas_with_history
from onnxruntime.capi._pybind_state import get_all_operator_schema, get_all_opkernel_def

# In the order of `DType`.
DTYPES = """bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float double uint4 int4 uint2 int2
float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz float4e2m1 string""".split()  # noqa: SIM905
OLDEST_OPSET = 7
MARKS = {OpSchema.FormalParameterOption.Optional: "?", OpSchema.FormalParameterOption.Variadic: "*"}
KERNELS = [
    kernel for kernel in get_all_opkernel_def() if (kernel.provider, kernel.domain) == ("CPUExecutionProvider", "")
]


def mask(types: list[str]) -> int:
    return sum(1 << bit for bit, name in enumerate(DTYPES) if f"tensor({name})" in types)


FLOAT16, FLOAT32 = mask(["tensor(float16)"]), mask(["tensor(float)"])


def runnable(schema: OpSchema, variable: str, allowed: int) -> int:
    kernels = [k for k in KERNELS if k.op_name == schema.name and k.version_range[0] <= schema.since_version]
    newest = max((kernel.version_range[0] for kernel in kernels), default=None)
    # Without a kernel, onnxruntime inlines the operator's definition, which is only sure to run on float32.
    found = 0 if kernels else FLOAT32
    for kernel in kernels:
        if kernel.version_range[0] == newest:
            found |= mask(kernel.type_constraints[variable]) if variable in kernel.type_constraints else allowed
    # onnxruntime runs float16 on its float32 kernels.
    return (found | (FLOAT16 if found & FLOAT32 else 0)) & allowed or allowed


def describe(schema: OpSchema) -> str:
    if schema.deprecated:
        return "removed"
    allowed = {constraint.type_param_str: constraint.allowed_type_strs for constraint in schema.type_constraints}
    variables = list(dict.fromkeys(formal.type_str for formal in [*schema.inputs, *schema.outputs]))
    masks = [mask(allowed.get(variable, [variable])) for variable in variables]
    lists = [
        sorted(schema.attributes),
        *[
            [f"{variables.index(f.type_str)}{MARKS.get(f.option, '')}" for f in side]
            for side in (schema.inputs, schema.outputs)
        ],
        [f"{own:x}/{runnable(schema, variable, own):x}" for variable, own in zip(variables, masks, strict=True)],
    ]
    return " ".join(",".join(items) or "-" for items in lists)


def extensions(standard: set[str]) -> list[str]:
    """The lines of the operators that have a CPU kernel. Those for one processor's layout are never in a saved file."""
    with_kernel = {(k.domain, k.op_name) for k in get_all_opkernel_def() if k.provider == "CPUExecutionProvider"}
    lines = []
    for schema in sorted(get_all_operator_schema(), key=lambda s: (s.domain, s.name, s.since_version)):
        is_standard = not schema.domain and schema.name in standard
        is_internal = schema.domain.endswith(".nchwc") or schema.name.startswith("Memcpy")
        if is_standard or is_internal or schema.deprecated or (schema.domain, schema.name) not in with_kernel:
            continue
        marks = {"Optional": "?", "Variadic": "*"}
        lists = [
            [f"{name}:{int(own.type)}{'!' * own.required}" for name, own in sorted(schema.attributes.items())],
            *[[f"0{marks.get(f.option.name, '')}" for f in side] for side in (schema.inputs, schema.outputs)],
        ]
        name = f"{schema.domain}::{schema.name}".removeprefix("::")
        fields = " ".join(",".join(items) or "-" for items in lists)
        lines.append(f"{name} {schema.since_version} {fields} extension\n")
    return lines


def main() -> None:
    versions: dict[str, list[OpSchema]] = defaultdict(list)
    for schema in get_all_schemas_with_history():
        if schema.domain == "":
            versions[schema.name].append(schema)
    lines = []
    for name, schemas in sorted(versions.items()):
        in_force = {
            max(schema.since_version, OLDEST_OPSET): schema for schema in sorted(schemas, key=lambda s: s.since_version)
        }
        previous = None
        for version, schema in in_force.items():
            if (description := describe(schema)) != previous:
                lines.append(f"{name} {version} {description}\n")
            previous = description
    (Path(__file__).parents[1] / "src/opset/schemas.txt").write_text("".join(lines + extensions(set(versions))))


if __name__ == "__main__":
    main()
