"""Look a quote up in what an agent's tools really returned.

This is provenance, not proof: it shows that the text came back from a tool, not that the test
was a good one.
"""

from thoughtline.evidence.results import Observation, Results, look_up

__all__ = ["Observation", "Results", "look_up"]
