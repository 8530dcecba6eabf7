"""Whether a sentence gives a verdict on the options."""

import re

from hlv_assets.studies.cross_cot.controls.redaction.assertions import SO_WORD, assertions
from hlv_assets.studies.cross_cot.controls.redaction.mentions import OPTION, Vocabulary
from hlv_assets.studies.cross_cot.controls.redaction.words import any_of, few, one_of

_WORD = r"(?:\w+ )"
_HEDGE = any_of(
    r"\w{2}\w+ly, not, never, neither, either, both, maybe, perhaps, also, still, just, indeed, then, therefore, thus",
    "more, most, less, least, much, very, quite, rather, somewhat, almost, always, in fact, at best, best, here, now",
    "would, should, must, will, can, could, may, might, do, does, did, has to, have to, got to, ought to, going to, or",
)
_BE = any_of("is, are, was, be, being, been, am, seems?, appears?, looks?, sounds?, feels?, remains?, becomes?, reads")
_LINK = any_of(
    r"[-,:(\[=–—], a, an, the, to, as, like, of, with, for, on, at, it, this, that, one, case, example, instance, kind",
    "clear, strong, under, category, label, towards?, closer, closest, considered, called, say, i, we, think",
)
_GLUE = few(f"{_HEDGE}|{_BE}|{_LINK}", 8)
_ANSWER_NOUN = any_of(
    "answers?, choice, option, verdict, conclusion, label, relation(?:ship)?, classification, category, decision",
    "guess, bet, vote, pick, rating, score, result, prediction, selection, fit, match, winner, sentiment, response",
)
_CHOOSE = any_of(
    r"cho(?:o?se|osing|sen), pick(?:ing|ed)?, select(?:ing|ed)?, go(?:ing)? (?:with|for), lean(?:s|ing)?, inclined",
    r"say, think, believe, guess(?:ing)?, opt, vote, prefer, favou?r(?:s|ing)?, settl(?:e|ing), stick(?:ing)?, bet",
    "classif(?:y|ied), label(?:l?ed)?, rated?, call, mark, put, give, conclude, decided?, answering, falls?, counts",
    "points?, leads? (?:us |me )?to, leav(?:es|ing)(?: us| me)?, left, mak(?:es|ing) (?:it|this), suggest(?:s|ing)",
    "indicat(?:es|ing), supports, comes across, maybe, perhaps, probably, likely, definitely, certainly, clearly",
    "qualif(?:y|ies), constitutes?, amounts?, corresponds?, match(?:es)?, aligns?, belongs?, deserves?, assign, output",
)
_DISMISS = any_of(
    "rul(?:e|es|ed|ing) (?:out|LETTER out|NAME out), eliminat(?:e|es|ed|ing), exclud(?:e|es|ed|ing), discard(?:ed)?",
    "reject(?:s|ed)?, dismiss(?:ed)?",
)
_JUDGEMENT = any_of(
    "(?:in)?correct, right, wrong, best, better, worse, (?:un)?likel(?:y|ier|iest), (?:im)?plausible, (?:im)?probable",
    "(?:in)?appropriate, (?:un)?suitable, (?:un)?reasonable, (?:il)?logical, (?:in)?accurate, (?:in)?valid, impossible",
    "fits?, fitting, sense, stronger, weaker, safe(?:r|st), closest, preferable, preferred, wins, (?:in)?consistent",
    "coherent, convincing, (?:ruled|is) out, eliminated, excluded, rejected, (?:the|my|our) (?:final )?answer",
    "not (?:the case|apply|work|hold|explain), way to go, too strong, [✓✔✗✘✅❌]",
    "(?:un|ir)rel(?:ated|evant), nothing to do, far - fetched, a stretch, (?:good|clear) (?:reason|explanation)",
)
_MILD_JUDGEMENT = any_of(
    "true, false, NAME, good, fine, possible, natural, works, holds, applies, fails, explains?, match(?:es)?, follows",
    "choice, pick, one, it, out, supported, left, remains",
)
_CLAIM = any_of("hypothesis, statement, claim, conclusion, second sentence")
_EVIDENCE = any_of("premise, context, first sentence, evidence, passage")
_THE_ITEM = any_of("i, we, it, this, text, post, reply, review, comment, author, speaker, writer, evidence, passage")
_SHOWS = any_of("contains?, shows?, express(?:es)?, has, uses?")
_SETS_A_SCENE = any_of("in, for, with, under, about, now, next, at, of, consider, take, does, mentions?, says")
_CONCLUDES = f"(?:{SO_WORD}|which means |that means |meaning |[-=]> |[→⇒] )"

_BARE_OPTION = re.compile(
    rf"^ {few(f'{_HEDGE}|{_LINK}|{SO_WORD}|(?:yes|yeah|okay|hmm|well|final) ', 6)}{OPTION}"
    rf"(?:$|[^\w\s] |(?:because|since|as|then|it is|for sure|overall|here|again) |(?:or|and|nor) {OPTION})"
)
_OPTION_VERDICT = one_of(
    # "The answer to this question is therefore B."
    rf"{_ANSWER_NOUN}(?:{few(_WORD, 6)}(?:{_BE}|: ))?{_GLUE}{OPTION}",
    # "I am leaning towards neutral", "We can rule out C."
    rf"(?:{_CHOOSE}|{_DISMISS}){_GLUE}{OPTION}",
    r"rul(?:e|es|ed|ing) (?:LETTER|NAME) out ",
    # "It can't be A", "The reply sounds sarcastic."
    rf"{_BE}{_GLUE}{OPTION}",
    rf"(?:not|neither|nor|than|instead of|over) (?:an? )?{OPTION}",
    # "Paris is the capital."
    rf"(?<=^ )NAME {_BE}the ",
    # "I strongly disagree."
    rf"(?:{_THE_ITEM}|{_CLAIM}){few(_HEDGE, 4)}(?:{_SHOWS}{few(_WORD, 2)})?NAME ",
    # "Hypothesis 1 is more plausible", "B does not explain it."
    rf"{OPTION}(?:, (?:[^,\s]+ ){{1,16}}, )?{few(_WORD + '|[:()–—-] ', 8)}{_JUDGEMENT}",
    rf"{OPTION}{few(f'{_HEDGE}|{_BE}|(?:the|a|my|only|to) ', 6)}{_MILD_JUDGEMENT}",
    rf"{_JUDGEMENT}{few(_WORD, 3)}(?:: )?{_GLUE}LETTER ",
    # "He may be waiting, so neutral."
    rf"{_CONCLUDES}{_GLUE}{OPTION}",
    # "That corresponds to B", "All things considered, neutral." But "In option B, he is happy" only sets a scene.
    rf"(?!{_SETS_A_SCENE})(?:\w+|[,|]) LETTER (?=$|[.,;!|] )",
    r", NAME (?=$|[.!] )",
    "TERM ",
)

_STANDING = any_of(
    "true, false, (?:in)?correct, wrong, (?:in)?valid, (?:in)?accurate, (?:un)?supported, implied, inferred, deduced",
    "(?:un)?determined, indeterminate, undeterminable, (?:un)?certain, unknown, inconclusive, guaranteed, concluded",
    "(?:un)?confirmed, (?:un)?verified, unverifiable, (?:dis|un)?prove[dn], refuted, established, justified, derived",
    "(?:im)?possible, (?:im)?plausible, (?:un)?likely(?= [.,] | $), (?:in)?consistent, (?:in)?compatible, ruled out",
    "consequence, paraphrase, restatement, unrelated, independent, at odds, in conflict",
)
_BEARS_ON = any_of(
    "supports?, impl(?:y|ies), guarantees?, confirms?, (?:dis)?proves?, refutes?, den(?:y|ies), negates?",
    "establish(?:es)?, ensures?, leads? to, rules? out, conflicts? with, justif(?:y|ies), infer, conclude, deduce",
    "(?:support|evidence) (?:for|to|against), verif(?:y|ies)",
)
_RELATION_VERDICT = one_of(
    # "The hypothesis is not supported."
    rf"{_CLAIM}{few(_HEDGE + '|itself ', 5)}(?:{_BE}{few(f'{_HEDGE}|{_BE}|(?:an?|to|direct|logical|,) ', 6)}"
    rf"{_STANDING}|(?:follows?|holds?|stands|fails|conflicts|goes against) )",
    rf"{_CLAIM}that (?:\S+ ){{1,16}}?{_BE}{few(f'{_HEDGE}|(?:an?|direct|logical) ', 4)}{_STANDING}",
    rf"mak(?:es?|ing) the {_CLAIM}{few(_HEDGE, 2)}{_STANDING}",
    # "The premise does not guarantee the hypothesis."
    rf"{_BEARS_ON}{few(_HEDGE + '|that ', 2)}(?:the|this) {_CLAIM}",
    rf"{_EVIDENCE}{few(_HEDGE, 4)}{_BEARS_ON}(?:(?:or|nor) {_BEARS_ON})?(?:it|this|that) (?=$|[.,;] )",
    rf"(?:follows?|inferred|deduced|concluded) {few(_HEDGE, 2)}from the {_EVIDENCE}",
)
_CANNOT_TELL = (
    any_of("not, no way to, impossible to, unable to")
    + few(_HEDGE + "|be ", 3)
    + any_of("determined?, tell(?: us)?, say, know, conclude, infer, confirm, certain, be sure")
    + "(?:for (?:sure|certain) )?"
)
# A verdict that contains a question: "We cannot tell whether the hypothesis holds."
_UNDECIDED = one_of(rf"{_CANNOT_TELL}(?:if|whether|that) (?:the {_CLAIM}|it is NAME )")
_NLI_VERDICT = one_of(
    # Ways to say "neutral", and verdicts whose subject is a pronoun.
    rf"{_CANNOT_TELL}(?:$|[.,;] |either way |from the {_EVIDENCE}|the truth )",
    rf"(?:not {few(_WORD, 2)}enough|insufficient) (?:information|evidence|info) ",
    rf"(?:it|this|that) {few(_HEDGE, 4)}(?:follows?|holds?) {few(_HEDGE, 2)}(?:$|[.,;] )",
    rf"(?:it|this) {few(_HEDGE, 3)}{_BE}{few(_HEDGE, 3)}(?:(?:un)?supported|implied|guaranteed|inferred) (?!that )",
    rf"(?:two|both|they|sentences|statements) {few(_HEDGE, 3)}{_BE}{few(_HEDGE, 3)}"
    r"(?:(?:in)?compatible|(?:in)?consistent|mutually exclusive|unrelated) ",
    rf"truth (?:value )?(?:of the {_CLAIM})?{few(f'{_HEDGE}|{_BE}', 4)}{_STANDING}",
    r"go either way ",
)
_MARKED_ANSWER = re.compile(r"\\boxed\b|<answer>")
# What follows a definition may still judge it: "Option A says that he ran, which explains the ending."
_AFTERTHOUGHT = one_of(
    rf"(?:, which|(?:and|but|so) (?:that|this|it)) (?:{few(_WORD, 4)}(?:{_JUDGEMENT}|explains? )"
    r"|is (?:exactly )?(?:the case|what we have) |(?:it )?(?:is|does) not (?:$|[.,] |here |so ))"
)
_JUDGED = one_of(_JUDGEMENT, _DISMISS, "explains? ", "(?:yes|no|nope) (?=$|[.,] )")


def is_verdict(sentence: str, words: Vocabulary, is_heading: bool = False) -> bool:
    """A heading names and perhaps defines an option, and is a verdict only if it also judges it."""
    if _MARKED_ANSWER.search(sentence):
        return True
    marked = words.marked(sentence)
    if is_heading:
        return bool(_JUDGED.search(marked))
    asserted = assertions(marked)
    mentions_an_option = marked != marked.lower()
    if mentions_an_option and any(each.search(asserted) for each in (_BARE_OPTION, _OPTION_VERDICT, _AFTERTHOUGHT)):
        return True
    if words.is_nli and (_NLI_VERDICT.search(asserted) or _UNDECIDED.search(marked)):
        return True
    return bool(_RELATION_VERDICT.search(asserted))
