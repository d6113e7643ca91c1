"""Convert an analyst's DataFrame or Series to a table block, keeping its headings and values."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from kda_helpers.core.result import reset_named_index
from kda_helpers.report.blocks import Table
from kda_helpers.report.column_formats import Format, infer_format

DEMO_BANNER = (
    "This is the synthetic demo survey. To use your own, set `source` above to your data or study file."
)


def build_custom_table(
    data: pd.DataFrame | pd.Series, caption: str, labels: Mapping[str, str], **fields: Any
) -> Table:
    """Build a table from any DataFrame or Series. Its index is kept unless it is the default `RangeIndex`.

    `labels` maps driver names in the index to display labels. `fields` are those of `Table`.
    """
    frame = data.to_frame("value" if data.name is None else data.name) if data.ndim == 1 else data
    index = frame.index
    is_default_index = index.names == [None] and index.equals(pd.RangeIndex(len(index)))
    default_name = "driver" if all(name in labels for name in index) else "row"
    index_names = [] if is_default_index else [name or default_name for name in index.names]
    columns = [pd.Series(index.get_level_values(level)) for level in range(len(index_names))]
    columns += [cells.reset_index(drop=True) for _, cells in frame.items()]
    names = _make_unique_names([*index_names, *frame.columns])
    table = pd.DataFrame({name: _normalize_dtype(cells) for name, cells in zip(names, columns)})
    table = table.set_index(names[0]) if index_names else table
    formats = [infer_format(str(name), cells) for name, cells in reset_named_index(table).items()]
    for level, name in enumerate(names[: len(index_names)]):
        level_labels = {cell: labels[cell] for cell in columns[level] if cell in labels}
        formats[level] = Format(heading=name, names=level_labels)
    return Table(caption, table, formats, **fields)


def _make_unique_names(columns: list[Any]) -> list[str]:
    """Return `columns` as strings, with tuples joined by spaces and an empty name replaced by "value".

    A repeated name gets its one-based index as a suffix, such as "score (3)".
    """
    names: list[str] = []
    for column in columns:
        name = " ".join(map(str, column if isinstance(column, tuple) else [column])).strip() or "value"
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    return names


def _normalize_dtype(cells: pd.Series) -> pd.Series:
    """Convert `cells` to numbers, booleans or strings, which every output format supports."""
    cells = cells.infer_objects()
    if cells.dtype.kind in "iub" and cells.notna().all():
        return pd.Series(cells.tolist())
    return cells.astype(float) if cells.dtype.kind in "iuf" else cells.astype(str)
