"""Model formats that pellucid knows but does not open, each with a way out."""

import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pellucid.errors import PellucidError

TF2ONNX = "Convert it to ONNX with tf2onnx."
ORIGINAL = "Give the model that it was made from, or that model's ONNX export."
BY_HAND = "Write its weights into a spreadsheet, as docs/models.md shows."
TREES = "It is no network: load it in Python and pass it to pellucid.smoother, or leave it out so that one is fitted."


@dataclass(frozen=True)
class ForeignFormat:
    name: str
    remedy: str
    signature: bytes | None = None  # a pattern at the start of its content
    suffixes: tuple[str, ...] = ()
    member: str | None = None  # a file in its zip archive


FORMATS = [
    ForeignFormat("a Git LFS pointer", "Fetch the model itself with `git lfs pull`.", rb"version https://"),
    ForeignFormat("a TensorFlow Lite model", TF2ONNX, rb"....TFL3", (".tflite",)),
    ForeignFormat("a TensorFlow graph", TF2ONNX, None, (".pb", ".pbtxt"), "saved_model.pb"),
    ForeignFormat(
        "a TensorFlow checkpoint",
        "Load it and call model.save('net.keras').",
        None,
        (".index", ".meta", ".data-00000-of-00001"),
    ),
    ForeignFormat(
        "a TensorFlow.js model", "Convert it to Keras with tensorflowjs_converter.", rb'\s*\{.*"modelTopology"'
    ),
    ForeignFormat(
        "a Keras architecture without weights",
        "Save the whole model with model.save('net.keras').",
        rb'\s*\{.*"class_name"',
    ),
    ForeignFormat("a Core ML model", ORIGINAL, None, (".mlmodel",)),
    ForeignFormat("an OpenVINO model", ORIGINAL, rb"\s*(<\?xml[^>]*>\s*)?<net\b"),
    ForeignFormat("in ONNX Runtime's own format", ORIGINAL, rb"....ORTM", (".ort",)),
    ForeignFormat("a TensorRT engine", ORIGINAL, rb"ftrt", (".engine", ".trt")),
    ForeignFormat("a GGUF language model", "Give a regression network.", rb"GGUF"),
    ForeignFormat("a Caffe model", "Convert it to ONNX.", None, (".caffemodel", ".prototxt")),
    ForeignFormat(
        "an R object",
        "Export the network with pmml::pmml(), and open that file.",
        rb"RD[XA][23]\n|X\n\x00{3}[\x02\x03]",
        (".rds", ".rda", ".rdata"),
    ),
    ForeignFormat(
        "a Julia file",
        "Export the network to ONNX with ONNXNaiveNASflux.",
        rb"HDF5-based Julia|Julia data file",
        (".jld2", ".bson"),
    ),
    ForeignFormat("a Java object, such as Weka's", BY_HAND, rb"\xac\xed\x00\x05"),
    ForeignFormat("an H2O MOJO", BY_HAND, member="model.ini"),
    ForeignFormat("a FANN network", BY_HAND, rb"FANN_F"),
    ForeignFormat("a network in the NNet format", "Convert it with NNet's nnet2onnx.", None, (".nnet",)),
    ForeignFormat("a Wolfram network", 'Export it with Export["net.onnx", net].', None, (".wlnet",)),
    ForeignFormat("a Flax checkpoint", "Convert the model to ONNX with jax2onnx.", None, (".msgpack",)),
    ForeignFormat(
        "NumPy's bare arrays", "Save them as W1, b1, W2, b2, ... with scipy.io.savemat.", rb"\x93NUMPY", (".npz",)
    ),
    ForeignFormat(
        "a Simulink model",
        "Save the net object behind its block in a .mat file.",
        None,
        (".slx", ".mdl"),
        "blockdiagram.xml",
    ),
    ForeignFormat("a MATLAB live script", "Save the net object in a .mat file.", None, (".mlx",)),
    ForeignFormat("in Octave's own format", "Save it with save -v7.", rb"# Created by Octave|Octave-1-"),
    ForeignFormat("an XGBoost model", TREES, rb'\{\s*"learner"|\{L\x00{7}\x07learner|binf', (".ubj",)),
    ForeignFormat("a LightGBM model", TREES, rb"tree\r?\nversion="),
    ForeignFormat("a CatBoost model", TREES, rb"CBM1"),
    ForeignFormat("a PDF document", BY_HAND, rb"%PDF"),
]


def refuse_by_content(path: Path, start: bytes) -> None:
    with suppress(zlib.error):  # R compresses what it saves
        start = zlib.decompressobj(wbits=31).decompress(start, 64) if start.startswith(b"\x1f\x8b") else start
    _refuse(path, [each for each in FORMATS if each.signature and re.match(each.signature, start, re.DOTALL)])


def refuse_by_name(path: Path, members: Collection[str] = ()) -> None:
    """For a file that has turned out to be none of the formats that are opened."""
    _refuse(path, [each for each in FORMATS if path.suffix.lower() in each.suffixes or each.member in members])


def _refuse(path: Path, found: list[ForeignFormat]) -> None:
    if found:
        raise PellucidError(f"{str(path)!r} is {found[0].name}, which pellucid does not open. {found[0].remedy}")
