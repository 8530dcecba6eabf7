import numpy as np
import pytest

import hlv_assets
from hlv_assets import HlvError, load_model, open_results, read_prefixes
from hlv_assets_tests.projects import CROSS_COT


def test_the_export_list():
    names = ["Decision", "HlvError", "Results", "cabstop", "load_model", "open_results", "read_prefixes"]
    assert hlv_assets.__all__ == names
    assert all(callable(getattr(hlv_assets, name)) for name in names)


def test_reading_a_stored_trace_again_gives_its_prefixes_and_logits(lab, loads):
    lab.build("items", "traces", "logits")
    with open_results(lab.folder) as results:
        item = results.table("items").iloc[0]
        texts = results.prefixes("demo", item.uid, "a")
        query = "SELECT logits FROM logits WHERE (uid, model, cot_source) = (?, 'b', 'a') ORDER BY step"
        stored = results.sql(query, [item.uid])
        with pytest.raises(HlvError, match="Did you mean 'logits'"):
            results.table("logit")
    settings = {name: CROSS_COT[name] for name in ("num_chunks", "method", "cue")}
    again = read_prefixes(load_model(lab.checkpoints["b"], dtype="float32"), item.prompt, texts[-1], **settings)
    assert list(again.prefix) == texts
    np.testing.assert_allclose(np.stack(again.logits), np.stack(stored.logits), atol=1e-4)
