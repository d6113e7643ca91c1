"""Renders a notebook's Markdown as HTML that needs no network: maths as MathML, and images as data URIs."""

import base64
import html
import mimetypes
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

# The groups are the tag up to `src=`, the quote character and the address.
_IMAGE_PATTERN = re.compile(r"""(<img\b[^>]*?\ssrc=)(["'])(?!data:)(.*?)\2""", re.IGNORECASE)


class _Renderer(IPythonRenderer):
    """Adds `heading_offset` to heading levels, and converts LaTeX. mistune fixes the methods' names."""

    heading_offset = 0

    def heading(self, text: str, level: int, **_: Any) -> str:
        """Return `text` as an HTML heading of `level` plus `heading_offset`, at most h6."""
        tag = f"h{min(6, level + self.heading_offset)}"
        return f"<{tag}>{text}</{tag}>\n"

    def inline_math(self, body: str) -> str:
        """Convert the LaTeX `body` to inline MathML."""
        return _convert_to_mathml(body, "inline")

    def block_math(self, body: str) -> str:
        """Convert the LaTeX `body` to block MathML."""
        return _convert_to_mathml(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        """Convert the LaTeX environment `name`, with the content `body`, to block MathML."""
        latex = body if name.startswith("equation") else rf"\begin{{{name}}}{body}\end{{{name}}}"
        return self.block_math(latex)


def _convert_to_mathml(latex: str, display: str) -> str:
    """Convert `latex` to MathML, or return it as a code element if the converter rejects it."""
    from latex2mathml.converter import convert

    with suppress(Exception):  # its errors share no base class
        return convert(re.sub(r"\{align(ed)?\}", "{align*}", latex), display=display)
    return f"<code>{html.escape(latex)}</code>"


def render_markdown(cell: Any, directory: Path, heading_offset: int, missing_images: set[str]) -> str:
    """Render a Markdown cell as HTML, with `heading_offset` added to the level of each heading.

    LaTeX becomes MathML, and images, with paths relative to `directory`, become data URIs. An address that is
    not a local image file is blanked and added to `missing_images`.
    """

    def embed_image(match: re.Match[str]) -> str:
        """Return a match of `_IMAGE_PATTERN` with its address replaced by the image file's data URI.

        If there is no such image, the URI is empty and the address is added to `missing_images`.
        """
        path = directory / unquote(html.unescape(match[3]))
        mime_type = mimetypes.guess_type(path)[0] or ""
        if not (mime_type.startswith("image/") and path.is_file()):
            missing_images.add(match[3])
            return f'{match[1]}"data:,"'
        return f'{match[1]}"data:{mime_type};base64,{base64.b64encode(path.read_bytes()).decode()}"'

    renderer = _Renderer(escape=False, attachments=cell.get("attachments"))
    renderer.heading_offset = heading_offset
    return _IMAGE_PATTERN.sub(embed_image, MarkdownWithMath(renderer).render(cell.source))
