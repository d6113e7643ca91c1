"""The studies that `speed` times: the real files with their settings, and synthetic ones of many shapes."""

import tempfile
import tomllib
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import tomlkit
from pyarrow import csv, parquet

from benchmarks.surveys import SurveySpec
from benchmarks.timed import SHARED_DIRECTORY
from kda_helpers.resources import DEMO_STUDY

TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory(prefix="kda-bench-")
WORK_DIRECTORY = Path(TEMPORARY_DIRECTORY.name)
PART_ROWS = 500_000
WELCOME = "Globalement, comment jugez-vous l'accueil?"
LEISURE = "Comment jugez-vous l'offre pour des activités de loisirs}?"
# Each real file, with no more settings than it asks for.
REAL_FILE_SETTINGS = {
    "payment_cards.csv": {},
    "airline_passengers.csv": {},
    "bank_marketing.csv": {"outcome": "y"},
    "candy.csv": {"outcome": "winpercent"},
    "climate_trust_qualtrics.csv": {"outcome": "Impressiveness"},
    "heritage_limesurvey.xlsx": {
        "outcome": WELCOME,
        "scales": {
            WELCOME: ["Accueil laisse à désirer", "Moyen", "Bien", "Excellent"],
            LEISURE: ["L'offre devrait être améliorée", "Moyenne", "Bonne", "Excellente"],
        },
    },
    "hr_attrition.csv": {},
    "mobile_nps.sav": {},
    "mtcars.csv": {"outcome": "mpg"},
    "oddjob_airways.sav": {"outcome": "nps"},
    "salaries.csv": {"outcome": "salary"},
    "schools_clustered.csv": {"outcome": "api00", "cluster": "district"},
    "sfo_airport_2018.csv": {},
    "star_wars_surveymonkey.csv": {
        "outcome": "Do you consider yourself to be a fan of the Star Wars film franchise?"
    },
    "starbucks_google_forms.csv": {"outcome": "20. Will you continue buying at Starbucks?"},
    "swiss.csv": {"outcome": "Fertility"},
    "technology_wide.csv": {"stack": "{question}, {brand}"},
}
PREPROCESSING_SETTINGS = {
    "filter": {"age": {"from": 18, "to": 70}},
    "derive": {"life_stage": {"column": "age", "bands": {"Younger": [18, 44], "Older": [45, 120]}}},
    "targets": {"segment": {"Home": 80, "Business": 20}},
    "strata": "segment",
    "focus": "Brand A",
}
_numbers = count()


def write_study(data: Path, **settings: object) -> Path:
    path = WORK_DIRECTORY / f"{data.stem}_{next(_numbers)}.toml"
    path.write_text(tomlkit.dumps({"data": str(data.resolve())} | settings), "utf-8")
    return path


@cache
def write_real_study(name: str) -> Path:
    return write_study(SHARED_DIRECTORY / "data" / name, **REAL_FILE_SETTINGS[name])


def write_demo_study(**settings: object) -> Path:
    """The demo with other settings. One that is None is left out."""
    own = tomllib.loads(DEMO_STUDY.read_text("utf-8")) | settings
    data = DEMO_STUDY.with_name(own.pop("data"))
    return write_study(data, **{key: value for key, value in own.items() if value is not None})


@cache
def write_synthetic_study(rows: int, drivers: int, suffix: str = "csv", **design: object) -> Path:
    """A file of ratings, unless the design says otherwise."""
    path, writer = WORK_DIRECTORY / f"synthetic_{next(_numbers)}.{suffix}", None
    for part in range(-(-rows // PART_ROWS)):
        frame = SurveySpec(min(rows, PART_ROWS), drivers, **{"answers": "ratings"} | design).generate(
            [8, part]
        )
        table = pa.Table.from_pandas(
            frame.drop(columns="person").rename(columns={"y": "satisfaction"}).round(4)
        )
        writer = writer or (csv.CSVWriter if suffix == "csv" else parquet.ParquetWriter)(path, table.schema)
        writer.write_table(table)
    writer.close()
    return write_study(path)


@cache
def write_spss_study(rows: int = 2500, drivers: int = 110, columns: int = 600, **design: object) -> Path:
    """An SPSS file: weighted ratings with gaps and two segments, among many other labelled questions."""
    rng, path = np.random.default_rng(0), WORK_DIRECTORY / f"social_{next(_numbers)}.sav"
    shape = {"answers": "ratings", "weighted": True, "missing": 0.05} | design
    spec = SurveySpec(rows, drivers, effects=tuple(rng.exponential(4 / drivers, drivers)), **shape)
    others = pd.DataFrame(rng.integers(1, 7, (rows, columns - drivers - 5))).add_prefix("other_")
    groups = pd.DataFrame({"region": rng.integers(1, 5, rows), "sector": rng.integers(1, 4, rows)})
    labels = dict.fromkeys(spec.names, dict(enumerate(["Very poor", "Poor", "Fair", "Good", "Very good"], 1)))
    labels |= {name: {code: f"{name} kind {'ABCDEF'[code - 1]}" for code in range(1, 7)} for name in others}
    frame = pd.concat([spec.generate(0), others, groups], axis=1)
    pyreadstat.write_sav(frame, str(path), variable_value_labels=labels)
    return write_study(path, outcome="y", drivers=["x*"], weight="weight", segments=list(groups))


@cache
def write_wide_study(columns: int, rows: int) -> Path:
    path = WORK_DIRECTORY / f"columns_{columns}_{rows}.csv"
    frame = SurveySpec(rows, columns - 2, answers="ratings").generate(0)
    csv.write_csv(pa.Table.from_pandas(frame), path)
    return write_study(path, outcome="y", drivers=["x1", "x2", "x3"])


@cache
def write_market_study(number: int, **settings: object) -> Path:
    """Write payment_cards with its respondents assigned to `number` markets."""
    cards, path = (
        csv.read_csv(SHARED_DIRECTORY / "data/payment_cards.csv"),
        WORK_DIRECTORY / f"markets_{number}.csv",
    )
    names = [f"Market {respondent % number}" for respondent in cards["id"].to_pylist()]
    csv.write_csv(cards.append_column("market", pa.array(names)), path)
    return write_study(path, **settings)
