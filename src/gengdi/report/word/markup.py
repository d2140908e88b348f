"""WordprocessingML as text. python-docx's objects take minutes for a table of thousands of rows."""

from xml.sax.saxutils import escape

from gengdi.report.word.styles import style_id

KEEP_WITH_NEXT = "<w:keepNext/>"


def run(text: str, bold: bool = False, colour: str = "", size_pt: float = 0) -> str:
    properties = "<w:b/>" if bold else ""
    if colour:
        properties += f'<w:color w:val="{escape(colour)}"/>'
    if size_pt:
        properties += f'<w:sz w:val="{2 * size_pt:.0f}"/>'
    properties = properties and f"<w:rPr>{properties}</w:rPr>"
    return f'<w:r>{properties}<w:t xml:space="preserve">{escape(text)}</w:t></w:r>' if text else ""


def paragraph(style: str, runs: str, properties: str = "") -> str:
    return f'<w:p><w:pPr><w:pStyle w:val="{style_id(style)}"/>{properties}</w:pPr>{runs}</w:p>'


def field_mark(kind: str) -> str:
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'


def field_start(instruction: str) -> str:
    code = f'<w:r><w:instrText xml:space="preserve"> {instruction} </w:instrText></w:r>'
    return field_mark("begin") + code + field_mark("separate")


def field(instruction: str, shown: str) -> str:
    """`shown` stands until Word works the field out."""
    return field_start(instruction) + run(shown) + field_mark("end")
