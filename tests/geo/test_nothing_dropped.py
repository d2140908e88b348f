"""Synthetic files, of which a reader might use only a part, or none."""

import json

import numpy as np
import pandas as pd
from made import NAMES, box, county, project, refusal, shapes

import gengdi


def test_a_feature_with_a_misspelt_type(tmp_path):
    layer = json.loads(shapes([box(0, 0, 40, 25), box(0, 25, 40, 50)]).to_json(to_wgs84=True))
    layer["features"][1]["type"] = "feature"
    (path := tmp_path / "a.geojson").write_text(json.dumps(layer))
    assert '1 of its features lack "type"' in refusal(project(tmp_path, boundary=path))


def test_a_demand_table_takes_an_encoding(tmp_path):
    names = NAMES | {1: "耕地", 2: "草地", 3: "建設用地"}
    cells = np.bincount(county()[0][2010].ravel())[1:] + np.array([-20, 0, 20])
    table = pd.DataFrame([[2020, *cells]], columns=["year", *names.values()])
    table.to_csv(path := tmp_path / "demand.csv", index=False, encoding="big5")
    keys = project(tmp_path, classes=names)
    keys["change"]["demand"] = path
    assert "demand.csv" in refusal(keys)
    keys["change"]["demand"] = {"path": path, "encoding": "big5"}
    gengdi.run(keys, out=tmp_path / "out")
    summary = json.loads((tmp_path / "out" / "summary.json").read_bytes())
    assert list(summary["change"]["demand_cells"]["baseline"]["2020"].values()) == list(cells)
