"""A synthetic folder as a land bureau keeps it: Chinese names, shapefiles in GBK, and workbooks."""

import made
import numpy as np
import pandas as pd
import shapely

SHAPE = (24, 30)


def shapefile(path, frame):
    """Without a .cpg, as ArcMap writes them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_file(path, encoding="gbk")
    path.with_suffix(".cpg").unlink(missing_ok=True)


def bureau_folder(folder):
    """The maps' codes are 1 cropland, 2 grass and 3 built, and no file says so."""
    maps, driver = made.county(SHAPE)
    for name in ("土地利用", "驱动因子", "管控"):
        (folder / name).mkdir(parents=True)
    for year, codes in maps.items():
        made.raster(folder / "土地利用" / f"{year}年土地利用.tif", codes)
    made.raster(
        folder / "驱动因子" / "高程.tif", 100 + 5 * made.noise(SHAPE, 3, 5).astype(np.float32)
    )
    made.raster(folder / "驱动因子" / "人口密度.tif", driver)
    soil = 1 + np.digitize(made.noise(SHAPE, 4, 6), [-0.5, 0.5]).astype(np.uint8)
    made.raster(folder / "驱动因子" / "土壤类型.tif", soil)
    road = shapely.LineString([made.TRANSFORM @ (0, 5), made.TRANSFORM @ (30, 20)])
    shapefile(folder / "驱动因子" / "道路.shp", made.shapes([road], 名称=["国道"]))
    halves = [made.box(0, 0, 24, 15), made.box(0, 15, 24, 30)]
    townships = made.shapes(halves, 编号=[1, 2], 所属县=["某县"] * 2, 乡镇名称=["西河镇", "东山乡"])
    shapefile(folder / "行政区划" / "乡镇界.shp", townships)
    shapefile(
        folder / "管控" / "生态保护红线.shp", made.shapes([made.box(0, 0, 4, 4)], 名称=["山"])
    )
    farmland = made.shapes([made.box(10, 10, 16, 20)], DLBM=["0101"])
    shapefile(folder / "管控" / "永久基本农田2020.shp", farmland)
    made.raster(folder / "管控" / "限制区.tif", (np.indices(SHAPE)[0] < 21).astype(np.uint8))
    targets = pd.DataFrame({"乡镇": ["西河镇", "东山乡"], "耕地保有量（亩）": [1500, 3000]})
    targets.to_excel(folder / "各乡镇指标.xlsx", index=False, engine="xlsxwriter")
    (folder / "损坏.tif").write_bytes(b"II*\0 no image")
    (folder / "工作报告.docx").write_bytes(b"PK")
    (folder / "~$各乡镇指标.xlsx").write_bytes(b"")
    return folder
