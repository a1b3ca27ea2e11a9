"""Counts the fields of a protobuf message without building it, since two bytes of file can take a hundred of memory."""

from typing import Any

from pellucid.network.readers import limits

VARINT, DELIMITED = 0, 2
FIXED_SIZES = {1: 8, 5: 4}


def require_few_fields(content: bytes, descriptor: Any) -> None:
    fields = limits.ReadingBudget(limits.FIELDS)

    def walk(place: int, end: int, message: Any, depth: int) -> None:
        limits.NESTING.check(depth // 3)  # a subgraph is an attribute of a node of a graph
        while place < end:
            fields.spend()
            key, place = _varint(content, place)
            if key % 8 == VARINT:
                _, place = _varint(content, place)
            elif key % 8 == DELIMITED:
                length, place = _varint(content, place)
                field = message.fields_by_number.get(key // 8)
                if field is not None and field.message_type is not None:
                    walk(place, min(place + length, end), field.message_type, depth + 1)
                place += length
            else:
                place += FIXED_SIZES[key % 8]

    try:
        walk(0, len(content), descriptor, 0)
    except LookupError as error:
        raise ValueError("it is not a whole ONNX file") from error


def _varint(content: bytes, place: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (content[place + index] & 127) << 7 * index
        if content[place + index] < 128:
            break
    return value, place + index + 1
