"""The configs in `experiments/` are installed as `vcjax/configs/`, which only code can tell setuptools."""

from setuptools import find_packages, setup

setup(packages=[*find_packages(include=["vcjax*"]), "vcjax.configs"], package_dir={"vcjax.configs": "experiments"})
