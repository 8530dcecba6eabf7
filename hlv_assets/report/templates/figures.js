// Lays a figure's panels out for the width of the window, and has Vega-Lite draw them.

const LETTER = 4.2;
const WIDEST_PANEL = 400;
const LONGEST_LABEL = 36;
const NO_LIBRARY = "This page was written under a low `ulimit -v`. For its figures, run `hlv report` in a job.";

const wrap = (text, most) => text.match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{${most}}`, "gu")) ?? [];

function facet(group, room, tallest) {
  const { gap } = contents.figures;
  const order = distinct(group.rows.map((row) => row.panel));
  const inner = room - group.margin + gap;
  const fitting = Math.max(1, Math.floor(inner / (1.35 * group.width + gap)));
  const columns = Math.ceil(order.length / Math.ceil(order.length / fitting));
  const width = Math.max(group.width, Math.min(inner / columns - gap, WIDEST_PANEL));
  const ownAxes = order.length % columns || columns === 1 ? { axis: { x: "independent" } } : {};
  const height = group.height.step ? group.height : Math.max(1.4 * group.height, Math.min(0.55 * width, tallest));
  return {
    title: { text: wrap(group.title, Math.floor(room / LETTER)), subtitle: group.subtitle.length ? group.subtitle : "", anchor: "middle" },
    data: { values: group.rows.map((row) => ({ ...row, order: order.indexOf(row.panel) })) },
    facet: { field: "panel", sort: { field: "order", op: "min" }, header: { labels: order.some(Boolean) } },
    columns,
    spacing: gap,
    spec: { layer: group.layers, width, height },
    resolve: group.own_x ? { scale: { x: "independent" } } : ownAxes,
  };
}

function specification(chart, room, tallest) {
  const { config, note } = contents.figures;
  const used = new Set([...chart.always, ...chart.groups.flatMap((group) => group.rows.map((row) => row.series))]);
  const looks = chart.looks.filter(([name]) => used.has(name));
  const [names, category, symbol] = [0, 1, 2].map((part) => looks.map((look) => look[part]));
  const longest = Math.min(Math.max(17, ...names.map((name) => name.length)), LONGEST_LABEL);
  const columns = Math.max(1, Math.floor((room - 30) / (0.9 * LETTER * longest + 20)));
  return {
    title: { ...note, text: wrap(chart.note, Math.floor(Math.min(room, WIDEST_PANEL + 30) / (0.78 * LETTER))) },
    params: [{ name: "series", value: names }],
    config: { ...config, range: { category, symbol }, legend: { ...config.legend, columns } },
    vconcat: chart.groups.map((group) => facet(group, room, tallest)),
  };
}

/** A chart with its caption, and with a `fileName` its downloads. Its sizes are points on paper, which the screen magnifies. */
async function figure(chart, fileName, pixels = byId("view").clientWidth, tallest = 200) {
  const caption = make("figcaption", make("h3", chart.title), chart.caption);
  if (!chart.groups.length) return make("figure", caption, make("p.notice", "There is no value for these choices."));
  if (!window.vegaEmbed) return make("figure", caption, make("p.notice", NO_LIBRARY));
  const area = make("div.chart");
  const zoom = pixels < 500 ? 1.45 : 1.65;
  // With `ast`, Vega interprets its expressions, where it would otherwise need eval.
  const options = { mode: "vega-lite", renderer: "svg", ast: true, actions: false, tooltip: false, defaultStyle: false };
  options.logLevel = 1; // Errors only, since Vega warns of each layer that has no rows.
  const drawn = await vegaEmbed(area, specification(chart, pixels / zoom - 10, tallest), options);
  drawn.finalize();
  const svg = area.querySelector("svg");
  svg.style.width = `${zoom * svg.getAttribute("width")}px`;
  const formats = [["SVG", "svg", () => drawn.view.toSVG()], ["PNG", "png", () => drawn.view.toImageURL("png", 4)]];
  inspectable(area, "[aria-roledescription=value]", chart.title);
  return make(fileName ? "figure.explained" : "figure", caption, area, fileName && downloads("figure", fileName, formats));
}
