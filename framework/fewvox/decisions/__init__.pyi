from .judge import UNKNOWN as UNKNOWN
from .judge import Judge as Judge
from .judge import NoThresholdError as NoThresholdError
