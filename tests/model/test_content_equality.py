"""The comparison of content agrees with its digest, which it computes only if the fields differ."""

from itertools import product

from reconciler.model.content import Content

FIELD_VARIANTS = [
    {},
    {"sentiment": "negative"},
    {"comment": "a\nb"},
    {"comment": "a\r\nb "},
    {"categories": ["Output"]},
    *({name: value} for name in ("value", "expected") for value in (True, 1, 1.0, "1", 0, False)),
    *({"metadata": {"a": [value]}} for value in (True, 1, 1.0)),
    {"metadata": {"a": 1, "b": 2}},
    {"metadata": {"b": 2, "a": 1}},
]


def test_content_is_equal_exactly_if_its_digest_is():
    for left_fields, right_fields in product(FIELD_VARIANTS, repeat=2):
        left, right = Content.from_fields(**left_fields), Content.from_fields(**right_fields)
        assert (left == right) == (left.digest == right.digest), (left_fields, right_fields)
