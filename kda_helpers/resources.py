"""The paths of the bundled notebooks and the demo: inside the installed package, or beside a checkout's."""

import io
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

IS_CHECKOUT = not Path(__file__).with_name("notebooks").is_dir()
_ROOT = Path(__file__).resolve().parents[1 if IS_CHECKOUT else 0]
NOTEBOOK_DIRECTORY = _ROOT / "notebooks"
TEMPLATE_NOTEBOOK = "template.ipynb"
DEMO_DATA = _ROOT / "data" / "synthetic_survey.csv"
DEMO_STUDY = DEMO_DATA.with_suffix(".toml")


def read_clean_notebooks(root: Path = _ROOT) -> dict[str, str]:
    """Return the JSON text of each notebook under `root`, without outputs, by file name.

    A checkout's working copies may contain a client's work, so they are read from its last commit.
    """
    directory: Path | zipfile.Path = root / "notebooks"
    if (root / ".git").exists() and shutil.which("git"):
        command = ["git", f"--git-dir={root / '.git'}", "archive", "--format=zip", "HEAD:notebooks"]
        directory = zipfile.Path(io.BytesIO(subprocess.check_output(command, cwd=root)))
    paths = [path for path in directory.iterdir() if path.suffix == ".ipynb"]
    return {path.name: _clear_outputs(path.read_bytes()) for path in paths}


def _clear_outputs(content: bytes) -> str:
    """Return a notebook's JSON text without its outputs, execution counts and widget state."""
    notebook = json.loads(content)
    notebook["metadata"].pop("widgets", None)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
