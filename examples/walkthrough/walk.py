"""Swaps an agent's model for a worse one, and follows the change through gaitwatch.

Run `python examples/walkthrough/walk.py`. It needs the server extra, openai and pytest. It works
in a temporary copy of shop/, and exits 1 if a step does not show what it should.
"""

import html
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import scripted_model

SHOP = Path(__file__).resolve().parent / "shop"
CHANGE = "check_policy is no longer used"


def walk() -> None:
    step("1. Record how the agent works on a careful model")
    use_model("careful")
    run("gaitwatch settings", shows="baseline = model=careful")
    run("pytest -q --trajectory-update", shows="1 recorded")
    run("python customers.py", shows="Served")
    run("gaitwatch peers check", shows="No alert")
    with server() as (url, log):
        step("2. Swap the model. The test's answer is still right, and its path is not")
        use_model("hasty")
        run("pytest -q", shows="check_policy was skipped", status=1)

        step("3. Ship it anyway. The server raises an alert")
        run("python customers.py", shows="Served")
        wait_for("Alert 1", log)
        run("gaitwatch alerts list", shows=CHANGE, status=1)

        step("4. The dashboard names the agent and the change")
        visit(url, shows=CHANGE)

    step("5. Compare the two models")
    run("gaitwatch compare model=careful model=hasty", shows=CHANGE, status=1)

    step("6. The vitals show what it did to people")
    run("gaitwatch vitals report", shows="frustration is higher with hasty")

    step("7. The peer KPIs show what it did to the agent that delegates")
    run("gaitwatch peers kpi --format text", shows="0.68")
    run("gaitwatch peers check", shows="below 0.9", status=1)
    print("\nEvery step showed the change.")


def step(title: str) -> None:
    print(f"\n## {title}")


def use_model(name: str) -> None:
    print(f"\n$ export MODEL={name}")
    os.environ["MODEL"] = name


def start(command: str, output: object) -> subprocess.Popen:
    """In this Python's environment, whatever is on PATH."""
    print(f"\n$ {command}", flush=True)
    program, *arguments = command.split()
    words = [sys.executable, *([] if program == "python" else ["-m", program]), *arguments]
    return subprocess.Popen(words, stdout=output, stderr=subprocess.STDOUT, encoding="utf-8")


def run(command: str, shows: str, status: int = 0) -> None:
    process = start(command, subprocess.PIPE)
    output, _ = process.communicate()
    print(f"{output}(exit status {process.returncode})")
    if process.returncode != status or shows not in output:
        sys.exit(f'Expected "{shows}" and exit status {status}.')


@contextmanager
def server() -> Iterator[tuple[str, Path]]:
    log = Path("serve.log")
    with log.open("w") as output, start("gaitwatch serve", output) as process:
        try:
            url = wait_for(r"http://\S+(?=\n)", log)
            print(log.read_text("utf-8"), end="")
            yield url, log
        finally:
            process.terminate()


def wait_for(pattern: str, log: Path) -> str:
    for _ in range(600):
        if found := re.search(pattern, log.read_text("utf-8")):
            return found[0]
        time.sleep(0.1)
    sys.exit(f'Expected "{pattern}" in the server\'s log:\n{log.read_text("utf-8")}')


def visit(url: str, shows: str) -> None:
    with urlopen(url) as reply:
        headings = re.findall(r"<h[1-3]\b.*?</h[1-3]>", reply.read().decode(), re.S)
    lines = [" ".join(html.unescape(re.sub("<.*?>", "", one)).split()) for one in headings]
    print(f"\nThe headings of {url}:", *lines, sep="\n  ")
    if not any(shows in line for line in lines):
        sys.exit(f'Expected "{shows}".')


def main() -> None:
    # Your own store, webhook, key and pytest plugins must have no part in this.
    for name in list(os.environ):
        if name.startswith(("GAITWATCH_", "OPENAI_", "PYTEST_")):
            del os.environ[name]
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="-p gaitwatch")
    os.environ.update(PYTHONUTF8="1", no_proxy="127.0.0.1")
    with TemporaryDirectory() as folder, chdir(folder), scripted_model.serving() as url:
        shutil.copytree(SHOP, folder, dirs_exist_ok=True)
        os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="unused")
        walk()


if __name__ == "__main__":
    main()
