"""What travels to a worker."""

import pytest
from support.sessions import script

from repro.running.cluster.parcel import pack


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_link_out_of_a_named_folder_is_followed_only_for_trusted_code(tmp_path, sandbox):
    (folder := tmp_path / "data").mkdir()
    (folder / "input").write_text("input")
    (tmp_path / "diary").write_text("diary")
    (folder / "link").symlink_to(tmp_path / "diary")
    sent = {item.contents for item in pack(script("import torch", files=(folder,), sandbox=sandbox))}
    assert b"input" in sent and (b"diary" in sent) != sandbox
