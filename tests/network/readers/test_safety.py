import gzip
import io
import json
import pickle
import re
import zipfile
from contextlib import suppress

import h5py
import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, parser
from torch import nn

from pellucid import PellucidError, load
from pellucid.network.readers import limits

TEXTS = ["cells.m", "matrices.m", "network.pmml", "weights.csv"]


def stack():
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("suffix", ["pkl", "pt", "onnx", "safetensors"])
@pytest.mark.parametrize("write", [torch.save, lambda thing, path: path.write_bytes(pickle.dumps(thing))])
def test_no_code_runs_without_trust(write, suffix, tmp_path):
    write({"0.weight": Touch(tmp_path / "ran")}, tmp_path / f"net.{suffix}")
    for trust in (False, "no"):
        with pytest.raises(PellucidError, match="trust"):
            load(tmp_path / f"net.{suffix}", activation="relu", trust=trust)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("location", ["../weights", "{outside}", "link"])
def test_external_data_stays_in_the_models_folder(location, tmp_path):
    folder, model = tmp_path / "model", load(stack())
    folder.mkdir()
    path = folder / "net.onnx"
    model.save(path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=0)
    assert load(path).predict([1, 2, 3]) == model.predict([1, 2, 3])

    (folder / "weights").rename(tmp_path / "weights")
    with pytest.raises(PellucidError, match="missing"):
        load(path)
    (folder / "link").symlink_to(tmp_path / "weights")
    saved = onnx.load(path, load_external_data=False)
    for constant in saved.graph.initializer:
        constant.external_data[0].value = location.format(outside=tmp_path / "weights")
    path.write_bytes(saved.SerializeToString())
    with pytest.raises(PellucidError, match="outside its own folder"):
        load(path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"shape": (10**6, 10**6)}, "limit"), ({"shape": (1, 1), "external": [("other", 0, 4)]}, "another file")],
)
def test_hdf5_arrays_that_are_huge_or_elsewhere(settings, message, fixtures, tmp_path):
    (tmp_path / "net.h5").write_bytes((fixtures / "line.h5").read_bytes())
    with h5py.File(tmp_path / "net.h5", "r+") as file:
        group = file["model_weights/dense/dense"]
        del group["kernel:0"]
        group.create_dataset("kernel:0", dtype="f4", **settings)
    with pytest.raises(PellucidError, match=message):
        load(tmp_path / "net.h5")


@pytest.mark.parametrize(
    ("mark", "distance", "damage", "message"),
    [
        (b"GCOL", 16, bytes(16), "heap"),
        (b"keras_version", 17, b"\x7f", "not text"),
        (b"keras_version", 51, b"\x7f", "a length beyond"),
    ],
)
def test_damage_that_would_hang_or_crash_the_hdf5_library(mark, distance, damage, message, fixtures, tmp_path):
    content = bytearray((fixtures / "line.h5").read_bytes())
    start = content.index(mark) + distance
    content[start : start + len(damage)] = damage
    (tmp_path / "net.h5").write_bytes(content)
    with pytest.raises(PellucidError, match=message):
        load(tmp_path / "net.h5")


def onnx_text(body, shape="N,2", extra=""):
    text = f'<ir_version: 8, opset_import: ["": 17, "f": 1]> net (float[{shape}] x) => (float y) {{ {body} }} {extra}'
    return parser.parse_model(text).SerializeToString()


def keras_archive(config, weights=b""):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("config.json", config)
        archive.writestr("metadata.json", '{"keras_version": "3"}')
        archive.writestr("model.weights.h5", weights)
    return content.getvalue()


def many_nodes():
    saved = onnx.load_model_from_string(onnx_text("y = Relu(x)"))
    saved.graph.node.extend([helper.make_node("Relu", ["y"], ["y"])] * limits.OPERATIONS.most)
    return saved.SerializeToString()


def repeated_tensor():
    content = io.BytesIO()
    torch.save({"weight": torch.zeros(1).expand(10**6, 10**6)}, content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (many_nodes, limits.OPERATIONS),
        (lambda: b"\x3a\x80\x80\x80\x01" + b"\x0a\x00" * 2**20, limits.FIELDS),
        (lambda: onnx_text("y = Relu(x)", "N,100000"), limits.WIDTH),
        (lambda: onnx_text("s = Constant<value_ints=[99999,99999]>() y = ConstantOfShape(s)"), limits.NUMBERS),
        (lambda: onnx_text("y = Concat<axis=1>(x, x) " + "y = Concat<axis=1>(y, y) " * 40), limits.NUMBERS),
        (lambda: onnx_text("y = f.F(x)", extra='<domain: "f"> F(a) => (b) { b = f.F(a) }'), limits.NESTING),
        (lambda: keras_archive("[" * 100_000), limits.NESTING),
        (lambda: keras_archive(" " * (limits.DESCRIPTION_BYTES.most + 1)), limits.DESCRIPTION_BYTES),
        (lambda: keras_archive("{}", bytes(limits.UNPACKED_BYTES.most)), limits.UNPACKED_BYTES),
        (repeated_tensor, limits.NUMBERS),
    ],
)
def test_limits(make, limit, tmp_path):
    (tmp_path / "net").write_bytes(make())
    with pytest.raises(limits.TooLarge, match=limit.unit):
        load(tmp_path / "net")


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "net").open("wb") as file:
        file.truncate(limits.FILE_BYTES.most + 1)
    with pytest.raises(limits.TooLarge, match="bytes in its file"):
        load(tmp_path / "net")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "not a model"), (b"a,b\n1,2\n", "not a model"), (b"version https://git-lfs", "LFS"), (None, "no file")],
)
def test_wrong_files(content, message, tmp_path):
    if content is not None:
        (tmp_path / "net.onnx").write_bytes(content)
    with pytest.raises(PellucidError, match=message):
        load(tmp_path / "net.onnx")


@pytest.fixture(scope="module")
def samples(fixtures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    torch.manual_seed(0)
    load(stack(), x_scale=(1, 2), y_log=True).save(folder / "own.onnx")
    torch.save(stack().state_dict(), folder / "state.pt")
    safetensors.torch.save_model(stack(), folder / "state.safetensors")
    paths = [*folder.iterdir(), *fixtures.glob("branches.*"), *(fixtures / name for name in TEXTS)]
    return {path.name: path.read_bytes() for path in paths}, folder / "damaged"


def opens_or_is_refused(path):
    with suppress(PellucidError):
        model = load(path, activation="tanh")
        assert model.evaluate(np.ones((2, len(model.inputs)))).shape == (2, len(model.outputs))


NAMES = ["own.onnx", "state.pt", "state.safetensors", "branches.onnx", "branches.h5", "branches.keras"]


@pytest.mark.parametrize("name", NAMES)
def test_truncated_files_are_refused(name, samples):
    contents, path = samples
    for share in (0.01, 0.3, 0.6, 0.9):
        path.write_bytes(contents[name][: int(share * len(contents[name]))])
        with pytest.raises(PellucidError, match="cut short"):
            load(path, activation="tanh")


@pytest.mark.parametrize("name", NAMES + TEXTS)
@given(changes=st.lists(st.tuples(st.integers(0, 2**20), st.integers(0, 255)), min_size=1, max_size=4))
def test_changed_bytes(name, changes, samples):
    contents, path = samples
    content = bytearray(contents[name])
    for place, byte in changes:
        content[place * 7919 % len(content)] = byte
    path.write_bytes(content)
    opens_or_is_refused(path)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=100)
@given(st.integers(0, 2**20), st.sampled_from([None, True, -1, 0, 10**9, 0.5, "", "Dense", [], [0], {}]), st.booleans())
def test_changed_descriptions(samples, place, value, own):
    contents, path = samples
    saved, archive = (
        onnx.load_model_from_string(contents["own.onnx"]),
        zipfile.ZipFile(io.BytesIO(contents["branches.keras"])),
    )
    record = json.loads(saved.metadata_props[0].value if own else archive.read("config.json"))
    found = list(places(record))
    holder, key = found[place * 7919 % len(found)]
    holder[key] = value
    saved.metadata_props[0].value = json.dumps(record)
    path.write_bytes(
        saved.SerializeToString() if own else keras_archive(json.dumps(record), archive.read("model.weights.h5"))
    )
    opens_or_is_refused(path)


@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=50)
@given(place=st.integers(0, 2**20), other=st.integers(0, 2**20))
def test_changed_words(name, place, other, samples):
    contents, path = samples
    words = re.split(rb"(\W)", contents[name])
    words[place * 7919 % len(words)] = words[other * 7919 % len(words)]
    path.write_bytes(b"".join(words))
    opens_or_is_refused(path)


def zipped(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, "")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("net", b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        ("net.pb", b"\x0a\x30\x0a\x01x\x12\x0b", "TensorFlow graph"),
        ("net", gzip.compress(b"X\n\0\0\0\3"), "an R object.*pmml"),
        ("net", zipped("simulink/blockdiagram.xml"), "Simulink"),
        ("net.npz", zipped("W1.npy"), "NumPy"),
        ("net.json", b'{"learner": {}}', "XGBoost"),
        ("net.xml", b'<?xml version="1.0"?>\n<net name="a"/>', "OpenVINO"),
        ("net.mat", b"# Created by Octave 8", "Octave.*-v7"),
        ("net.nnet", b"// written by NNet\n2,3", "NNet"),
    ],
)
def test_other_formats_are_refused_by_name(name, content, kind, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PellucidError, match=kind):
        load(tmp_path / name)
