"""The parts of a sentence that assert nothing: questions, definitions and conditions."""

import re

from hlv_assets.studies.cross_cot.controls.redaction.mentions import OPTION
from hlv_assets.studies.cross_cot.controls.redaction.words import any_of, few, one_of

SO_WORD = any_of("so, thus, therefore, hence, overall, finally, consequently, ultimately, in conclusion, in short")
_OPENER = any_of("[,:-], or, and, but, so, now, then, well, wait, hmm, okay, ok, first, next, also, however, again")
_AUXILIARY = any_of("is, are, was, does, do, did, can, could, would, should, must, might, will, what, which, how, why")
_QUESTION = re.compile(rf"(?:^ {few(_OPENER, 4)}|(?<= [,:] )){_AUXILIARY}(?!not ).*")
_NEW_CLAUSE = re.compile(
    rf"(?<= )(?=(?:;|but|however|yet|because|since|, which|, and (?:it|this|that|here|i)) |{SO_WORD})"
)
# A condition ends at its comma, unless a list goes on after it.
_TO_THE_COMMA = rf"(?:the answer )?(?:(?!, |then |the answer )\S+ |, (?=or |(?:is )?{OPTION}))*"
_TO_THE_END = r"(?:(?!the (?:answer|correct|best|right) )\S+ )*"
_IN_GENERAL = any_of("[,], would, only, just, usually, here, label, option, also, on the other hand")
_DEFINES = any_of(
    "means?, requires?, needs?, implies, occurs, happens, applies (?:when|if), holds (?:when|if), refers, indicates",
    "says?, states?, mentions?, describes?, claims?, (?:is|be) (?:when|where|if|that|about|defined|for|used)",
)
_DEFINITION = one_of(
    # "Entailment means that...", "Option A says that...", but not "This contradiction means that..."
    rf"(?<!this )(?<!that )(?<! no )(?<!lack of ){OPTION}{few(_IN_GENERAL, 3)}{_DEFINES}{_TO_THE_END}",
    rf"the (?:options|choices) are (?=(?:: )?LETTER ){_TO_THE_END}",
    # "For a contradiction, the hypothesis has to be false."
    rf"(?:for|to be|to have|to count as) (?:\S+ ){{0,5}}{OPTION}(?:\S+ ){{0,3}}, (?:\S+ ){{0,5}}"
    rf"(?:must|needs?|ha(?:s|ve) to|should) (?!(?:choose|pick|select|go|answer|say) ){_TO_THE_END}",
    # "It is neutral if neither follows."
    rf"(?:it is|we have|choose|pick) (?:an? )?{OPTION}(?:only )?(?:if|when) (?=the |it |there |both |neither )"
    + _TO_THE_END,
    # "If the hypothesis is false, it is a contradiction."
    r"(?:if|when) (?:the (?:hypothesis|statement) |it |neither |the premise (?!is ))(?:\S+ ){0,16}?"
    r"(?:,|then) (?:it is|that is|the (?:answer|label) is|it would be) (?:an? )?(?:TERM|NAME) (?=[.,;] |$)",
)
_SUPPOSITION = one_of(
    any_of("whether, (?<!even )if, unless, suppose, supposing, assum(?:e|ing), (?:case|scenario|situation) where")
    + _TO_THE_COMMA,
    # "Let us check option A."
    any_of("let (?:us|me), (?:need|have|want) to, now, next, first")
    + any_of("consider, check, look, examine, test, think about, analy[sz]e, evaluate, recall, define, compare")
    + _TO_THE_COMMA,
    # The task takes the premise as true.
    "(?:premise|context) (?:is|being|to be|as) (?:NAME|true) ",
)


def assertions(marked: str) -> str:
    """A sentence without its questions, definitions and conditions."""
    if marked.endswith("? "):
        marked = _QUESTION.sub(" ", marked)
    clauses = (_SUPPOSITION.sub("… ", _DEFINITION.sub("… ", f" {clause}"))[1:] for clause in _NEW_CLAUSE.split(marked))
    return "".join(clauses)
