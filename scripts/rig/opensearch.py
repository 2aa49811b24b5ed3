"""An OpenSearch node of one's own, and what its indexes hold."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rig.daemon import LIGHT_JVM, UNPRIVILEGED, HttpDaemon
from rig.machine import CACHE

HOME = Path(os.environ.get("OPENSEARCH_HOME") or CACHE / "opensearch/libexec/opensearch")


class OpenSearch(HttpDaemon):
    health = "/_cluster/health?wait_for_status=yellow"

    def __init__(self, folder: Path, jvm: Sequence[str] = LIGHT_JVM) -> None:
        super().__init__(folder)
        config = shutil.copytree(HOME / "config", folder / "config")
        # The JVM's own logs would go to the installation's folder.
        options = config / "jvm.options"
        options.write_text(re.sub(r".*-Xlog.*", "", options.read_text()))
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": self.second_port,
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        lines = (f"{name}: {value}\n" for name, value in settings.items())
        (config / "opensearch.yml").write_text("".join(lines))
        self.environment = {
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(folder),
            "OPENSEARCH_JAVA_OPTS": " ".join(jvm),
        }
        if "OPENSEARCH_HOME" not in os.environ:
            self.environment |= {"OPENSEARCH_JAVA_HOME": str(CACHE / "opensearch/lib/jvm")}

    def command(self) -> list[str | Path]:
        return [*UNPRIVILEGED, HOME / "bin/opensearch"]

    def call(self, method: str, path: str, body: object = None) -> Any:
        response = self.http.request(method, path, json=body)
        if response.is_error:
            raise RuntimeError(f"{method} {path}: {response.text}")
        return response.json()

    def count(self, index: str) -> int:
        """Returns how many documents an index has, which is none before it exists."""
        self.http.post(f"/{index}/_refresh")
        return int(self.http.get(f"/{index}/_count").json().get("count", 0))

    def documents(self, index: str) -> dict[str, Any]:
        """Returns every document of an index, by its id."""
        found: dict[str, Any] = {}
        if self.count(index):
            query = {"size": 10_000, "sort": "_doc"}
            page = self.call("POST", f"/{index}/_search?scroll=2m", query)
            while hits := page["hits"]["hits"]:
                found |= {hit["_id"]: hit["_source"] for hit in hits}
                page = self.call(
                    "POST", "/_search/scroll?scroll=2m", {"scroll_id": page["_scroll_id"]}
                )
            self.call("DELETE", "/_search/scroll/_all")
        return found
