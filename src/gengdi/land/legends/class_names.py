"""What the name of a land class says about its role, in English or Chinese.

Class names
-----------
Names come from `classes`, or from the maps' own text. A name gives its class a role:

- `reclaimable`, if it says grass, bare, sand, saline, orchard or pond, and nothing else: grassland,
  barren land, 草地, 高覆盖度草地, 裸土地, 沙地, 盐碱地, 园地, 坑塘水面.
- `forest`, if it has a word for trees, shrubs or bamboo: Tree cover, forest and grass, 灌木林,
  林草地.
- `water`, if it has a word for water, wetland, flats or ice: reservoirs and ponds, 河渠, 沼泽草地.
- `built`, if it has a word for settlement, industry or transport: impervious, 人造地表, 农村居民点.
- None, if it is anything else, or is negated: pasture, bare rock, non-urban, 草原, 戈壁, 未利用地.

The Chinese name of a detailed class of the land survey, such as 设施农用地, has that class's role.
In settings, a role's name stands for its classes, as in `from = "cropland"`, unless a class has
that name. A class that is `reclaimable` and has another role by the project's keys is an error.
"""

import re

from gengdi.core.text import fold
from gengdi.geo.legend import Legend
from gengdi.land.legends.dltb import survey_class_named

# One such word anywhere in a name closes the class.
ROLE_NAMES = {
    "built": r"\b(built(up)?|urban(i[sz]ed)?|suburban|developed|settlements?|impervious"
    r"|residential|housing|construction|buildings?|industry|mining|mines?|quarry|quarries"
    r"|city|cities|towns?|villages?|roads?|highways?|railways?|airports?|transport(ation)?"
    r"|infrastructure)\b"
    r"|\b(industrial|commercial|artificial)\b"
    r"(?! (forest|plantation|crop|grass|pasture|lake|pond|water|wetland))"
    r"|建设|建成|建筑|建制镇|房屋|城镇|城市|城乡|城区|集镇|不透水|居民|居住|聚落|住宅|宅基地|村庄"
    r"|工矿|采矿|工业|工交|仓储|商服|商业|交通|道路|公路|铁路|机场|港口|公共管理|特殊用地"
    r"|人造(?![林草湖])|人工(地表|表面)",
    "forest": r"\b(forest(s|ed|ry|lands?)?|rainforests?|wood(s|y|ed|lands?)|trees?|bamboos?"
    r"|shrub(s|lands?)?|scrub(lands?)?|bush(es|lands?)?|mangroves?|deciduous|evergreen"
    r"|conifer(s|ous)?|(broad|needle) ?lea(f|ved))\b"
    r"|林|乔木|灌木|灌丛|灌草|树木|竹",
    "water": r"\b(waters?|water(body|bodies|ways?|courses?)|lakes?|rivers?|streams?|canals?"
    r"|ditch(es)?|reservoirs?|seas?|oceans?|lagoons?|estuary|estuaries|wet ?lands?|marsh(es)?"
    r"|marshlands?|swamps?|swamplands?|bogs?|peatlands?|(tidal|mud|river) ?flats?|flooded"
    r"|glaciers?|snow|ice)\b"
    r"|水域|水体|水系|(?<!透)水面|河流|河渠|河道|河湖|江河|湖泊|水库|沟渠|海洋|海域|海水|海涂"
    r"|滩涂|滩地|河滩|湿地|沼泽|冰川|冰雪|积雪|雪地",
}
PADDY = r"\b(paddy|paddies|rice)\b|水田|稻田"
NEGATED = r"\b(non|not|no)\b|非|未建|无林"
# The law protects grazing land, and rock and desert cannot be tilled.
UNFIT = (
    r"\b(pastures?|range ?lands?|steppes?|meadows?|rocks?|deserts?|gobi)\b"
    r"|草原|牧|甸|岩|漠|戈壁"
)

# To open a class, these must spell its whole name: any other word may mean protected land.
OPEN_KINDS = {
    "grass": r"((other|dense|sparse|(high|medium|moderate|low) cover(age)?) )?grass(es| ?lands?)?"
    r"|(其[他它]|荒|[高中低]覆盖度?)?草地",
    "bare": r"(bare|barren)( ?(lands?|soils?|ground|earth|areas?))?|裸露?(地|土|土地|地表)",
    "sand": r"sands?|sandy? ?(lands?|areas?)|沙地",
    "saline": r"(saline|salina|saline alkali(ne)?)( (lands?|soils?))?|盐[碱渍](地|土)?",
    "orchard": r"(fruit )?orchards?( lands?)?|tea (gardens?|plantations?)"
    r"|(其[他它])?园地|种植园(用地)?|[果茶桑]园|橡胶园",
    "pond": r"((fish|farm|aquaculture) ?)?ponds?|(养殖)?[坑池鱼水]塘(水面|水域)?",
}
# These may stand beside an open kind, as in "bare / sparse vegetation", but open nothing alone.
COMPANIONS = r"sparse vegetation|sparsely vegetated|herbaceous|plantations?"
SEPARATORS = r"\b(?:and|or)\b|[/,;&+()、和及与或]|(?<=[a-z]) ?(?=[一-鿿])|(?<=[一-鿿]) ?(?=[a-z])"


def _plain(name: str) -> str:
    """Without hyphens, and without a code in front as in "31_grass"."""
    return fold(re.sub(r"[_-]", " ", fold(name))).lstrip("0123456789.: ")


def open_kinds(name: str) -> set[str]:
    """The kinds of reclaimable land that a name lists; none if it says anything else too."""
    kinds = set()
    for part in filter(None, map(str.strip, re.split(SEPARATORS, _plain(name)))):
        matched = {kind for kind, pattern in OPEN_KINDS.items() if re.fullmatch(pattern, part)}
        if not matched and not re.fullmatch(COMPANIONS, part):
            return set()
        kinds |= matched
    return kinds


def is_unfit(name: str) -> bool:
    return bool(re.search(UNFIT, _plain(name)))


def roles_of_name(name: str) -> set[str]:
    """The roles that a name implies. Cropland is never guessed, as the account rests on it."""
    plain = _plain(name)
    if surveyed := survey_class_named(plain):
        return set(surveyed.roles) - {"cropland"}
    if open_kinds(name):
        return {"reclaimable"}
    if re.search(NEGATED, plain):
        return set()
    patterns = ROLE_NAMES | {"paddy": PADDY}
    return {role for role, pattern in patterns.items() if re.search(pattern, plain)}


def named_as(legend: Legend, role: str) -> list[int]:
    """The classes whose names say that they have this role."""
    return [i for i, name in enumerate(legend.names) if role in roles_of_name(name)]
