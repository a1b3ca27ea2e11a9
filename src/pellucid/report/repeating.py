"""The Python that makes an explanation again."""

from pellucid.explanation.results import Explanation
from pellucid.report.columns import source

MOST_NAMES = 30


def python_call(explanation: Explanation) -> str:
    data, accounts = explanation.data, list(explanation.values())
    columns = list(dict.fromkeys(map(source, (*data.inputs, *data.numbered))))
    arguments = [_columns(columns) if data.inputs_named and len(columns) <= MOST_NAMES else "X"]
    if data.measured:
        arguments.append(_columns(list(data.outputs)) if data.outputs_named and len(accounts) <= MOST_NAMES else "y")
    if not data.measured or any(account.model.fingerprint != data.fingerprint() for account in accounts[:1]):
        arguments.append("model=model")
    if data.weights.min() < data.weights.max():
        arguments.append("sample_weight=weights")
    if data.groups is not None:
        arguments.append("groups=groups")
    arguments.append(f"seed={accounts[0].formula.task.seed}")
    return f'explanation = pellucid.explain({", ".join(arguments)})\nexplanation.to_html("report.html")'


def _columns(names: list[str]) -> str:
    return f"table[{[str(name) for name in names]!r}]"
