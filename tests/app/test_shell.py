"""What all pages share: the empty folder, the language, and edits from outside."""

from playwright.sync_api import expect

from gengdi.app.shell import PAGES


def test_pages_fit_in_both_languages_and_follow_the_file_without_overwriting_it(open_app, tmp_path):
    page, file = open_app(tmp_path, "/settings"), tmp_path / "project.toml"
    expect(page.get_by_text("This folder has no project yet.")).to_be_visible()
    page.get_by_role("button", name="中文").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("参数设置")
    for stage in PAGES:
        page.goto(page.server.origin + stage.path)
        expect(page.get_by_role("heading", level=1)).to_have_text(stage.title.zh)
        assert page.locator(".work").evaluate("work => work.scrollWidth <= work.clientWidth")
    page.goto(f"{page.server.origin}/settings")
    page.wait_for_function("window.did_handshake")

    file.write_text('# Mine.\nname = "<b>甲县"\n', "utf-8")
    expect(page.locator(".project-name")).to_have_text("<b>甲县")
    expect(page.get_by_text("已在别处被修改")).to_be_visible()
    file.write_text(broken := '# Mine.\nname = "乙县\n', "utf-8")
    expect(page.get_by_role("alert").filter(has_text="TOML")).to_be_visible()
    assert file.read_text("utf-8") == broken
