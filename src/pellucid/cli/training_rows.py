"""The --rows flag: a word that holds for the whole table, or a column that marks the rows which trained the model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option

from pellucid.cli.model_options import ModelOptions
from pellucid.cli.table_options import TableOptions
from pellucid.errors import PellucidError

if TYPE_CHECKING:
    import pandas as pd

HELP = "The table's rows: training, held-out or auto; or a column that marks those which trained the model."
RowsKind = Annotated[str, Option("--rows", metavar="KIND", help=HELP)]
Options = TypeVar("Options", bound=TableOptions)

WORDS = ("auto", "training", "held-out")
YES = ("1", "yes", "y", "true", "train", "training")
NO = ("0", "no", "n", "false", "test", "testing", "val", "valid", "validation", "held-out", "holdout")


def marked_rows(kind: str, table: Options, network: ModelOptions) -> "tuple[Options, str | pd.Series]":
    """The table without the marking column, and the word, or else a yes or no under each row's label."""
    if kind in WORDS:
        return table, kind
    if network.model is None or table.table is None:
        raise PellucidError(
            f"--rows {kind} is not one of {', '.join(WORDS)}. A column of training rows needs a table and --model."
        )

    from pellucid.data.columns import find_column
    from pellucid.display import quoted

    frame = table.read().frame
    try:
        name = find_column(kind, list(frame.columns))
    except PellucidError as error:
        raise PellucidError(f"--rows takes {', '.join(WORDS)} or a column. {error}") from error
    marks = frame[name].dropna().astype(str).str.strip().str.lower().str.removesuffix(".0")
    if len(odd := marks[~marks.isin([*YES, *NO])].unique()):
        raise PellucidError(
            f"Column {name!r} holds {quoted(odd)}, which does not say whether a row trained the model. "
            "Mark each row as train or test, yes or no, or 1 or 0."
        )
    return replace(table, ignore=[*(table.ignore or ()), name]), marks.isin(YES)


def rows_argument(marks: "str | pd.Series", data: Any) -> Any:
    """As `rows=` takes it, for the rows that the table's filters kept."""
    if isinstance(marks, str):
        return marks
    if len(blank := data.labels.difference(marks.index)):
        raise PellucidError(f"Column {marks.name!r} is empty in row {blank[0]}. Mark it as train or test.")
    return marks.reindex(data.given, fill_value=False).to_numpy()
