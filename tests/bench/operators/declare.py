"""How a case of the operator benchmark is declared: one call, in a file of `cases`."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnx import NodeProto, helper, parser

from bench.operators.values import Values, constant

OPSET = 21

# A number or a list is an int64 constant, and None is an optional operand that is left out.
Operand = Values | int | Sequence[int] | None


@dataclass(frozen=True)
class Case:
    name: str
    operator: str
    # They read x0, x1 and so on, and give y0, y1 and so on.
    nodes: Sequence[NodeProto]
    operands: dict[str, Values]
    outputs: list[str]
    opset: int
    # The peer drops the fraction of an integer result, where ONNX's reference and lowtorch round it.
    peer_truncates: bool = False


CASES: list[Case] = []


def named(operands: Sequence[Operand]) -> dict[str, Values]:
    return {
        f"x{index}": operand if isinstance(operand, Values) else constant(operand, "int64")
        for index, operand in enumerate(operands)
        if operand is not None
    }


def case(
    operator: str,
    label: str,
    *operands: Operand,
    named_for: str | None = None,
    outputs: int = 1,
    opset: int = OPSET,
    peer_truncates: bool = False,
    **attributes: object,
) -> None:
    """One node, called OPERATOR/DTYPE/LABEL. The dtype is the first operand's, unless `named_for` gives another."""
    values = named(operands)
    inputs = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(operator, inputs, results, **attributes)
    name = f"{operator}/{named_for or values['x0'].dtype}/{label}"
    CASES.append(Case(name, operator, [node], values, results, opset, peer_truncates))


def extension_case(
    operator: str, label: str, node: str, *operands: Operand, outputs: int = 1, **attributes: object
) -> None:
    """A graph operator that only `node`, of another domain, is read into."""
    values = named(operands)
    domain, name = node.split("::")
    inputs = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    results = [f"y{index}" for index in range(outputs)]
    made = helper.make_node(name, inputs, results, domain=domain, **attributes)
    CASES.append(Case(f"{operator}/{values['x0'].dtype}/{label}", operator, [made], values, results, OPSET))


def control_case(operator: str, label: str, nodes: str, *operands: Operand) -> None:
    """An operator with subgraphs, and the few nodes that it needs around it, in ONNX's text format."""
    values = named(operands)
    graph = parser.parse_graph(f"main () => () {{ {nodes} }}")
    CASES.append(Case(f"{operator}/{values['x0'].dtype}/{label}", operator, graph.node, values, ["y0"], OPSET))
