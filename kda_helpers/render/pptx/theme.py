"""Reads the colours and text settings of a PowerPoint layout, including those that it inherits."""

from typing import Any

from lxml import etree
from pptx.opc.constants import RELATIONSHIP_TYPE


def read_theme(master: Any) -> Any:
    """Parse a copy of the XML of a slide master's theme."""
    content = master.part.part_related_by(RELATIONSHIP_TYPE.THEME).blob
    return etree.fromstring(content, etree.XMLParser(resolve_entities=False))


def get_colour(layout: Any, name: str) -> str:
    """Return the #rrggbb value that a theme colour's `name`, such as `tx1` or `accent1`, has in `layout`."""
    master = layout.slide_master
    mappings = [*layout._element.xpath(".//a:overrideClrMapping"), *master._element.xpath("p:clrMap")]
    element = read_theme(master).find(f".//{{*}}clrScheme/{{*}}{mappings[0].get(name, name)}")[0]
    return f"#{element.get('lastClr') or element.get('val')}".lower()


def resolve_colour(layout: Any, element: Any) -> str:
    """Return a colour element's #rrggbb value, or "" unless it is an unmodified RGB or theme colour."""
    tag, value = etree.QName(element).localname, element.get("val")
    if len(element) or tag not in ("srgbClr", "schemeClr"):
        return ""
    return f"#{value}".lower() if tag == "srgbClr" else get_colour(layout, value)


def get_background(layout: Any) -> str:
    """Return a layout's solid background colour, or "" for a picture, a gradient or a pattern."""
    for owner in (layout, layout.slide_master):
        if owner._element.xpath(".//p:bg"):
            solid = owner._element.xpath(".//p:bgPr/a:solidFill/* | .//p:bgRef[@idx='1001']/*")
            return resolve_colour(layout, solid[0]) if solid else ""
    return get_colour(layout, "bg1")


def find_background_shapes(layout: Any) -> list[Any]:
    """Return the non-placeholder shapes of `layout`, and those of its master unless it hides them."""
    hides_master = layout._element.get("showMasterSp") in ("0", "false")
    shapes = [*layout.shapes, *([] if hides_master else layout.slide_master.shapes)]
    return [shape for shape in shapes if not shape.is_placeholder and shape.width]


def get_inherited_setting(shape: Any, is_title: bool, setting: str) -> Any:
    """Return a font setting of the placeholder `shape`, from its own XML or else its master's, or None.

    `setting` is an XPath, such as `@sz`, under the first text level's run properties. `is_title` selects the
    master's title style instead of its body style.
    """
    kind, master = "title" if is_title else "body", shape.part.slide_master._element
    path = f"a:lvl1pPr/a:defRPr/{setting}"
    matches = shape._element.xpath(f".//{path}") + master.xpath(f".//p:sp[.//p:ph[@type='{kind}']]//{path}")
    return next(iter(matches + master.xpath(f".//p:{kind}Style/{path}")), None)
