"use strict";
// Everything from the data enters the page as a text node, never as markup.
const byId = (id) => document.getElementById(id);
const items = JSON.parse(byId("item-data").textContent);
const letter = (index) => String.fromCharCode(65 + index);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const aside = (text) => element("span", "aside", text);

function excerpt([start, leftOut, end]) {
  return leftOut ? [start, aside(` … ${leftOut.toLocaleString("en")} characters left out … `), end] : [start];
}

function distribution(shares, className) {
  if (!shares) return element("td", className, aside("no score"));
  const percents = shares.map((share) => Math.round(100 * share));
  const parts = shares.map((share, index) => {
    const part = element("span", "", share >= 0.13 ? letter(index) : "");
    part.style.width = `${100 * share}%`;
    return part;
  });
  const cell = element("td", className, element("div", "bar", ...parts), element("div", "shares", percents.join(" · ")));
  cell.title = percents.map((percent, index) => `${letter(index)}: ${percent}%`).join(", ");
  return cell;
}

function addedText(source, step) {
  if (step === 0) return [aside("no reasoning yet")];
  const text = source.texts?.[step];
  if (!text) return [aside("the text is not stored")];
  const added = text[0].trim() || text[1] ? excerpt([text[0].trimStart(), text[1], text[2]]) : [aside("nothing new")];
  return source.truncated && step === source.texts.length - 1 ? [...added, aside(" (cut off by the token cap)")] : added;
}

function showSteps() {
  const item = items[byId("item").selectedIndex];
  const source = item.sources[byId("source").selectedIndex] ?? { readers: [] };
  const steps = new Set(source.readers.flatMap((reader) => Object.keys(reader.steps).map(Number)));
  const head = element(
    "tr", "", element("th", "", "Step"), element("th", "", "Text added"),
    ...source.readers.map((reader) => element("th", "reading", reader.name)),
    element("th", "reading labels", item.labels),
  );
  const rows = [...steps].sort((a, b) => a - b).map((step) => element(
    "tr", "", element("td", "", String(step)), element("td", "trace", element("div", "", ...addedText(source, step))),
    ...source.readers.map((reader) => distribution(reader.steps[step], "reading")),
    distribution(item.label_dist, "reading labels"),
  ));
  byId("item-steps").replaceChildren(element("thead", "", head), element("tbody", "", ...rows));
}

function showItem() {
  const item = items[byId("item").selectedIndex];
  const chosen = byId("source").value;
  byId("source").replaceChildren(...item.sources.map(({ name }) => new Option(name, name, false, name === chosen)));
  byId("item-prompt").replaceChildren(...(item.prompt[0] ? excerpt(item.prompt) : []));
  byId("item-options").replaceChildren(
    ...item.label_dist.map((_, i) => element("span", "", element("b", "", letter(i)), item.options?.[i] ?? "")),
  );
  byId("item-note").textContent = `Numbers are percentages, in the order of the options. ${item.note}`;
  showSteps();
}

byId("item").append(...items.map((item) => new Option(`${item.dataset}: ${item.uid}`)));
byId("item").addEventListener("change", showItem);
byId("source").addEventListener("change", showSteps);
showItem();
