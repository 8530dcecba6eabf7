"""Small studies in an in-memory database, and the plain versions of their scores."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax
from scipy.stats import spearmanr

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.resampling import counts
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot.analysis.scores import item_metrics
from hlv_assets_tests.projects import TABLES

BOOTSTRAP = BootstrapConfig(resamples=100, seed=3)
METRICS = ["accuracy", "jsd", "js_divergence", "tvd", "spearman"]


def item(uid, label_dist, dataset="d", **columns):
    return {"dataset": dataset, "uid": uid, "label_dist": list(label_dist), "label_origin": "human"} | columns


def readings(uid, steps, model="m", cot_source="s", dataset="d", **columns):
    names = {"dataset": dataset, "uid": uid, "model": model, "cot_source": cot_source}
    return [
        names | {"replicate": 0, "raw_logits": True, "step": step, "logits": list(logits)} | columns
        for step, logits in enumerate(steps)
    ]


def random_items(n, dataset="d", options=3):
    rng = np.random.default_rng(n)
    return [item(f"u{i:03}", rng.dirichlet(np.ones(options)), dataset) for i in range(n)]


def random_readings(items, model="m", cot_source="s", steps=3, **columns):
    """Positive logits that lean to the labels. Step 0 depends on the model alone, as it does in a real run."""
    own, shared = (np.random.default_rng(list(repr(key).encode())) for key in ((model, cot_source, columns), model))
    rows = []
    for row in items:
        lean = 9 + 2 * np.array(row["label_dist"])
        logits = [lean + (own if step else shared).normal(size=len(lean)) for step in range(steps)]
        rows += readings(row["uid"], logits, model, cot_source, row["dataset"], **columns)
    return rows


def database(con=None, **rows):
    """A connection on which each named table has the given rows. Columns left out are NULL."""
    con = con or connect()
    for name, records in rows.items():
        con.execute(f"DROP TABLE IF EXISTS {name}")
        TABLES[name].create(con)
        if records:
            con.register("given", pa.Table.from_struct_array(pa.array(records)))
            con.execute(f"INSERT INTO {name} BY NAME FROM given")
    return con


def store(con, found):
    """Keep results as the pipeline does, with the schema's columns and types."""
    for name, rows in found.items():
        con.register("found", rows)
        con.register("conformed", TABLES[name].conform(con.sql("FROM found")))
        con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM conformed")
        has_nan = " OR ".join(f'isnan("{c.name}")' for c in TABLES[name].columns if c.type == "DOUBLE")
        assert con.execute(f"SELECT count(*) FROM {name} WHERE {has_nan}").fetchall() == [(0,)]
    return con


def scored(items, logits, sources=(), protocol="standard"):
    con = database(items=items, logits=logits, sources=list(sources), traces=[])
    return store(con, item_metrics(con, protocol))


def frame(con, table, where="true"):
    return con.sql(f"FROM {table} WHERE {where} ORDER BY ALL").to_arrow_table().to_pandas()


def plain_scores(logits, labels, mode):
    logits, labels = np.array(logits, dtype=float), np.array(labels, dtype=float)
    if mode == "softmax":
        p = softmax(logits)
    elif mode == "linear":
        p = logits - logits.min() if np.ptp(logits) else np.ones(len(logits))
    elif logits.min() > 0:
        p = logits
    else:
        return [np.nan] * 5
    p, q = p / p.sum(), labels / labels.sum()
    rho = spearmanr(p, q).statistic if np.ptp(p) and np.ptp(q) else 0
    return [p.argmax() == q.argmax(), jensenshannon(p, q, base=2), jensenshannon(p, q) ** 2, abs(p - q).sum() / 2, rho]


def resamples(items, rows):
    """Each resample as a real table: an item's rows, as often as the item is drawn."""
    uids = sorted(row["uid"] for row in items)
    for drawn in counts(len(uids), BOOTSTRAP, items[0]["dataset"]):
        yield pd.DataFrame({"uid": np.repeat(uids, drawn)}).merge(rows, on="uid")


def ends(draws):
    return np.nanpercentile(np.array(draws, dtype=float), [2.5, 97.5], axis=0)
