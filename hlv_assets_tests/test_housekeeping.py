"""Random sequences of what users do to a project, against a fresh project with the same settings and imports.

`HLV_SEQUENCES=40` tries more of them, and `HLV_SEQUENCE_SEED` others.
"""

import os
import shutil
from contextlib import suppress
from functools import cache
from itertools import count
from threading import Event

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from hlv_assets.execution.dispatch import do_model_work
from hlv_assets.execution.tables import publish_now, refresh
from hlv_assets.store.shards import ShardWriter
from hlv_assets.store.trash import Bin
from hlv_assets.studies.cross_cot.imports.store import Imports
from hlv_assets_tests.projects import Lab, assert_same_tables, write_lines

EDITS = {
    "limit": (2, 3),
    "models": ("a", "ab", "b"),
    "cue": ("The Answer is:", "So the Answer is:"),
    "seed": (0, 1),
    "replicates": (1, 2),
    "controls": ((), ("mismatched",), ("redacted",)),
}
ROWS = {
    "traces": "dataset, uid, cot_source, replicate, reasoning",
    "logits": "dataset, uid, model, cot_source, replicate, step, logits",
}


def configure(lab, choices):
    study = {name: choices[name] for name in ("cue", "seed", "replicates")} | {"controls": list(choices["controls"])}
    models = {alias: lab.model(alias) if alias in choices["models"] else None for alias in "ab"}
    lab.set(models=models, datasets={"demo": {"limit": choices["limit"]}}, cross_cot=study | {"max_new_tokens": 8})


class Interrupted(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.last
def test_no_sequence_leaves_a_stale_number_or_loses_or_repeats_work(checkpoints, loads, cli, tmp_path, monkeypatch):
    folders, machines = (tmp_path / str(number) for number in count()), []
    uids = [item.uid for item in Lab(next(folders), checkpoints).plan.studies["cross_cot"].items]

    def add_import(lab, version, logit):
        """Each version has other texts, and each `logit` other numbers, under the same names."""
        rows = [{"dataset": "demo", "uid": uid, "ReasoningQ": f"Version {version} of {uid}."} for uid in uids[version:]]
        more = {"model": "m", "logits": [[0, 1, logit], [1, 0, 2], [logit, 2, 0]]} if logit else {}
        path = write_lines(tmp_path / "import.jsonl", [row | more for row in rows])
        cli("import", path, "--source", "s", "--replace", "--project", lab.folder)

    @cache
    def fresh(choices, imports):
        lab = Lab(next(folders), checkpoints)
        configure(lab, dict(choices))
        for each in imports:
            add_import(lab, *each)
        for asset in ("traces", "logits"):
            for alias in lab.settings["models"]:
                do_model_work(lab.project, asset, [p for p in lab.plan.partitions(asset) if p.owner == alias], Event())
        refresh(lab.project, Lab.ASSETS)
        return lab

    def add_and_count(writer, rows, tokens):
        add(writer, rows, tokens)
        if machines and machines[-1].lab.folder in writer._folder.parents:
            machines[-1].has_computed({(writer._folder.name, row["key"]) for row in rows})

    add = ShardWriter.add
    monkeypatch.setattr(ShardWriter, "add", add_and_count)

    class Housekeeping(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.choices, self.imports = {name: values[0] for name, values in EDITS.items()}, []
            self.stored, self.repeated, self.patience = set(), set(), None
            self.lab = Lab(next(folders), checkpoints)
            machines.append(self)

        @property
        def expected(self):
            return fresh(tuple(self.choices.items()), tuple(self.imports))

        def has_computed(self, units):
            self.repeated |= units & self.stored
            self.stored |= units
            if self.patience is not None:
                self.patience -= 1
                if self.patience < 0:
                    raise Interrupted

        def command(self, *args):
            cli(*args, "--project", self.lab.folder)

        def assert_no_stale_row(self):
            for table, columns in ROWS.items():
                ours, theirs = (lab.sql(f"SELECT {columns} FROM {table}") for lab in (self.lab, self.expected))
                right = {row[:-1]: row[-1] for row in theirs}
                assert_same_tables({r[:-1]: r[-1] for r in ours}, {r[:-1]: right[r[:-1]] for r in ours})

        @initialize()
        def start(self):
            shutil.copytree(self.expected.folder, self.lab.folder, dirs_exist_ok=True)
            configure(self.lab, self.choices)
            self.stored = set(self.lab.saved_units())

        @rule(name=st.sampled_from(list(EDITS)), step=st.sampled_from([1, -1]), then_run=st.booleans())
        def edit(self, name, step, then_run):
            self.choices[name] = EDITS[name][(EDITS[name].index(self.choices[name]) + step) % len(EDITS[name])]
            configure(self.lab, self.choices)
            if then_run:
                self.run()

        @rule(version=st.integers(0, 1), logit=st.sampled_from([None, 1, 2]))
        def add_an_import(self, version, logit):
            add_import(self.lab, version, logit)
            if len(Imports(self.lab.project.layout).files) > len(self.imports):
                self.imports.append((version, logit))
            self.assert_no_stale_row()

        @precondition(lambda self: self.imports)
        @rule(place=st.sampled_from([0, -1]), by_hand=st.booleans())
        def undo_an_import(self, place, by_hand):
            files = Imports(self.lab.project.layout).files
            if by_hand:
                files[place].path.unlink()
            else:
                self.command("import", "--undo", files[place].describe().id)
            self.imports.pop([file.path.exists() for file in files].index(False))
            if not by_hand:
                self.assert_no_stale_row()

        @rule(everything=st.booleans(), regret=st.booleans())
        def prune(self, everything, regret):
            before = Bin.all(self.lab.project.layout)
            self.command("prune", "--yes", *["--all"] * everything)
            pruned = self.stored - set(self.lab.saved_units())
            assert not pruned & set(self.expected.saved_units())
            if pruned and regret:
                (thrown,) = set(Bin.all(self.lab.project.layout)) - set(before)
                self.command("trash", "--restore", thrown.name)
            else:
                self.stored -= pruned

        @rule(patience=st.integers(0, 4))
        def interrupt_a_run(self, patience):
            self.patience = patience
            with suppress(Interrupted):
                self.lab.build()
            self.patience = None
            publish_now(self.lab.project)
            self.assert_no_stale_row()

        @rule()
        def run(self):
            self.lab.build()
            self.assert_no_stale_row()
            # The ANOVA's shares of a tiny variance magnify the logits' last digits.
            assert_same_tables(self.lab.tables(), self.expected.tables(), within=1e-3)

        @invariant()
        def no_unit_is_lost_or_computed_twice(self):
            assert not self.repeated
            assert self.lab.saved_units() == sorted(self.stored)

        def teardown(self):
            self.run()
            self.prune(everything=True, regret=False)
            self.no_unit_is_lost_or_computed_twice()

    # A few random sequences can miss a rule, so this one has them all.
    machine = Housekeeping()
    machine.start()
    machine.add_an_import(version=0, logit=1)
    machine.undo_an_import(place=0, by_hand=True)
    machine.add_an_import(version=0, logit=2)
    machine.edit("cue", step=1, then_run=False)
    machine.interrupt_a_run(patience=1)
    machine.prune(everything=True, regret=True)
    machine.teardown()

    limits = {"max_examples": int(os.environ.get("HLV_SEQUENCES", 2)), "stateful_step_count": 10, "deadline": None}
    chosen = settings(phases=[Phase.generate], database=None, suppress_health_check=list(HealthCheck), **limits)
    run_state_machine_as_test(seed(int(os.environ.get("HLV_SEQUENCE_SEED", 0)))(Housekeeping), settings=chosen)
