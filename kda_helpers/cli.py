"""The `kda` command. Each subcommand imports what it needs, so that `kda --help` loads no library."""

import argparse
import atexit
import csv
import gc
import io
import json
import logging
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from kda_helpers.errors import InputError, RunError, check_file_exists
from kda_helpers.progress import print_note, replace_nonprintable_characters, show_progress

GC_THRESHOLD = 100_000  # importing the libraries creates many objects and little garbage


def _parse_names(text: str) -> list[str]:
    """Split comma-separated `text` into stripped, nonempty names. A quoted name may contain commas."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def _build_parser() -> argparse.ArgumentParser:
    """Build the parser. The function `run_x` handles the subcommand `x`, and its docstring is the help."""
    description = "Key driver analysis: what goes with an outcome, and what to do."
    parser = argparse.ArgumentParser(prog="kda", description=description)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for handler in (run_report, run_drivers, run_codebook, run_init, run_lab):
        name = handler.__name__.removeprefix("run_")
        subparser = subparsers.add_parser(name, help=handler.__doc__, description=handler.__doc__)
        subparser.set_defaults(handler=handler)
        add = subparser.add_argument
        add("data", nargs="*", type=Path, metavar="DATA", help="the survey file, or one file for each wave")
        add("--config", type=Path, help="a study file; the other options override it")
        add("--outcome", action="append", metavar="COLUMN", help="what to explain; repeat it for several")
        add("--drivers", type=_parse_names, metavar="A,B", help='columns or patterns; "a,b" is one name')
        add("--weight", metavar="COLUMN", help="the survey weight, or false")
        add("--stack", metavar="PATTERN", help='for a wide brand grid, such as "{question}, {brand}"')
        add("--codebook", type=Path, metavar="FILE", help="an edited codebook sheet")
        add("--methods", type=_parse_names, metavar="A,B", help="method ids")
        if handler is run_report:
            add("--each", metavar="COLUMN", help="a report for each group, compared with the total")
            add("--out", type=Path, metavar="DIR", help="by default reports/<data file's stem>")
        if handler is run_codebook:
            add("--out", type=Path, metavar="FILE", help="write it as .xlsx or .csv, to edit")
        if handler is run_drivers:
            add("--format", choices=("table", "csv"), default="table")
    return parser


def _get_project_options(args: argparse.Namespace) -> dict[str, Any]:
    """Convert the command-line arguments to the keyword arguments of `resolve_project`.

    `--weight false` becomes False. Raise InputError if a .toml file is given as data.
    """
    if paths := [path for path in args.data if path.suffix.lower() == ".toml"]:
        raise InputError(f"{paths[0]} is a study file, not data. Name it with --config {paths[0]}.")
    options = {key: value for key, value in vars(args).items() if key not in ("handler", "out", "format")}
    return options | {"weight": False if str(args.weight).lower() == "false" else args.weight}


def _write_stdout(text: str, encoding: str | None = None) -> None:
    """Write `text` to stdout, in `encoding` if given, replacing any character that cannot be encoded."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors="replace")
    sys.stdout.write(text)


def run_report(args: argparse.Namespace) -> None:
    """Build the report: HTML, Excel and slides. With no data, use the synthetic demo."""
    from kda_helpers.pipeline.run import build_report

    with show_progress("Starting"):
        output_directory = build_report(_get_project_options(args), args.out, print_note)
    _write_stdout(f"{output_directory / 'index.html'}\n")


def run_drivers(args: argparse.Namespace) -> None:
    """Print the importance table, without running the notebooks."""
    from kda_helpers.api import run_study
    from kda_helpers.config.project import resolve_project
    from kda_helpers.methods import HEADLINE_METHOD
    from kda_helpers.render.data_files import format_importance_csv
    from kda_helpers.report.terminal import format_importance, summarize_sample

    project = resolve_project(use_demo=False, **_get_project_options(args))
    with project.insert_study_file_in_errors():
        analysis = run_study(replace(project.study, methods=project.study.methods or (HEADLINE_METHOD,)))
    for line in summarize_sample(analysis.sample, analysis.notes):
        print_note(line)
    if args.format == "csv":
        _write_stdout(format_importance_csv(analysis.importance), "utf-8")
    else:
        _write_stdout(replace_nonprintable_characters(format_importance(analysis.results)))


def run_codebook(args: argparse.Namespace) -> None:
    """Show how each column is read and why, and list any open questions. No outcome is needed."""
    from kda_helpers.codebook.table import build_codebook_table, write_codebook
    from kda_helpers.config.project import resolve_project
    from kda_helpers.inference.questions import format_questions
    from kda_helpers.preprocessing.reshaping import add_unread_columns, open_study
    from kda_helpers.report.terminal import format_codebook

    project = resolve_project(use_demo=False, **_get_project_options(args))
    with show_progress("Reading the data"), project.insert_study_file_in_errors():
        _, codebook = add_unread_columns(*open_study(project.study))
    if args.out:
        write_codebook(build_codebook_table(codebook), args.out)
        print_note(f"Wrote {args.out}. Correct any cell, then name it with --codebook or the key 'codebook'.")
    else:
        _write_stdout(replace_nonprintable_characters(format_codebook(build_codebook_table(codebook))))
    for note in codebook.notes:
        print_note(note)
    if codebook.questions:
        print_note(project.insert_study_file(format_questions(codebook.questions)))


def run_init(args: argparse.Namespace) -> None:
    """Write a commented study.toml and editable notebooks to the current directory."""
    from kda_helpers.pipeline.scaffold import initialize_project

    with show_progress("Reading the data"):
        initialize_project(_get_project_options(args), print_note)


def run_lab(args: argparse.Namespace) -> NoReturn:
    """Open JupyterLab on the notebooks that `kda report` would run."""
    from kda_helpers.config.project import LAB_VARIABLE, resolve_project

    options: dict[str, Any] = _get_project_options(args) | {"directory": Path.cwd()}
    project = resolve_project(**options)
    for path in project.study.data:
        check_file_exists(path)
    if project.notebook_directory not in project.search_path:
        raise InputError("There are no editable notebooks in notebooks/. Run `kda init` first.")
    # The kernels resolve the same arguments again, so they see later changes to the study file.
    os.environ[LAB_VARIABLE] = json.dumps(options, default=str)
    command = [sys.executable, "-m", "jupyterlab", str(project.notebook_directory)]
    if sys.platform == "win32":  # there, execv returns to the prompt at once, and splits paths at spaces
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)


def main(arguments: list[str] | None = None) -> int:
    """Run the subcommand in `arguments`, by default `sys.argv`, and return the exit status.

    The status is 0 on success, 2 for invalid input, and 1 for a failure or an interrupt. Errors are printed
    to stderr. Also install the process's handlers for SIGINT, SIGTERM and SIGHUP.
    """
    args = _build_parser().parse_args(arguments)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # under nohup, SIGHUP must stay ignored
        if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
            signal.signal(getattr(signal, name), _handle_stop_signal)
    gc.set_threshold(GC_THRESHOLD)
    if args.handler is not run_lab:  # like `limit_blas_threads`, but before NumPy loads here or in the kernel
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # skips the slow collection at exit
    try:
        args.handler(args)
    except InputError as error:
        print_note(f"kda: {error}")
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RunError, OSError, MemoryError, KeyboardInterrupt) as error:
        suffix = "\nAny earlier report is unchanged." if args.handler is run_report else ""
        print_note(f"kda: {_format_error(error)}{suffix}")
        return 1
    return 0


def _handle_stop_signal(*_: object) -> NoReturn:
    """Raise `KeyboardInterrupt`, and ignore further signals so that they cannot interrupt the cleanup."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    logging.getLogger("asyncio").disabled = True  # it would print the traceback of the interrupted cell
    raise KeyboardInterrupt


def _format_error(error: BaseException) -> str:
    """Format an exception as a short message with no traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f' ({error.filename})' if error.filename else ''}."
    return {KeyboardInterrupt: "Stopped.", MemoryError: "Out of memory."}.get(type(error)) or str(error)
