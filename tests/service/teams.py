"""Fixtures for sharing: a hub, two teams with separate homes, and releases of one package."""

import base64
import json
import os
from contextlib import nullcontext
from itertools import count

import pytest

from checks import attempt
from rig.registry import PASSWORD, USER, Registry

PACKAGE = "wasmill/anomaly"


class Hub:
    """A folder, or a registry to which Docker has a stored login."""

    def __init__(self, folder, registry):
        self.registry = registry
        self.storage = registry.storage if registry else folder / "hub"
        self.location = f"oci://{registry.host}/shared" if registry else str(self.storage)

    def go_down(self):
        if self.registry:
            self.registry.kill()
        else:
            self.storage.rename(self.storage.with_name("unmounted"))

    def alter(self, module):
        """Changes the stored copy of a module, behind the hub's back."""
        content = module.read_bytes()
        files = [file for file in self.storage.rglob("*") if file.is_file()]
        [blob] = [file for file in files if file.read_bytes() == content]
        blob.write_bytes(content.replace(b"Aggregates that", b"Aggregates THAT"))


class Team:
    """Someone with a home of their own."""

    def __init__(self, home):
        self.home = home

    def attempt(self, *arguments, env=None, **options):
        env = os.environ | {"WASMILL_HOME": str(self.home)} | (env or {})
        return attempt(*arguments, env=env, **options)

    def __call__(self, *arguments, **options):
        done = self.attempt(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def refused(self, *arguments, **options):
        done = self.attempt(*arguments, **options)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr


@pytest.fixture(params=["folder", "registry"])
def hub(request, tmp_path, monkeypatch):
    for name in ["WASMILL_TOKEN", "WASMILL_HUB_TOKEN", "WASMILL_SIGNING_KEY"]:
        monkeypatch.delenv(name, raising=False)
    for name in ["WASMILL_HOME", "DOCKER_CONFIG", "XDG_CACHE_HOME"]:
        monkeypatch.setenv(name, str(tmp_path))
    with (
        Registry(tmp_path / "registry")
        if request.param == "registry"
        else nullcontext() as registry
    ):
        if registry:
            login = {"auth": base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}
            (tmp_path / "config.json").write_text(json.dumps({"auths": {registry.host: login}}))
        hub = Hub(tmp_path, registry)
        monkeypatch.setenv("WASMILL_HUB", hub.location)
        yield hub


@pytest.fixture
def authors(hub, tmp_path):
    team = Team(tmp_path / "authors")
    team.key = team("keygen", "wasmill")
    return team


@pytest.fixture
def plant(hub, tmp_path):
    return Team(tmp_path / "plant")


@pytest.fixture
def release(anomaly_module, tmp_path):
    """Makes the module of another version, by changes of equal length that spare a build."""
    numbers = count()

    def release(version, changes=None):
        content = anomaly_module.read_bytes()
        for old, new in {'"version":"0.1.0"': f'"version":"{version}"', **(changes or {})}.items():
            assert old.encode() in content
            content = content.replace(old.encode(), new.encode())
        module = tmp_path / f"{next(numbers)}.wasm"
        module.write_bytes(content)
        return module

    return release
