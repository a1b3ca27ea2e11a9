"""The --model flag, and the flags that supply what a model's file does not hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.cli.table_options import NAMES
from pellucid.errors import PellucidError
from pellucid.files import as_path

if TYPE_CHECKING:
    from pellucid.network.model import Model

SCALE, LOG = "[NAME=]OFFSET:FACTOR", "[NAME=]BASE"
BASES = {"e": "log", "ln": "log", "10": "log10"}
Words = list[str] | None


def _flag(metavar: str, help: str, *spellings: str) -> Any:
    return Option(*spellings, metavar=metavar, help=help, show_default=False)


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[
        Path | None,
        _flag("FILE", "A trained network: ONNX, Keras, PyTorch, scikit-learn, MATLAB, PMML or a sheet of weights."),
    ] = None
    activation: Annotated[str | None, _flag("NAME", "For bare weights; or one a layer: relu,tanh.")] = None
    trust: Annotated[bool, Option("--trust", help="Open a model file that can run code, such as a pickle.")] = False
    info: Annotated[Path | None, _flag("FILE", "JSON with the model's names, scalers, logarithms and ranges.")] = None
    model_inputs: Annotated[Words, _flag(NAMES, "The model's inputs, in the order in which it takes them.")] = None
    model_outputs: Annotated[Words, _flag(NAMES, "The model's outputs, in the order in which it gives them.")] = None
    x_scale: Annotated[Words, _flag(SCALE, "The network saw (x - OFFSET) / FACTOR. Once for each input.")] = None
    y_scale: Annotated[Words, _flag(SCALE, "It predicts (y - OFFSET) / FACTOR. Once for each output.")] = None
    x_log: Annotated[Words, _flag(LOG, "It saw the logarithm, to base e or 10, of one input or all.")] = None
    y_log: Annotated[Words, _flag(LOG, "It predicts the logarithm, to base e or 10, of one output or all.")] = None
    ranges: Annotated[Words, _flag("NAME=LOW:HIGH", "The range of an input. Once for each.", "--range")] = None

    def open(self) -> "Model | None":
        """The model, or None without --model."""
        if self.model is None:
            if given := [name for name, value in vars(self).items() if value and name not in ("ranges", "trust")]:
                raise PellucidError(f"--{given[0].replace('_', '-')} describes a model. Give its file with --model.")
            return None
        activations = (self.activation or "").split(",")
        settings: dict[str, Any] = {
            "activation": activations if len(activations) > 1 else self.activation,
            "inputs": self.model_inputs or None,
            "outputs": self.model_outputs or None,
            "x_scale": _scale("--x-scale", self.x_scale),
            "y_scale": _scale("--y-scale", self.y_scale),
            "x_log": _logs("--x-log", self.x_log),
            "y_log": _logs("--y-log", self.y_log),
            "ranges": self.bounds() or None,
        }
        from pellucid.network.readers import load

        return load(self.model, trust=self.trust, info=self.info, **settings)

    def bounds(self) -> dict[str, tuple[float, float]]:
        """The ranges given with --range, in their order."""
        named = _by_name("--range", self.ranges or [])
        if self.ranges and not named:
            raise PellucidError(f"--range {self.ranges[0]} does not name its input. Write it as NAME=LOW:HIGH.")
        return {name: _pair("--range", text) for name, text in named.items()}

    def files(self) -> list[Path]:
        """Every file that `open` reads."""
        found = [] if self.info is None else [self.info]
        if self.model is not None:
            from pellucid.network.readers.formats import files_read

            found += files_read(as_path(self.model))
        return found


def _by_name(flag: str, words: list[str]) -> dict[str, str]:
    """The text after each NAME=, or nothing if no word has a name. A name may itself hold an equals sign."""
    named = {name: text for name, equals, text in (word.rpartition("=") for word in words) if equals}
    if 0 < len(named) < len(words):
        raise PellucidError(f"{flag} repeats a name, or names only some of its columns. Name each one once, or none.")
    return named


def _pair(flag: str, text: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(":"))
    except ValueError as error:
        raise PellucidError(f"{flag} has {text!r} where two numbers belong. Write them as in 0.5:20.") from error
    return first, second


def _scale(flag: str, words: Words) -> Any:
    if not words:
        return None
    if named := _by_name(flag, words):
        return {name: _pair(flag, text) for name, text in named.items()}
    return tuple(zip(*(_pair(flag, text) for text in words), strict=True))


def _logs(flag: str, words: Words) -> Any:
    if not words:
        return None
    if named := _by_name(flag, words):
        return {name: BASES.get(base, base) for name, base in named.items()}
    return BASES.get(words[0], words[0]) if len(words) == 1 else words
