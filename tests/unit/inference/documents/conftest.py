import pytest
from support.text_processing import translate_with


@pytest.fixture
def copying_model(processor):
    """The real text processing around a decoder that returns its input."""
    return lambda text: translate_with(processor, [text])[0]
