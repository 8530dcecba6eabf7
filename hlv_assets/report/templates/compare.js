// Any two curves of one kind of figure, in one panel.

const SIDES = ["a", "b"];

/** One side's choosers, and the curve that they lead to. The second side starts on another curve than the first. */
async function side(prefix, candidates, place) {
  const { found, controls, chosen } = narrow(candidates, candidates, prefix);
  const [chart] = (await load(found.document)).charts;
  const key = (group) => group.metric ?? group.title;
  const fallback = asked("metric") ?? contents.defaults.metric;
  const metric = choice(`${prefix}metric`, "Metric", chart.groups.map((each) => [key(each), each.title]), { fallback });
  const group = chart.groups.find((each) => key(each) === metric.value);
  if (!group) return { controls, words: chosen, rows: [], chart };
  const [panelName, seriesName] = group.compare;
  const panels = distinct(group.rows.map((row) => row.panel));
  const short = (name) => [name, name.replace(`${panelName}: `, "")];
  const isAlone = distinct(group.rows.map((row) => row.series)).length === 1;
  const panel = choice(`${prefix}panel`, panelName, panels.map(short), { fallback: panels[isAlone ? place : 0] });
  const inPanel = group.rows.filter((row) => row.panel === panel.value);
  const names = distinct(inPanel.map((row) => row.series));
  const series = choice(`${prefix}series`, seriesName, names, { fallback: names[place] });
  return {
    controls: [controls, metric.control, panel.control, series.control],
    words: [...chosen, metric.text, panel.value, series.value],
    rows: inPanel.filter((row) => row.series === series.value),
    chart,
    group,
  };
}

async function compareView() {
  const comparable = contents.topics.filter((topic) => topic.comparable);
  const kinds = new Map(comparable.map((topic) => [topic.name, topic.title]));
  const clears = [...parameters().keys()].filter((name) => SIDES.some((each) => name.startsWith(`${each}.`)));
  const kind = choice("curves", "Curves of", [...kinds], { clears });
  const candidates = comparable.filter((topic) => topic.name === kind.value);
  const sides = await Promise.all(SIDES.map((each, place) => side(`${each}.`, candidates, place)));
  const choosers = sides.map(({ controls }, place) => make(
    "fieldset.side",
    { style: `border-color: ${contents.colours[place]}` },
    make("legend", `Curve ${SIDES[place].toUpperCase()}`),
    make("div.controls", controls),
  ));
  const both = sides.every(({ rows }) => rows.length) ? await comparison(kind.text, sides) : make("p.notice", "A curve has no values.");
  return { nodes: [make("div.controls", kind.control), choosers, both] };
}

async function comparison(title, sides) {
  const [first, second] = sides;
  const letters = SIDES.map((each) => each.toUpperCase());
  const names = sides.map(({ words }, place) => {
    const own = words.filter((word, at) => word !== sides[1 - place].words[at]);
    return own.length ? `${letters[place]}: ${own.join(", ")}` : letters[place];
  });
  const ends = sides.map(({ rows }) => Math.max(...rows.map((row) => row.x)));
  const stretch = first.group.stretched ? ends.map((end) => Math.max(...ends) / (end || 1)) : [1, 1];
  const rows = sides.flatMap((each, place) =>
    each.rows.map((row) => ({ ...row, panel: "", series: names[place], x: row.x * stretch[place], ringed: false })));
  // A fixed range or a yardstick of one curve need not suit the other.
  const layers = JSON.parse(
    JSON.stringify(first.group.layers.filter((layer) => first.group === second.group || !layer.is_line)),
    (key, value) => (key === "domain" && typeof value[0] === "number" ? undefined : value),
  );
  const notes = [
    ...sides.map(({ words }, place) => `${letters[place]}: ${words.join(", ")}.`),
    stretch[0] !== stretch[1] && "The shorter curve is stretched to the same length.",
    ...distinct(sides.map(({ chart }) => chart.note)),
  ];
  const chart = {
    title,
    caption: "Each curve has its own 95% intervals. Whether they overlap is no test of a difference.",
    note: notes.filter(isSet).join(" "),
    always: [],
    looks: names.map((name, place) => [name, contents.colours[place], ["circle", "square"][place]]),
    groups: [{ ...first.group, title: distinct(sides.map(({ group }) => group.title)).join(" and "), rows, layers }],
  };
  const places = distinct(sides.flatMap((each) => each.rows).sort((a, b) => a.x - b.x).map((row) => row.at));
  const values = places.map((at) => ({ cells: [at, ...sides.map((each) => each.rows.find((row) => row.at === at)?.shown ?? "–")] }));
  const numbers = { title: "Values", headings: ["At", ...names], numeric: [false, true, true], rows: values };
  return [await figure(chart, "comparison"), table(numbers)];
}
