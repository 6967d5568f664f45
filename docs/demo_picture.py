"""Draws docs/demo.svg from the last frame of a real demo: `python docs/demo_picture.py`."""

import io
import re
from pathlib import Path

from rich.console import Console

from tskstream_worker.monitoring import logs
from tskstream_worker.settings import Settings
from tskstream_worker.tools.demo.show import show_demo
from tskstream_worker.tools.tables.reading import Reading

logs.configure("error")
console = Console(file=io.StringIO(), width=100, height=40, record=True)
show_demo(None, Reading(Settings()), events=None, rate=0, as_json=False, console=console)
picture = console.export_svg(title="make demo", unique_id="demo")
# Rich links to a web font, which a picture in a README cannot load.
picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
picture = "".join(f"{line.rstrip()}\n" for line in picture.splitlines() if line.strip())
Path(__file__).with_name("demo.svg").write_text(picture, "utf-8")
