"""Reads MATLAB files of either generation, v5 or v7.3, into the same plain values.

A struct array is a list of dicts, however many elements it has. Text is a string, and anything empty is an empty list.
Numbers and cell arrays are NumPy arrays of the shape that they have in MATLAB.
"""

import contextlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vcjax import extras
from vcjax.data import files
from vcjax.errors import InputError


def load(path: Path, variable: str) -> Any:
    if b"MATLAB 7.3" in files.head(path)[:128]:
        with hdf5(path) as file:
            return _from_hdf5(file[variable])
    import scipy.io

    with _reading(path, scipy.io.matlab.MatReadError), path.open("rb") as stream:
        return _from_scipy(scipy.io.loadmat(stream, variable_names=[variable])[variable])


@contextlib.contextmanager
def hdf5(path: Path) -> Iterator[Any]:
    """Opens a v7.3 file, for reading a piece of it."""
    with extras.needed(f"{path}: reading a MATLAB 7.3 file"):
        import h5py

    with _reading(path), h5py.File(path, "r", locking=False) as file:
        yield file


def floats(value: Any) -> list[float]:
    """Flattens numbers, which MATLAB may have stored as bytes or as text."""
    return np.asarray(value, dtype=float).ravel().tolist()


@contextlib.contextmanager
def _reading(path: Path, *more: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = (OSError, ValueError, TypeError, IndexError, zlib.error, *more)
    try:
        files.check_length(path)
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: the MATLAB file lacks a variable or field: {error}") from None
    except errors as error:
        raise InputError(f"{path}: the MATLAB file is missing, truncated or damaged: {error}") from None


def _from_scipy(array: np.ndarray) -> Any:
    if array.size == 0:
        return []
    if array.dtype.names:
        return [{name: _from_scipy(item[name]) for name in array.dtype.names} for item in array.ravel(order="F")]
    if array.dtype.kind == "U":
        return str(array.flat[0])
    return np.frompyfunc(_from_scipy, 1, 1)(array) if array.dtype == object else array


def _from_hdf5(node: Any) -> Any:
    import h5py

    if isinstance(node, h5py.Group):
        fields = {name: _from_hdf5(member) for name, member in node.items()}
        # Each field of a struct array is a column of references. Unlike a cell array, it has no class.
        if any("MATLAB_class" in member.attrs or getattr(member, "dtype", None) != "O" for member in node.values()):
            return [fields]
        columns = [column.ravel(order="F") for column in fields.values()]
        return [dict(zip(fields, values, strict=True)) for values in zip(*columns, strict=True)]
    if node.attrs.get("MATLAB_empty"):
        return []
    array = node[()].T
    if node.attrs.get("MATLAB_class") == b"char":
        return array.astype("<u2").tobytes().decode("utf-16-le")
    if array.dtype == object:
        return np.frompyfunc(lambda reference: _from_hdf5(node.file[reference]), 1, 1)(array)
    return array
