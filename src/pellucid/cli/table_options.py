"""The TABLE argument, and the flags that choose its columns and say how to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

if TYPE_CHECKING:
    from pellucid.data.dataset import Dataset
    from pellucid.data.tables import Table

NAMES = "NAME..."


def _names(help: str) -> Any:
    return Option(metavar=NAMES, help=help, show_default=False)


class NamesCommand(TyperCommand):
    """A command in which a flag shown as `--flag NAME...` takes every word up to the next flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [parameter for parameter in self.get_params(ctx) if parameter.param_type_name == "option"]
        greedy = {flag for option in options if option.metavar == NAMES for flag in option.opts}
        valued = {flag for option in options if not getattr(option, "is_flag", False) for flag in option.opts}
        groups: list[list[str]] = []  # each a flag with its value, or an argument alone
        further: list[int] = []  # the groups made of a second or later name
        words, flag = iter(args), ""
        for word in words:
            if word == "--":
                groups += [[rest] for rest in (word, *words)]
            elif word.startswith("-") and len(word) > 1:
                flag = word.partition("=")[0]
                value = next(words, None) if word in valued else None
                groups.append([word] if value is None else [word, value])
            elif flag in greedy:
                further.append(len(groups))
                groups.append([flag, word])
            else:
                groups.append([word])
        if not any(len(group) == 1 and not group[0].startswith("-") for group in groups):
            files = [index for index in further if Path(groups[index][1]).suffix and _is_file(groups[index][1])]
            if files:  # as in: --target y table.csv
                del groups[files[-1]][0]
        return super().parse_args(ctx, [word for group in groups for word in group])


@dataclass(frozen=True)
class TableOptions:
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV, text, Excel, OpenDocument, Parquet or .mat file.")]
    target: Annotated[list[str] | None, _names("Columns to explain, by name or by position from 1.")] = None
    inputs: Annotated[list[str] | None, _names("Use exactly these columns as inputs.")] = None
    ignore: Annotated[list[str] | None, _names("Columns that are not inputs.")] = None
    weight: Annotated[str | None, Option(metavar="NAME", help="Column of relative precisions (1 / variance).")] = None
    sigma: Annotated[str | None, Option(metavar="NAME", help="Column of known measurement errors.")] = None
    where: Annotated[list[str] | None, Option(metavar="TEST", help="Keep only rows such as 'Re > 4000'.")] = None
    group: Annotated[str | None, Option(metavar="NAME", help="Column that labels rows which belong together.")] = None
    by: Annotated[list[str] | None, _names("Columns by whose labels a formula's constants may differ.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="Sheet, by name or position; or variables: x,t.")] = None
    separator: Annotated[str | None, Option(metavar="CHAR", help="Between columns: a character, tab or space.")] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="Decimal mark: a point or a comma.")] = None
    header: Annotated[int | None, Option(metavar="LINE", help="Line that holds the names; 0 if none does.")] = None
    names: Annotated[list[str] | None, _names("A name for every column, in place of those in the file.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Encoding of a text file, such as cp1251.")] = None
    transpose: Annotated[bool | None, Option(help="The file has a row for each variable.", show_default=False)] = None

    def read(self) -> "Table":
        """The whole table, with no column chosen."""
        from pellucid.data.tables import read_table

        return read_table(
            self.table,
            sheet=self.sheet,
            separator=self.separator,
            decimal=self.decimal,
            header=self.header,
            names=self.names or None,
            encoding=self.encoding,
            transpose=self.transpose,
        )

    def open(
        self,
        model_inputs: Sequence[str] | None = None,
        *,
        model_width: int | None = None,
        need_target: bool = True,
        keep_gaps: bool = False,
    ) -> "Dataset":
        """The usable rows of the chosen columns. Its checks start with the choices made in reading.

        model_inputs: the input names of a model that has them. model_width: the input count of one that has none.
        With both, the names count only if the table has them all.
        """
        from pellucid.data.categories import with_indicators
        from pellucid.data.columns import find_column
        from pellucid.data.filters import filtered
        from pellucid.data.labels import with_labels
        from pellucid.data.selection import select
        from pellucid.display import quoted
        from pellucid.errors import PellucidError

        table = self.read()
        if need_target and not self.target:
            raise PellucidError(
                f"Say what to explain with --target. The columns are {quoted(table.frame.columns, 20)}."
            )
        frame, kept = filtered(table.frame, self.where or ())
        roles: dict[str, Any] = {"weight": self.weight, "sigma": self.sigma, "group": self.group}
        roles["ignore"] = self.ignore or ()
        targets, inputs = self.target or (), self.inputs or None
        frame = with_indicators(frame, inputs or ())
        if model_width is not None and not set(model_inputs or ()) <= set(inputs or frame.columns):
            model_inputs = None
        if model_inputs is not None and inputs is None and not table.named:  # no names to match, so go by position
            inputs = list(select(frame, targets, model_width=len(model_inputs), **roles).inputs)
        columns = list(frame.columns)
        by = [find_column(name, columns) for name in self.by or ()]
        taken = [*targets, *roles["ignore"], *filter(None, (self.weight, self.sigma, self.group))]
        taken = [find_column(name, columns) for name in taken]
        free = frame[[name for name in columns if name in by or (inputs is None and name not in taken)]]

        def selected(rest: Any) -> "Dataset":
            labels = [name for name in free if name not in rest and name not in taken]
            others: dict[str, Any] = roles | {"ignore": [*roles["ignore"], *labels], "keep_gaps": keep_gaps}
            chosen = inputs and [name for name in inputs if find_column(name, columns) not in labels]
            return select(frame, targets, inputs=chosen, model_inputs=model_inputs, model_width=model_width, **others)

        data = with_labels(free, by, selected, model_inputs is not None or model_width is not None)
        return replace(data, checks=(*table.checks, *kept, *data.checks))


def _is_file(word: str) -> bool:
    try:
        return Path(word).is_file()
    except OSError:  # a column's name may be too long for a file's
        return False
