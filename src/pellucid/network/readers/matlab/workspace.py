"""The network among the variables of a .mat file, with what the others tell of it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pellucid.data.matlab import Struct, Unreadable, column_names, read_variables
from pellucid.display import quoted
from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import limits
from pellucid.network.readers.matlab.objects import input_ranges, is_net, read_net
from pellucid.network.readers.matlab.scalers import standardiser, with_saved_scalers
from pellucid.network.readers.matlab.weights import has_weights, read_weights
from pellucid.network.readers.tracing import Unsupported

Variables = Mapping[str, Any]
TO_ONNX = "Export it with exportONNXNetwork(net, 'net.onnx')."
TO_WEIGHTS = (
    "Save its parts with s = struct(model); "
    "save('net.mat', '-struct', 's', 'LayerWeights', 'LayerBiases', 'Activations', 'Mu', 'Sigma')."
)
OTHER_CLASSES = {
    **dict.fromkeys(["dlnetwork", "SeriesNetwork", "DAGNetwork"], TO_ONNX),
    **dict.fromkeys(["RegressionNeuralNetwork", "CompactRegressionNeuralNetwork"], TO_WEIGHTS),
    "network": "Write it out with genFunction(net, 'net.m'), and open that file.",
}


def variables_of(path: Path) -> Struct:
    try:
        return read_variables(path, limits.UNPACKED_BYTES.most, limits.NESTING.most)
    except Unreadable as error:
        if error.cause == "elsewhere":
            raise PellucidError(f"{str(path)!r} keeps data in another file. Save it again from MATLAB.") from error
        if error.cause == "damaged":
            raise ValueError("it is no whole .mat file") from error
        raise (limits.NESTING if error.cause == "nesting" else limits.UNPACKED_BYTES).refusal() from error


def read_workspace(variables: Variables, activation: Any) -> Model:
    found = dict(_walk(variables, "", 2))
    try:
        if nets := {name: value for name, value in found.items() if is_net(value)}:
            return _from_net(nets, found)
        holders = [variables, *(value for value in found.values() if isinstance(value, Struct))]
        if holder := next(filter(has_weights, holders), None):
            graph, checks = read_weights(holder, activation)
            model = with_saved_scalers(Model.of(graph, checks=checks), found | standardiser(holder))
            return replace(model, training_mask=_training_mask(found))
    except Unsupported as refusal:
        raise refused(str(refusal)) from refusal
    for name, value in found.items():
        if (kind := getattr(value, "kind", "").rpartition(".")[2]) in OTHER_CLASSES:
            raise PellucidError(f"{name!r} is a {kind}, which only MATLAB can read. {OTHER_CLASSES[kind]}")
    raise PellucidError(
        f"The .mat file holds {quoted(variables) or 'nothing'}, and no network. Save a net object, or weights and "
        "biases named W1, b1, W2, b2, ..."
    )


def refused(cause: str) -> PellucidError:
    return PellucidError(
        f"This MATLAB network cannot be opened: {cause}. pellucid opens feedforward regression networks, such as "
        "fitnet's. Give one of those, or leave out the model so that one is fitted."
    )


def _walk(variables: Variables, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """The apps keep the network and its record in a struct, and scripts keep several in a cell array."""
    for name, value in variables.items():
        yield f"{prefix}{name}", value
        if depth and isinstance(value, Struct) and not is_net(value):
            yield from _walk(value, f"{prefix}{name}.", depth - 1)
        elif isinstance(value, np.ndarray) and value.dtype == object:
            yield from (
                (f"{prefix}{name}{{{at + 1}}}", cell) for at, cell in enumerate(value.ravel("F")) if is_net(cell)
            )


def _from_net(nets: Variables, found: Variables) -> Model:
    if len(nets) > 1:  # which is the last that a loop trained, and which the best, only the user knows
        raise PellucidError(
            f"The .mat file holds several networks: {quoted(nets)}. Save the one that you mean by itself, as in "
            "save('one.mat', 'net', 'tr')."
        )
    (net,) = nets.values()
    model, ranges = Model.of(read_net(net), training_mask=_training_mask(found)), input_ranges(net)
    if (scaled := with_saved_scalers(model, found, ranges)) is not model:
        return scaled
    arrays = {name: value for name, value in found.items() if _is_matrix(value)}
    for name, x in ((name, x) for name, array in arrays.items() for x in (array.T, array)):
        if x.shape[1] == len(ranges) and np.array_equal(np.column_stack([x.min(0), x.max(0)]), ranges):
            names = tuple(column_names(name.rpartition(".")[2], len(ranges)))
            model = replace(model, inputs=names, checks=_reproduced(model.evaluate(x), arrays))
            break
    known = zip(model.inputs, ranges.tolist(), strict=True)
    return replace(model, ranges={name: (low, high) for name, (low, high) in known if -np.inf < low <= high < np.inf})


def _is_matrix(value: Any) -> bool:
    return (
        isinstance(value, np.ndarray)
        and value.dtype != object
        and value.ndim == 2
        and max(value.shape) > 2
        and value.size > 0
    )


def _reproduced(predicted: np.ndarray, arrays: Variables) -> tuple[str, ...]:
    for name, array in arrays.items():
        if any(y.shape == predicted.shape and np.allclose(y, predicted, 1e-8, 1e-8) for y in (array.T, array)):
            return (f"The network reproduces {name!r}, which was saved with it.",)
    return ()


def _training_mask(found: Variables) -> tuple[bool, ...] | None:
    records = [value for value in found.values() if isinstance(value, Struct) and "trainInd" in value]
    if len(records) != 1 or records[0].get("divideMode", "sample") != "sample":
        return None
    parts = [np.ravel(records[0].get(key, ())).astype(np.float64) for key in ("trainInd", "valInd", "testInd")]
    masks = np.ravel(records[0].get("trainMask", ()))
    rows = np.shape(masks[0])[-1] if len(masks) else int(np.concatenate(parts).max(initial=0))
    limits.NUMBERS.check(rows)
    return tuple(np.isin(np.arange(1, rows + 1), parts[0]).tolist()) if len(parts[0]) else None
