"""Opens the empty presentation that a deck starts from: the user's template, or the default one."""

import io
import zipfile
import zlib
from typing import Any, NamedTuple

from lxml import etree
from pptx import Presentation
from pptx.enum.shapes import PP_PLACEHOLDER as KIND
from pptx.opc.constants import CONTENT_TYPE
from pptx.opc.constants import RELATIONSHIP_TYPE as RT
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.util import Pt

from kda_helpers.errors import InputError
from kda_helpers.render.pptx import theme
from kda_helpers.render.pptx.shapes import Box, compute_overlap, remove_elements, set_fill
from kda_helpers.report import palette
from kda_helpers.report.branding import Branding

SLIDE_WIDTH, SLIDE_HEIGHT, DEFAULT_FONT = 960, 540, "Arial"
MIN_CONTENT_WIDTH, MIN_CONTENT_HEIGHT = 520, 260
MIN_CONTRAST, MIN_BODY_CONTRAST = 3, 7  # for a placeholder's text, and for the text that the deck adds
MAX_COVERED_FRACTION = 0.03  # of a box, by artwork, for its background to count as solid
TITLE_TYPES, BODY_TYPES = (KIND.TITLE, KIND.CENTER_TITLE), (KIND.BODY, KIND.OBJECT)
FOOTER_TYPES = (KIND.DATE, KIND.FOOTER, KIND.SLIDE_NUMBER)
_REQUIRED_RELATIONSHIPS = (RT.OFFICE_DOCUMENT, RT.THEME, RT.PRES_PROPS, RT.VIEW_PROPS, RT.TABLE_STYLES)
_DEFAULT_MASTER_BOXES = {
    KIND.TITLE: (48, 24, 864, 70),
    KIND.BODY: (48, 102, 864, 408),
    KIND.FOOTER: (48, 510, 640, 22),
    KIND.DATE: (700, 510, 130, 22),
    KIND.SLIDE_NUMBER: (842, 510, 70, 22),
}
_DEFAULT_COVER_BOXES = {KIND.CENTER_TITLE: (48, 110, 864, 170), KIND.SUBTITLE: (48, 290, 864, 110)}


class Placeholder(NamedTuple):
    """A text placeholder. `font_size` is 0 if unset, and `colour` is None unless it needs an override."""

    kind: Any
    box: Box
    font_size: float
    is_upper: bool
    colour: str | None


class LayoutColours(NamedTuple):
    """The colours of a layout's content. Over a picture or artwork, it `needs_panel` of its `background`."""

    background: str
    foreground: str
    accent: str
    needs_panel: bool


class Template:
    """A presentation without slides, with the layouts that the deck uses for its `cover` and its `content`.

    The deck's lengths are points on a slide of 960 by 540. `unit` is one such point in this presentation's
    EMU, and `size` is a slide's width and height in that unit.
    """

    def __init__(self, presentation: Any) -> None:
        """Choose the first title layout for the cover, and the simplest one with enough space for content.

        Raise InputError if no layout of `presentation` has both a title and space for a chart.
        """
        self.presentation, width, height = presentation, presentation.slide_width, presentation.slide_height
        self.unit: float = (width * height / (SLIDE_WIDTH * SLIDE_HEIGHT)) ** 0.5
        self.size = width / self.unit, height / self.unit
        layouts = [layout for master in presentation.slide_masters for layout in master.slide_layouts]
        layouts = [layout for layout in layouts if find_placeholders(layout, *TITLE_TYPES)]
        if not (candidates := list(filter(self._has_content_space, layouts))):
            raise InputError("The [style] template needs a layout with a title and space for a chart.")
        self.content = min(candidates, key=_rank_content_layout)
        self.cover = next(filter(_is_cover, layouts), self.content)

    def _has_content_space(self, layout: Any) -> bool:
        """Return whether the content box of `layout` is large enough for a chart."""
        *_, width, height = self.get_content_box(layout)
        return width >= MIN_CONTENT_WIDTH and height >= MIN_CONTENT_HEIGHT

    def get_box(self, shape: Any) -> Box:
        """Return a shape's left, top, width and height, in multiples of `self.unit`."""
        left, top, width, height = (n / self.unit for n in (shape.left, shape.top, shape.width, shape.height))
        return left, top, width, height

    def read_placeholder(self, layout: Any, shape: Any) -> Placeholder:
        """Return the type, box and inherited text style of `shape`, a placeholder of `layout`.

        The result's `colour` is None unless the inherited one has too little contrast with the background.
        """
        kind, box = shape.placeholder_format.type, self.get_box(shape)
        settings = ("@sz", "@cap", "a:solidFill/*")
        size, caps, fill = (theme.get_inherited_setting(shape, kind in TITLE_TYPES, s) for s in settings)
        foreground = "" if fill is None else theme.resolve_colour(layout, fill)
        background = "" if shape._element.xpath("p:spPr/a:solidFill") else self._get_background(layout, box)
        colour = None
        if foreground and background and palette.compute_contrast(foreground, background) < MIN_CONTRAST:
            colour = palette.get_text_colour(background)
        return Placeholder(kind, box, int(size or 0) / 100 * Pt(1) / self.unit, caps == "all", colour)

    def read_title(self, layout: Any) -> Placeholder:
        """Read the title placeholder of `layout`."""
        return self.read_placeholder(layout, find_placeholders(layout, *TITLE_TYPES)[0])

    def _get_background(self, layout: Any, box: Box) -> str:
        """Return the solid colour behind `box`, or "" if there is a picture, a gradient or artwork."""
        area = sum(compute_overlap(box, self.get_box(s)) for s in theme.find_background_shapes(layout))
        return theme.get_background(layout) if area < MAX_COVERED_FRACTION * box[2] * box[3] else ""

    def get_colours(self, layout: Any) -> LayoutColours:
        """Return the background, text and accent colours for the content box of `layout`.

        `needs_panel` is true if the background there is not a solid colour.
        """
        solid = self._get_background(layout, self.get_content_box(layout))
        background, foreground = solid or theme.get_colour(layout, "bg1"), theme.get_colour(layout, "tx1")
        if palette.compute_contrast(foreground, background) < MIN_BODY_CONTRAST:
            foreground = palette.get_text_colour(background)
        return LayoutColours(background, foreground, theme.get_colour(layout, "accent1"), not solid)

    def get_content_box(self, layout: Any) -> Box:
        """Return the left, top, width and height of the area for a slide's content in `layout`.

        It is the largest body placeholder of `layout` or else its master, or else most of the slide, less any
        overlap with the title.
        """
        slide_width, slide_height = self.size
        bodies = find_placeholders(layout, *BODY_TYPES) or find_placeholders(layout.slide_master, KIND.BODY)
        boxes = [self.get_box(body) for body in bodies] or [(48, 0, slide_width - 96, 0.9 * slide_height)]
        left, top, width, height = max(boxes, key=lambda box: box[2] * box[3])
        title = self.get_box(find_placeholders(layout, *TITLE_TYPES)[0])
        # A title to the left of the body, or below it, takes none of its space.
        is_title_clear = title[0] + title[2] <= left + 1 or title[1] >= top + height - 1
        start = top if is_title_clear else max(top, title[1] + title[3])
        return left, start, width, max(0, min(top + height, slide_height) - start)


def find_placeholders(owner: Any, *kinds: Any) -> list[Any]:
    """Find a layout's or a master's placeholders of the given `kinds` that have a position and a size."""
    shapes = [shape for shape in owner.placeholders if shape.placeholder_format.type in kinds]
    return [shape for shape in shapes if shape.width and shape.left is not None]


def _is_cover(layout: Any) -> bool:
    """Return whether `layout` is meant for a title slide."""
    is_title_layout = layout._element.get("type") == "title"
    return is_title_layout or bool(find_placeholders(layout, KIND.CENTER_TITLE, KIND.SUBTITLE))


def _rank_content_layout(layout: Any) -> tuple[bool, bool, int]:
    """Return a sort key that prefers a non-cover layout, then a standard one, then fewer placeholders."""
    n_placeholders = sum(shape.placeholder_format.type not in FOOTER_TYPES for shape in layout.placeholders)
    return _is_cover(layout), layout._element.get("type") not in ("titleOnly", "obj", "tx"), n_placeholders


def open_template(branding: Branding) -> Template:
    """Return a `Template` without slides, from the file content `branding.template` or else the default.

    Raise InputError if the file is unreadable or has no usable layout.
    """
    try:
        content = branding.template
        presentation = _create_default(branding) if content is None else _read_presentation(content)
        _remove_slides(presentation)
        template = Template(presentation)
        for layout in (template.cover, template.content):
            template.get_colours(layout)  # raises if the theme is incomplete
    except InputError:
        raise
    except zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, LookupError, ValueError, TypeError:
        problem = "Cannot read the [style] template. Save it from PowerPoint as .pptx or .potx."
        raise InputError(problem) from None
    return template


def _read_presentation(content: bytes) -> Any:
    """Return the Presentation in the bytes of a .pptx or .potx file. Raise ValueError if macro-enabled."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer, "w") as target:
        types = source.read("[Content_Types].xml")
        if b"macroEnabled.main" in types:
            raise ValueError("The template is macro-enabled.")
        potx_type, pptx_type = CONTENT_TYPE.PML_TEMPLATE_MAIN, CONTENT_TYPE.PML_PRESENTATION_MAIN
        types = types.replace(potx_type.encode(), pptx_type.encode())
        for name in source.namelist():
            target.writestr(name, types if name == "[Content_Types].xml" else source.read(name))
    return Presentation(buffer)


def _remove_slides(presentation: Any) -> None:
    """Remove all slides, and every reference to them or to their authors."""
    lists = "p:sldIdLst/* | p:custShowLst | p:notesMasterIdLst | p:extLst/*[*[local-name()='sectionLst']]"
    remove_elements(presentation.element.xpath(lists))
    part, used_ids = presentation.part, presentation.element.xpath("//@r:id")
    for relationships, kept_ids in ((part.package._rels, []), (part.rels, used_ids)):
        for key, relationship in list(relationships.items()):
            if key not in kept_ids and relationship.reltype not in _REQUIRED_RELATIONSHIPS:
                relationships.pop(key)
    for view in (rel.target_part for rel in part.rels.values() if rel.reltype == RT.VIEW_PROPS):
        view._blob = f"<p:viewPr {nsdecls('p')}/>".encode()  # it may list the old slides
        view.rels._rels.clear()
    for master in presentation.slide_masters:
        for owner in (master, *master.slide_layouts):
            for key in [key for key, rel in owner.part.rels.items() if rel.reltype == RT.SLIDE]:
                owner.part.rels.pop(key)  # a link to an old slide would keep it in the file
                remove_elements(e for e in owner._element.xpath(".//*[@r:id]") if e.get(qn("r:id")) == key)


def _create_default(branding: Branding) -> Any:
    """Return python-pptx's blank presentation, made 16:9 and given the colour and font of `branding`.

    It keeps three layouts. The styles are set on them and the master, so a slide added by hand matches.
    """
    presentation = Presentation()
    presentation.slide_width, presentation.slide_height = Pt(SLIDE_WIDTH), Pt(SLIDE_HEIGHT)
    presentation.element.sldSz.attrib.pop("type", None)
    master, layouts = presentation.slide_master, presentation.slide_layouts
    for layout in list(layouts):
        if layout._element.get("type") not in ("title", "obj", "titleOnly"):
            layouts.remove(layout)
    cover, select = layouts[0], master._element.xpath
    for owner, boxes in ((master, _DEFAULT_MASTER_BOXES), (cover, _DEFAULT_COVER_BOXES)):
        for shape in find_placeholders(owner, *boxes):
            shape.left, shape.top, shape.width, shape.height = map(Pt, boxes[shape.placeholder_format.type])
    for style in select(".//p:titleStyle/a:lvl1pPr | .//p:sp[.//p:ph[@type='ftr']]//a:lvl1pPr"):
        style.set("algn", "l")
    select(".//p:titleStyle//a:defRPr")[0].attrib.update({"sz": "2400", "b": "1"})
    for style in select(".//p:sp//a:defRPr"):
        style.set("sz", "900")
    remove_elements(select(".//p:sp//a:tint"))  # the footers' grey is too faint
    cover.placeholders[0]._element.xpath(".//a:bodyPr")[0].set("anchor", "b")
    title_style = f'<a:lvl1pPr {nsdecls("a")}><a:defRPr sz="4400"/></a:lvl1pPr>'
    cover.placeholders[0]._element.xpath(".//a:lstStyle")[0].append(parse_xml(title_style))
    cover._element.xpath(".//a:lvl1pPr[@algn='ctr']")[0].set("algn", "l")
    set_fill(cover.background, branding.brand_colour)
    _apply_branding(master, branding)
    return presentation


def _apply_branding(master: Any, branding: Branding) -> None:
    """Write the report's colours and font to the theme of `master`."""
    root = theme.read_theme(master)
    colours = {"dk1": palette.FOREGROUND, "accent1": branding.brand_colour}
    colours |= {f"accent{number}": colour for number, colour in enumerate(palette.SERIES[1:], 2)}
    for name, colour in colours.items():
        element = root.find(f".//{{*}}clrScheme/{{*}}{name}")
        element[:] = [etree.Element(element.tag.replace(name, "srgbClr"), val=colour[1:].upper())]
    for font in root.iterfind(".//{*}fontScheme/*/{*}latin"):
        font.set("typeface", branding.font or DEFAULT_FONT)
    master.part.part_related_by(RT.THEME)._blob = etree.tostring(root)
