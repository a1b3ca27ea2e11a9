"""Tells a model file's format from its content, and opens it without running code unless it is trusted."""

import codecs
import pickle
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from pellucid.data.matlab import is_mat_file
from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import foreign, limits

FORMATS = (
    "ONNX, Keras (.keras, .h5), PyTorch (.pt, .pt2, .safetensors), scikit-learn (.skops, .joblib, .pkl), "
    "MATLAB (.mat, genFunction's .m), PMML and a spreadsheet of weights"
)
OLD_PYTORCH = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
PICKLES = (b"\x80", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"]\0\0")


class SortedState(dict[str, torch.Tensor]):
    """A state dict whose keys have lost their order."""


def model_files(source: Path) -> tuple[Path, Path | None]:
    """The model's file, and its info file if `source` is a folder that IDAES saved."""
    if not source.exists():
        raise PellucidError(f"There is no file {str(source)!r}. Check the path of the model.")
    if source.is_file():
        return source, None
    models = [path for pattern in ("*.keras", "*.onnx") for path in source.glob(pattern) if path.is_file()]
    infos = list(source.glob("*idaes_info.json"))
    if len(models) == len(infos) == 1:
        return models[0], infos[0]
    if (source / "saved_model.pb").exists():
        raise PellucidError(f"{str(source)!r} is a TensorFlow SavedModel. Save it with model.save('net.keras').")
    raise PellucidError(f"{str(source)!r} is not a file. Give the model's file itself.")


def files_read(source: Path) -> list[Path]:
    """Every file that opening `source` reads."""
    from pellucid.network.readers.onnx.files import external_files

    model, info = model_files(source)
    found = [model] if info is None else [model, info]
    with suppress(PellucidError), reading(model):  # it is of another format, or `load` will say what is wrong
        limits.FILE_BYTES.check(model.stat().st_size)
        found += external_files(model)
    return found


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Parsers fail in every way on a damaged file. All of them become one clear error."""
    try:
        yield
    except PellucidError:
        raise
    except (RecursionError, MemoryError) as error:
        limit = limits.NESTING if isinstance(error, RecursionError) else limits.UNPACKED_BYTES
        raise limit.refusal() from error
    except (ImportError, PermissionError) as error:
        raise PellucidError(f"Cannot open {str(path)!r}: {error}. Put that right, then try again.") from error
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise PellucidError(
            f"{str(path)!r} is cut short, damaged or not a model ({type(error).__name__}: {cause!r}). "
            f"Copy or save it again. pellucid opens {FORMATS}."
        ) from error


def unpack(path: Path, trust: bool) -> Any:
    """A Model, or the module, estimator, state dict or workspace that the file holds."""
    limits.FILE_BYTES.check(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(4096)
    foreign.refuse_by_content(path, start)
    if is_mat_file(path, start):
        from pellucid.network.readers.matlab.workspace import variables_of

        return variables_of(path)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return _from_workbook(path)
    if start.startswith(b"PK\x03\x04"):
        return _from_archive(path, trust)
    if start.startswith(b"\x89HDF"):
        from pellucid.network.readers.keras.sources import read_h5

        return read_h5(path)
    if start[4:9] == b"\0\0\0\0{":
        from safetensors.torch import load

        limits.DESCRIPTION_BYTES.check(int.from_bytes(start[:4], "little"))
        return SortedState(sorted(load(path.read_bytes()).items()))
    if start.startswith(OLD_PYTORCH):
        return _from_pytorch(path, trust)
    if start.startswith(PICKLES) or (start and path.suffix in (".pkl", ".pickle", ".joblib") and start[0] != 8):
        import joblib

        foreign.refuse_by_name(path)
        _require_trust(path, "a pickle", trust, "a skops or ONNX file")
        with _defined_elsewhere(path):
            return joblib.load(path)
    if _is_text(start):
        return _from_text(path)
    from pellucid.network.readers.onnx.files import parse, read_onnx

    try:
        saved = parse(path)
    except Exception:
        foreign.refuse_by_name(path)
        raise
    return read_onnx(saved, path.parent)


def _is_text(start: bytes) -> bool:
    return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or not re.search(rb"[\0-\x08\x0e-\x19]", start)


def _from_text(path: Path) -> Model:
    from pellucid.data.tables.text import as_utf8
    from pellucid.network.readers import spreadsheet
    from pellucid.network.readers.matlab.generated import is_function, read_generated
    from pellucid.network.readers.pmml.document import parsed
    from pellucid.network.readers.pmml.network import read_pmml

    content = path.read_bytes()
    text = as_utf8(content, None)[0].decode()
    if text.lstrip().startswith("<") and (root := parsed(content)).tag == "PMML":
        return read_pmml(root)
    if is_function(text):
        return read_generated(text)
    if grid := spreadsheet.grid_of(text):
        return spreadsheet.read_sheets([grid])
    foreign.refuse_by_name(path)
    raise PellucidError(f"{str(path)!r} is text, and not a model. pellucid opens {FORMATS}. {spreadsheet.LAYOUT}")


def _from_workbook(path: Path) -> Model:
    from pellucid.data.tables.workbook import sheets
    from pellucid.network.readers.spreadsheet import read_sheets

    with closing(sheets(path)) as each:
        return read_sheets(each)


def _from_archive(path: Path, trust: bool) -> Any:
    limits.ENTRIES.check(path.read_bytes().count(b"PK\x01\x02"))  # before the directory is parsed, entry by entry
    with zipfile.ZipFile(path) as archive:
        limits.UNPACKED_BYTES.check(sum(entry.file_size for entry in archive.infolist()))
        for entry in archive.infolist():
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without bound
                raise ValueError("it is compressed in a way that no framework uses")
            if entry.filename.endswith((".json", "/data.pkl")):
                limits.DESCRIPTION_BYTES.check(entry.file_size)
            with archive.open(entry) as member:  # a size that lies fails its checksum here, before others believe it
                while member.read(2**20):
                    pass
        names = {name.rpartition("/")[2] for name in archive.namelist()}
        if "model.weights.h5" in names:
            from pellucid.network.readers.keras.sources import read_archive

            return read_archive(archive)
    if "schema.json" in names:
        from pellucid.network.readers.scikit.skops_files import read_skops

        return read_skops(path, trust)
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # PyTorch's notices about its own formats are not the user's to act on
        if names & {"archive_format", "serialized_exported_program.json"}:
            _require_trust(path, "an exported PyTorch program", trust, "an ONNX file")
            return torch.export.load(file)
        if "constants.pkl" in names:
            if not hasattr(torch.jit, "load"):
                raise PellucidError(
                    f"{str(path)!r} is TorchScript, which PyTorch {torch.__version__} does not read. "
                    "Open it with an older PyTorch, and export it to ONNX."
                )
            _require_trust(path, "TorchScript", trust, "an ONNX file")
            return torch.jit.load(file, map_location="cpu")
    if "data.pkl" not in names:
        foreign.refuse_by_name(path, names)
        if names & {"workbook.xml", "workbook.bin", "content.xml"}:
            return _from_workbook(path)
        raise ValueError("it is a zip archive with no model in it")
    return _from_pytorch(path, trust)


def _from_pytorch(path: Path, trust: bool) -> Any:
    try:
        with _defined_elsewhere(path), warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")
            return torch.load(file, map_location="cpu", weights_only=not trust)
    except pickle.UnpicklingError as error:
        if "not in the zipfile format" in str(error):
            _require_trust(path, "in PyTorch's format from before 1.6", trust, "a state dict saved by a later PyTorch")
        if "GLOBAL" in str(error):
            _require_trust(path, "a pickle of more than weights", trust, "a state dict or an ONNX file")
        raise


@contextmanager
def _defined_elsewhere(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, ImportError) as error:
        if isinstance(error, AttributeError) and "get attribute" not in str(error):
            raise
        raise PellucidError(
            f"{str(path)!r} needs code that is not here: {error}. Open it in a script that defines or imports that "
            "code and pass the model itself, or export it to ONNX."
        ) from error


def _require_trust(path: Path, kind: str, trust: bool, safer: str) -> None:
    if not trust:
        raise PellucidError(
            f"{str(path)!r} is {kind}, which can run code when it is opened. If you trust its source, open it with "
            f"trust=True (--trust). Otherwise ask for {safer}."
        )
