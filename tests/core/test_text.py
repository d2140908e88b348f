import json

import numpy as np
import pytest

from gengdi.core.text import is_reserved_name, to_json


@pytest.mark.parametrize("name", ["con", "Nul", "con .1", "aux.tif", "COM¹", "lpt9", "conout$"])
def test_windows_device_names_are_reserved(name):
    assert is_reserved_name(name)


@pytest.mark.parametrize("name", ["control", "com10", "null", "my con", "耕地", ""])
def test_other_names_are_not_reserved(name):
    assert not is_reserved_name(name)


def test_json_has_null_for_undefined_scores_and_keeps_chinese_and_every_digit():
    scores = (np.float64("nan"), float("inf"), np.float64(0.1) + 0.2)
    text = to_json({"耕地": {2020: scores}})
    assert "耕地" in text
    assert json.loads(text) == {"耕地": {"2020": [None, None, 0.1 + 0.2]}}
