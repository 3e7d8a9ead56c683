"""Maps the top-level folders into one namespace: `envs/` installs as `innerspeech.envs`."""

from pathlib import Path

from setuptools import setup

FOLDERS = ("agents", "benchmarks", "data", "envs", "experiments", "legacy", "losses")
ROOT = Path(__file__).parent

setup(
    packages=[
        ".".join(("innerspeech", *marker.parent.relative_to(ROOT).parts))
        for folder in FOLDERS
        for marker in sorted((ROOT / folder).rglob("__init__.py"))
    ],
    package_dir={f"innerspeech.{folder}": folder for folder in FOLDERS},
)
