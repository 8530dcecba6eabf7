"""A checkpoint's small files: its tokenizer, and what its configs say about context and generation."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hlv_assets.engine.protocol import Sampling
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError, suggestion

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
_TRANSFORMERS_DEFAULTS = Sampling(top_k=50)


@dataclass(frozen=True)
class Checkpoint:
    """`config` and `generation` hold config.json and generation_config.json."""

    tokenizer: PreTrainedTokenizerBase
    config: Mapping[str, Any] = field(default_factory=dict)
    generation: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, spec: ModelSpec) -> Checkpoint:
        from transformers import AutoTokenizer

        name = str(Path(spec.checkpoint).expanduser())
        where: dict[str, Any] = {"revision": spec.revision, "cache_dir": spec.cache_dir}
        try:
            config = _read_json(name, "config.json", where)
            generation = _read_json(name, "generation_config.json", where)
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=spec.trust_remote_code, **where)
        except (OSError, ValueError, ImportError) as error:
            raise HlvError(
                f"Cannot load the checkpoint '{spec.checkpoint}'. Check that it is a folder or a name on the hub; for "
                f"a gated one, accept its terms and set HF_TOKEN. The cause: {str(error).strip().partition(chr(10))[0]}"
            ) from error
        # Without tokenizer files, transformers builds a tokenizer that knows only its special tokens.
        letter = tokenizer.encode("A", add_special_tokens=False)
        if not tokenizer.decode(letter, skip_special_tokens=True, clean_up_tokenization_spaces=False):
            raise HlvError(f"The checkpoint '{spec.checkpoint}' has no tokenizer. Add its tokenizer.json.")
        return cls(tokenizer, config, generation or config)

    @property
    def context_length(self) -> int | None:
        config = self.config.get("text_config") or self.config
        return next((int(config[key]) for key in _CONTEXT_KEYS if config.get(key)), None)

    @property
    def eos_ids(self) -> set[int]:
        declared = self.generation.get("eos_token_id")
        ids = [*(declared if isinstance(declared, list) else [declared]), self.tokenizer.eos_token_id]
        return {token for token in ids if token is not None}

    def sampling(self, overrides: Mapping[str, float]) -> Sampling:
        """What `generate` would use, which is greedy unless the config says `do_sample`, then the overrides."""
        names = [setting.name for setting in fields(Sampling)]
        for name in overrides:
            if name not in names:
                raise HlvError(f"'{name}' is not a sampling setting. {suggestion(name, names)}")
        values = {name: self.generation[name] for name in names if self.generation.get(name) is not None}
        if not self.generation.get("do_sample"):
            values["temperature"] = 0.0
        values |= overrides
        # Equal settings must give equal fingerprints, whether a file says 1 or 1.0.
        typed: dict[str, Any] = {k: max(int(v), 0) if k == "top_k" else float(v) for k, v in values.items()}
        return replace(_TRANSFORMERS_DEFAULTS, **typed)


def _read_json(checkpoint: str, filename: str, where: Mapping[str, Any]) -> dict[str, Any]:
    from transformers.utils import cached_file

    path = cached_file(checkpoint, filename, _raise_exceptions_for_missing_entries=False, **where)
    return json.loads(Path(path).read_text(encoding="utf-8")) if path else {}
