"""Small git repositories with a history that a test makes."""

import os
import subprocess
from pathlib import Path

_ENV = {
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
    "GIT_CONFIG_GLOBAL": os.devnull,
}


class Repo:
    def __init__(self, root, init=True):
        self.root = Path(root)
        if init:
            self.root.mkdir(parents=True, exist_ok=True)
            self.git("init", "-q", "-b", "main")
            (self.root / ".git/info").mkdir(exist_ok=True)
            (self.root / ".git/info/exclude").write_text("results\n")

    def git(self, *words):
        command = ["git", "-c", "protocol.file.allow=always", *map(str, words)]
        done = subprocess.run(
            command, cwd=self.root, env=os.environ | _ENV, capture_output=True, text=True
        )
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def commit(self, files=None, subject="A change"):
        """Commits all that has changed, and returns the hash."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        """Every file of the working tree and of .git, with its time."""
        files = (p for p in self.root.rglob("*") if p.is_file() and "results" not in p.parts)
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
