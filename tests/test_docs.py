"""The manual's examples run, its generated parts are current, and its links lead somewhere."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import orjson
import pytest

from docs import settings_table
from tests.deployment import WorkerProcess
from tests.schemas import assert_valid
from tests.services.programs import free_port
from tskstream_worker.settings import load_settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_the_readme_leads_from_a_table_to_a_worker_that_serves_the_saved_model(deploy, tmp_path):
    deployment, port = deploy(), free_port()
    script = "set -e\n" + "".join(blocks("README.md", "sh")[1:])
    for written, here in {
        "NAME=orders": f"NAME={deployment.name}.orders",
        "localhost:9092": deployment.kafka,
        "tskstream run": "exec tskstream run",
        "source .venv/bin/activate": f"export PATH={Path(sys.executable).parent}:$PATH",
    }.items():
        assert written in script
        script = script.replace(written, here)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = os.environ | {"TSKSTREAM_HTTP_PORT": str(port), "TSKSTREAM_HTTP_HOST": "127.0.0.1"}
    shell = WorkerProcess(["bash", "-c", f"cd {tmp_path}\n{script}"], env, tmp_path / "log", port)
    deployment.workers.append(shell)
    shell.wait(lambda: shell.metric("predictions_total") == 20_000, "the predictions", 300)
    assert {p["model_version"] for p in deployment.read("orders.predictions", 20_000)} == {20_000}
    deployment.send("orders.labelled", [blocks("README.md", "json")[0].encode()])
    shell.wait(lambda: shell.metric("model_version") == 20_001, "the label")
    shell.stop()
    assert re.search(r"IF .*country is DE.* THEN returned", shell.log_path.read_text())


def test_the_settings_page_is_current_and_its_example_loads(tmp_path):
    assert settings_table.PAGE.read_text() == settings_table.page(), "run `make docs`"
    (tmp_path / "example.toml").write_text(*blocks("docs/settings.md", "toml"))
    assert load_settings(tmp_path / "example.toml", [], {}).join.max_age == "3d"


def test_example_messages_fit_their_schemas():
    examples = [*blocks("docs/messages.md", "json"), *blocks("docs/joins.md", "json")]
    for name, example in zip(("labelled", "prediction", "feedback"), examples, strict=True):
        assert_valid(name, [orjson.loads(example)])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_wheel_holds_both_packages_whole(tmp_path):
    command = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(ROOT / folder).as_posix()
        for folder in ("kernels", "worker")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
