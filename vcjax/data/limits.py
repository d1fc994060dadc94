"""The most that vcjax reads. Each is checked from a header or a file's size, before anything is decoded."""

MAX_PIXELS = 300_000_000
MAX_ASPECT_RATIO = 32
MAX_ANNOTATION_BYTES = 2 * 1024**3
