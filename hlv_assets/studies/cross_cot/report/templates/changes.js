// What a control has changed in a trace: the original beside the altered text, sentence by sentence.

const sentencesOf = (text) => [...new Intl.Segmenter("en", { granularity: "sentence" }).segment(text)].map((each) => each.segment);

/** For each of two lists, the places of the longest run of entries that both have in the same order. */
function inCommon(first, second) {
  const longest = Array.from({ length: first.length + 1 }, () => new Uint16Array(second.length + 1));
  for (let i = first.length - 1; i >= 0; i--) {
    for (let j = second.length - 1; j >= 0; j--) {
      longest[i][j] = first[i] === second[j] ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const places = [new Set(), new Set()];
  for (let i = 0, j = 0; i < first.length && j < second.length;) {
    if (first[i] === second[j]) [i++, j++].forEach((place, side) => places[side].add(place));
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return places;
}

function showChanges(trace, traces, { base, label }) {
  const notice = make("p.notice", `This is a control: the source is ${base}, ${label}`, trace.alteration ? [": ", make("q", trace.alteration)] : ".");
  const original = traces.find((each) => each.source === base && each.replicate === trace.replicate);
  if (!isSet(original?.reasoning) || !isSet(trace.reasoning)) return notice;
  if (original.reasoning.trim() === trace.reasoning.trim()) return [notice, make("p.note", "This trace is the same as the original.")];
  const sides = [original, trace].map((each) => sentencesOf(each.reasoning));
  const kept = inCommon(...sides.map((sentences) => sentences.map((each) => each.trim())));
  const columns = [["Original", "del"], ["Altered", "ins"]].map(([heading, tag], side) => make(
    "div",
    make("h4", heading),
    make("div.text", { tabindex: 0 }, sides[side].map((text, place) => (kept[side].has(place) ? text : make(tag, text)))),
  ));
  return [notice, make("details.changes", { open: "" }, make("summary", "What was changed"), make("div", columns))];
}
