"""Running a project from the app, and what a cancel, a crash or a stopped server leaves."""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import made
import psutil
import pytest
import tomlkit
from filelock import FileLock
from playwright.sync_api import expect

import gengdi
from gengdi.app.checking import settings_findings
from gengdi.app.jobs import Job, Task
from gengdi.app.running.status import time_left
from gengdi.app.running.timeline import Stage, Timekeeper, Timeline
from gengdi.app.running.titles import key_title
from gengdi.app.workbench import Workbench
from gengdi.core import progress, translate
from gengdi.workflow.project_file import ProjectFile

SLOW = {("change", "runs"): 1000, ("change", "years"): list(range(2015, 2040))}


def write_project(folder):
    keys = made.project(folder, classes={"1": "crop", "2": "grass", "3": "town"}, cropland=[1])
    keys["land"]["maps"] = {str(year): Path(p).name for year, p in keys["land"]["maps"].items()}
    (folder / "project.toml").write_text(tomlkit.dumps(keys), "utf-8")
    return folder / "project.toml"


def contents(results):
    files = (path for path in results.rglob("*") if path.is_file())
    return {
        path.relative_to(results).as_posix(): path.read_bytes()
        for path in files
        if not {"kept", "lock", "staying.json", "renames.json"} & {*path.parts}
    }


def workers(server):
    found = []
    for child in server.children:
        with suppress(psutil.Error):
            if "--multiprocessing-fork" in child.cmdline():
                found.append(child)
    return found


def until(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start(page, name="Run again", stage="Land"):
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator(".run-stages [aria-current]")).to_contain_text(stage)


def test_a_run_from_its_problems_to_its_answer_and_what_a_failure_leaves(open_app, tmp_path):
    path, results = write_project(tmp_path), tmp_path / "results"
    (tmp_path / "lu2005.tif").rename(tmp_path / "away.tif")
    page = open_app(tmp_path, "/run")
    problem = page.locator(".problems .callout")
    expect(problem).to_contain_text("lu2005.tif")
    assert problem.get_by_role("link").get_attribute("href") == "/settings?key=land.maps.2005"
    expect(page.get_by_role("button", name="Run", exact=True)).to_be_disabled()
    (tmp_path / "away.tif").rename(tmp_path / "lu2005.tif")
    expect(page.locator(".figures")).to_contain_text("grass")

    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_text("The run finished")).to_be_visible()
    expect(page.get_by_role("button", name="Explore")).to_be_visible()
    same = gengdi.run(path, tmp_path / "again", language="en")
    expect(page.locator(".work")).to_contain_text(f"{same.scores[0].value:.3f}")
    expect(page.locator(".answer .lead").first).to_contain_text("2020")
    earlier, again = contents(results), contents(same.folder)
    assert earlier.keys() == again.keys()
    assert all(earlier[name] == again[name] for name in again if name.endswith((".csv", ".tif")))
    assert "change anew" in json.loads((tmp_path / ".gengdi/app/timings.json").read_text())

    ProjectFile(path).edit(SLOW)
    expect(page.locator(".outdated")).to_contain_text("out of date")
    with FileLock(results / ".gengdi/results/lock"):
        page.get_by_role("button", name="Run again").click()
        expect(page.locator(".ending")).to_contain_text("`gengdi run` in a terminal")

    start(page)
    expect(page.locator(".time-left")).to_contain_text("About")
    server, other = page.server, page.context.new_page()
    page.close()
    other.goto(f"{server.origin}/hand-on")
    expect(other.get_by_role("status", name="Running")).to_be_visible()
    expect(other.get_by_role("button", name="Export Word")).to_be_hidden()
    other.get_by_role("link", name="Run").first.click()
    other.wait_for_url("**/run")
    other.wait_for_function("window.did_handshake")
    other.get_by_role("button", name="Cancel").click()
    expect(other.locator(".ending")).to_contain_text("The earlier results are as they were")
    expect(other.get_by_role("status", name="Running")).to_be_hidden()
    assert contents(results) == earlier
    until(lambda: not workers(server))

    start(other)
    [worker] = workers(server)
    worker.kill()
    expect(other.locator(".ending")).to_contain_text("may have run out of memory")
    other.get_by_text("Details for a fault report").click()
    expect(other.locator(".traceback")).to_contain_text(gengdi.__version__)
    assert contents(results) == earlier

    start(other)
    [worker] = workers(server)
    other.close()
    for process in (worker, server.process):  # Ctrl-C goes to all that share the terminal.
        process.send_signal(signal.SIGINT)
    server.process.wait()
    assert not worker.is_running() and contents(results) == earlier


SWAP_THAT_HANGS = """
import time
from pathlib import Path
from gengdi.workflow import folder

results, moves, move = Path({results!r}), iter(range({moves})), folder.move

def move_or_hang(source, target):
    if next(moves, None) is None:
        Path({sign!r}).touch()
        time.sleep(600)
    move(source, target)

folder.move = move_or_hang
with folder.SharedFolder(results, "results").replacing(["a.csv", "b/c.csv"]) as staging:
    for name in ("a.csv", "b/c.csv"):
        (staging / name).write_text("new")
"""


@pytest.mark.parametrize(("moves", "server_dies"), [(2, False), (4, False), (4, True)])
def test_a_kill_within_the_swap_leaves_the_earlier_results(tmp_path, moves, server_dies):
    from gengdi.workflow.folder import SharedFolder

    results, sign = tmp_path / "results", tmp_path / "hanging"
    with SharedFolder(results, "results").replacing(["a.csv", "d/e.csv"]) as staging:
        for name in ("a.csv", "d/e.csv"):
            (staging / name).write_text("old")
    earlier, bench = contents(results), Workbench(tmp_path / "project.toml", "en")
    script = SWAP_THAT_HANGS.format(results=str(results), moves=moves, sign=str(sign))
    job = Job(exec, script, {}) if server_dies else bench.start_writing("run", exec, script, {})
    until(sign.exists)
    assert contents(results) != earlier
    assert server_dies or not bench.start_writing("export", print)
    job.cancel()
    job.wait()
    if server_dies:
        Workbench(tmp_path / "project.toml", "en")
        until(lambda: not any((results / ".gengdi/results").glob("[no][el][wd]")))
    assert job.state == "cancelled" and contents(results) == earlier


def test_a_job_tells_of_a_lack_of_memory_and_of_a_fault_and_leaves_no_file(tmp_path):
    record = tmp_path / "record"
    leaving = (
        f"import tempfile, pathlib; pathlib.Path({str(record)!r}).write_text(tempfile.mkdtemp())"
    )
    jobs = [Job(exec, code, {}) for code in ("raise MemoryError", "1 / 0", f"{leaving}; exit(3)")]
    for job in jobs:
        job.wait()
    assert [job.state for job in jobs] == ["crashed"] * 3
    assert "memory" in jobs[0].problems[0].en and "exit code 3" in jobs[2].problems[0].en
    assert "ZeroDivisionError" in jobs[1].traceback
    assert not os.path.exists(record.read_text())  # noqa: PTH110


def timeline(first_took, spent):
    """At the time 1000, in the second of three stages that should take 10, 60 and 30 seconds."""
    start = 1000 - spent
    first = Stage("reading", expected=10, started=start - first_took, ended=start)
    return Timeline([first, Stage("a", expected=60, started=start), Stage("b", expected=30)])


def test_the_time_left_follows_the_plan_the_machine_and_the_tasks():
    assert timeline(10, 20).seconds_left(1000, []) == pytest.approx(70)
    assert timeline(30, 20).seconds_left(1000, []) == pytest.approx(100 + 60)
    slow_task = Task("", total=100, done=2, started=990)
    assert timeline(10, 20).seconds_left(1000, [slow_task]) > 490
    assert timeline(10, 600).seconds_left(1000, []) > timeline(10, 100).seconds_left(1000, []) > 30
    assert Timeline([Stage("reading", started=0)]).seconds_left(5, []) is None
    texts = [time_left(seconds).en.split(" left")[0] for seconds in (3, 44, 200, 2000, 9000)]
    assert texts[1:] == [
        "About 40 seconds",
        "About 3 minutes",
        "About 35 minutes",
        "About 2.5 hours",
    ]


def test_the_last_runs_timings_correct_the_guess_for_a_project_that_has_grown(tmp_path):
    (path := tmp_path / "timings.json").write_text('{"a anew": "damaged"}')
    first = Timekeeper(path, {"a": "anew"}, lambda timeline: None)
    first.expect({"a": 10})
    first.timeline.stages[0].started, first.timeline.stages[0].ended = 1, 31
    first.save(has_reused=False)
    expected = {}
    for kind in ("anew", "same"):
        (later := Timekeeper(path, {"a": kind}, lambda timeline: None)).expect({"a": 20})
        expected[kind] = later.timeline.stages[0].expected
    assert expected["anew"] == 60 and expected["same"] < 20
    assert later.timeline.is_measured and not first.timeline.is_measured


def test_a_run_announces_each_stage_that_it_has_expected(tmp_path):
    keeper = Timekeeper(tmp_path / "none", {"reading": "anew"}, lambda timeline: None)
    with progress.watching(keeper):
        gengdi.run(made.soil_project(made.soil_samples()[0]), tmp_path / "results")
    stages = keeper.timeline.stages
    assert [stage.name for stage in stages] == ["reading", "soil", "writing"]
    assert all(stage.started and stage.expected > 0 for stage in stages)


def test_a_key_is_named_in_words_with_the_users_own_part():
    assert translate(key_title("land.maps.2005"), "zh").endswith(" › 2005")
    assert not translate(key_title("change.years"), "zh").isascii()
    assert translate(key_title("nonsense.key"), "en") == "nonsense › key"


def test_an_unknown_key_within_a_setting_is_spelled(tmp_path):
    file = ProjectFile(write_project(tmp_path))
    file.edit({("change", "restricted"): [{"path": "a.gpkg", "form": 1}]})
    [finding] = settings_findings(file)
    assert finding.spelled.en.startswith("form: unknown key")
