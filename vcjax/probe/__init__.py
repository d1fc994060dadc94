"""A light part model on frozen features, which a handful of boxes is enough to fit. None of it is public.

`cells` reduces features to the pool's main directions. `ridge` fits a map of where the part is, `blobs` turns that map
into boxes, `refinement` learns how to correct them, and `questions` says what to ask next.
"""
