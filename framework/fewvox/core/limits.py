"""How much input fewvox takes. Each limit is well above real use, and is refused at once."""

MAX_CLIP_HOURS = 6
"""The longest clip. A longer recording can still be cut into segments, or streamed."""
MAX_CLIP_SECONDS = MAX_CLIP_HOURS * 3600

MIN_SAMPLE_RATE = 4_000
MAX_SAMPLE_RATE = 768_000
MAX_CHANNELS = 64

MAX_CONTENT_BYTES = 2**31
"""A file object is read into memory, and may be a stream with no end."""

MAX_MANIFEST_ROWS = 5_000_000
MAX_TRIALS = 20_000_000

MAX_TEXT_BYTES = 2**30
"""The largest manifest, trial list or recipe, after decompression."""

MAX_RTTM_SPEAKERS = 1_000
"""In one recording."""

MAX_VOICE_SIZE = 16_384
"""The most mixtures, codewords or template frames in one voice."""

MAX_GRID_POINTS = 10_000
"""The most points in one sweep or search."""
