"""What the land maps say of their codes, so that a legend can be made again without them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gengdi.core.text import fold
from gengdi.geo.legend import Legend
from gengdi.geo.nodata.background import deciding_names
from gengdi.land.legends.dltb import SurveyClass
from gengdi.land.legends.roles import make_legend
from gengdi.land.settings import LandSettings


@dataclass
class MapCodes:
    present: set[str] = field(default_factory=set)
    """The classes' labels."""
    sources: dict[str, set[str]] = field(default_factory=dict)
    """Each label's codes, before `reclass` and the survey's groups."""
    dropped: set[str] = field(default_factory=set)
    """The codes that were taken for nodata, although the project does not say so."""
    unclassified: set[str] = field(default_factory=set)
    """The codes that a file calls no class."""
    names: dict[str, str] = field(default_factory=dict)
    """By code, as the files have them."""
    used_names: set[str] = field(default_factory=set)
    """The folded names of all dates."""
    recoded: dict[int, dict[str, str]] = field(default_factory=dict)
    """By year, the codes that were replaced so that the names agree."""
    surveyed: dict[str, SurveyClass] = field(default_factory=dict)

    def legend(self, settings: LandSettings, language: str) -> Legend:
        if not (settings.legend or self.surveyed):
            merged = set(settings.reclass.values())
            kept = {code: name for code, name in self.names.items() if code not in merged}
            settings = settings.model_copy(update={"classes": kept | settings.classes})
        return make_legend(self.present, settings, self.surveyed, language)

    def naming(self, settings: LandSettings, mentioned: Collection[str]) -> object:
        """All that reading the maps takes from the names and roles. Most edits leave it alone."""
        named = {*settings.mentioned_classes(), *mentioned}
        labels = self.dropped.union(*self.sources.values())
        tables = [settings.reclass, *(layer.reclass for layer in settings.maps.values())]
        new_codes = {code for table in tables for code in table.values()}
        covered = {code for new in new_codes for code in self.sources.get(new, ())}
        covered -= self.dropped
        has_all_names = self.used_names <= set(map(fold, settings.classes.values()))
        changed = {
            code: name
            for code, name in settings.classes.items()
            if fold(name) in self.used_names and fold(name) != fold(self.names.get(code))
        }
        return (
            deciding_names(labels, named | covered),
            named & (self.unclassified | self.dropped),
            new_codes.intersection(settings.classes) if self.surveyed else None,
            (has_all_names, changed) if self.recoded or (has_all_names and changed) else None,
        )
