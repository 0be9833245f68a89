"""The guide for coding agents, followed as it is written."""

import re
import shlex

REPORT = """\
# answer is wrong

```python
import torch
unused = [1, 2, 3]
assert torch.answer() == 42
```
"""


def test_its_commands_lead_from_a_report_to_a_comment(user):
    guide = user.run("skill").stdout
    assert guide.startswith("---\nname: ")
    user.write("report.md", REPORT)
    lines = re.findall(r"```sh\nrepro (.*)\n```", guide.replace("BAD", "2.2.0").replace("GOOD", "2.2.1"))
    commands = [shlex.split(line) for line in lines]
    assert [words[0] for words in commands] == ["read", "bisect", "audit", "shrink"]
    for words in commands:
        # The made-up torch has no operator to audit, so only that command's options are checked.
        user.run(*words, *["--no-require-sandbox"] * (words[0] != "read"), status=3 * (words[0] == "audit"))
    comment = (user.folder / "answer/report.md").read_text()
    assert "introduced between 2.1.1 and 2.2.0" in comment.partition("\n")[0]
    assert not re.search(rf"timeline\.png|{re.escape(str(user.folder))}", comment)
    assert "unused" not in (user.folder / "small/shrunk.py").read_text()
