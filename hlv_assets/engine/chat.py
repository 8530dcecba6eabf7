"""The exact tokens that a model is given, and the parts of what it writes. Needs no weights."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, cached_property

from hlv_assets.engine.checkpoint import Checkpoint
from hlv_assets.engine.detection import Detection, by_mention, detect
from hlv_assets.engine.markers import (
    GPT_OSS,
    TAG,
    THINK,
    Defuser,
    Reply,
    choose_markers,
    closing_text,
    end_of_reasoning,
    split_reply,
)
from hlv_assets.engine.options import letter_forms, option_ids
from hlv_assets.engine.protocol import Sampling
from hlv_assets.engine.spec import Markers, ModelSpec, ProtocolName
from hlv_assets.engine.template import ChatTemplate
from hlv_assets.engine.tokenizing import encode_with_ending
from hlv_assets.errors import HlvError

__all__ = ["ChatFormat", "Reply"]


class ChatFormat:
    """A checkpoint's tokenizer, template, markers and generation settings.

    `detected` are the markers that the checkpoint shows, and `doubts` what its settings leave open about them.
    `by_mention` are those that its template or vocabulary merely names.
    """

    def __init__(self, spec: ModelSpec, checkpoint: Checkpoint) -> None:
        self._spec = spec
        self._checkpoint = checkpoint
        self._tokenizer = checkpoint.tokenizer
        self._template = ChatTemplate(spec, self._tokenizer)
        added = self._tokenizer.added_tokens_decoder
        # Tags such as <think> are often not flagged as special. Other added tokens, such as runs of spaces, are text.
        self._control = {i: token.content for i, token in added.items() if token.special or TAG.match(token.content)}
        has_template = bool(self._tokenizer.chat_template)
        found = detect(spec, self._template, self._tokenizer.get_added_vocab()) if has_template else Detection(None)
        self.detected, self.doubts = found.markers, found.doubts
        self.by_mention = by_mention(self._template.source, self._tokenizer.get_added_vocab()) if has_template else None
        self.markers: Markers | None = choose_markers(spec, self.detected)
        self.context_length: int | None = spec.context_length or checkpoint.context_length
        self.sampling: Sampling = checkpoint.sampling(spec.sampling)
        self._defuse = Defuser(self._control.values(), self.markers)
        self.token_text, self.letter_ids = cache(self._token_text), cache(self._letter_ids)

    @classmethod
    def load(cls, spec: ModelSpec) -> ChatFormat:
        return cls(spec, Checkpoint.load(spec))

    def check_markers(self) -> None:
        """Refuse to put the model to work while its markers are in doubt. Wrong ones would spoil every result."""
        if self.doubts:
            raise HlvError(" ".join(self.doubts))

    @cached_property
    def eos_ids(self) -> frozenset[int]:
        """The tokens that end a turn: the declared ones and the template's, but none that only ends the reasoning."""
        turn_end = self._encode(self._template.after_answer("?").lstrip())[:1]
        closers = [markers.close for markers in (self.markers, self.detected) if markers]
        ids = self._checkpoint.eos_ids | (set(turn_end) & self._control.keys())
        return frozenset(ids - set(self._encode("".join(closers))))

    def decode(self, tokens: Sequence[int]) -> str:
        """The tokens' text, special tokens included."""
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def is_control(self, token: int) -> bool:
        """Whether a token is special, or a tag such as a marker, and so not text."""
        return token in self._control or token in self.eos_ids

    def encode_text(self, text: str) -> list[int]:
        """Plain text to append to other tokens: no BOS, and nothing in it acts as a marker or special token."""
        return self._encode(self._defuse(text))

    def reasoning_prompt(self, user: str) -> list[int]:
        """The chat prompt with the reasoning block open, so that what is generated next is reasoning."""
        return self._with_bos(self._encode_batch([self._open_prompt(user)])[0])

    def split(self, tokens: Sequence[int]) -> Reply:
        """The reasoning and the answer in the tokens generated after `reasoning_prompt`."""
        end = next((i for i, token in enumerate(tokens) if token in self.eos_ids), len(tokens))
        return split_reply(self.decode(tokens[:end]), self.markers)

    def reasoning_length(self, tokens: Sequence[int]) -> int:
        """How many of the generated tokens come before the first one that holds part of the closing marker."""
        if self.markers is None or (marker := end_of_reasoning(self.markers)) not in self.decode(tokens):
            return len(tokens)
        # A marker that is ordinary text has no fixed tokens, so look for it in the decoded text.
        end = bisect_left(range(len(tokens)), True, key=lambda n: marker in self.decode(tokens[:n]))
        return next(start for start in reversed(range(end)) if marker in self.decode(tokens[start:end]))

    def injected(self, user: str, prefixes: Sequence[str], cue: str, protocol: ProtocolName) -> list[list[int]]:
        """One reader prompt per prefix. Each has the tokens that it would get if it were tokenized whole."""
        ending = self._ending(cue, protocol)
        if protocol == "cot-hlv":
            start = self._template.render(user) + (GPT_OSS.open if self.markers == GPT_OSS else "")
            before, after = self._added
            prompts = encode_with_ending(self._tokenizer, [start + prefix for prefix in prefixes], ending)
            return [before + prompt + after for prompt in prompts]
        start = self._open_prompt(user)
        texts = [start + self._defuse(prefix) for prefix in prefixes]
        return list(map(self._with_bos, encode_with_ending(self._tokenizer, texts, ending)))

    def option_ids(self, letters: Sequence[str], cue: str, protocol: ProtocolName) -> list[int]:
        """The token of each option letter, where an `injected` prompt ends."""
        return option_ids(self._spec, self._tokenizer, letters, self._ending(cue, protocol), protocol)

    def closing(self, cue: str) -> list[int]:
        """Tokens that close an open reasoning block and go on with the cue."""
        return self._encode(closing_text(self.markers) + cue)

    def follow_up(self, user: str, reply_start: str) -> list[int]:
        """Tokens that end the assistant's answer, add a user's turn, and start the next answer with no reasoning."""
        text = self._template.with_open_block(self._template.after_answer(self._defuse(user)), self.markers)
        return self._encode(text + (closing_text(self.markers) if self.markers else "") + self._defuse(reply_start))

    def _token_text(self, token: int) -> str:
        """A token's text in the middle of a prompt. At the start, SentencePiece would drop its leading space."""
        anchor = self._encode("0")
        return self.decode([*anchor, token]).removeprefix(self.decode(anchor))

    def _letter_ids(self, letters: tuple[str, ...], formatting: str) -> list[int] | None:
        """Each letter's token after some formatting, such as ` **`. None if they are not one token each."""
        for space in letter_forms(formatting):
            encoded = [self._encode(space + letter) for letter in letters]
            ids = [tokens[0] for tokens in encoded if len(tokens) == 1]
            if len(set(ids)) == len(letters):
                return ids
        return None

    def _open_prompt(self, user: str) -> str:
        return self._template.with_open_block(self._template.render(self._defuse(user)), self.markers)

    def _ending(self, cue: str, protocol: ProtocolName) -> str:
        """All that follows the prefix."""
        if protocol == "standard":
            # A space at the cue's end belongs to the letter's token.
            return closing_text(self.markers) + cue.rstrip(" ")
        if self.markers is None:
            return f"\n\n{cue}"
        # The released code knows two closers, and gives </think> to every reasoning model but gpt-oss.
        markers = self._spec.markers or (GPT_OSS if self.markers == GPT_OSS else THINK)
        return f"\n{markers.close}\n\n{cue}"

    def _encode_batch(self, texts: list[str], *, add_special_tokens: bool = False) -> list[list[int]]:
        batch = self._tokenizer(
            texts, add_special_tokens=add_special_tokens, return_attention_mask=False, verbose=False
        )
        return batch["input_ids"]

    def _with_bos(self, prompt: list[int]) -> list[int]:
        """A prompt with the BOS once, whether the template or the tokenizer supplies it."""
        bos, _ = self._added
        return prompt if prompt[: len(bos)] == bos else bos + prompt

    def _encode(self, text: str) -> list[int]:
        """Text in the middle of a prompt, without the space that SentencePiece puts before a first word."""
        for anchor in ("\n", "0") if self._adds_space else ():
            start, ids = self._encode_batch([anchor, anchor + text])
            if ids[: len(start)] == start:
                return ids[len(start) :]
        return self._encode_batch([text])[0]

    @cached_property
    def _added(self) -> tuple[list[int], list[int]]:
        """What the tokenizer puts before and after a text by default."""
        (full,), (bare,) = self._encode_batch(["a"], add_special_tokens=True), self._encode_batch(["a"])
        start = full.index(bare[0])
        return full[:start], full[start + len(bare) :]

    @cached_property
    def _adds_space(self) -> bool:
        return self._tokenizer.tokenize("a") != ["a"]
