"""The compiled inner loops: evaluating a program, fitting its constants, and rounding them.

A program has one step for each constant, sum and function. `code[step]` is (operation, left, right), and
`constants[step]` is the step's scale or exponent. Arrays of values have shape (steps or inputs, rows).
The loops share a file because numba's cache does not notice a change in another one. None returns an array: making
its Python object runs Python code, where a Ctrl-C would turn into a SystemError.
"""

import numpy as np
from numba import objmode
from numpy.typing import NDArray

from pellucid.data.columns import Array
from pellucid.expressions.functions import FUNCTIONS, SEARCHED
from pellucid.formulas.search.compiling import compiled
from pellucid.formulas.search.elementary import exp, log, sin_and_cos, tanh

Whole = NDArray[np.int64]
Flags = NDArray[np.bool_]

SCALE, INPUT_POWER, POWER, ADD, FIRST_FUNCTION = range(5)
_COMPILED = ("exp", "log", "sin", "cos", "tanh", "tan")  # the commonest. The rest are called from the registry
EXP, LOG, SIN, COS, TANH, TAN = range(FIRST_FUNCTION, FIRST_FUNCTION + len(_COMPILED))
_NAMES = tuple(dict.fromkeys((*_COMPILED, *SEARCHED)))
OPERATIONS = {name: FIRST_FUNCTION + index for index, name in enumerate(_NAMES)}
OPERATION, LEFT, RIGHT, OWNER = range(4)  # columns of `code`; the owner of an exponent is the scale of its term

_CORRECTIONS = 2
_VAGUE = 0.3  # a scale with a larger standard error is near 1 only by chance


@compiled("vector float vector")
def _power(base: Array, exponent: float, out: Array) -> bool:
    """Whether the exponent was a small multiple of a half, which needs no logarithm."""
    size = abs(exponent)
    if size > 8 or 2 * size != np.floor(2 * size):
        return False
    if size == np.floor(size):
        for row in range(len(out)):
            out[row] = 1.0
    else:
        for row in range(len(out)):
            out[row] = np.sqrt(base[row])
    for _ in range(int(size)):
        for row in range(len(out)):
            out[row] *= base[row]
    if exponent < 0:
        for row in range(len(out)):
            out[row] = 1 / out[row]
    return True


def _from_registry(operation: int, u: Array, out: Array, slope: Array) -> None:
    function = FUNCTIONS[_NAMES[operation - FIRST_FUNCTION]]
    out[:] = function.value(u)
    slope[:] = np.minimum(np.maximum(function.slopes(out, u)[0], -1e100), 1e100)  # finite at the ends of a domain


@compiled("int vector vector vector")
def _function(operation: int, u: Array, out: Array, slope: Array) -> None:
    if operation == EXP:
        for row in range(len(u)):
            out[row] = slope[row] = exp(u[row])
    elif operation == LOG:
        for row in range(len(u)):
            out[row], slope[row] = log(u[row]), 1 / u[row]
    elif operation == TANH:
        for row in range(len(u)):
            value = tanh(u[row])
            out[row], slope[row] = value, 1 - value * value
    elif operation in (SIN, COS, TAN):
        for row in range(len(u)):
            out[row], slope[row] = sin_and_cos(u[row])
        if operation == COS:
            for row in range(len(u)):
                out[row], slope[row] = slope[row], -out[row]
        elif operation == TAN:
            for row in range(len(u)):
                out[row], slope[row] = out[row] / slope[row], 1 / (slope[row] * slope[row])
    else:
        with objmode():
            _from_registry(operation, u, out, slope)


@compiled("code vector matrix matrix matrix matrix")
def forward(code: Whole, constants: Array, x: Array, logs: Array, values: Array, partials: Array) -> None:
    """Fills `values`, and `partials` with each step's slope in its left operand."""
    for step in range(len(code)):
        operation, left, right = code[step, OPERATION], code[step, LEFT], code[step, RIGHT]
        out, partial, constant = values[step], partials[step], constants[step]
        first = values[left]
        if operation == SCALE:
            for row in range(len(out)):
                out[row] = constant
        elif operation == ADD:
            second = values[right]
            for row in range(len(out)):
                out[row] = first[row] + second[row]
        elif operation >= FIRST_FUNCTION:
            _function(operation, first, out, partial)
        else:
            base = x[right] if operation == INPUT_POWER else values[right]
            if not _power(base, constant, partial):
                if operation == POWER:
                    for row in range(len(out)):
                        out[row] = log(base[row])
                logarithm = logs[right] if operation == INPUT_POWER else out
                for row in range(len(out)):
                    partial[row] = exp(constant * logarithm[row])
            for row in range(len(out)):
                out[row] = first[row] * partial[row]


@compiled("code vector matrix matrix vector matrix")
def backward(code: Whole, constants: Array, values: Array, partials: Array, weights: Array, pulls: Array) -> None:
    """Fills `pulls` with the slope of the weighted result in each step's value."""
    for row in range(len(weights)):
        pulls[len(code) - 1, row] = weights[row]
    for step in range(len(code) - 1, -1, -1):
        operation, left, right = code[step, OPERATION], code[step, LEFT], code[step, RIGHT]
        pull, partial, first = pulls[step], partials[step], pulls[left]
        if operation == ADD:
            second = pulls[right]
            for row in range(len(pull)):
                first[row] = second[row] = pull[row]
        elif operation != SCALE:
            for row in range(len(pull)):
                first[row] = pull[row] * partial[row]
        if operation == POWER:
            second, base, before, exponent = pulls[right], values[right], values[left], constants[step]
            at_zero = 1.0 if exponent == 1 else 0.0
            for row in range(len(pull)):
                slope = exponent * partial[row] / base[row] if base[row] != 0 else at_zero
                second[row] = pull[row] * before[row] * slope


@compiled("code steps matrix matrix matrix matrix vector")
def jacobian(
    code: Whole, steps: Whole, logs: Array, values: Array, pulls: Array, columns: Array, centres: Array
) -> None:
    """Fills `columns` with the slopes in the constants of `steps`, and `centres` with each exponent's centre.

    An exponent turns its term about the weighted centre of the rows where the term's scale is free to make up for it.
    Otherwise the two would lie in a narrow, curved valley.
    """
    effect, own_logs = np.empty(values.shape[1]), np.empty(values.shape[1])
    for index in range(len(steps)):
        step, column = steps[index], columns[index]
        pull, value, right = pulls[step], values[step], code[step, RIGHT]
        centre = 0.0
        if code[step, OPERATION] == SCALE:
            for row in range(len(column)):
                column[row] = pull[row]
        else:
            if code[step, OPERATION] == POWER:
                base = values[right]
                for row in range(len(column)):
                    own_logs[row] = log(abs(base[row]) + 1e-300)
            logarithm = own_logs if code[step, OPERATION] == POWER else logs[right]
            for row in range(len(column)):
                effect[row] = pull[row] * value[row]
                column[row] = effect[row] * logarithm[row]
            for other in range(index):
                if steps[other] == code[step, OWNER]:
                    centre = np.dot(effect, column) / (np.dot(effect, effect) + 1e-300)
            for row in range(len(column)):
                column[row] -= centre * effect[row]
        centres[index] = centre


@compiled("matrix float matrix")
def _factorise(matrix: Array, ridge: float, lower: Array) -> None:
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = np.sqrt(max(rest + ridge, ridge)) if i == j else rest / lower[j, j]


@compiled("matrix vector")
def _solve(lower: Array, vector: Array) -> None:
    for i in range(len(vector)):
        for k in range(i):
            vector[i] -= lower[i, k] * vector[k]
        vector[i] /= lower[i, i]
    for i in range(len(vector) - 1, -1, -1):
        for k in range(i + 1, len(vector)):
            vector[i] -= lower[k, i] * vector[k]
        vector[i] /= lower[i, i]


@compiled("code steps vector vector vector vector")
def _move(code: Whole, steps: Whole, centres: Array, changes: Array, lengths: Array, constants: Array) -> None:
    for index in range(len(steps)):
        constants[steps[index]] += changes[index] / lengths[index]
    for index in range(len(steps)):
        if centres[index] != 0:
            constants[code[steps[index], OWNER]] *= np.exp(-changes[index] / lengths[index] * centres[index])


@compiled("vector vector vector vector")
def _misfit(result: Array, y: Array, weights: Array, residuals: Array) -> float:
    for row in range(len(y)):
        residuals[row] = weights[row] * (y[row] - result[row])
    error = np.dot(residuals, residuals)
    return error if error < 1e300 else np.inf


@compiled("code vector steps matrix matrix vector vector int float matrix")
def descend(
    code: Whole, constants: Array, steps: Whole, x: Array, logs: Array, y: Array, weights: Array, patience: int,
    tolerance: float, curvature: Array,
) -> tuple[float, int]:  # fmt: skip
    """Levenberg-Marquardt on the constants of `steps`, in place. Moves that gain a fifth or more cost no `patience`.

    Returns the squared error and the number of evaluations. `curvature` has shape (steps + 2, steps). It is filled with
    the last normal matrix (scaled to a unit diagonal), then the lengths that scale it, then the centres.
    """
    count, rows = len(steps), len(y)
    space = np.empty((3, len(code), rows))
    values, partials, pulls = space[0], space[1], space[2]
    columns, residuals = np.empty((count, rows)), np.empty(rows)
    normal, lengths, centres = curvature[:count], curvature[count], curvature[count + 1]
    lower, gradient, changes = np.zeros((count, count)), np.zeros(count), np.zeros(count)
    trial, correction = constants.copy(), np.zeros(count)
    forward(code, constants, x, logs, values, partials)
    error, evaluations, damping = _misfit(values[len(code) - 1], y, weights, residuals), 1, 1e-5
    while error < np.inf and count:
        backward(code, constants, values, partials, weights, pulls)
        jacobian(code, steps, logs, values, pulls, columns, centres)
        np.dot(columns, columns.T, normal)
        np.dot(columns, residuals, gradient)
        for i in range(count):
            lengths[i] = np.sqrt(normal[i, i]) + 1e-150
            gradient[i] /= lengths[i]
            for j in range(i + 1):
                normal[i, j] /= lengths[i] * lengths[j]
        before = error
        while error == before and patience > 0 and error > 1e-29 and damping < 1e4:
            _factorise(normal, damping, lower)
            for i in range(count):
                changes[i] = gradient[i]
            _solve(lower, changes)
            if damping < 1e-4 and np.dot(changes, gradient) < 0.1 * tolerance * error:
                break
            for attempt in range(_CORRECTIONS + 1):
                if attempt:  # the step left a curved valley: the same Jacobian leads back to its floor
                    for i in range(count):
                        correction[i] = np.dot(columns[i], residuals) / lengths[i] - damping * changes[i]
                    _solve(lower, correction)
                    if not np.dot(correction, correction) < np.dot(changes, changes):
                        break
                    for i in range(count):
                        changes[i] += correction[i]
                for step in range(len(code)):
                    trial[step] = constants[step]
                _move(code, steps, centres, changes, lengths, trial)
                forward(code, trial, x, logs, values, partials)
                evaluations += 1
                error = min(before, _misfit(values[len(code) - 1], y, weights, residuals))
                if error < before:
                    break
            patience -= error > 0.8 * before
            damping = max(damping / 8, 1e-15) if error < before else max(damping * 10, 1e-9)
        if error == before:
            break
        for step in range(len(code)):
            constants[step] = trial[step]
        if error > (1 - tolerance) * before and damping < 1e-3:
            break
    return error, evaluations


@compiled("code vector flags flags vector matrix matrix steps matrix float float int")
def round_off(
    code: Whole, constants: Array, free: Flags, barred: Flags, removals: Array, scales: Array, exponents: Array,
    steps: Whole, curvature: Array, error: float, evidence: float, most: int,
) -> tuple[float, int, int]:  # fmt: skip
    """Fixes constants at round values, in place, while the quadratic model says that this shortens the description.

    `scales` and `exponents` list (round value, nats saved); `removals` is what a zero saves at each step.
    The others move to make up for each, as in optimal brain surgeon. Returns the nats saved, the first step
    that was fixed and how many were.
    """
    count = len(steps)
    normal, lengths, centres = curvature[:count], curvature[count], curvature[count + 1]
    lower, covariance = np.zeros((count, count)), np.zeros((count, count))
    _factorise(normal, 1e-13, lower)
    for i in range(count):
        covariance[i, i] = 1.0
        _solve(lower, covariance[i])
    changes, targets, column = np.zeros(count), np.zeros(count), np.zeros(count)
    turning = np.zeros(len(code))  # whether a scale has a free exponent, and so is measured about a centre
    for i in range(count):
        turning[code[steps[i], OWNER]] += abs(centres[i])
    saved, first, fixed = 0.0, -1, 0
    while fixed < most:
        best, chosen, target, saving, growth = 0.0, -1, 0.0, 0.0, 0.0
        for i in range(count):
            step = steps[i]
            if not free[step] or barred[step] or not covariance[i, i] > 0:
                continue
            is_scale = code[step, OPERATION] == SCALE
            table = scales if is_scale else exponents
            variance = error * covariance[i, i] / (2 * evidence * lengths[i] ** 2)
            only_zero = is_scale and (turning[step] or variance > _VAGUE**2)
            for option in range(1 if only_zero else len(table)):
                value = table[option, 0]
                gap = constants[step] + changes[i] / lengths[i] - value
                if value != 0 and abs(gap) > 0.5 * abs(value) + (0.0 if is_scale else 0.25):
                    continue
                loss = (gap * lengths[i]) ** 2 / covariance[i, i]
                gain = table[option, 1] + (removals[step] if value == 0 else 0.0)
                net = gain - evidence * np.log1p(loss / error)
                if net > best:
                    best, chosen, target, saving, growth = net, i, value, gain, loss
        if chosen < 0:
            break
        step = steps[chosen]
        force = ((target - constants[step]) * lengths[chosen] - changes[chosen]) / covariance[chosen, chosen]
        for i in range(count):
            column[i] = covariance[chosen, i]
        for i in range(count):
            changes[i] += force * column[i]
            for j in range(count):
                covariance[i, j] -= column[i] * column[j] / column[chosen]
        free[step], targets[chosen] = False, target
        saved, error, first, fixed = saved + saving, error + growth, step if first < 0 else first, fixed + 1
        if target == 0 and code[step, OPERATION] != INPUT_POWER:
            break  # the constants inside the part that went no longer mean anything
    _move(code, steps, centres, changes, lengths, constants)
    for i in range(count):
        if not free[steps[i]]:
            constants[steps[i]] = targets[i]
    return saved, first, fixed
