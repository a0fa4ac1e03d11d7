import subprocess
import sys

import pytest

from thoughtline import confidence


def test_only_the_aggregators_load_on_import():
    program = "import sys, thoughtline.confidence; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = [name for name in loaded if name.startswith("thoughtline.confidence.")]
    assert ours == ["thoughtline.confidence.aggregators"]


@pytest.mark.parametrize("name", confidence.__all__)
def test_every_public_name_loads(name):
    assert callable(getattr(confidence, name))


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Calibrator'"):
        _ = confidence.Calibrator
