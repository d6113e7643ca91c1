"""`Run`: a notebook's access to the data, to earlier notebooks' results, and to the report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kda_helpers import methods
from kda_helpers.analysis.diagnostics.forest_explanations import PartialDependence, ShapSummary
from kda_helpers.analysis.findings import Findings
from kda_helpers.config.notebook_files import NotebookFile
from kda_helpers.core.result import Result, get_no_draws
from kda_helpers.core.sample import Sample
from kda_helpers.core.store import RunStore, select_latest_results
from kda_helpers.core.variable import Variable
from kda_helpers.errors import InputError, format_names, format_unknown_name
from kda_helpers.methods import HEADLINE_METHOD, get_method, importance, list_methods, select_methods
from kda_helpers.methods._base import build_custom_method
from kda_helpers.models.forest import Forest, fit_forest
from kda_helpers.models.tree_data import TreeData, get_tree_data
from kda_helpers.notebook.upstream import UpstreamNotebooks
from kda_helpers.render import html, matplotlib_figures
from kda_helpers.report.blocks import Bars, Block, Picture, Section, Text, Visibility
from kda_helpers.report.branding import apply_brand_colour
from kda_helpers.report.column_formats import get_heading
from kda_helpers.report.exhibits.custom_tables import build_custom_table
from kda_helpers.report.screening import redact_result, redact_section


class _InheritedSetting:
    """A setting that is read from an earlier notebook. It has no `__set__`, so an assignment overrides it."""

    def __set_name__(self, owner: type, name: str) -> None:
        """Record the `name` of the attribute that this descriptor is assigned to."""
        self.name = name

    def __get__(self, run: Run | None, owner: type) -> Any:
        """Return the value from the last earlier notebook that mentions the setting, or else the default."""
        provider = run and run._run_provider(lambda file: f".{self.name}" in file.get_code())
        return getattr(provider or Findings, self.name)


class Run(Findings):
    """A notebook's handle on its study. Create one with `open_run`.

    In a report, all notebooks share one run. A notebook that runs alone inherits the same forest, settings
    and results, because the saved notebooks that provide them are executed on demand. Every DataFrame,
    Series and result that a run returns is a copy, so changing one affects no other chapter.

    Attributes
    ----------
    important : float or None
        The share, in percent, that counts as high. None selects the default. Later notebooks inherit it.
    movers : float
        The fraction of respondents who move one step in a prize. Later notebooks inherit it.
    """

    important: Any = _InheritedSetting()
    movers: Any = _InheritedSetting()

    def __init__(
        self,
        samples: list[Sample],
        store: RunStore | None,
        upstream: UpstreamNotebooks[Run] | None = None,
        notebook_name: str | None = None,
    ) -> None:
        """Create a run with no saved results. `store` is None for a notebook outside a report.

        Then `upstream` provides what the notebooks before `notebook_name` would have set.
        """
        self._samples, self._store = samples, store
        self._upstream, self._notebook_name = upstream, notebook_name
        self._results: list[Result] = []
        self._forest: Forest | None = None

    @property
    def sample(self) -> Sample:
        """The prepared data for the first outcome."""
        return self._samples[0]

    @property
    def samples(self) -> list[Sample]:
        """The prepared data for each outcome."""
        return list(self._samples)

    @property
    def methods(self) -> list[str]:
        """The ids of the methods that are run for the first outcome."""
        return self.methods_for(self.sample)

    @property
    def data(self) -> pd.DataFrame:
        """The rows used, with every column of the file decoded. `X`, `y` and `weights` share its index."""
        return self.sample.data.copy()

    @property
    def X(self) -> pd.DataFrame:
        """The drivers as numbers, from one imputation. A category is 0/1 columns named `column=level`."""
        return self._build_design_frame(self.sample.drivers)

    @property
    def controls(self) -> pd.DataFrame:
        """The controls, encoded like `X`. To adjust for them, fit on `run.X.join(run.controls)`."""
        return self._build_design_frame(self.sample.controls)

    @property
    def y(self) -> pd.Series:
        """The first outcome as numbers. A yes is 1 and a no is 0."""
        return pd.Series(self.sample.y, self._index.copy(), name=self.sample.outcome.name, copy=True)

    @property
    def weights(self) -> pd.Series:
        """The survey weights, scaled to a mean of 1."""
        return pd.Series(self.sample.weights, self._index.copy(), name="weight", copy=True)

    @property
    def labels(self) -> dict[str, str]:
        """The report's label for each driver and control, and for each column of `X` and `controls`."""
        terms = (zip(_get_column_names(variable), variable.terms) for variable in self.sample.predictors)
        return self.sample.labels | {column: term for pairs in terms for column, term in pairs}

    @property
    def seed(self) -> int:
        """The study's seed, to pass as a `random_state`."""
        return self.sample.study.seed

    @property
    def tree_data(self) -> TreeData:
        """The `X`, `y` and `weights` on which to fit a forest or a tree."""
        return get_tree_data(self.sample)

    @property
    def forest(self) -> Forest:
        """The model that this notebook or an earlier one passed to `use_forest`, or else the default one."""
        if self._forest:
            return self._forest
        provider = self._run_provider(lambda file: "use_forest" in file.get_code())
        return provider.forest if provider else fit_forest(self.sample)

    def use_forest(self, model: Any) -> None:
        """Set the model that `forest` returns, in this notebook and in later ones.

        Parameters
        ----------
        model : scikit-learn regressor
            A regressor that accepts sample weights, and has been fitted on `tree_data`.
        """
        self._forest = Forest(self.tree_data, self.tree_data.validate_model(model))

    def pushes(self, explainer: Any) -> ShapSummary:
        """Summarize the forest's SHAP values, averaged over respondents so that they can be published.

        Parameters
        ----------
        explainer : shap.Explainer
            An explainer of `forest.model`.

        Returns
        -------
        ShapSummary
        """
        return ShapSummary(self.forest, explainer)

    def dependence(self) -> PartialDependence:
        """Prepare the rows, weights and grids to pass to scikit-learn's `partial_dependence`.

        Returns
        -------
        PartialDependence
        """
        return PartialDependence(self.forest)

    def methods_for(self, sample: Sample) -> list[str]:
        """List the methods that are run for one outcome.

        Parameters
        ----------
        sample : Sample
            One of `samples`.

        Returns
        -------
        list of str
            The id of the headline method, then those of the study's methods that apply to `sample`.
        """
        return list(dict.fromkeys([HEADLINE_METHOD, *select_methods(sample)[0]]))

    def result(self, name: str = HEADLINE_METHOD) -> Result:
        """Get one method's result for the first outcome and the total sample.

        Parameters
        ----------
        name : str, default "shapley"
            The id of a built-in method, or of one from `add_method`.

        Returns
        -------
        Result
            The last one that this notebook or an earlier one saved. If none did, the method is run with
            its default options.
        """
        if saved := self._get_saved_results().get(name):
            return saved.copy()
        provider = self._run_provider(lambda file: _can_save_result(file, name))
        return provider.result(name) if provider else importance(self.sample, name)

    def results(self) -> list[Result]:
        """Get the result of each of the study's methods, and of each custom method, for the first outcome.

        Returns
        -------
        list of Result
            In the order of the report.
        """
        saved = self._get_saved_results()
        names = [name for name in self.methods if name in saved or not self._store]
        results = map(self.result, [*names, *self._list_custom_methods()])
        return sorted(results, key=lambda result: methods.get_result_method(result).position)

    def save(self, result: Result) -> Result:
        """Add a result to the comparison of methods, the workbook and importance.csv.

        Parameters
        ----------
        result : Result
            The return value of `kda.importance`. It replaces any for the same method, outcome and group.

        Returns
        -------
        Result
            `result` itself.
        """
        redacted = redact_result(result.copy())
        self._results = select_latest_results([*self._results, redacted], self.samples)
        requested = self.sample.study.methods or list_methods()
        is_excluded = result.method in {*list_methods()} - {HEADLINE_METHOD, *requested}
        if self._store and not is_excluded:
            self._store.add(replace(redacted, resample=get_no_draws))
        return result

    def add_method(self, id: str, values: pd.Series, title: str = "", family: str = "") -> Result:
        """Save a custom measure of importance as a method, which the comparison of methods shows.

        Parameters
        ----------
        id : str
            The method's id in importance.csv. It must differ from those of the built-in methods.
        values : Series
            The estimates, indexed by driver or by column of `X`. Shares are proportional to their absolute
            values, and a driver that is absent gets a share of 0.
        title : str, optional
            The name that the report shows. By default it is derived from `id`.
        family : str, optional
            One of the report's families of methods, or a new one. Without it, the method has no vote in
            the comparison.

        Returns
        -------
        Result
        """
        title = title or get_heading(id)
        if id in list_methods():
            raise InputError(f"'{id}' is the id of a built-in method. Choose another.")
        if title in [get_method(name).title for name in list_methods()]:
            raise InputError(f"'{title}' is the title of a built-in method. Choose another.")
        estimates = _aggregate_by_driver(self.sample, pd.Series(values))
        # A measure that is never negative may be a magnitude, which has no direction.
        has_direction = [driver.is_ordered and estimates.min() < 0 for driver in self.sample.drivers]
        method = build_custom_method(estimates, np.sign(estimates) * has_direction, title, family)
        return self.save(replace(method.run(id, self.sample), options={"title": title, "family": family}))

    def conclude(self, name: str, text: str | Iterable[str], **tables: Any) -> None:
        """Add a custom finding to the page, the deck and the workbook.

        Parameters
        ----------
        name : str
            The finding's id in results.json.
        text : str or iterable of str
            One or more sentences. The first is the slide's title.
        **tables
            Tables, figures or charts that go with the finding, as `show` takes them, by name.
        """
        sentences = [text] if isinstance(text, str) else [str(sentence) for sentence in text]
        blocks: list[Block] = [Text(list(filter(None, sentences)))]
        for key, item in tables.items():
            caption = item.caption if isinstance(item, Bars) else get_heading(key)
            blocks += self._build_blocks(item, caption, key)
        self.show(Section("", blocks, name=name))

    def show(self, item: Any, caption: str = "", *, note: str = "", evidence: bool = False) -> None:
        """Add an exhibit or a section to the page, the deck and the workbook. Other cell output is omitted.

        Parameters
        ----------
        item : object
            A DataFrame or a Series; a matplotlib figure, an object that has one, or a list of those;
            a chart from `kda.bars`; or a section from `kda.sections`.
        caption : str, optional
            The exhibit's caption. A table or a figure requires one.
        note : str, optional
            Text to put under the exhibit.
        evidence : bool, default False
            If True, the item gets no slide, a table is folded in the page, and a figure is only in the page.
        """
        if not isinstance(item, Section):
            caption = caption or (item.caption if isinstance(item, Bars) else "")
            if not caption:
                raise InputError('`caption` is required: run.show(..., "A caption").')
            blocks = self._build_blocks(item, caption, caption, note, "folded" if evidence else "slide")
            item = Section("", blocks, name=caption, is_evidence=evidence)
        # Every published section is redacted here, and every published result in `save`.
        section = apply_brand_colour(redact_section(item), self.sample.study.style.get("colour", ""))
        if self._store:
            self._store.add(section)
        else:
            html.display_section(section)

    @cached_property
    def _index(self) -> pd.Index:
        """The row index of the first outcome's data, which `X`, `y` and `weights` share."""
        return self.sample.data.index

    def _build_design_frame(self, variables: tuple[Variable, ...]) -> pd.DataFrame:
        """Build the design matrix of `variables` from the first imputation, with named columns."""
        design = self.sample.build_design(0, variables) if variables else None
        columns = [name for variable in variables for name in _get_column_names(variable)]
        return pd.DataFrame(design, self._index.copy(), columns)

    def _build_blocks(
        self, item: Any, caption: str, name: str, note: str = "", visibility: Visibility = "slide"
    ) -> list[Block]:
        """Convert `item`, a DataFrame, a Series, a bar chart or figures, to a list of report blocks.

        There is one block, except that a bar chart also gets a table of its values for the workbook.
        """
        if isinstance(item, pd.DataFrame | pd.Series):
            labels = self.labels
            return [build_custom_table(item, caption, labels, name=name, note=note, visibility=visibility)]
        if isinstance(item, Bars):
            values = item.frame.set_index("label").filter(["value", "low", "high"]).dropna(axis=1, how="all")
            table = build_custom_table(values, caption, {}, name=name, note=note, visibility="workbook")
            return [replace(item, caption=caption, note=f"{note} {item.note}".strip()), table]
        has_slide = visibility == "slide"
        images = matplotlib_figures.render_figures(_get_figures(item, caption), include_png=has_slide)
        return [Picture(caption, images, name=name if has_slide else "", note=note)]

    def _get_saved_results(self) -> dict[str, Result]:
        """Return this run's saved results for the first outcome and the total sample, by method id."""
        return {r.method: r for r in self._results if r.outcome == self.sample.outcome.name and not r.segment}

    def _list_custom_methods(self) -> list[str]:
        """List the ids that this notebook and earlier ones passed to `add_method`."""
        provider = self._run_provider(lambda file: "add_method" in file.get_code())
        names = [*(provider._list_custom_methods() if provider else ()), *self._get_saved_results()]
        return [name for name in dict.fromkeys(names) if name not in list_methods()]

    def _run_provider(self, is_provider: Callable[[NotebookFile], bool]) -> Run | None:
        """Execute the last earlier notebook that satisfies `is_provider`, and return its `Run`.

        Return None in a report, or if there is no such notebook or it is unedited, so that defaults apply.
        """
        return self._upstream.run_provider(self._notebook_name, is_provider) if self._upstream else None


def _can_save_result(notebook: NotebookFile, method: str) -> bool:
    """Return whether `notebook` may save a result of `method`, from its metadata or else from its code."""
    if method not in list_methods():
        return "add_method" in notebook.get_code()
    has_metadata = notebook.methods or notebook.requirement
    return method in notebook.methods if has_metadata else ".save(" in notebook.get_code()


def _get_figures(item: Any, caption: str) -> list[Figure]:
    """Return the distinct matplotlib figures of `item`, which may be a list or an array.

    Raise InputError, naming `caption`, if an element neither is nor has a figure.
    """
    parts = list(item.flat) if isinstance(item, np.ndarray) else item if isinstance(item, list) else [item]
    # Axes and seaborn's grids have a `figure`, and scikit-learn's displays a `figure_`.
    figures: list[Any] = [getattr(part, "figure", None) or getattr(part, "figure_", None) for part in parts]
    if not all(isinstance(figure, Figure) for figure in figures):
        expected = "The report takes a DataFrame, a Series or a matplotlib figure."
        raise InputError(f"'{caption}' is of type {type(item).__name__}. {expected}")
    return list(dict.fromkeys(figures))


def _get_column_names(variable: Variable) -> list[str]:
    """Return the names of a variable's columns in `Run.X`.

    An ordered variable has only its own name. A category has `name=level` for each level but the first.
    """
    return [variable.name] if variable.is_ordered else [f"{variable.name}={x}" for x in variable.levels[1:]]


def _aggregate_by_driver(sample: Sample, values: pd.Series) -> pd.Series:
    """Convert `values`, indexed by variable or column of `Run.X`, to a Series indexed by driver.

    A category sums its columns' absolute values, an absent driver gets 0, and controls are dropped. Raise
    InputError for an unknown name or a value that is not a finite number.
    """
    variables = {name: var for var in sample.predictors for name in (var.name, *_get_column_names(var))}
    for name in values.index.difference(list(variables), sort=False):
        raise InputError(format_unknown_name("driver", str(name), variables))
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if not np.isfinite(numbers).all():
        raise InputError(f"`values` has no number for {format_names(numbers.index[~np.isfinite(numbers)])}.")
    terms = numbers.where([variables[name].is_ordered for name in numbers.index], numbers.abs())
    return terms.groupby(lambda name: variables[name].name).sum().reindex(sample.driver_names, fill_value=0.0)
