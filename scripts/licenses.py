"""Gathers the licences of the conda packages that go into the archive and the wheels.

Usage: licenses.py ENVIRONMENT FOLDER LIBRARY...
"""

import json
import shutil
import sys
from pathlib import Path

# These are compiled into the program, so no shared library gives them away.
COMPILED_IN = {
    "cli11",
    "fast_float",
    "fmt",
    "libboost-headers",
    "libstdcxx",
    "nanobind",
    "nlohmann_json",
}
# These keep their licence among their files, not with their description.
GCC_RUNTIME = {"libgcc", "libstdcxx"}


def main(environment: Path, folder: Path, libraries: list[str]) -> None:
    packages = [json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json")]
    by_name = {package["name"]: package for package in packages}
    owners = {
        environment / file: package["name"] for package in packages for file in package["files"]
    }
    names = COMPILED_IN | {owners[environment / "lib" / Path(path).name] for path in libraries}

    index = ["clearhead includes these packages, unchanged, as conda-forge builds them."]
    for name in sorted(names):
        package = by_name[name]
        unpacked = Path(package["extracted_package_dir"])
        texts = "share/licenses" if name in GCC_RUNTIME else "info/licenses"
        shutil.copytree(unpacked / texts, folder / name)
        home = json.loads((unpacked / "info/about.json").read_text())["home"]
        index.append(f"{name} {package['version']}: {package['license']}; source at {home}")
    (folder / "THIRD-PARTY.txt").write_text("\n".join(index) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
