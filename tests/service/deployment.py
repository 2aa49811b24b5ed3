"""A script that a test edits and applies, as CI would."""

from checks import attempt


def history(server):
    [answer] = server.ksql("SHOW HISTORY;")
    return answer["history"]


class Deployment:
    def __init__(self, server, folder):
        self.server = server
        self.file = folder / "schema.sql"

    def attempt(self, *options):
        return attempt("apply", self.file, self.server.url, *options)

    def __call__(self, script, *options):
        """Applies a script, after which nothing may be left to do. Returns the unindented lines."""
        self.file.write_text(script)
        done = self.attempt(*options)
        assert done.returncode == 0, done.stdout + done.stderr
        if "--dry-run" not in options:
            again = self.attempt(*options)
            assert again.stdout.endswith("Nothing to change.\n"), again.stdout + again.stderr
        return [line for line in done.stdout.splitlines() if not line.startswith(" ")]

    def refused(self, script, *options):
        """Applies a script that must be refused with nothing changed. Returns all the output."""
        self.file.write_text(script)
        before = history(self.server)
        done = self.attempt(*options)
        assert (done.returncode, history(self.server)) == (1, before), done.stdout + done.stderr
        return done.stdout + done.stderr
