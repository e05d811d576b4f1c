import pytest
from support.text_processing import build_processor, build_processor_without_profile


@pytest.fixture(scope="session")
def processor(tmp_path_factory):
    return build_processor(tmp_path_factory.mktemp("processor"))


@pytest.fixture(scope="session", params=["with placeholders", "without placeholders"])
def any_processor(request, processor, tmp_path_factory):
    if request.param == "with placeholders":
        return processor
    return build_processor_without_profile(tmp_path_factory.mktemp("moses"))
