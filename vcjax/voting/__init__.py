"""Compositional voting (section 5), on one map of concept distances at a time. Use `jax.vmap` for a batch."""

from vcjax.voting import evidence, offsets, votes

__all__ = ["evidence", "offsets", "votes"]
