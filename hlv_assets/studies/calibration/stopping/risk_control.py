"""The risk-controlled rule's thresholds. Each trace gets one that was chosen without its question."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.calibration import folds_of, mean, share_estimate
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.stopping.comparison import Replay
from hlv_assets.studies.calibration.stopping.rules import Trace, epsilons
from hlv_assets.studies.calibration.stopping.thresholds import SIGNALS, differing_stops, safe_threshold

FOLDS = 5


class RiskControl:
    """`question_ids` has each trace's. Seeds share a question's luck, so the test counts only its first trace."""

    def __init__(
        self, traces: Sequence[Trace], question_ids: pd.Series, config: CalibrationConfig, bootstrap: BootstrapConfig
    ) -> None:
        self._config, self._signal = config, SIGNALS[config.stopping.risk_signal]
        is_first, folds = ~question_ids.duplicated().to_numpy(), folds_of(question_ids, FOLDS, bootstrap.seed)
        tested = (trace for trace, first in zip(traces, is_first, strict=True) if first)
        self._differing = np.array(
            [differing_stops(self._signal, trace.checks, trace.probes[-1], config.stopping) for trace in tested]
        )
        self._by_fold = [self._thresholds(self._differing[folds[is_first] != fold]) for fold in range(FOLDS)]
        self.traces = [
            trace._replace(thresholds=self._by_fold[fold]) for trace, fold in zip(traces, folds, strict=True)
        ]

    def rows(self, replays: Sequence[Replay]) -> Iterator[Row]:
        """The rows of `stopping_thresholds`."""
        on_all, full = self._thresholds(self._differing), [trace.probes[-1].answer_key for trace in self.traces]
        for replay in replays:
            if replay.rule != "risk_controlled":
                continue
            epsilon = cast(float, replay.parameter)
            keys = [None if pd.isna(key) else key for key in replay.stops["answer_key"]]
            differing = mean(replay.weight, [key != final for key, final in zip(keys, full, strict=True)])
            yield {
                "signal": self._config.stopping.risk_signal,
                "epsilon": epsilon,
                "configured": epsilon == self._config.stopping.epsilon,
                "threshold": on_all[epsilon],
                "fold_thresholds": [fold[epsilon] for fold in self._by_fold],
                "n_questions": len(self._differing),
                **share_estimate("share_differing", differing, len(self._differing), len(full)),
            }

    def _thresholds(self, differing: NDArray[np.bool_]) -> dict[float, float | None]:
        return {epsilon: safe_threshold(self._signal, differing, epsilon) for epsilon in epsilons(self._config)}
