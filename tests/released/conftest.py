import pytest
from released.stage import Stage, publish
from support.index import FakeIndex


@pytest.fixture(scope="session")
def released_index():
    with FakeIndex() as index:
        publish(index)
        yield index


@pytest.fixture(scope="session")
def released_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def stage(tmp_path, released_index, released_cache):
    return Stage(tmp_path, released_index, released_cache)
