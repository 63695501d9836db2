"""The conformance suite: what the framework relies on in any plugin, checked on synthetic voices.

A plugin's own tests need one line: `fewvox.testing.assert_conforms("my-model")`.
"""

from fewvox.testing.conformance import assert_conforms, check_plugin
from fewvox.testing.suite import Outcome

__all__ = ["Outcome", "assert_conforms", "check_plugin"]
