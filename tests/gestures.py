"""What a user does with the app's controls, for the tests that drive a browser."""

from playwright.sync_api import expect


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def choose_from(select, option, exact=True):
    select.click()
    select.page.get_by_role("option", name=option, exact=exact).click()
    expect(select.page.get_by_role("option")).to_have_count(0)
