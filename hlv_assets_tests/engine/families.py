"""Small tokenizers that carry each model family's control tokens."""

from dataclasses import dataclass

from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.checkpoint import Checkpoint
from hlv_assets.engine.markers import GPT_OSS, THINK
from hlv_assets.engine.spec import Markers, ModelSpec

CORPUS = ["The Answer is: A", "The Answer is: B", "The Answer is: C", "so.</think>\n\nthe thinking user assistant"] * 3
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n\n"
)


@dataclass(frozen=True)
class Family:
    """`tags` are added tokens that are not flagged as special. `eos` is the tokenizer's own."""

    special: str
    eos: str
    markers: Markers | None
    tags: str = ""
    bos: str | None = None
    turn_end: str | None = None


QWEN = Family("<|im_start|> <|im_end|>", "<|im_end|>", THINK, tags="<think> </think> <tool_call>")
PLAIN = Family("<|im_start|> <|im_end|>", "<|im_end|>", None)
FAMILIES = {
    "qwen3": QWEN,
    "qwen3_thinking_2507": QWEN,
    "deepseek_r1_distill": Family(
        "<｜begin▁of▁sentence｜> <｜end▁of▁sentence｜>",
        "<｜end▁of▁sentence｜>",
        THINK,
        tags="<｜User｜> <｜Assistant｜> <think> </think>",
        bos="<｜begin▁of▁sentence｜>",
    ),
    "olmo3_think_v3": Family("<|im_start|> <|im_end|> <|endoftext|>", "<|endoftext|>", THINK, turn_end="<|im_end|>"),
    "seed_oss": Family(
        "<seed:bos> <seed:eos>",
        "<seed:eos>",
        Markers("<seed:think>", "</seed:think>"),
        tags="<seed:think> </seed:think> <seed:cot_budget_reflect> </seed:cot_budget_reflect>",
    ),
    "gptoss": Family("<|start|> <|end|> <|message|> <|channel|> <|return|> <|call|>", "<|return|>", GPT_OSS),
    "llama3_1": Family(
        "<|begin_of_text|> <|start_header_id|> <|end_header_id|> <|eot_id|>",
        "<|eot_id|>",
        None,
        bos="<|begin_of_text|>",
    ),
}


def small_tokenizer(family, template, sentencepiece=False):
    from transformers import PreTrainedTokenizerFast

    backend = Tokenizer(models.BPE())
    if sentencepiece:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        backend.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [chr(code) for code in range(10, 127)]
    else:
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(CORPUS, trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False))
    backend.add_special_tokens(family.special.split())
    backend.add_tokens([AddedToken(tag, normalized=False) for tag in family.tags.split()])
    if family.bos:
        bos = (family.bos, backend.token_to_id(family.bos))
        backend.post_processor = processors.TemplateProcessing(single=f"{family.bos} $A", special_tokens=[bos])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token=family.bos, eos_token=family.eos, chat_template=template
    )


def small_chat(family=PLAIN, source=CHATML, **settings):
    return ChatFormat(ModelSpec("lab/small", **settings), Checkpoint(small_tokenizer(family, source)))
