"""Model files of earlier formats, as the present format has them."""

from typing import Any

# Format 1 stored attributes by name. Each of its kinds has the new kind, and old=new for its keys.
FORMAT_1 = {
    "blend": ("blend", "_members=members"),
    "boosted": ("boosted", "_trees=trees"),
    "encoder": ("encoder", "_parts=columns"),
    "forest": ("forest", "shares=probabilities"),
    "levels": ("quantizer", "lowest=minimum per_unit=scale"),
    "perceptron": ("perceptron", "_layers=layers"),
    "quantity": ("quantity", "spread=scale"),
    "random forest": ("random_forest", "_estimator=forest _classes=classes"),
    "trees": ("trees", "levels=quantizer"),
    "by cell": ("change.by_cell", "with_earlier=uses_earlier_map"),
    "contributions": ("change.contributions", ""),
    "craunet": ("change.craunet", "network=weights design=architecture cube=inputs side=tile_side"),
    "cube": ("change.craunet_inputs", "with_earlier=uses_earlier_map"),
    "change:factor": ("change.factor", ""),
    "machines": ("change.one_vs_one_svm", "vectors=support_vectors offsets=intercepts"),
    "mean": ("change.mean", ""),
    "msvm": (
        "change.msvm",
        "rows=feature_rows _class_count=class_count low=minimum _scale=scale "
        "_machines=svm _factors=transition_factors _classes=classes",
    ),
    "paired": ("change.paired", "_per_class=features_per_class _parameters=weights"),
    "area": ("reserve.area", "_usual=intercept _trees=trees _scale=scale"),
    "columns": ("reserve.safe_columns", "numbers=numeric classes=categorical spread=std"),
    "design": ("reserve.safe_architecture", ""),
    "reserve:factor": ("reserve.factor", "is_given=is_layer"),
    "inflow": (
        "reserve.inflow",
        "width=grid_width _sees_earlier=uses_earlier_map "
        "_needs_neighbours=needs_neighbours _encoder=encoder _factors=factors "
        "_typical=typical_features _last_prior=prior_log_odds _scorer=scorer "
        "_slope=platt_slope _shift=platt_shift _area=area_model",
    ),
    "safe": ("reserve.safe", "network=weights design=architecture"),
    "tabular": ("reserve.tabular", ""),
}
# Format 1 also stored these, which only training reads.
DROPPED = {"_settings", "_seed", "_rounds", "_most_cells", "_hidden", "_steps", "_decay"}


def from_format_1(tree: Any, step: str) -> Any:
    """The `parameters` of a change or reserve model. Those of a crop model have not changed."""
    match tree:
        case ["object", old_kind, ["dict", *pairs]]:
            shared = FORMAT_1.get(old_kind, (old_kind, ""))
            kind, changes = FORMAT_1.get(f"{step}:{old_kind}", shared)
            keys = dict(change.split("=") for change in changes.split())
            state = [
                [keys.get(name, name), from_format_1(value, step)]
                for name, value in pairs
                if name not in DROPPED
            ]
            return ["object", kind, ["dict", *state]]
        case [*branches]:
            return [from_format_1(branch, step) for branch in branches]
    return tree
