// A view of figures and tables: one topic at a time, under the choices that apply to it.

async function topicView(view) {
  const all = contents.topics.filter((topic) => topic.view === view);
  if (!all.length) return textView();
  const names = distinct(all.map((topic) => topic.name));
  const name = names.includes(asked("topic")) ? asked("topic") : names[0];
  const tabs = names.map((each) => {
    const link = { id: `topic-${each}`, href: address({ view, topic: each }), "aria-current": each === name && "page" };
    return make("a", link, all.find((topic) => topic.name === each).title);
  });
  const { found, controls } = narrow(all.filter((topic) => topic.name === name), all);
  const { text, charts, tables } = await load(found.document);

  const groups = charts.flatMap((chart) => chart.groups);
  const metrics = groups.filter((group) => group.metric).map((group) => [group.metric, group.title]);
  const metric = choice("metric", "Metric", metrics, { fallback: contents.defaults.metric });
  const rows = [...groups, ...tables].flatMap((each) => each.rows);
  const among = (key) => distinct(rows.map((row) => row[key])).sort();
  const models = subset("model", among("source").length ? "Readers" : "Models", among("model"));
  const sources = subset("source", "Sources", among("source"));
  const filtered = (each) => ({ ...each, rows: each.rows.filter((row) => models.has(row.model) && sources.has(row.source)) });

  const { cases, when: { variant, probability_mode: mode } } = found;
  const fileName = (...parts) => [...parts, mode, variant !== variants[0] && variant].filter(isSet).join("-");
  const figures = charts.map((chart) => {
    const shown = chart.groups.filter((group) => !group.metric || group.metric === metric.value).map(filtered);
    return figure({ ...chart, groups: shown.filter((group) => group.rows.length) }, fileName(chart.name, metric.value));
  });
  return {
    variant,
    nodes: [
      text && make("p", text),
      names.length > 1 && make("nav.tabs", { "aria-label": "Topics" }, tabs),
      make("div.controls", controls, metric.control, models.control, sources.control),
      await Promise.all(figures),
      cases && make("a.evidence", { href: elsewhere({ view: cases, ...found.when }) }, `The ${cases} behind these results`),
      tables.map((each) => table(filtered(each), fileName(each.name), charts.length > 0)),
    ],
  };
}

function table({ title, note, headings, numeric, rows, csv, tex }, fileName, isUnderFigure) {
  const kind = (text, column) => (numeric[column] ? "n" : text.length > 40 ? "long" : "short");
  const head = make("tr", headings.map((heading, column) => make(numeric[column] ? "th.n" : "th", { scope: "col" }, heading)));
  const body = rows.map(({ cells, link }) => make("tr", cells.map((text, column) =>
    make(`td.${kind(text, column)}`, link?.column === column ? make("a", { href: elsewhere(link.to) }, text) : text))));
  const frame = { tabindex: 0, role: "region", "aria-label": title };
  return make(
    "div.table.explained",
    make("h3", isUnderFigure ? `Table: ${title}` : title),
    make("div.scroll", frame, make("table", make("thead", head), make("tbody", body))),
    note && make("p.note", note),
    csv && downloads("whole table", fileName, [["CSV", "csv", () => csv], ["LaTeX", "tex", () => tex]]),
  );
}
