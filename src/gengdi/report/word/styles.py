"""The styles of the Word file. All its formatting is theirs, so a bureau can restyle it at once."""

import re
from typing import Any, NamedTuple

from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_TAB_ALIGNMENT, WD_TAB_LEADER
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm

NAMESPACE = nsdecls("w")
A4, MARGIN = (Mm(210), Mm(297)), Mm(22)
SONG, HEI, LATIN = "宋体", "黑体", "Times New Roman"
GREY, RED = "595959", "B3400A"
TABLE_SIZES_PT = (9, 8, 7.5)
SMALL_PT = 6.5
TABLE_STYLE = "Three-Rule Table"
RULE = '<w:{} w:val="single" w:sz="{}" w:space="{}" w:color="{}"/>'
TOP_AND_BOTTOM = "".join(RULE.format(side, 12, 0, "auto") for side in ("top", "bottom"))
OUTER_RULES = f"<w:tblBorders>{TOP_AND_BOTTOM}</w:tblBorders>"
HEADER_RULE = f"<w:tcBorders>{RULE.format('bottom', 6, 0, 'auto')}</w:tcBorders>"
CELL_MARGIN_PT = 2
FRAME = "".join(RULE.format(side, 6, 4, "auto") for side in ("top", "left", "bottom", "right"))
NUMBERING_ID = 90


class Look(NamedTuple):
    size_pt: float
    before_pt: float = 0
    after_pt: float = 0
    lines: float = 1
    font: str = SONG
    bold: bool = False
    colour: str = "000000"
    align: str = "left"
    keeps_with_next: bool = False
    borders: str = ""
    indent: str = ""
    """The attributes of w:ind."""
    outline_level: int | None = None


def style_id(name: str) -> str:
    return re.sub(r"\W", "", name.title()).replace("Toc", "TOC")


def table_text(size_pt: float, align: str) -> str:
    return f"Table Text {size_pt} {align.title()}"


def _looks(language: str) -> dict[str, Look]:
    # Chinese indents each paragraph by two characters, and has no bold form of 黑体.
    is_chinese = language == "zh"
    body = Look(10.5, 0, 6, 1.15)
    if is_chinese:
        body = Look(12, 0, 3, 1.25, align="both", indent='w:firstLineChars="200" w:firstLine="480"')
    heading = Look(16, 16, 8, font=HEI, bold=not is_chinese, keeps_with_next=True)
    inset = 'w:left="120" w:right="120"'
    callout = Look(10.5, 4, 8, 1.15, indent=inset)
    looks = {
        "Normal": Look(10.5),
        "Title": heading._replace(size_pt=22, before_pt=12, align="center"),
        "Subtitle": Look(10.5, 0, 12, colour=GREY, align="center"),
        "TOC Heading": heading._replace(size_pt=14, align="center"),
        "toc 1": Look(10.5, 3, 1, font=HEI, bold=not is_chinese),
        "toc 2": Look(10.5, 0, 1, indent='w:left="420"'),
        "Body Text": body,
        "Lead": body._replace(bold=not is_chinese, font=HEI),
        "Note": Look(9, 3, 9, colour=GREY),
        "Warning": callout._replace(borders=RULE.format("left", 18, 6, "D55E00")),
        "Test Result": callout._replace(borders=RULE.format("left", 18, 6, "0072B2")),
        "Box Title": Look(
            10.5,
            12,
            3,
            font=HEI,
            bold=not is_chinese,
            keeps_with_next=True,
            borders=FRAME,
            indent=inset,
        ),
        "Box": Look(9, 0, 3, borders=FRAME, indent=inset),
        "Caption": Look(9.5, 9, 4, font=HEI, bold=not is_chinese, align="center"),
        "Figure": Look(10.5, 6, 0, align="center", keeps_with_next=True),
        "Footer": Look(9, align="center"),
    }
    for level, size_pt in enumerate((16, 13, 11)):
        looks[f"Heading {level + 1}"] = heading._replace(
            size_pt=size_pt, before_pt=size_pt, after_pt=size_pt / 2, outline_level=level
        )
    for text_pt in TABLE_SIZES_PT:
        for align in ("left", "center", "right"):
            looks[table_text(text_pt, align)] = Look(text_pt, 1, 1, align=align)
    return looks


def _paragraph_properties(look: Look) -> str:
    parts = ["<w:keepNext/>" if look.keeps_with_next else ""]
    if look.outline_level is not None:
        level = f'<w:ilvl w:val="{look.outline_level}"/>'
        parts.append(f'<w:numPr>{level}<w:numId w:val="{NUMBERING_ID}"/></w:numPr>')
    if look.borders:
        parts.append(f"<w:pBdr>{look.borders}</w:pBdr>")
    spacing = f'w:before="{20 * look.before_pt:.0f}" w:after="{20 * look.after_pt:.0f}"'
    parts.append(f'<w:spacing {spacing} w:line="{240 * look.lines:.0f}" w:lineRule="auto"/>')
    parts.append(f'<w:ind {look.indent}/><w:jc w:val="{look.align}"/>')
    if look.outline_level is not None:
        parts.append(f'<w:outlineLvl w:val="{look.outline_level}"/>')
    return f"<w:pPr {NAMESPACE}>{''.join(parts)}</w:pPr>"


def _run_properties(look: Look, language: str) -> str:
    fonts = f'w:ascii="{LATIN}" w:hAnsi="{LATIN}" w:cs="{LATIN}" w:eastAsia="{look.font}"'
    hint = 'w:hint="eastAsia"' if language == "zh" else ""
    return (
        f'<w:rPr {NAMESPACE}><w:rFonts {hint} {fonts}/><w:b w:val="{int(look.bold)}"/>'
        f'<w:color w:val="{look.colour}"/><w:sz w:val="{2 * look.size_pt:.0f}"/>'
        '<w:lang w:val="en-GB" w:eastAsia="zh-CN"/></w:rPr>'
    )


def _number_headings(word: Any) -> None:
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="decimal"/>'
        f'<w:pStyle w:val="Heading{level + 1}"/><w:suff w:val="space"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for level, text in enumerate(("%1", "%1.%2", "%1.%2.%3"))
    )
    numbering, number = word.part.numbering_part.element, NUMBERING_ID
    numbering.insert(
        0,
        parse_xml(
            f'<w:abstractNum {NAMESPACE} w:abstractNumId="{number}">{levels}</w:abstractNum>'
        ),
    )
    numbering.append(
        parse_xml(
            f'<w:num {NAMESPACE} w:numId="{number}"><w:abstractNumId w:val="{number}"/></w:num>'
        )
    )


def _add_table_style(word: Any) -> None:
    margins = "".join(
        f'<w:{side} w:w="{20 * CELL_MARGIN_PT}" w:type="dxa"/>' for side in ("left", "right")
    )
    style = word.styles.add_style(TABLE_STYLE, WD_STYLE_TYPE.TABLE)
    style.style_id = style_id(TABLE_STYLE)
    style.element.append(
        parse_xml(
            f"<w:tblPr {NAMESPACE}>{OUTER_RULES}<w:tblCellMar>{margins}</w:tblCellMar></w:tblPr>"
        )
    )


def set_styles(word: Any, language: str) -> None:
    """Rewrites the styles of python-docx's template, whose fonts follow a theme without Chinese."""
    for name, look in _looks(language).items():
        if name not in word.styles:
            added = word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, name.startswith("toc"))
            added.style_id = style_id(name)
        if name != "Normal":
            word.styles[name].base_style = word.styles["Normal"]
        element = word.styles[name].element
        for linked in word.styles.element.xpath(f'w:style[w:link/@w:val="{element.styleId}"]'):
            word.styles.element.remove(linked)  # It has the template's fonts and colours.
        for tag in ("w:pPr", "w:rPr", "w:link"):
            for child in element.findall(qn(tag)):
                element.remove(child)
        element.extend(
            map(parse_xml, (_paragraph_properties(look), _run_properties(look, language)))
        )
    word.styles["List Bullet"].paragraph_format.line_spacing = 1.15
    for name in ("toc 1", "toc 2"):
        tabs = word.styles[name].paragraph_format.tab_stops
        tabs.add_tab_stop(A4[0] - 2 * MARGIN, WD_TAB_ALIGNMENT.RIGHT, WD_TAB_LEADER.DOTS)
    _number_headings(word)
    _add_table_style(word)
