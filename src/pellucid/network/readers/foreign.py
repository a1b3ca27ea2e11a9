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
class Format:
    name: str
    remedy: str
    signature: bytes | None = None  # a pattern at the start of its content
    suffixes: tuple[str, ...] = ()
    member: str | None = None  # a file in its zip archive


FORMATS = [
    Format("a Git LFS pointer", "Fetch the model itself with `git lfs pull`.", rb"version https://"),
    Format("a TensorFlow Lite model", TF2ONNX, rb"....TFL3", (".tflite",)),
    Format("a TensorFlow graph", TF2ONNX, None, (".pb", ".pbtxt"), "saved_model.pb"),
    Format(
        "a TensorFlow checkpoint",
        "Load it and call model.save('net.keras').",
        None,
        (".index", ".meta", ".data-00000-of-00001"),
    ),
    Format("a TensorFlow.js model", "Convert it to Keras with tensorflowjs_converter.", rb'\s*\{.*"modelTopology"'),
    Format(
        "a Keras architecture without weights",
        "Save the whole model with model.save('net.keras').",
        rb'\s*\{.*"class_name"',
    ),
    Format("a Core ML model", ORIGINAL, None, (".mlmodel",)),
    Format("an OpenVINO model", ORIGINAL, rb"\s*(<\?xml[^>]*>\s*)?<net\b"),
    Format("in ONNX Runtime's own format", ORIGINAL, rb"....ORTM", (".ort",)),
    Format("a TensorRT engine", ORIGINAL, rb"ftrt", (".engine", ".trt")),
    Format("a GGUF language model", "Give a regression network.", rb"GGUF"),
    Format("a Caffe model", "Convert it to ONNX.", None, (".caffemodel", ".prototxt")),
    Format(
        "an R object",
        "Export the network with pmml::pmml(), and open that file.",
        rb"RD[XA][23]\n|X\n\x00{3}[\x02\x03]",
        (".rds", ".rda", ".rdata"),
    ),
    Format(
        "a Julia file",
        "Export the network to ONNX with ONNXNaiveNASflux.",
        rb"HDF5-based Julia|Julia data file",
        (".jld2", ".bson"),
    ),
    Format("a Java object, such as Weka's", BY_HAND, rb"\xac\xed\x00\x05"),
    Format("an H2O MOJO", BY_HAND, member="model.ini"),
    Format("a FANN network", BY_HAND, rb"FANN_F"),
    Format("a network in the NNet format", "Convert it with NNet's nnet2onnx.", None, (".nnet",)),
    Format("a Wolfram network", 'Export it with Export["net.onnx", net].', None, (".wlnet",)),
    Format("a Flax checkpoint", "Convert the model to ONNX with jax2onnx.", None, (".msgpack",)),
    Format("NumPy's bare arrays", "Save them as W1, b1, W2, b2, ... with scipy.io.savemat.", rb"\x93NUMPY", (".npz",)),
    Format(
        "a Simulink model",
        "Save the net object behind its block in a .mat file.",
        None,
        (".slx", ".mdl"),
        "blockdiagram.xml",
    ),
    Format("a MATLAB live script", "Save the net object in a .mat file.", None, (".mlx",)),
    Format("in Octave's own format", "Save it with save -v7.", rb"# Created by Octave|Octave-1-"),
    Format("an XGBoost model", TREES, rb'\{\s*"learner"|\{L\x00{7}\x07learner|binf', (".ubj",)),
    Format("a LightGBM model", TREES, rb"tree\r?\nversion="),
    Format("a CatBoost model", TREES, rb"CBM1"),
    Format("a PDF document", BY_HAND, rb"%PDF"),
]


def refuse_by_content(path: Path, start: bytes) -> None:
    with suppress(zlib.error):  # R compresses what it saves
        start = zlib.decompressobj(wbits=31).decompress(start, 64) if start.startswith(b"\x1f\x8b") else start
    _refuse(path, [each for each in FORMATS if each.signature and re.match(each.signature, start, re.DOTALL)])


def refuse_by_name(path: Path, members: Collection[str] = ()) -> None:
    """For a file that has turned out to be none of the formats that are opened."""
    _refuse(path, [each for each in FORMATS if path.suffix.lower() in each.suffixes or each.member in members])


def _refuse(path: Path, found: list[Format]) -> None:
    if found:
        raise PellucidError(f"{str(path)!r} is {found[0].name}, which pellucid does not open. {found[0].remedy}")
