// A view of figures and tables: one topic at a time, under the choices that apply to it.

async function topicView(view) {
  const all = contents.topics.filter((topic) => topic.view === view);
  if (!all.length) return textView();
  const names = distinct(all.map((topic) => topic.name));
  const name = choice("topic", "Topic", names).value;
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
  const fileName = (...parts) => [...parts, mode, variants.length > 1 && variant].filter(isSet).join("-");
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
      tables.map((each) => table(withMetricFirst(filtered(each), metric.value, metrics.map(([key]) => key)), fileName(each.name), charts[0])),
    ],
  };
}
