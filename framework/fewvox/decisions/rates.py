"""False-alarm rates: the share of strangers' clips that may be accepted."""

from fewvox.core.errors import InputError

IDENTIFY_FALSE_ALARMS = 0.05
VERIFY_FALSE_ALARMS = 0.01
LEAST_FALSE_ALARMS = 1e-6


def check_rate(false_alarms: float) -> float:
    """Returns the rate, or raises `InputError` if it is out of range."""
    if not LEAST_FALSE_ALARMS <= false_alarms < 1:
        raise InputError(
            f"the false-alarm rate must be at least {LEAST_FALSE_ALARMS:g} and below 1, "
            f"as 0.05 is for 5%; it cannot be {false_alarms:g}"
        )
    return false_alarms
