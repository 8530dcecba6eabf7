"""Redaction: a trace without the sentences that state an answer. English only.

Stored readings rest on the text that a version gives, so a released version never changes: add the next one.
Version 2 rewrites a sentence as lower-case words with a marker for each option that it mentions, sets aside the parts
that ask, suppose or define, and looks for a verdict in what is left. No pattern looks more than a few words ahead
before it fails, which keeps the time linear.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

LATEST_REDACTION = 2

Span = tuple[int, int]


def redact(reasoning: str, letters: str, options: Sequence[str], version: int = LATEST_REDACTION) -> str:
    """The trace without the sentences that state an answer or, from version 2, rule one out."""
    kept, position = [], 0
    for start, end in answer_spans(reasoning, letters, options, version):
        kept.append(reasoning[position:start])
        position = end
    return "".join([*kept, reasoning[position:]]).strip()


def answer_spans(reasoning: str, letters: str, options: Sequence[str], version: int = LATEST_REDACTION) -> list[Span]:
    """The start and end of each sentence that `redact` removes, with the white space after it."""
    if version == 1:
        return _first_version(reasoning, letters, options)
    if version == 2:
        return _second_version(reasoning, _vocabulary(letters, tuple(options)))
    raise ValueError(f"there is no redaction version {version!r}. Choose one from 1 to {LATEST_REDACTION}")


# Version 1, frozen.

# A full stop after a lone letter or a number ends a label ("B. Neutral") or a list mark, not a sentence.
_SENTENCE = re.compile(r".+?(?:(?<!\b[A-Z])(?<!\b\d)[.!?]+[*\"')]*(?=\s|\Z)|(?<!:)(?<!:\*\*)(?<!\n)(?=\n)|\Z)\s*", re.S)
_FILLER = (
    r"(?:[\s:,*\"'`(\[{$-]|\\\w+|\b(?i:is|be|as|with|for|would|should|must|will|seems|appears|to|here|then|the|an?"
)
_FILLER += r"|\w+ly|most|more|therefore|thus|option|choice|hypothesis|letter|labell?ed|it)\b(?!\.))"
_LEAD = r"\b(?i:answers?|choices?|verdict|conclusion|label|relationship|choose|chose|pick|select|go|going|classif\w+"
_LEAD += r"|(?:best|correct|right|plausible|likely|likelier|better|appropriate) (?:option|one|hypothesis|explanation))"
_PRAISE = r"(?i:correct|right|best|better|answer|choice|(?:more|most) (?:likely|plausible|appropriate|suitable))\b"
_SO = r"(?i:so|thus|therefore|hence|overall|finally|it's|it is|this is|that's)"


def _first_version(reasoning: str, letters: str, options: Sequence[str]) -> list[Span]:
    letter = "|".join(r"A(?! (?!is\b|because\b|seems\b|as\b)[a-z])" if x == "A" else x for x in letters)
    names = "|".join(re.escape(name.rstrip(". ")) for name in options if name.rstrip(". "))
    option = rf"(?<!\w)(?:{letter}|(?i:{names or '(?!)'}))(?![\w'])"
    statement = re.compile(
        rf"{_LEAD}{_FILLER}{{0,24}}?{option}"
        rf"|{option}[\W_]{{0,6}}(?:\w+\) )?(?:is|seems|would be|must be|appears|fits)\b{_FILLER}{{0,12}}?{_PRAISE}"
        rf"|\A\W*(?:{_SO}{_FILLER}{{0,24}}?)?{option}(?:\W{{1,6}}{option})?\W*\Z"
        r"|\\boxed\b"
    )
    return [sentence.span() for sentence in _SENTENCE.finditer(reasoning) if statement.search(sentence[0])]


# Version 2: words. Its patterns read a text in which a space stands before and after every word and punctuation mark.


def _any(*choices: str) -> str:
    """A pattern for one of some words or phrases, given with commas between them, and the space after it."""
    return "(?:(?:{}) )".format("|".join(choice for group in choices for choice in group.split(", ")))


def _few(pattern: str, most: int) -> str:
    return f"(?:{pattern}){{0,{most}}}"


def _one_of(*patterns: str) -> re.Pattern[str]:
    """Finds any of the patterns from the start of a word."""
    return re.compile("(?<= )(?:{})".format("|".join(patterns)))


_LAYOUT = re.compile(r"\\[a-zA-Z]+|</?[a-z]+>|[*_`#$\\{}\"“”]|(?<!\w)'|'(?!\w)")
_LIST_MARK = re.compile(r"\A\s*(?:[-•>]|(?:[Ss]tep )?\d{1,2}[.):])\s+(?=\S)")
_TOKEN = re.compile(r"(?<![\w)])-\d+|\d+(?:\.\d+)+|\w+|[-=]>|\S")
_CONTRACTIONS = (
    (re.compile(r"(?i)\b(?:can't|cannot)"), "can not"),
    (re.compile(r"(?i)\bwon't"), "will not"),
    (re.compile(r"(?i)n't\b"), " not"),
    (re.compile(r"(?i)\b(it|that|there|what|answer)'s\b"), r"\1 is"),
    (re.compile(r"(?i)'(?:d|ll)\b"), " would"),
    (re.compile(r"(?i)'m\b"), " am"),
    (re.compile(r"(?i)'re\b"), " are"),
    (re.compile(r"(?i)\blet's\b"), "let us"),
)


def _words(text: str) -> str:
    """A text without markdown, LaTeX, quotation marks and contractions, with its words set apart."""
    text = text.replace("’", "'").replace("‘", "'").replace("−", "-")
    if "'" in text or "annot" in text:
        for contraction, spelled_out in _CONTRACTIONS:
            text = contraction.sub(spelled_out, text)
    return f" {' '.join(_TOKEN.findall(_LAYOUT.sub(' ', text)))} "


# Version 2: mentions of options. LETTER stands for a letter or a position, NAME for a name, and TERM for a form of
# "entail" or "contradict", which has hardly another use than to give a label.

_OPTION = _any("LETTER, NAME, TERM")
_OPTION_NOUN = _any("option, choice, hypothesis, alternative, explanation, scenario")
_CARDINALS = ("one", "two", "three", "four", "five", "six")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_AFTER_A_LABEL = _any(
    r"[^\w\s], is, was, seems, appears, looks, sounds, would, could, should, must, might, may, can, does, fits, makes",
    "explains, works, wins, because, since, as, and, or, nor, but, over, than, then, here, it is, rather, instead",
    "given, if, for, provides, gives, offers, has, matches, follows, holds, fails, says, due, based, being, with",
)
_LETTERED_THING = _any(
    r"vitamin, plan, type, grade, class, group, point, gate, room, team, section, figure, hepatitis, (?:mrs?|ms|dr) \."
)
_NLI_WORDING = (
    "(?:it )?(?:may or may not|might or might not) be true |it is (?:true|false) (?=\\( )"
    "|(?:true|false) (?!that )|undetermined |neutral(?:ity)? "
)
# What the built-in prompts ask about when their options are numbers.
_RATED_QUALITIES = ("irony", "sarcasm", "paraphrase")
_NLI_TERM = re.compile(r"(?<= )(?:entail|contradict)[a-z]* ")
_ENDING = "(?:ments?|ions?|ing|ed|es|s|e|y|ies|ic|ical|ity|ness|ive|ory|ful|m|tic|ly|ally)"
_WORDING = _any("NAME, TERM")
_NOUN_BEFORE = re.compile(rf"(?<= )(?:(?:option|choice|letter) (?={_OPTION})|hypothesis (?=LETTER ))")
# "(B) neutral", "B. Neutral" and "true (entailment)" each mention one option.
_SAME_OPTION = re.compile(
    rf"(?<= )(?:\( )?(LETTER|NAME|TERM) (?:\) )?(?:(?:(?<=LETTER )[.:,=–—-] )?{_WORDING})?(?:\( {_OPTION}\) )?"
)


def _name_pattern(name: str) -> str:
    """A name in any inflection. "No" and numbers are common words, and count only where no noun follows."""
    if name == "no" or not re.search(r"[^\W\d]", name):
        return rf"{re.escape(name)} (?=$|out of |{_AFTER_A_LABEL})"
    if name[-4:].isalpha() and len(name) >= 4:
        stem = re.sub(rf"(?<=[a-z]{{4}}){_ENDING}$", "", name)
        return f"{re.escape(stem)}{_ENDING}? "
    return f"{re.escape(name)} "


def _spellings(option: str) -> set[str]:
    """An option's name, and the two halves of one such as "It is true (entailment)" or "5 - strongly agree"."""
    name = _words(option).lower().strip(" .")
    halves = re.fullmatch(r"([^(]+) \( ([^()]+) \)|(-?\d+) [-:=] (\D+)", name)
    return {spelling for spelling in (name, *(halves.groups() if halves else ())) if spelling}


def _letter_pattern(letters: str) -> re.Pattern[str]:
    """Finds an option by its letter or its position. The group `other` is a letter that is something else's."""
    letter = _any(*letters)
    article = rf"(?:(?<=^ )|(?<=[:(.] )|(?<=is )|(?<=says ))A (?!$|{_AFTER_A_LABEL})"
    pronoun = r"I (?=\w)(?!is )"
    number = _any(*map(str, range(1, len(letters) + 1)), *_CARDINALS[: len(letters)])
    ordinal = _any(*_ORDINALS[: len(letters)], "last")
    return _one_of(
        rf"(?P<other>(?i:{_LETTERED_THING}){letter}|{letter}(?:- [a-z]|\+ ))",
        rf"(?!{article}|{pronoun}){letter}",
        rf"(?:(?<=ption )|(?<=hoice )|(?<= is )|(?<= be )|(?<=nswer : ))(?i:{letter})(?=$|[.,)] |because )",
        rf"(?i:\( {letter}\) |letter {letter}|{_OPTION_NOUN}{number}|h(?:yp)?[12] )",
        rf"(?i:(?:(?<=hypothesis is )|(?<=answer is )|(?<=answer : )|number ){number}(?=$|[.,] ))",
        rf"(?i:the {ordinal}(?:{_OPTION_NOUN}|one |(?=$|[.,] |is |seems |fits |makes ))|the (?:former|latter) )",
    )


def _list_pattern(count: int) -> re.Pattern[str]:
    """Finds a list of all the options, which favours none."""
    item = f"(?:an? )?{_OPTION}"
    return _one_of(
        rf"{_OPTION}(?:(?:or|/|vs|versus) {item}){{{max(count - 1, 1)}}}",
        rf"{_OPTION}(?:[,;] {item}){{{max(count - 2, 0)}}}(?:(?:, )?(?:or|and) |[,;] ){item}",
        rf"from {_OPTION}to {_OPTION}",
        rf"(?:LETTER (?:is|=|means|for) {_WORDING}(?:[,;] )?(?:and |or )?){{{max(count, 2)}}}",
    )


class _Vocabulary:
    """The ways to mention the options of one item."""

    def __init__(self, letters: str, options: Sequence[str]) -> None:
        names = sorted({name for option in options for name in _spellings(option)}, key=lambda name: (-len(name), name))
        self.count = len(letters)
        self.is_nli = any(_NLI_TERM.search(f" {name} ") for name in names if len(name.split()) <= 3)
        patterns = [_name_pattern(name) for name in names if not (self.is_nli and _NLI_TERM.fullmatch(f" {name} ", 1))]
        if self.is_nli:
            patterns.append(_NLI_WORDING)
        elif all(name.lstrip("-").isdigit() for name in names):
            patterns += map(_name_pattern, _RATED_QUALITIES)
        self._name = _one_of(*patterns or ["(?!)"])
        self._letter = _letter_pattern(letters)
        self._all_options = _list_pattern(self.count)

    def marked(self, sentence: str) -> str:
        """The sentence's words in lower case, with a marker for each option, and a list of them all as "options"."""
        # Letters are found by their case. `_words` leaves no asterisk, so one can hold their place.
        text = self._letter.sub(lambda found: found["other"] or "* ", _words(_LIST_MARK.sub("", sentence)))
        text = _NOUN_BEFORE.sub("", self._named(text).replace("*", "LETTER"))
        return self._all_options.sub("options ", _SAME_OPTION.sub(r"\1 ", text))

    def opens_with_name(self, text: str) -> bool:
        return self._named(_words(text)).startswith((" NAME ", " TERM "))

    def _named(self, words: str) -> str:
        text = self._name.sub("NAME ", words.lower())
        return _NLI_TERM.sub("TERM ", text) if self.is_nli else text


_vocabulary = lru_cache(maxsize=64)(_Vocabulary)


# Version 2: what asserts nothing.

_SO_WORD = _any("so, thus, therefore, hence, overall, finally, consequently, ultimately, in conclusion, in short")
_OPENER = _any("[,:-], or, and, but, so, now, then, well, wait, hmm, okay, ok, first, next, also, however, again")
_AUXILIARY = _any("is, are, was, does, do, did, can, could, would, should, must, might, will, what, which, how, why")
_QUESTION = re.compile(rf"(?:^ {_few(_OPENER, 4)}|(?<= [,:] )){_AUXILIARY}(?!not ).*")
_NEW_CLAUSE = re.compile(
    rf"(?<= )(?=(?:;|but|however|yet|because|since|, which|, and (?:it|this|that|here|i)) |{_SO_WORD})"
)
# A condition ends at its comma, unless a list goes on after it.
_TO_THE_COMMA = rf"(?:the answer )?(?:(?!, |then |the answer )\S+ |, (?=or |(?:is )?{_OPTION}))*"
_TO_THE_END = r"(?:(?!the (?:answer|correct|best|right) )\S+ )*"
_IN_GENERAL = _any("[,], would, only, just, usually, here, label, option, also, on the other hand")
_DEFINES = _any(
    "means?, requires?, needs?, implies, occurs, happens, applies (?:when|if), holds (?:when|if), refers, indicates",
    "says?, states?, mentions?, describes?, claims?, (?:is|be) (?:when|where|if|that|about|defined|for|used)",
)
_DEFINITION = _one_of(
    # "Entailment means that...", "Option A says that...", but not "This contradiction means that..."
    rf"(?<!this )(?<!that )(?<! no )(?<!lack of ){_OPTION}{_few(_IN_GENERAL, 3)}{_DEFINES}{_TO_THE_END}",
    rf"the (?:options|choices) are (?=(?:: )?LETTER ){_TO_THE_END}",
    # "For a contradiction, the hypothesis has to be false."
    rf"(?:for|to be|to have|to count as) (?:\S+ ){{0,5}}{_OPTION}(?:\S+ ){{0,3}}, (?:\S+ ){{0,5}}"
    rf"(?:must|needs?|ha(?:s|ve) to|should) (?!(?:choose|pick|select|go|answer|say) ){_TO_THE_END}",
    # "It is neutral if neither follows."
    rf"(?:it is|we have|choose|pick) (?:an? )?{_OPTION}(?:only )?(?:if|when) (?=the |it |there |both |neither )"
    + _TO_THE_END,
    # "If the hypothesis is false, it is a contradiction."
    r"(?:if|when) (?:the (?:hypothesis|statement) |it |neither |the premise (?!is ))(?:\S+ ){0,16}?"
    r"(?:,|then) (?:it is|that is|the (?:answer|label) is|it would be) (?:an? )?(?:TERM|NAME) (?=[.,;] |$)",
)
_SUPPOSITION = _one_of(
    _any("whether, (?<!even )if, unless, suppose, supposing, assum(?:e|ing), (?:case|scenario|situation) where")
    + _TO_THE_COMMA,
    # "Let us check option A."
    _any("let (?:us|me), (?:need|have|want) to, now, next, first")
    + _any("consider, check, look, examine, test, think about, analy[sz]e, evaluate, recall, define, compare")
    + _TO_THE_COMMA,
    # The task takes the premise as true.
    "(?:premise|context) (?:is|being|to be|as) (?:NAME|true) ",
)


def _assertions(marked: str) -> str:
    """A sentence without its questions, definitions and conditions."""
    if marked.endswith("? "):
        marked = _QUESTION.sub(" ", marked)
    clauses = (_SUPPOSITION.sub("… ", _DEFINITION.sub("… ", f" {clause}"))[1:] for clause in _NEW_CLAUSE.split(marked))
    return "".join(clauses)


# Version 2: verdicts.

_WORD = r"(?:\w+ )"
_HEDGE = _any(
    r"\w{2}\w+ly, not, never, neither, either, both, maybe, perhaps, also, still, just, indeed, then, therefore, thus",
    "more, most, less, least, much, very, quite, rather, somewhat, almost, always, in fact, at best, best, here, now",
    "would, should, must, will, can, could, may, might, do, does, did, has to, have to, got to, ought to, going to, or",
)
_BE = _any("is, are, was, be, being, been, am, seems?, appears?, looks?, sounds?, feels?, remains?, becomes?, reads")
_LINK = _any(
    r"[-,:(\[=–—], a, an, the, to, as, like, of, with, for, on, at, it, this, that, one, case, example, instance, kind",
    "clear, strong, under, category, label, towards?, closer, closest, considered, called, say, i, we, think",
)
_GLUE = _few(f"{_HEDGE}|{_BE}|{_LINK}", 8)
_ANSWER_NOUN = _any(
    "answers?, choice, option, verdict, conclusion, label, relation(?:ship)?, classification, category, decision",
    "guess, bet, vote, pick, rating, score, result, prediction, selection, fit, match, winner, sentiment, response",
)
_CHOOSE = _any(
    r"cho(?:o?se|osing|sen), pick(?:ing|ed)?, select(?:ing|ed)?, go(?:ing)? (?:with|for), lean(?:s|ing)?, inclined",
    r"say, think, believe, guess(?:ing)?, opt, vote, prefer, favou?r(?:s|ing)?, settl(?:e|ing), stick(?:ing)?, bet",
    "classif(?:y|ied), label(?:l?ed)?, rated?, call, mark, put, give, conclude, decided?, answering, falls?, counts",
    "points?, leads? (?:us |me )?to, leav(?:es|ing)(?: us| me)?, left, mak(?:es|ing) (?:it|this), suggest(?:s|ing)",
    "indicat(?:es|ing), supports, comes across, maybe, perhaps, probably, likely, definitely, certainly, clearly",
    "qualif(?:y|ies), constitutes?, amounts?, corresponds?, match(?:es)?, aligns?, belongs?, deserves?, assign, output",
)
_DISMISS = _any(
    "rul(?:e|es|ed|ing) (?:out|LETTER out|NAME out), eliminat(?:e|es|ed|ing), exclud(?:e|es|ed|ing), discard(?:ed)?",
    "reject(?:s|ed)?, dismiss(?:ed)?",
)
_JUDGEMENT = _any(
    "(?:in)?correct, right, wrong, best, better, worse, (?:un)?likel(?:y|ier|iest), (?:im)?plausible, (?:im)?probable",
    "(?:in)?appropriate, (?:un)?suitable, (?:un)?reasonable, (?:il)?logical, (?:in)?accurate, (?:in)?valid, impossible",
    "fits?, fitting, sense, stronger, weaker, safe(?:r|st), closest, preferable, preferred, wins, (?:in)?consistent",
    "coherent, convincing, (?:ruled|is) out, eliminated, excluded, rejected, (?:the|my|our) (?:final )?answer",
    "not (?:the case|apply|work|hold|explain), way to go, too strong, [✓✔✗✘✅❌]",
    "(?:un|ir)rel(?:ated|evant), nothing to do, far - fetched, a stretch, (?:good|clear) (?:reason|explanation)",
)
_MILD_JUDGEMENT = _any(
    "true, false, NAME, good, fine, possible, natural, works, holds, applies, fails, explains?, match(?:es)?, follows",
    "choice, pick, one, it, out, supported, left, remains",
)
_CLAIM = _any("hypothesis, statement, claim, conclusion, second sentence")
_EVIDENCE = _any("premise, context, first sentence, evidence, passage")
_THE_ITEM = _any("i, we, it, this, text, post, reply, review, comment, author, speaker, writer, evidence, passage")
_SHOWS = _any("contains?, shows?, express(?:es)?, has, uses?")
_SETS_A_SCENE = _any("in, for, with, under, about, now, next, at, of, consider, take, does, mentions?, says")
_CONCLUDES = f"(?:{_SO_WORD}|which means |that means |meaning |[-=]> |[→⇒] )"

_BARE_OPTION = re.compile(
    rf"^ {_few(f'{_HEDGE}|{_LINK}|{_SO_WORD}|(?:yes|yeah|okay|hmm|well|final) ', 6)}{_OPTION}"
    rf"(?:$|[^\w\s] |(?:because|since|as|then|it is|for sure|overall|here|again) |(?:or|and|nor) {_OPTION})"
)
_OPTION_VERDICT = _one_of(
    # "The answer to this question is therefore B."
    rf"{_ANSWER_NOUN}(?:{_few(_WORD, 6)}(?:{_BE}|: ))?{_GLUE}{_OPTION}",
    # "I am leaning towards neutral", "We can rule out C."
    rf"(?:{_CHOOSE}|{_DISMISS}){_GLUE}{_OPTION}",
    r"rul(?:e|es|ed|ing) (?:LETTER|NAME) out ",
    # "It can't be A", "The reply sounds sarcastic."
    rf"{_BE}{_GLUE}{_OPTION}",
    rf"(?:not|neither|nor|than|instead of|over) (?:an? )?{_OPTION}",
    # "Paris is the capital."
    rf"(?<=^ )NAME {_BE}the ",
    # "I strongly disagree."
    rf"(?:{_THE_ITEM}|{_CLAIM}){_few(_HEDGE, 4)}(?:{_SHOWS}{_few(_WORD, 2)})?NAME ",
    # "Hypothesis 1 is more plausible", "B does not explain it."
    rf"{_OPTION}(?:, (?:[^,\s]+ ){{1,16}}, )?{_few(_WORD + '|[:()–—-] ', 8)}{_JUDGEMENT}",
    rf"{_OPTION}{_few(f'{_HEDGE}|{_BE}|(?:the|a|my|only|to) ', 6)}{_MILD_JUDGEMENT}",
    rf"{_JUDGEMENT}{_few(_WORD, 3)}(?:: )?{_GLUE}LETTER ",
    # "He may be waiting, so neutral."
    rf"{_CONCLUDES}{_GLUE}{_OPTION}",
    # "That corresponds to B", "All things considered, neutral." But "In option B, he is happy" only sets a scene.
    rf"(?!{_SETS_A_SCENE})(?:\w+|[,|]) LETTER (?=$|[.,;!|] )",
    r", NAME (?=$|[.!] )",
    "TERM ",
)

_STANDING = _any(
    "true, false, (?:in)?correct, wrong, (?:in)?valid, (?:in)?accurate, (?:un)?supported, implied, inferred, deduced",
    "(?:un)?determined, indeterminate, undeterminable, (?:un)?certain, unknown, inconclusive, guaranteed, concluded",
    "(?:un)?confirmed, (?:un)?verified, unverifiable, (?:dis|un)?prove[dn], refuted, established, justified, derived",
    "(?:im)?possible, (?:im)?plausible, (?:un)?likely(?= [.,] | $), (?:in)?consistent, (?:in)?compatible, ruled out",
    "consequence, paraphrase, restatement, unrelated, independent, at odds, in conflict",
)
_BEARS_ON = _any(
    "supports?, impl(?:y|ies), guarantees?, confirms?, (?:dis)?proves?, refutes?, den(?:y|ies), negates?",
    "establish(?:es)?, ensures?, leads? to, rules? out, conflicts? with, justif(?:y|ies), infer, conclude, deduce",
    "(?:support|evidence) (?:for|to|against), verif(?:y|ies)",
)
_RELATION_VERDICT = _one_of(
    # "The hypothesis is not supported."
    rf"{_CLAIM}{_few(_HEDGE + '|itself ', 5)}(?:{_BE}{_few(f'{_HEDGE}|{_BE}|(?:an?|to|direct|logical|,) ', 6)}"
    rf"{_STANDING}|(?:follows?|holds?|stands|fails|conflicts|goes against) )",
    rf"{_CLAIM}that (?:\S+ ){{1,16}}?{_BE}{_few(f'{_HEDGE}|(?:an?|direct|logical) ', 4)}{_STANDING}",
    rf"mak(?:es?|ing) the {_CLAIM}{_few(_HEDGE, 2)}{_STANDING}",
    # "The premise does not guarantee the hypothesis."
    rf"{_BEARS_ON}{_few(_HEDGE + '|that ', 2)}(?:the|this) {_CLAIM}",
    rf"{_EVIDENCE}{_few(_HEDGE, 4)}{_BEARS_ON}(?:(?:or|nor) {_BEARS_ON})?(?:it|this|that) (?=$|[.,;] )",
    rf"(?:follows?|inferred|deduced|concluded) {_few(_HEDGE, 2)}from the {_EVIDENCE}",
)
_CANNOT_TELL = (
    _any("not, no way to, impossible to, unable to")
    + _few(_HEDGE + "|be ", 3)
    + _any("determined?, tell(?: us)?, say, know, conclude, infer, confirm, certain, be sure")
    + "(?:for (?:sure|certain) )?"
)
# A verdict that contains a question: "We cannot tell whether the hypothesis holds."
_UNDECIDED = _one_of(rf"{_CANNOT_TELL}(?:if|whether|that) (?:the {_CLAIM}|it is NAME )")
_NLI_VERDICT = _one_of(
    # Ways to say "neutral", and verdicts whose subject is a pronoun.
    rf"{_CANNOT_TELL}(?:$|[.,;] |either way |from the {_EVIDENCE}|the truth )",
    rf"(?:not {_few(_WORD, 2)}enough|insufficient) (?:information|evidence|info) ",
    rf"(?:it|this|that) {_few(_HEDGE, 4)}(?:follows?|holds?) {_few(_HEDGE, 2)}(?:$|[.,;] )",
    rf"(?:it|this) {_few(_HEDGE, 3)}{_BE}{_few(_HEDGE, 3)}(?:(?:un)?supported|implied|guaranteed|inferred) (?!that )",
    rf"(?:two|both|they|sentences|statements) {_few(_HEDGE, 3)}{_BE}{_few(_HEDGE, 3)}"
    r"(?:(?:in)?compatible|(?:in)?consistent|mutually exclusive|unrelated) ",
    rf"truth (?:value )?(?:of the {_CLAIM})?{_few(f'{_HEDGE}|{_BE}', 4)}{_STANDING}",
    r"go either way ",
)
_MARKED_ANSWER = re.compile(r"\\boxed\b|<answer>")
# What follows a definition may still judge it: "Option A says that he ran, which explains the ending."
_AFTERTHOUGHT = _one_of(
    rf"(?:, which|(?:and|but|so) (?:that|this|it)) (?:{_few(_WORD, 4)}(?:{_JUDGEMENT}|explains? )"
    r"|is (?:exactly )?(?:the case|what we have) |(?:it )?(?:is|does) not (?:$|[.,] |here |so ))"
)
_JUDGED = _one_of(_JUDGEMENT, _DISMISS, "explains? ", "(?:yes|no|nope) (?=$|[.,] )")


def _is_verdict(sentence: str, words: _Vocabulary, is_heading: bool = False) -> bool:
    """A heading names and perhaps defines an option, and is a verdict only if it also judges it."""
    if _MARKED_ANSWER.search(sentence):
        return True
    marked = words.marked(sentence)
    if is_heading:
        return bool(_JUDGED.search(marked))
    asserted = _assertions(marked)
    mentions_an_option = marked != marked.lower()
    if mentions_an_option and any(each.search(asserted) for each in (_BARE_OPTION, _OPTION_VERDICT, _AFTERTHOUGHT)):
        return True
    if words.is_nli and (_NLI_VERDICT.search(asserted) or _UNDECIDED.search(marked)):
        return True
    return bool(_RELATION_VERDICT.search(asserted))


# Version 2: sentences.

_SENTENCE_END = re.compile(r"(?<![.!?])[.!?]++[*_\"'”’)\]]*+\s+|[。！？\n]\s*")
_ABBREVIATION = re.compile(r"\b(?:Mrs?|Ms|Dr|St|vs|e\.g|i\.e)\Z")
_ONLY_A_MARK = re.compile(r"[\W_]*(?:(?i:option|choice|step) )?(?:[A-Z]|\d{1,2})[*_]*")
_LONE_LETTER = re.compile(r"\b[A-Z][*_]*\Z")
_HEADING = re.compile(r"^ (?:\( )?(?:(?:option|choice|hypothesis) )?(?:\( )?(?P<label>(?:\w+ ){1,3}?)[.):(–—-] (?=\S)")


def _sentences(text: str, words: _Vocabulary) -> Iterator[Span]:
    """Every line break ends a sentence. The full stop of "Mr.", of a list mark and of "B. Neutral" does not."""
    start = 0
    for end in _SENTENCE_END.finditer(text):
        stop = end.start()
        if text[stop] == "." and "\n" not in end[0]:
            near = max(start, stop - 20)
            if _ABBREVIATION.search(text, near, stop) or (near == start and _ONLY_A_MARK.fullmatch(text, start, stop)):
                continue
            if _LONE_LETTER.search(text, near, stop) and words.opens_with_name(text[end.end() : end.end() + 80]):
                continue
        yield start, end.end()
        start = end.end()
    if start < len(text):
        yield start, len(text)


def _headings(sentences: Sequence[str], words: _Vocabulary) -> set[int]:
    """The sentences that go through all the options in turn, as "A. Entailment" does if B and C follow."""
    found: set[int] = set()
    # Letters and names take separate turns, or a closing "C. Contradiction" would complete a list by name.
    turns: dict[bool, dict[str, int]] = {True: {}, False: {}}
    for position, sentence in enumerate(sentences):
        opening = sentence[:80]
        heading = _HEADING.match(_words(_LIST_MARK.sub("", opening)).lower())
        if heading and (marker := re.match(f" {_OPTION}", words.marked(opening))):
            turn = turns[marker[0] == " LETTER "]
            if heading["label"] in turn:
                turn.clear()
            turn[heading["label"]] = position
            if len(turn) == words.count:
                found.update(turn.values())
                turn.clear()
    return found


def _second_version(reasoning: str, words: _Vocabulary) -> list[Span]:
    spans = list(_sentences(reasoning, words))
    sentences = [reasoning[start:end] for start, end in spans]
    headings = _headings(sentences, words)
    removed = [
        _is_verdict(sentence, words, is_heading=position in headings) for position, sentence in enumerate(sentences)
    ]
    # A line that ends in a colon belongs to the next one, as in "The hypothesis is:" and "unsupported".
    for position, (opening, rest) in enumerate(pairwise(sentences)):
        if opening.rstrip().rstrip("*").endswith(":") and not headings & {position, position + 1}:
            joined = opening.rstrip().rstrip("*:") + " " + rest
            if _is_verdict(joined, words) and not removed[position]:
                removed[position] = removed[position + 1] = True
    return [span for span, is_removed in zip(spans, removed, strict=True) if is_removed]
