"""The layers, targets and test rows of a PMML neural network."""

import math
from collections.abc import Callable
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from pellucid.checks import Checks, Concern
from pellucid.display import quoted
from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import activations, layers
from pellucid.network.readers.comparison import require_agreement
from pellucid.network.readers.neurons import Neuron, by_name, weighted_sums
from pellucid.network.readers.pmml.fields import Fields
from pellucid.network.readers.tracing import TracedValue, Unsupported

SAME = {
    "logistic": "sigmoid",
    "rectifier": "relu",
    "sine": "sin",
    "cosine": "cos",
    "Elliott": "softsign",
    "Gauss": "radbas",
}
ACTIVATIONS: dict[str, Callable[[TracedValue], TracedValue]] = {
    **{name: activations.BY_NAME[name] for name in ("tanh", "identity", "exponential", "reciprocal", "square")},
    **{name: activations.BY_NAME[own] for name, own in SAME.items()},
    "arctan": lambda z: z.apply("atan") * (2 / math.pi),
}


def read_pmml(root: Element) -> Model:
    try:
        models = [child for child in root if "functionName" in child.attrib or child.tag == "NeuralNetwork"]
        if [model.tag for model in models] != ["NeuralNetwork"]:
            raise Unsupported(f"it holds {quoted(model.tag for model in models) or 'no model'}")
        if (task := models[0].get("functionName", "regression")) != "regression":
            raise Unsupported(f"it is for {task}")
        return _read(Fields(root, models[0]), models[0])
    except Unsupported as refusal:
        raise PellucidError(
            f"This PMML file cannot be opened: {refusal}. pellucid opens one NeuralNetwork for regression. Export "
            "such a model, or leave it out so that one is fitted."
        ) from refusal


def _read(fields: Fields, network: Element) -> Model:
    values = {}
    for port in network.iterfind("NeuralInputs/NeuralInput"):
        value = fields.value(port.findall("DerivedField")[0])
        values[port.attrib["id"]] = (
            value if isinstance(value, TracedValue) else fields.tracer.input[:, :1].scaled(0, 0, value)
        )
    for layer in network.iterfind("NeuralLayer"):
        neurons = [*map(_neuron, layer.iterfind("Neuron"))]
        values |= by_name(neurons, _activated(weighted_sums(neurons, values), network.attrib | layer.attrib))
    outputs = dict(
        fields.restored(values[port.attrib["outputNeuron"]], port.findall("DerivedField")[0])
        for port in network.iterfind("NeuralOutputs/NeuralOutput")
    )
    for target in network.iterfind("Targets/Target"):
        name = target.get("field", next(iter(outputs), ""))
        outputs[name] = _rescaled(outputs[name], target)
    model = Model.of(
        fields.tracer.finish(*outputs.values()),
        inputs=fields.names,
        outputs=tuple(outputs),
        ranges=fields.ranges(),
        checks=_further_outputs(network),
    )
    _verify(model, network)
    return model


def _neuron(node: Element) -> Neuron:
    weights: dict[str, float] = {}
    for link in node.iterfind("Con"):
        weights[link.attrib["from"]] = weights.get(link.attrib["from"], 0.0) + float(link.attrib["weight"])
    return Neuron(node.attrib["id"], float(node.get("bias", 0)), weights)


def _activated(z: TracedValue, settings: dict[str, str]) -> TracedValue:
    name = settings["activationFunction"]
    if (method := settings.get("normalizationMethod", "none")) != "none":
        raise Unsupported(f"it normalises a layer by {method}")
    if name == "threshold":
        return layers.positive(z - float(settings.get("threshold", 0)))
    if name not in ACTIVATIONS:
        raise Unsupported(f"its activation is {name!r}")
    return (
        layers.leaky_relu(z, float(settings["leakage"]))
        if name == "rectifier" and "leakage" in settings
        else ACTIVATIONS[name](z)
    )


def _rescaled(y: TracedValue, target: Element) -> TracedValue:
    if "castInteger" in target.attrib:
        raise Unsupported("it rounds its result to whole numbers")
    y = layers.clipped(y, float(target.get("min", "-inf")), float(target.get("max", "inf")))
    return y.scaled(0.0, float(target.get("rescaleFactor", 1)), float(target.get("rescaleConstant", 0)))


def _further_outputs(network: Element) -> Checks:
    names = [each.get("name") for each in network.iterfind("Output/OutputField[@feature='transformedValue']")]
    concern = Concern(
        f"The file also derives {quoted(names)} from the prediction, which is not read. If that undoes a scaler or a "
        "logarithm, give y_scale= or y_log=."
    )
    return (concern,) if names else ()


def _verify(model: Model, network: Element) -> None:
    """The file may hold rows with the results that its writer got for them."""
    names = {
        field.get("column", field.attrib["field"]).rpartition(":")[2]: field.attrib["field"]
        for field in network.iterfind("ModelVerification/VerificationFields/VerificationField")
    }
    predicted = {
        field.attrib["name"]: field.get("targetField", model.outputs[0])
        for field in network.iterfind("Output/OutputField")
        if field.get("feature", "predictedValue") == "predictedValue"
    }
    rows = network.findall("ModelVerification/InlineTable/row")[:100]
    table = pd.DataFrame([{names.get(cell.tag, cell.tag): cell.text for cell in row} for row in rows]).dropna()
    table = table.assign(**{target: table[name] for name, target in predicted.items() if name in table})
    if len(table) and set(model.outputs) <= set(table):
        require_agreement(model.predict, lambda rows: np.array(rows[list(model.outputs)], float), [table])
