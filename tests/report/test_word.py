"""The Word file, from hand-made blocks."""

import docx
import pytest
from PIL import Image
from word_file import tables_of, text_of

from gengdi.core import Message
from gengdi.report.blocks import Box, Bullets, Cell, Details, Heading, Paragraph, Table, View
from gengdi.report.document import Chapter, Document
from gengdi.report.paper import on_paper
from gengdi.report.word.writer import write_word


def written(tmp_path, content, language="en", title="Title", numbers=None):
    document = Document(title, title, [Chapter("a", title, title, content)])
    Image.new("RGB", (30, 30)).save(picture := tmp_path / "a.png")
    path = tmp_path / "a.docx"
    write_word(path, document, on_paper(document), [picture], numbers or {}, language)
    return path


def paragraphs(path):
    return [(part.style.name, text_of(part._p)) for part in docx.Document(path).paragraphs]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('<w:br/> & "R&D"', None),
        ("{ PAGE } report.answer", None),
        ("a\x01b\x0bc\nd", "a b c d"),
        ("长" * 300, None),
    ],
)
def test_users_text_stays_text(tmp_path, text, shown):
    table = Table([text], [[Cell(text, text)]], text, title=text)
    content = [Heading(text), Paragraph(text), Bullets([text]), table, Box(text, [(text, text)])]
    path = written(tmp_path, content, title=text)
    assert text_of(docx.Document(path).element.body).count(shown or text) == 16


def test_the_first_scenarios_last_year_leads_and_the_others_follow(tmp_path):
    keys = [("a", 2025), ("a", 2030), ("a", None), ("b", 2030), ("b", 2025), ("b", None)]
    content = [View(name, year, [Paragraph(f"{name} {year}")]) for name, year in keys]
    texts = [text for style, text in paragraphs(written(tmp_path, content)) if style[:3] != "toc"]
    assert texts[4:] == [
        *("Title", "a 2030", "a None", "Other scenarios and years", "a · 2025", "a 2025"),
        *("b · 2030", "b 2030", "b None", "b · 2025", "b 2025"),
    ]


def test_a_table_takes_its_title_from_the_heading_above_it(tmp_path):
    table = Table(["zone"], [["east"]])
    content = [Heading("Major"), table, Heading("Minor", 4), table, Details("Folded", [table])]
    found = [pair for pair in paragraphs(written(tmp_path, content)) if pair[0][:3] != "toc"]
    assert found[5:] == [
        ("Heading 2", "Major"),
        ("Caption", "Table 1\N{EN SPACE}Major"),
        ("Caption", "Table 2\N{EN SPACE}Minor"),
        ("Caption", "Table 3\N{EN SPACE}Folded"),
        ("Normal", ""),
    ]


def test_a_table_too_wide_for_the_page_continues_under_its_key_columns(tmp_path):
    figures = [f"{1_000_000 + number:,}.00" for number in range(55)]
    groups = [Cell(span=2), Cell("to", style="over", span=55)]
    table = Table(
        ["zone", "class", *figures],
        [["east", "grass", *figures]],
        "",
        groups,
        title="T",
        key_columns=2,
    )
    word = docx.Document(written(tmp_path, [table]))
    rows = [[[cell.text for cell in row.cells] for row in part.rows] for part in word.tables]
    assert all(part[2][:2] == ["east", "grass"] and {*part[0][2:]} == {"to"} for part in rows)
    assert [text for part in rows for text in part[2][2:]] == figures
    section = word.sections[0]
    for part in word.tables:
        widths = [column.width for column in part.columns]
        assert sum(widths) <= section.page_width - section.left_margin - section.right_margin
        assert min(widths[2:]) > docx.shared.Pt(7.5 * 5.25)  # The figure's width in Times.
    captions = [part.text for part in word.paragraphs if part.style.name == "Caption"]
    assert set(captions[1:]) == {"Table 1\N{EN SPACE}T (continued)"}


def test_of_a_long_list_only_the_first_rows_are_printed_and_it_says_so(tmp_path):
    table = Table(["site"], [[str(number)] for number in range(1500)], scrolls=True, title="T")
    path = written(tmp_path, [table], "zh")
    assert len(tables_of(path)["T"]) == 101
    assert "共 1,500 行" in paragraphs(path)[-1][1]


def test_zones_that_the_maps_number_are_named_in_a_table(tmp_path):
    numbers = {f"第{number}乡": number for number in range(1, 9)}
    _, *rows = tables_of(written(tmp_path, [], numbers=numbers))[Message("report.figures.key").en]
    cells = [cell[0] for row in rows for cell in row]
    assert dict(zip(cells[1::2], cells[::2], strict=True)) == {"": ""} | {
        name: str(number) for name, number in numbers.items()
    }


def test_it_keeps_the_rules_that_only_word_enforces(tmp_path):
    word = docx.Document(written(tmp_path, [Table(["zone"], [[""]])] * 2))
    body, styles = word.element.body, word.styles.element
    assert len(body.xpath("w:tbl[following-sibling::*[1][self::w:p]]")) == 2
    assert not body.xpath(".//w:tc[not(w:p)]")
    links = {style.styleId: style.xpath("w:link/@w:val") for style in styles.style_lst}
    assert all(links[other] == [name] for name, others in links.items() for other in others)
