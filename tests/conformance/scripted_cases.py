"""Scripted modules for the interpreter's control flow, containers and state. PyTorch gives the expected values."""

import io
import zipfile
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import torch
from torch import Tensor, nn

from conformance import torchscript

ROWS = {"type": "float32", "dims": ["rows", 3]}
FIXED = {"type": "float32", "dims": [4, 3]}


class Case(nn.Module):
    """Its first input is a matrix of three columns. `STATE` names the attributes that become outputs."""

    INPUTS = (ROWS,)
    STATE = ()
    METHOD = "forward"


class EarlyReturn(Case):
    def forward(self, x: Tensor) -> Tensor:
        if x.size(1) != 3:
            raise ValueError("three columns")
        assert x.size(0) > 0
        if x.sum() > 0:
            return x[:1] * 2
        return x - 1


class BreakAndContinue(Case):
    def forward(self, x: Tensor) -> tuple[Tensor, int]:
        total, count = torch.zeros(3), 0
        for row in x:
            if row[0] < -0.5:
                continue
            if count == 2:
                break
            total, count = total + row, count + 1
        return total, count


class ReturnFromLoop(Case):
    def forward(self, x: Tensor) -> Tensor:
        for i in range(x.size(0) - 1, -1, -1):
            if x[i, 1] > 0.5:
                return x[i] * i
        return x[0]


class While(Case):
    def forward(self, x: Tensor) -> tuple[Tensor, float]:
        scale = 1.0
        while x.abs().max() < 20:
            x, scale = torch.cat([x * 2, x[:1]]), scale / 2
        return x, scale


class LongLoop(Case):
    def forward(self, x: Tensor) -> Tensor:
        for i in range(600):
            x = x * 0.99 + i % 3
        return x


class WritesInPlace(Case):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        out = torch.zeros_like(x)
        column = out[:, 1]
        for i in range(x.size(0)):
            if x[i, 0] > 0:
                out[i] = x[i] + column.sum()
            else:
                column += 1
        return out, column


class WritesAfterBranch(Case):
    def forward(self, x: Tensor) -> Tensor:
        y = x + 1
        if x.sum() > 0:
            y = y * 2
        y += 3
        return y


class VaryingList(Case):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, int]:
        kept = [x[0], x[0] + 1]
        for row in x.unbind(0):
            if row.sum() > 0:
                kept.append(row)
        kept.insert(1, x[-1] * 2)
        last = kept.pop()
        kept[0] = last * 3
        del kept[1]
        return torch.stack(kept, 1), torch.cat(kept + kept), kept[-1], len(kept)


class VaryingNumbers(Case):
    def forward(self, x: Tensor) -> tuple[Tensor, int]:
        places = [0]
        for i, piece in enumerate(x.split(2)):
            if piece.sum() > 0:
                places.append(i + piece.size(0))
        signs: list[int] = (x[:, 0] > 0).long().tolist()
        return x * places[-1] + [0.5, 2.0][signs[0]], len(places)


class KnownContainers(Case):
    INPUTS = (FIXED, {"value": 2}, {"value": "Sum"})

    def forward(self, x: Tensor, count: int, mode: str, scale: float = 0.5) -> dict[str, Tensor]:
        sizes = [3, 1, 2] * count
        sizes.insert(-1, 7)
        sizes.sort()
        del sizes[0]
        sizes[1] = sizes.pop() + max(sizes[::-2]) + sizes.index(3) - 7 // -count
        named = {"first": x[: sizes[0]], "gone": x}
        named[f"{mode.lower()}_{count}"] = x.sum(0) * scale * sum(sizes) * count**2
        named.pop("gone")
        for key, value in named.items():
            if key.startswith("s") and 3 in sizes:
                named[key] = value + len(key)
        return named


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


class Mode(Enum):
    PLAIN = 1
    DOUBLE = 2


class Tally:
    def __init__(self, start: Tensor) -> None:
        self.total = start

    def add(self, x: Tensor) -> None:
        self.total = self.total + x


class Classes(Case):
    def __init__(self) -> None:
        super().__init__()
        self.mode = Mode.DOUBLE

    def forward(self, x: Tensor) -> Pair:
        tally = Tally(x[0])
        with torch.no_grad():
            for row in x:
                if row[2] > 0:
                    tally.add(row)
        pair = Pair(x.min(0)[0], tally.total)
        return Pair(pair.low, pair.high * 2 if self.mode == Mode.DOUBLE else pair.high)


class RanksDiffer(Case):
    def __init__(self) -> None:
        super().__init__()
        self.has_warned = False

    def forward(self, x: Tensor) -> Tensor:
        extra: Tensor | None = None
        if x.sum() > 0:
            x, extra = x.unsqueeze(0), x[0]
        if not self.has_warned:
            self.has_warned = True
        return x.reshape(-1) if extra is None else (x + extra).reshape(-1)


class Conversions(Case):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        whole = torch.as_tensor(x, dtype=torch.int64)
        flags = [x.is_floating_point(), whole.is_floating_point(), x.is_complex()]
        return whole, torch.as_tensor(flags), torch.as_tensor(x.size(0), dtype=x.dtype, device=x.device)


class StartsAsNone(Case):
    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.GRUCell(3, 2)

    def forward(self, x: Tensor) -> Tensor:
        hidden: Tensor | None = None
        for row in x:
            hidden = self.cell(row, hidden)
        assert hidden is not None
        return hidden


class OtherMethod(Case):
    METHOD = "encode"

    def forward(self, x: Tensor) -> Tensor:
        return x

    def encode(self, x: Tensor) -> Tensor:
        return x.softmax(0)

    encode._torchscript_modifier = torch._jit_internal.FunctionModifiers.EXPORT


class Stateful(Case):
    STATE = ("mean", "seen", "calls")

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(3))
        self.seen = torch.ones(1, 3)
        self.calls = 0
        self.has_run = False

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        if not self.has_run:
            self.has_run = True
        if x.sum() > 0:
            self.mean += x.mean(0)
        self.seen = torch.cat([self.seen, x])
        return self.seen.sum(0) / self.calls + self.mean


class StartsEmpty(Case):
    STATE = ("context",)

    def __init__(self) -> None:
        super().__init__()
        self.context = torch.zeros(0)
        self.columns = 0

    def forward(self, x: Tensor) -> Tensor:
        if self.columns != x.size(1):
            self.context = torch.ones(2, 3)
        x = torch.cat([self.context, x])
        self.context, self.columns = torch.stack([x[-1], x[-2]]), x.size(1)
        return x.cumsum(0)


class Caches(Case):
    cache: dict[str, Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3))
        self.cache = {}

    def forward(self, x: Tensor) -> Tensor:
        if str(x.device) not in self.cache:
            self.cache[str(x.device)] = self.weight.exp()
        return x + self.cache[str(x.device)]


class ExpandsOneRow(Case):
    def forward(self, x: Tensor) -> Tensor:
        return x[x.size(0) - 1 :].expand(4, 3).sum(0) + x[x[:, 0] >= x[:, 0].max()].expand(2, 3).sum(0)


class CopiesOfTransposed(Case):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        first, second = x[:1].repeat(2, 1).t() * 2, x[:1].repeat(2, 1).t().clone()
        first.contiguous().add_(100)
        second.reshape(-1).zero_()
        return first, second


class AsksForItsDevice(Case):
    def forward(self, x: Tensor) -> Tensor:
        if x.device == torch.device("cuda") or x.device.type == torch.device("cuda:0").type:
            return x * 0
        return x + 1 if x.device == torch.device("cpu") else x


class RemainderOfLargeFloat(Case):
    def forward(self, x: Tensor) -> Tensor:
        return x + (x.size(0) * 1e18) % 7.0


class SpellsKeys(Case):
    INPUTS = (FIXED,)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        two = float(x.dim())
        floats = [two, -0.0 * two, two / 3, -two / 20, two / 8e3, two / 3e5, 1e10 * two, 1e19 * two, 1e308 * two]
        texts = [str(number) for number in floats]
        texts += [str((x.dim(),)), str((two, [x.dim(), 7], ["a"], None)), "{}".format(two > 1)]  # noqa: UP032
        wanted = ["2.", "0.", "0.66666666666666663", "-0.10000000000000001", "0.00025000000000000001"]
        wanted += ["6.6666666666666666e-06", "20000000000.", "2e+19", "inf", "(2,)", "(2., [2, 7], [a], None)", "True"]
        return torch.tensor([text in wanted for text in texts]), x + {0.0: 10.0}.get(floats[1], -1.0)


class Refused(Case):
    """`REFUSAL` has the code of the error, and then parts of its message."""


class ReadsEitherAlias(Refused):
    REFUSAL = ("UNSUPPORTED", "changed in place", "line ")

    def forward(self, x: Tensor) -> Tensor:
        first = x + 1
        either = first if x.sum() > 0 else x * 2
        either += 1
        return first * 2


class WritesToListItem(Refused):
    REFUSAL = ("UNSUPPORTED", "item of a list")

    def forward(self, x: Tensor) -> Tensor:
        rows, total = [x[0]], x[0] + 1
        for row in x:
            total += row
            rows.append(total)
        return torch.stack(rows)


class WritesToSavedView(Refused):
    REFUSAL = ("UNSUPPORTED", "changed in place")

    def __init__(self) -> None:
        super().__init__()
        self.whole = torch.zeros(2, 3)
        self.row = self.whole[1]

    def forward(self, x: Tensor) -> Tensor:
        self.row += x[0]
        return self.whole * 2


class CachesItsInput(Refused):
    REFUSAL = ("UNSUPPORTED", "adds items to a dict")
    cache: dict[str, Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.cache = {}

    def forward(self, x: Tensor) -> Tensor:
        if "first" not in self.cache:
            self.cache["first"] = x[0]
        return x + self.cache["first"]


class ResizesInBranch(Refused):
    INPUTS = (FIXED,)
    REFUSAL = ("UNSUPPORTED", "shape in place")

    def forward(self, x: Tensor) -> Tensor:
        y = x.flatten() * 1
        if x.sum() < 0:
            y.resize_([2])
        return y


class LooksUpASize(Refused):
    REFUSAL = ("UNSUPPORTED", "a string that does not depend on the input")

    def forward(self, x: Tensor) -> Tensor:
        return x + {"4": 10.0}.get(str(x.size(0)), -1.0)


class SortsEitherWay(Refused):
    REFUSAL = ("UNSUPPORTED", "do not depend on the input")

    def forward(self, x: Tensor) -> Tensor:
        numbers = [1, 3, 2]
        numbers.sort(reverse=bool(x.sum() > 0))
        return torch.tensor(numbers)


class LacksOperators(Refused):
    REFUSAL = ("UNSUPPORTED", "aten::to_sparse", "aten::to_mkldnn", "line ")

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x.to_sparse(1), x.to_mkldnn()


class LacksInputs(Refused):
    INPUTS = None
    REFUSAL = ("INVALID_INPUT", "x: Tensor, rate: int", "inputs: [{ type: 'float32'", "{ value: 1 }]")

    def forward(self, x: Tensor, rate: int) -> Tensor:
        return x * rate


class Raises(Refused):
    REFUSAL = ("INVALID_INPUT", "got 3 columns")

    def forward(self, x: Tensor) -> Tensor:
        if x.size(1) != 5:
            raise ValueError(f"got {x.size(1)} columns")
        return x


class GrowsWithoutEnd(Refused):
    REFUSAL = ("LIMIT", "steps")

    def forward(self, x: Tensor) -> Tensor:
        return x * len([1] * 10_000_000_000)


def without_sources(module: nn.Module) -> bytes:
    """The file without its debugging records, which hold the paths of this checkout."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(torchscript.saved(module))) as original, zipfile.ZipFile(result, "w") as target:
        for name in original.namelist():
            if not name.endswith((".debug_pkl", "serialization_id")):
                target.writestr(zipfile.ZipInfo(name), original.read(name))
    return result.getvalue()


def recorded(kind: type[Case]) -> dict:
    torch.manual_seed(0)
    module = torchscript.script(kind().eval())
    case = {"name": kind.__name__, "opset": 18, "model": without_sources(module), "runs": [], "wanted": []}
    case |= {"inputs": kind.INPUTS, "method": kind.METHOD, "keeps_state": bool(kind.STATE)}
    if issubclass(kind, Refused):
        return case | {"refusal": kind.REFUSAL}
    for rows, shift in ((4, 0.7), (1, -2.0), (5, 0.0), (3, -0.6)):
        x = torch.randn(4 if kind.INPUTS[0] is FIXED else rows, 3) + shift
        with torch.no_grad(), torchscript.optimized_execution(False):
            result = getattr(module, kind.METHOD)(x.clone(), *(given["value"] for given in kind.INPUTS[1:]))
        leaves = torch.utils._pytree.tree_leaves([result, [getattr(module, name) for name in kind.STATE]])
        case["runs"].append([x.numpy()])
        case["wanted"].append([{"array": torch.as_tensor(leaf).numpy().copy(), "definite": True} for leaf in leaves])
    return case


def recorded_cases() -> Iterator[dict]:
    return (recorded(kind) for kind in Case.__subclasses__() + Refused.__subclasses__() if kind is not Refused)
