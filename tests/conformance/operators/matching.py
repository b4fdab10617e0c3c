"""What it means for outputs to match PyTorch's. Each check gives the first mismatch, or None."""

import numpy as np
from numpy import ndarray

from conformance.operators.corpus import Run, Sample
from conformance.operators.invariants import INVARIANTS

# How far each may lie outside its span over PyTorch's draws, as a share of that span. Extremes have longer tails.
STATISTICS = {"minimum": 1.0, "maximum": 1.0, "mean": 0.5, "deviation": 0.5}


def signature(array: ndarray) -> str:
    return f"{array.dtype}{list(array.shape)}"


def type_mismatch(got: ndarray, want: ndarray) -> str | None:
    return None if signature(got) == signature(want) else f"is {signature(got)}, not {signature(want)}"


def value_mismatch(got: ndarray, want: ndarray) -> str | None:
    if mismatch := type_mismatch(got, want):
        return mismatch
    if got.tobytes() == want.tobytes():
        return None
    if "float" in want.dtype.name:
        relative = 1e-2 if want.dtype == np.float16 else 1e-3
        got, want = got.astype(np.float64), want.astype(np.float64)
        finite = np.isfinite(want)
        typical = np.median(np.abs(want[finite])) if finite.any() else 0
        with np.errstate(all="ignore"):
            close = np.abs(got - want) <= relative * (np.abs(want) + typical) + 1e-5
        same = np.where(finite, close, (got == want) | (np.isnan(got) & np.isnan(want)))
    else:
        same = got == want
    if same.all():
        return None
    at = tuple(int(index) for index in np.argwhere(~same)[0])
    shown = [f"{value:.8g}" if isinstance(value, float) else value for value in (got.item(at), want.item(at))]
    return f"at {list(at)} is {shown[0]}, not {shown[1]} ({np.sum(~same)} of {same.size} differ)"


def statistics_of(draws: ndarray, centre: float, scale: float) -> ndarray:
    # The arctangent gives moments even to distributions that have none, such as Cauchy's.
    values = np.arctan((draws.astype(np.float64) - centre) / scale)
    return np.stack([values.min(-1), values.max(-1), values.mean(-1), values.std(-1)], -1)


def spread_of(draws: list[ndarray]) -> ndarray:
    """A centre and a scale, then the least and greatest value of each statistic over the draws."""
    rows = np.stack(draws).reshape(len(draws), -1).astype(np.float64)
    low, centre, high = np.quantile(rows, [0.1, 0.5, 0.9])
    scale = (high - low) or 1.0
    statistics = statistics_of(rows, centre, scale)
    return np.array([(centre, scale), *zip(statistics.min(0), statistics.max(0), strict=True)])


def spread_mismatch(got: ndarray, spread: ndarray) -> str | None:
    for name, value, (low, high) in zip(STATISTICS, statistics_of(got.ravel(), *spread[0]), spread[1:], strict=True):
        margin = STATISTICS[name] * (high - low) + 1e-3
        if not low - margin <= value <= high + margin:
            return f"has a scaled {name} of {value:.4g}, where PyTorch's draws have {low:.4g} to {high:.4g}"
    return None


def first_of(label: str, mismatches: list[str | None]) -> str | None:
    return next((f"{label} {index} {text}" for index, text in enumerate(mismatches) if text), None)


def invariants_mismatch(got: list[ndarray], sample: Sample, run: Run) -> str | None:
    def invariants(outputs: list[ndarray]) -> list[ndarray]:
        joined = [
            array[..., 0] + 1j * array[..., 1] if is_complex else array
            for array, is_complex in zip(outputs, run.is_complex, strict=True)
        ]
        with np.errstate(all="ignore"):
            found = map(np.asarray, INVARIANTS[sample.compare](run.inputs[0], *joined, **sample.options))
        return [np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array for array in found]

    wanted = invariants(run.outputs)
    try:
        return first_of(f"{sample.compare} invariant", list(map(value_mismatch, invariants(got), wanted)))
    except (IndexError, np.linalg.LinAlgError) as error:
        return f"the outputs are no {sample.compare}: {error}"


def outputs_mismatch(got: list[ndarray], sample: Sample, run: Run) -> str | None:
    if len(got) != len(run.outputs):
        return f"there are {len(got)} outputs, not {len(run.outputs)}"
    mismatch = first_of("output", list(map(type_mismatch, got, run.outputs)))
    if mismatch or sample.compare == "shape":
        return mismatch
    mismatches = [
        spread_mismatch(array, run.spreads[index]) if index in run.spreads else value_mismatch(array, want)
        for index, (array, want) in enumerate(zip(got, run.outputs, strict=True))
    ]
    if sample.compare in INVARIANTS and any(mismatches):
        return invariants_mismatch(got, sample, run)
    return first_of("output", mismatches)


def states_by_output(input_names: list[str], run: Run) -> dict[str, tuple[ndarray, bool]]:
    return {f"{input_names[key] if isinstance(key, int) else key}.next": state for key, state in run.states.items()}


def run_mismatch(input_names: list[str], got: dict[str, ndarray], sample: Sample, run: Run) -> str | None:
    """A write that happens to change nothing may or may not have a `.next` output."""
    states = states_by_output(input_names, run)
    if mismatch := outputs_mismatch([array for name, array in got.items() if name not in states], sample, run):
        return mismatch
    check = type_mismatch if run.spreads or sample.compare == "shape" else value_mismatch
    for name, (want, has_changed) in states.items():
        if name not in got and has_changed:
            return f"the output {name} is missing"
        if name in got and (mismatch := check(got[name], want)):
            return f"{name} {mismatch}"
    return None
