import pytest
from support.benches import bench_on, environment_with


@pytest.fixture
def bench(tmp_path_factory):
    with bench_on(environment_with(tmp_path_factory.mktemp("site"))) as bench:
        yield bench
