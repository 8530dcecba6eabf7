"""How model work is stored. Stores hold these formats, so a column may be added last, and none may change."""

import pyarrow as pa

TRACE_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "digest": pa.string(),
        "n_words": pa.int32(),
        "dataset": pa.string(),
        "uid": pa.string(),
        "replicate": pa.int32(),
        "reasoning": pa.large_string(),
        "answer": pa.large_string(),
        "finish_reason": pa.string(),
        "n_tokens": pa.int32(),
        "seed": pa.int64(),
        "sampling": pa.string(),
    }
)

READING_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "step": pa.int32(),
        "logits": pa.list_(pa.float64()),
        "logsumexp": pa.float64(),
        "raw_logits": pa.bool_(),
        "option_token_ids": pa.list_(pa.int32()),
        "n_tokens": pa.int32(),
        "status": pa.string(),
        "top_tokens": pa.list_(pa.string()),
        "top_probabilities": pa.list_(pa.float64()),
        "first_token_mass": pa.float64(),
    }
)
"""An item's step 0 is a unit of its own, so that all sources get the very same reading. A trace's steps follow.

`first_token_mass` is null where the logits are the first token's, and so give it.
"""

REPLY_SCHEMA = pa.schema(
    {"key": pa.string(), "replies": pa.list_(pa.string()), "finish_reasons": pa.list_(pa.string())}
)

_CUT = {"key": pa.string(), "n_sentences": pa.int32(), "end_offset": pa.int32()}

SENTENCE_SCHEMA = pa.schema(
    _CUT | {"logits": pa.list_(pa.float64()), "status": pa.string(), "option_mass": pa.float64()}
)

ROLLOUT_SCHEMA = pa.schema(
    _CUT
    | {"continuation": pa.large_string(), "n_tokens": pa.int32(), "finish_reason": pa.string(), "reply": pa.string()}
)
