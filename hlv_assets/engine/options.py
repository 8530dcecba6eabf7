"""Which token stands for each option letter."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hlv_assets.engine.spec import ModelSpec, ProtocolName
from hlv_assets.errors import HlvError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# No space comes before the letter after a line break, a marker, an opening bracket, or an opening quote or `**`.
_LETTER_COMES_BARE = re.compile(r"""([\s(\[{<]|\|>|think>|THINK\]|\s[*"'`“]+)\Z""")
_SPACE_COMES_NEXT = re.compile(r"(:[*_]*|\A[*_]+|#)\Z")


def option_ids(
    spec: ModelSpec, tokenizer: PreTrainedTokenizerBase, letters: Sequence[str], ending: str, protocol: ProtocolName
) -> list[int]:
    """One distinct token per letter, for prompts that end with `ending`."""
    if spec.option_token_ids is not None:
        ids = _configured(spec.option_token_ids, len(letters), len(tokenizer), spec.checkpoint)
    else:
        ids = []
        for letter in letters:
            tokens = _alone(tokenizer, letter) if protocol == "cot-hlv" else _in_context(tokenizer, letter, ending)
            if len(tokens) != 1 or tokens[0] == tokenizer.unk_token_id:
                raise HlvError(
                    f"For '{spec.checkpoint}', the option '{letter}' is not one token of its own after "
                    f"{ending[-40:]!r}. End the cue with a colon, or set the model's option_token_ids."
                )
            ids += tokens
    if len(set(ids)) < len(ids):
        raise HlvError(f"For '{spec.checkpoint}', two options share a token in {ids}. Give each option its own.")
    return ids


def letter_forms(formatting: str) -> tuple[str, str]:
    """What may stand between some formatting and a letter, the likelier first. After a colon, that is a space."""
    return (" ", "") if _SPACE_COMES_NEXT.search(formatting) else ("", " ")


def _configured(ids: Sequence[int], n_options: int, vocabulary_size: int, checkpoint: str) -> list[int]:
    if len(ids) < n_options:
        raise HlvError(f"option_token_ids of '{checkpoint}' has {len(ids)} ids for {n_options} options. Add the rest.")
    if outside := [token for token in ids if not 0 <= token < vocabulary_size]:
        raise HlvError(f"option_token_ids of '{checkpoint}' has {outside[0]}. Use ids from 0 to {vocabulary_size - 1}.")
    return list(ids[:n_options])


def _alone(tokenizer: PreTrainedTokenizerBase, letter: str) -> list[int]:
    bare = tokenizer.encode(letter, add_special_tokens=False)
    return bare if len(bare) == 1 else tokenizer.encode(f" {letter}", add_special_tokens=False)


def _in_context(tokenizer: PreTrainedTokenizerBase, letter: str, ending: str) -> list[int]:
    """The tokens that the letter adds, or none if it changes the tokens before it."""
    space = "" if _LETTER_COMES_BARE.search(ending) else " "
    before = tokenizer.encode(ending, add_special_tokens=False)
    after = tokenizer.encode(ending + space + letter, add_special_tokens=False)
    return after[len(before) :] if after[: len(before)] == before else []
