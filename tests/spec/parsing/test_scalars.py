import pytest

from rljob.spec.parsing.documents import read_documents
from tests.spec.corpus import SCALARS


@pytest.mark.parametrize(("text", "meaning"), SCALARS.items())
def test_an_unquoted_scalar_means_what_it_means_to_kubectl(text, meaning):
    assert repr(read_documents(f"- {text}".encode())) == repr([[meaning]])
