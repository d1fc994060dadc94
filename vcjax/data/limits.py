"""The most that vcjax reads. Each is checked before anything is decoded or drawn."""

MAX_PIXELS = 300_000_000
MAX_ASPECT_RATIO = 32
MAX_ANNOTATION_BYTES = 2 * 1024**3
# How far a label may reach from the photo's corner, in lengths of the photo's longer side.
MAX_REACH = 10
