"""The account as an Excel workbook."""

import io
from pathlib import Path

import pandas as pd
import xlsxwriter

from gengdi.balance.account import Account


def write_workbook(path: Path, account: Account) -> None:
    rules = {
        f"not eligible: {rule}": value or "not applied"
        for rule, value in account.screen.rules.items()
    }
    settings = {"min_probability": account.min_probability} | rules
    sheets = {
        "balance": account.table,
        "totals": account.totals.reset_index(),
        "lost_to": account.lost_to,
        "past": account.past,
        "settings": pd.DataFrame({"setting": list(settings), "value": list(settings.values())}),
    }
    memory = io.BytesIO()
    # Users' text stays text, even if it looks like a formula or a link.
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(memory, options) as book:
        bold, hectares = (
            book.add_format({"bold": True}),
            book.add_format({"num_format": "#,##0.00"}),
        )
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, table.columns, bold)
            sheet.freeze_panes(1, 1)
            for column, header in enumerate(table.columns):
                sheet.set_column(column, column, 18, hectares if header.endswith("_ha") else None)
                for row, value in enumerate(table[header].tolist(), 1):
                    write = sheet.write_string if isinstance(value, str) else sheet.write_number
                    write(row, column, value)
    path.write_bytes(memory.getbuffer())
