"""Real git repositories, for `compare --git`."""

import json
import subprocess

WORK = "def work():\n    return sum(range({}))\n"
BENCH = "import lib\n\ndef bench_work():\n    lib.work()\n"


class Repo:
    def __init__(self, root, cli):
        self.root, self.cli = root, cli
        root.mkdir()
        self.git("init", "-q")

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.run(
            ["git", *identity, *args], cwd=self.root, check=True, capture_output=True, text=True
        ).stdout

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "change")

    def snapshot(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def compare(self, *args, status=0, limit=None, **more):
        """The document, or if there is none the finished process. The checkout must be left as it was.

        With no `limit`, every benchmark is measured, against one so high that the first look decides.
        """
        before = self.snapshot()
        command = (
            "compare",
            "--git",
            "HEAD",
            "--json",
            "--fail-above",
            *([limit] if limit else ["100000%", "--all"]),
        )
        done = self.cli(*command, *args, cwd=self.root, status=status, **more)
        assert self.snapshot() == before
        return json.loads(done.stdout) if done.stdout else done

    def gate(self, *args, status=1, **more):
        return self.compare("benchmarks", *args, status=status, limit="2%", **more)


def ratio(document):
    (comparison,) = document["comparisons"]
    return comparison["ratio"]["value"]


def codes(holder):
    return [notice["code"] for notice in holder["notices"]]


def voided(document):
    """The messages of the notices that keep a gate from passing, joined."""
    holders = [document, *document["benchmarks"], *document["comparisons"]]
    return " ".join(
        each["message"] for own in holders for each in own["notices"] if each["effect"] == "voids"
    )
