"""Prints the licences and notices of the crates, and of the C in them, that go into the binary."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

NOTICE = re.compile(r"(licen[cs]es?|copying|copyright|notice)\b", re.IGNORECASE)
# The built-in functions are compiled apart, and embedded.
PACKAGES = ["--package", "wasmill", "--package", "wasmill-udf-*"]


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def notices(folder: Path) -> list[str]:
    """A crate that bundles a C library has it one folder down."""
    files = sorted([*folder.glob("*"), *folder.glob("*/*")])
    wanted = [file for file in files if file.is_file() and NOTICE.match(file.name)]
    return [file.read_text(errors="replace").strip() for file in wanted if file.suffix != ".rs"]


def main() -> None:
    # OpenSSL's source comes in as a dependency of a build script.
    tree = cargo("tree", *PACKAGES, "--edges", "no-dev", "--prefix", "none")
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates = defaultdict(list)
    for package in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        name, version = package["name"], package["version"]
        if package["source"] and (name, f"v{version}") in used:
            texts = notices(Path(package["manifest_path"]).parent)
            for text in dict.fromkeys(texts or [f"Licensed under {package['license']}."]):
                crates[text].append(f"{name} {version}")

    print("A running server has the console's licences at /console/licenses.txt.")
    for text, names in crates.items():
        print(f"\n{'-' * 80}\n{', '.join(names)}\n\n{text}")


if __name__ == "__main__":
    main()
