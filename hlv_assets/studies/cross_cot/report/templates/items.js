// The list of items, and one item's traces beside its readings.

const [CLOSER, FURTHER, EITHER_WAY] = ["86, 180, 233", "230, 159, 0", "204, 121, 167"];
/** A trace's largest effect gets the full tint, unless it is smaller than this. */
const FULL_TINT = 0.15;
const LIGHT_COLOURS = [1, 2, 3, 4, 8];

const letter = (index) => String.fromCharCode(65 + index);
const topOf = (shares) => shares.indexOf(Math.max(...shares));
const inWords = (shares) => shares.map((share, index) => `${letter(index)} ${percent(share)}`).join(", ");
const moved = (before, after) => (before && after ? before.reduce((sum, p, i) => sum + Math.abs(p - after[i]), 0) / 2 : null);

function optionStyle(index) {
  const place = index % contents.colours.length;
  return `background: ${contents.colours[place]}; color: ${LIGHT_COLOURS.includes(place) ? "#000" : "#fff"};`;
}

function bar(shares, name) {
  if (!shares) return aside("no score");
  const parts = shares.map((share, index) => {
    const text = share >= 0.27 ? `${letter(index)} ${Math.round(100 * share)}` : share >= 0.07 ? letter(index) : "";
    return make("span", { style: `${optionStyle(index)} width: ${100 * share}%` }, text);
  });
  const words = `${name}: ${inWords(shares)}`;
  return make("div.bar", { role: "img", "aria-label": words, "data-tip": words }, parts);
}

function itemList({ entries, total, datasets }) {
  const cells = entries.flatMap((entry) => entry.cells);
  const [readers, sources] = [["model", "Readers"], ["source", "Sources"]].map(([name, label], part) =>
    subset(name, label, distinct(cells.map((cell) => cell[part])).sort()));
  const names = distinct(entries.map((entry) => entry.dataset)).sort();
  const dataset = choice("dataset", "Dataset", names.length > 1 ? [["", "all"], ...names] : names);
  const rows = entries.map((entry) => {
    const own = entry.cells.filter(([reader, source]) => readers.has(reader) && sources.has(source));
    const [confidence, flips, change] = [2, 3, 4].map((part) => mean(own.map((cell) => cell[part])));
    const text = [entry.dataset, entry.uid, entry.prompt, ...distinct(own.flatMap((cell) => cell.slice(0, 2))), ...(entry.options ?? [])].join("\n").toLowerCase();
    const listed = own.length > 0 && [entry.dataset, ""].includes(dataset.value);
    return { ...entry, id: entry.uid, own, confidence, flips, change, disagreement: 1 - Math.max(...entry.label_dist), text, listed };
  });
  const number = (name, heading, write, scale) => ({ name, heading, scale, value: (row) => row[name], show: (row) => write(row[name]) });
  const labels = datasets.every((each) => each.labels === "human") ? "Human labels" : "Labels";
  const shared = sharedLines(entries);
  const gist = (row) => abridged((row.prompt ?? "").split("\n").filter((line) => !shared.get(row.dataset).has(line)).join(" "));
  const isAll = entries.length === total;
  const hasSteps = datasets.some((each) => each.has_traces);
  return {
    rows,
    controls: [dataset.control, readers.control, sources.control],
    columns: [
      { heading: "Item", show: (row) => [make("b", names.length > 1 ? `${row.dataset} ${row.uid}` : row.uid), " ", gist(row)] },
      { heading: labels, show: (row) => bar(row.label_dist, labels) },
      number("disagreement", "Disagreement", percent, 100),
      number("confidence", "Confidence", percent, 100),
      ...(hasSteps ? [number("flips", "Flips", percent, 100), number("change", "Change in JS distance", signed, 1)] : []),
      ...(isAll ? [] : [{ heading: "Why it is here", show: (row) => row.reason }]),
    ],
    intro: [
      isAll ? `All ${count(total, "item")} that were read. ` : `This file holds ${entries.length} of the ${count(total, "item")} that were read, and hlv explore has all. `,
      "The most telling come first. In turn, they are those where the readers are surest although the labels are split, ",
      hasSteps && "where reasoning flips the answer most often, where it helps most, where it hurts most, ",
      "and one drawn at random.",
      !isAll && " So they are no fair sample.",
    ],
    note: "Disagreement is the share of the labels that are not the commonest one. The other figures are softmax means over the chosen " +
      "readers and sources: the probability of the top option after the whole trace, how often that option differs from the one with " +
      "no reasoning, and how the distance to the labels changes between the two. The search covers datasets, ids, prompts, options, models and traces.",
  };
}

/** By dataset, the lines that all its prompts have, such as the instructions. */
function sharedLines(entries) {
  return new Map([...Map.groupBy(entries, (entry) => entry.dataset)].map(([dataset, own]) => {
    const lines = (own[0].prompt ?? "").split("\n");
    const everywhere = (line) => own.every((entry) => entry.prompt?.includes(line));
    const shared = lines.filter(everywhere);
    return [dataset, new Set(shared.length < lines.length ? shared : [])];
  }));
}

/** What each step does to a reader's probabilities in one mode. `ends` are the steps' ends in the text. */
function stepEffects(reader, mode, ends) {
  const shares = reader.modes[mode] ?? [];
  return reader.steps.slice(1).map((step, place) => {
    const [before, after, tops] = [shares[place], shares[place + 1], reader.tops.slice(place, place + 2)];
    const flip = Boolean(before && after) && tops[0] !== tops[1] && tops;
    return { name: `Step ${step}`, step, start: ends?.[step - 1], end: ends?.[step], effect: moved(before, after), before, after, flip };
  });
}

/** Sentences are measured in softmax probabilities. In a long trace, several are joined. */
function sentenceEffects(reader) {
  let [passed, at] = [0, 0];
  return reader.sentences.map(([end, effect, change, flipped, before, after, joined]) => {
    const [first, start] = [passed + 1, at];
    [passed, at] = [passed + (joined ?? 1), end];
    const name = passed > first ? `Sentences ${first}–${passed}` : `Sentence ${first}`;
    return { name, start, end, effect, change, before, after, flip: flipped && [topOf(before), topOf(after)] };
  });
}

const flipText = ({ flip }) => `${letter(flip[0])} → ${letter(flip[1])}`;
const flag = (span) => make("span.flag", { id: `flip-${span.name}`, tabindex: -1 }, `flips ${flipText(span)}`);

function tinted(text, span, largest) {
  if (!isSet(span.effect)) return make("span.sentence", { "data-tip": `${span.name} has no score.` }, text);
  const colour = !isSet(span.change) ? EITHER_WAY : span.change <= 0 ? CLOSER : FURTHER;
  const distance = isSet(span.change) ? ` JS distance to the labels: ${signed(span.change)}.` : "";
  const tip = `${span.name} ${span.name.includes("–") ? "have" : "has"} an effect of ${decimal(span.effect)}. From ${inWords(span.before)} to ${inWords(span.after)}.${distance}`;
  return make("span.sentence", { style: `background: rgba(${colour}, ${(0.7 * span.effect) / largest})`, "data-tip": tip }, text);
}

/** For each step, the text that it adds. A sentence may reach over several steps, and the last step has all the rest. */
function passages(trace, spans, flips, nSteps) {
  const letters = [...(trace.reasoning ?? "")];
  const largest = Math.max(FULL_TINT, ...spans.map((span) => span.effect ?? 0));
  const ends = trace.ends ?? [];
  const parts = Array.from({ length: nSteps }, () => []);
  let [at, next] = [0, 0];
  parts.forEach((part, step) => {
    const end = step === nSteps - 1 ? letters.length : ends[step] ?? at;
    while (at < end) {
      while (spans[next] && !(spans[next].end > at)) next++;
      const to = Math.min(spans[next]?.end ?? end, end);
      const piece = letters.slice(at, (at = to)).join("");
      const blank = part.length ? "" : piece.match(/^\s*/)[0]; // It would leave a gap under the step's heading.
      const text = [blank && make("span", { hidden: "" }, blank), piece.slice(blank.length)];
      part.push(spans[next] ? tinted(text, spans[next], largest) : make("span.sentence", text));
      if (spans[next]?.flip && !spans[next].step && to === spans[next].end) part.push(flag(spans[next]));
    }
    if (!part.length) part.push(aside(!step ? `no reasoning${nSteps > 1 ? " yet" : ""}` : isSet(trace.reasoning) ? "nothing new" : "the text is not stored"));
    part.push(flips.filter((span) => span.step === step).map(flag));
  });
  return parts;
}

/** Of an item's cells, the one to open: the largest change among those that flip, or else among all. */
const mostMoved = (cells) => cells.toSorted((a, b) => b[3] - a[3] || Math.abs(b[4]) - Math.abs(a[4]))[0] ?? [];

function showItem(item, { traces }, { datasets, controls }) {
  const { labels, note } = datasets.find((each) => each.name === item.dataset);
  const head = [make("h3", `${item.dataset}: ${item.uid}`), item.prompt && make("p.text.quoted", item.prompt)];
  if (!traces.length) return [head, make("p.notice", "No reading of this item has a score.")];
  const sources = distinct(traces.map((each) => each.source));
  const source = choice("trace", "Source", sources, { fallback: mostMoved(item.own)[1], always: true, clears: ["replicate"] });
  const samples = traces.filter((each) => each.source === source.value);
  const [firstReader, , , , , firstReplicate] = mostMoved(item.own.filter((cell) => cell[1] === source.value));
  const replicate = choice("replicate", "Replicate", samples.map((each) => String(each.replicate)), { fallback: String(firstReplicate) });
  const trace = samples.find((each) => String(each.replicate) === replicate.value);
  const chosen = choice("reader", "Tint by reader", trace.readers.map((each) => each.name), { fallback: firstReader, always: true });
  const reader = trace.readers.find((each) => each.name === chosen.value);
  const modes = distinct(trace.readers.flatMap((each) => Object.keys(each.modes)));
  const mode = choice("bars", "Probability mode", modes, { fallback: "softmax", always: true });
  const pinned = { trace: source.value, replicate: replicate.value, reader: chosen.value };
  const readers = subset("model", "Readers", trace.readers.map((each) => each.name), pinned);
  const shown = trace.readers.filter((each) => each === reader || readers.has(each.name));

  // Imported logits may have another number of steps than the text. Nothing then tells where their steps end.
  const nSteps = trace.ends?.length ?? reader.steps.at(-1) + 1;
  const fitsText = (each) => each.steps.at(-1) + 1 === nSteps;
  const bySentence = Boolean(reader.sentences) && mode.value === "softmax";
  const bySteps = stepEffects(reader, mode.value, fitsText(reader) ? trace.ends : null);
  const spans = bySentence ? sentenceEffects(reader) : fitsText(reader) ? bySteps : [];
  const sentenceFlips = bySentence ? spans.filter((span) => span.flip) : [];
  const stepFlips = bySteps.filter((step) => step.flip && !sentenceFlips.some((span) => span.start <= step.end && step.start <= span.end));
  const flips = [...sentenceFlips, ...stepFlips].sort((a, b) => a.end - b.end);
  const reading = (each, step, name = each.name) => make(
    each === reader ? "div.reading.chosen" : "div.reading",
    make("span", name),
    bar(each.modes[mode.value]?.[each.steps.indexOf(step)], `${each.name} at step ${step}`),
  );
  const passage = (heading, text, bars) => make("div.passage", make("div", make("h4", heading), make("div.text", text)), make("div.readings", bars));
  const steps = passages(trace, spans, fitsText(reader) ? stepFlips : [], nSteps).map((part, step) =>
    passage(`Step ${step}`, part, shown.filter((each) => fitsText(each) && each.steps.includes(step)).map((each) => reading(each, step))));
  const apart = shown.filter((each) => !fitsText(each)).map((each) => passage(
    each.name,
    [aside(`It was read in ${count(each.steps.at(-1), "step")}, which are not those of this text. `), each === reader && stepFlips.map(flag)],
    each.steps.map((step) => reading(each, step, `step ${step}`)),
  ));
  const options = item.label_dist.map((share, index) =>
    make("span", make("b", { style: optionStyle(index) }, letter(index)), `${item.options?.[index] ?? ""} ${percent(share)}`));
  const whose = labels === "human" ? "Humans" : "Labels (model-labelled)";
  const jump = (span) => {
    byId(`flip-${span.name}`).focus({ preventScroll: true });
    document.activeElement.scrollIntoView({ block: "center" });
  };
  const jumps = flips.map((span) => make("button", { click: () => jump(span) }, `${span.name}: ${flipText(span)}`));
  const others = shown.filter((each) => each !== reader && stepEffects(each, mode.value).some((step) => step.flip));
  const alsoFlips = others.length > 0 && ` That of ${others.map((each) => each.name).join(", ")} ${jumps.length ? "flips too" : "does"}.`;
  const never = reader.modes[mode.value] ? "never flips" : "has no score in this mode";
  const tint = bySentence
    ? "A sentence's tint is how far it moves the reader: blue towards the labels, and orange away from them."
    : `A step's tint is how far it moves the reader. ${reader.sentences ? "Single sentences are measured in softmax." : "The setting cross_cot.sentences measures single sentences."}`;
  const legend = make("div.passage.labels", make("div.options", options), make("div.reading.chosen", make("span", whose), bar(item.label_dist, whose)));
  new ResizeObserver(() => document.documentElement.style.setProperty("--labels", `${legend.offsetHeight}px`)).observe(legend);
  return [
    head,
    make(
      "div.explained",
      make("div.controls", source.control, replicate.control, chosen.control, mode.control, readers.control),
      Object.hasOwn(controls, source.value) && showChanges(trace, traces, controls[source.value]),
      reader.steps.at(-1) > 0 && [
        make("p.flips", `The top option of ${reader.name} `, jumps.length ? ["flips at ", jumps] : `${never}.`, alsoFlips),
        make("p.note", tint),
      ],
      legend,
      inspectable(make("div.trace", steps, apart), "[data-tip]", "The trace and its readings"),
      trace.truncated && make("p.notice", "The token cap cut this trace off."),
      trace.answer && [make("h3", "What the source answered"), make("p.text.quoted", trace.answer)],
      make("p.note", note),
    ),
  ];
}

catalogues.items = {
  noun: "item",
  keys: { item: (row) => row.uid, of: (row) => row.dataset },
  own: ["trace", "replicate", "reader"],
  list: itemList,
  prose: ({ traces }, { controls }) => traces.filter((each) => !Object.hasOwn(controls, each.source)).map((each) => each.reasoning ?? ""),
  show: showItem,
};
