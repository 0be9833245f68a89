"""Small git repositories with a history to search."""

import os
import subprocess


class History:
    def __init__(self, path):
        self.path = path
        self.day = 0
        path.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        date = f"@{1_600_000_000 + self.day * 86_400} +0000"
        variables = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date, "GIT_CONFIG_GLOBAL": os.devnull}
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.path, env=os.environ | variables, text=True).strip()

    def commit(self, message, files=None, days=1):
        """The first commit is dated 2020-09-14."""
        self.day += days
        for name, text in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")
