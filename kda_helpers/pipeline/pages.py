"""Renders published notebooks as HTML with nbconvert: each with its code, and all together without it."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from nbconvert import TemplateExporter
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from kda_helpers.pipeline.markdown import render_markdown
from kda_helpers.pipeline.sanitization import has_tag
from kda_helpers.render.html import ASSETS as BLOCK_ASSETS
from kda_helpers.render.html import Fragment
from kda_helpers.report.localization import get_locale, get_number_symbols, t
from kda_helpers.report.registry import EVIDENCE, Placement
from kda_helpers.resources import NOTEBOOK_DIRECTORY

ASSETS = Path(__file__).with_name("assets")
_HIDDEN_TAGS = ("parameters", "analyst")  # such cells are not in the client's page
_METHOD_TAG = "method"  # such Markdown is folded, with its chapter's tables
_CODE_FORMATTER = HtmlFormatter(style="friendly", nobackground=True)
_EXPORTER = TemplateExporter(
    template_name="base",
    template_file="cells.html.j2",
    extra_template_paths=[str(ASSETS)],
    default_preprocessors=[],
    filters={"python": lambda code: highlight(code, PythonLexer(), _CODE_FORMATTER)},
)
_LOADER = FileSystemLoader([ASSETS, BLOCK_ASSETS])
_JINJA = Environment(loader=_LOADER, autoescape=True, undefined=StrictUndefined)
_JINJA.globals.update(t=t, get_locale=get_locale, get_number_symbols=get_number_symbols, evidence=EVIDENCE)
_PAGE = _JINJA.get_template("page.html")


@dataclass(frozen=True)
class PageSection:
    """One rendered notebook: `html` and folded `details` for the client, `html_with_code` for the analyst.

    `has_heading` is true if `html` includes the title, and `is_custom` if the analyst wrote or extended it.
    """

    anchor: str
    title: str
    part: str
    html: str
    details: str = ""
    html_with_code: str = ""
    missing_images: Set[str] = frozenset()
    has_heading: bool = True
    is_custom: bool = False

    @property
    def is_folded(self) -> bool:
        """Whether the section starts collapsed: it is in the evidence part, and is not `is_custom`."""
        return self.part == EVIDENCE and not self.is_custom


def render_notebook(
    notebook: Any, path: Path, part: str, fragments: dict[int, list[Fragment]], placements: Set[Placement]
) -> PageSection:
    """Render a sanitized notebook, read from `path`, as a `PageSection` with HTML with and without code.

    `fragments` holds the HTML of its saved sections by store index, and `placements` the placements of those
    that the client sees. The result is in the page part `part`, or in `EVIDENCE` for a built-in notebook
    whose only placement is "evidence".
    """
    missing_images: set[str] = set()

    def render_cells(with_code: bool) -> tuple[str, str]:
        """Return the notebook's visible HTML and its folded HTML. With the code, nothing is folded."""
        details = []

        def emit_fragment(text: str, is_folded: bool) -> str:
            """Return `text`, or append it to `details` and return "" if `is_folded` and not `with_code`."""
            if with_code or not is_folded:
                return text
            details.append(text)
            return ""

        def render_prose(cell: Any) -> str:
            """Return a Markdown cell's HTML. Without `with_code`, its headings are demoted.

            In that case a cell tagged `method` is appended to `details`, and "" is returned.
            """
            is_method = has_tag(cell, _METHOD_TAG)
            text = render_markdown(cell, path.parent, 0 if with_code else 1 + is_method, missing_images)
            return emit_fragment(f"""<div class="prose"{' lang="en"' * is_method}>{text}</div>""", is_method)

        resources = {
            "with_code": with_code,
            "is_visible": lambda cell: with_code or not has_tag(cell, *_HIDDEN_TAGS),
            "render_prose": render_prose,
            "render_section": lambda index: "".join(emit_fragment(*item) for item in fragments[index]),
        }
        return _EXPORTER.from_notebook_node(notebook, resources)[0], "".join(details)

    first = next((cell for cell in notebook.cells if cell.cell_type == "markdown"), None)
    title_cell = first if first and first.source.startswith("# ") else None
    is_custom = "own" in placements or not (NOTEBOOK_DIRECTORY / path.name).exists()
    return PageSection(
        path.stem.partition("_")[2] or path.stem,
        title_cell.source.splitlines()[0][2:].strip() if title_cell else path.stem,
        EVIDENCE if placements == {"evidence"} and not is_custom else part,
        *render_cells(with_code=False),
        html_with_code=render_cells(with_code=True)[0],
        missing_images=missing_images,
        has_heading=title_cell is not None and not has_tag(title_cell, *_HIDDEN_TAGS, _METHOD_TAG),
        is_custom=is_custom,
    )


def render_chapter(section: PageSection, report_title: str) -> str:
    """Return a standalone HTML page that shows the rendered notebook `section` with its code."""
    title, style = f"{section.title} · {report_title}", _CODE_FORMATTER.get_style_defs(".highlight")
    return _PAGE.render(title=title, chapter=section, code_style=style, variables={})


def render_index(
    title: str, subtitle: str, sections: list[PageSection], variables: Mapping[str, str], logo: str
) -> str:
    """Return the HTML of the report's index.html, with `sections` without code, in the current locale.

    `variables` are CSS custom properties, and `logo` is a data URI.
    """
    header = {"title": title, "subtitle": subtitle, "logo": logo}
    return _PAGE.render(header, sections=sections, variables=variables, chapter=None, code_style="")
