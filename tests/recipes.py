"""Settings that several tests give to the built-in recipes."""

SUPERVECTOR_ALONE = {
    "branches": {"supervector": {"feature": "timbre", "model": "supervector"}},
    "scorers": [],
}
"""`voice` without its network, as in version 0.1."""
