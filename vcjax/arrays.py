"""A type for the fields of records that cross between the host and the devices."""

from typing import Any, TypeAlias

# A NumPy array on the host, and a JAX array under `jit`. A union would fit neither library's functions.
AnyArray: TypeAlias = Any
