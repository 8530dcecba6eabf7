"""Where a reply states its final answer: after its reasoning, and there in a field, in a box or after a marker."""

import re
from typing import Literal, NamedTuple

from hlv_assets.engine.markers import without_reasoning
from hlv_assets.files.write import whole_characters

_TAG = re.compile(r"(?is)<(?:final_)?(answer|confidence)>(.*?)(?:</(?:final_)?\1>|\Z)")
# GSM8K's marker. Before anything longer than a value, it is a Markdown heading.
_HASHES = re.compile(r"(?m)#### *(?=[-$]*\d(?:[\d.,/]*\d)?(?: ?\w+|%)?\.? *$|.*\s*\Z)")

_FIELD = re.compile(
    r"""(?i)[{,]\s*["'](?P<final>final[_ ]?)?answer["']\s*:\s*"""
    r"""(?:"(?P<text>(?:[^"\\]|\\.)*)"|'(?P<quoted>(?:[^'\\]|\\.)*)'|(?P<bare>\[[^\]]*\]|[^,{}\n"']+)(?=\s*[,}]))"""
)
_ESCAPE = re.compile(r"""\\(?:(["'\\/])|(n)(?![a-z])|u([0-9a-fA-F]{4}))""")
_GLM_BOX = re.compile(r"(?s)<\|begin_of_box\|>(.*?)(?:(<\|end_of_box\|>)|\Z)")
_LAST_BOX_IS_EMPTY = re.compile(r"(?s).*\\boxed.*\\boxed\s*\{\s*\}(?!.*\\boxed)")

_RUN_ON = re.compile(r"(?i)\n[ *#]*(?:question|problem|q|explanation)(?: \d+)?\**:")

_ANSWER_ELSEWHERE = (
    "antwort|antwoord|respuesta|resposta|réponse|risposta|svar|vastaus|odpowiedź|odpověď|ответ|відповідь|cevap"
    "|jawaban|đáp án|उत्तर|الإجابة|答案|答え|正解|回答|정답|답"
)
# "Answer (in buns):", "the answer in euros is", "the answer, rounded up, is"
_QUALIFIER = (
    r"(?: ?\([^()\n]{1,40}\)|, [^,:\n]{1,40},| (?:to|in|for|as)(?: [^\s:=.,?]+){1,5}?(?= is| would| should|\**:\s))?"
)
MARKER = re.compile(
    rf"(?i)(?:\b(?:answer{_QUALIFIER}|(?:best|correct|right|final|most \w+) (?:choice|option))"
    r"(?: (?:is|would be|should be)\b(?! (?:not|based|correct|right|wrong|because|\w+ed (?:by|from))\b)|\**\s?[:=])"
    rf"|(?<![a-z])(?:{_ANSWER_ELSEWHERE})(?: final\w*)?"
    r"(?:\**\s?[:：=]| (?:ist|lautet|is|es|est|è|é|är|er)\b|[是为為は은])"
    r"|(?:故|应|所以|因此)选择?(?!项)|(?<=\n)(?-i:A):(?=.*\Z))[:： ]*"
)

_BOX = re.compile(r"\\(?:boxed|fbox)\s*(?:\{|([^\s{$]+))")
_JOINED = re.compile(r"(?i)[^.!?]{0,20}(?:,|\band\b)[^.!?]{0,12}|.{0,20}\b(?:or|alternatively)\b.{0,20}", re.DOTALL)
_TAKEN_BACK = re.compile(r"(?i)\b(?:no|wait|actually|instead|so|then|thus|hence|therefore|final\w*)\b")


FoundBy = Literal["field", "box", "marker", "whole", "guess"]
"""Where a reply's answer stood. `whole` is the only value in a reply that marks none. A `guess` is one of several."""


class Boxes(NamedTuple):
    """The contents of the last LaTeX box and of those listed with it, and the text after them."""

    contents: list[str]
    rest: str


def after_reasoning(reply: str) -> str:
    """The reply without its reasoning blocks. Tags and `####` become the labels `Answer:` and `Confidence:`.

    An empty last box withdraws what came before it.
    """
    outside = _GLM_BOX.sub(lambda box: "\\boxed{" + box[1] + "}" * bool(box[2]), without_reasoning(reply))
    labelled = _TAG.sub(lambda tag: f"\n{tag[1].title()}: {tag[2].strip()}\n", outside)
    if re.search(r"\\boxed\s*\{\s*\}", labelled) and (withdrawn := _LAST_BOX_IS_EMPTY.match(labelled)):
        labelled = labelled[withdrawn.end() :]
    return _HASHES.sub("\nAnswer: ", labelled).strip()


def answer_field(reply: str) -> str | None:
    """The field `answer` of a reply in JSON, which need not be valid: models leave LaTeX's backslashes as they are."""
    if not (fields := sorted(_FIELD.finditer(reply), key=lambda field: bool(field["final"]))):
        return None
    bare = re.sub(r"""^(?:null|None)\s*$|^\[["'](.*)["']\]$""", r"\1", fields[-1]["bare"] or "")
    text = fields[-1]["text"] or fields[-1]["quoted"] or bare
    return whole_characters(_ESCAPE.sub(lambda each: each[1] or ("\n" if each[2] else chr(int(each[3], 16))), text))


def before_run_on(reply: str) -> str:
    """A model that runs on into an explanation or a new question has given its answer by then."""
    return _RUN_ON.split(reply, maxsplit=1)[0]


def last_boxes(text: str) -> Boxes | None:
    """Earlier boxes are working. None if the text ends inside a box, so that its answer was cut off."""
    contents, end = list[str](), 0
    while box := _BOX.search(text, end):
        if not _JOINED.fullmatch(gap := text[end : box.start()]) or _TAKEN_BACK.search(gap):
            contents.clear()
        if (end := box.end() if box[1] else _after_group(text, box.end())) < 0:
            return None
        contents.append(box[1] or text[box.end() : end - 1])
    return Boxes(contents, text[end:])


def _after_group(text: str, start: int) -> int:
    """The position after the brace that closes the group which is open at `start`, or -1."""
    depth = 1
    for brace in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return brace.end()
    return -1
