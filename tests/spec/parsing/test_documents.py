import pytest

from rljob.errors import InputError
from rljob.spec.parsing.documents import read_documents


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("{a: 1, a: 2}", {"a": 2}),
        ("{<<: {a: 1}, a: 2}", {"a": 2}),
        ("{a: 2, <<: {a: 1}}", {"a": 1}),
        ("{<<: [{a: 1}, {a: 2, b: 2}]}", {"a": 1, "b": 2}),
        ("{1: a, n: b, 0.5: c}", {"1": "a", "false": "b", "0.5": "c"}),
        ("{a: null, b: [null, {c: ~}]}", {"b": [None, {}]}),
        ("[!!str 1, '1', !!int '1']", ["1", "1", 1]),
        ("a: |\r\n  b\r\n  c", {"a": "b\nc\n"}),
        (r'{"a": "\ud83d\ude00"}', {"a": "😀"}),
    ],
)
def test_a_document_means_what_it_means_to_kubectl(text, meaning):
    assert read_documents(text.encode()) == [meaning]


def test_an_alias_is_a_copy_that_can_be_changed_alone():
    ((first, second),) = read_documents(b"[&a {b: 1}, *a]")
    first["b"] = 2
    assert second == {"b": 1}


def test_lines_are_counted_from_the_start_of_the_file():
    with pytest.raises(InputError, match=r"^line 5, column 5: not valid YAML"):
        read_documents(b"a: 1\n---\n---\nb: 1\nc: d: e\n")


def test_a_tab_in_the_indentation_is_named():
    with pytest.raises(InputError, match="indent with spaces, not tabs"):
        read_documents(b"a:\n\tb: 1\n")
