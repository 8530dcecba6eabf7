// Making elements and writing numbers. Whatever comes from the data enters the page as text, never as markup.

const byId = (id) => document.getElementById(id);
const contents = JSON.parse(byId("contents").textContent);

/** An element from "tag.class", its attributes if the first child is a plain object, and its children. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") node.addEventListener(name, value);
      else if (isSet(value)) node.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity).filter(isSet)) node.append(child);
  return node;
}

const isSet = (value) => value !== undefined && value !== null && value !== false;
const aside = (text) => make("span.aside", text);
const distinct = (values) => [...new Set(values)].filter(isSet);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => (isSet(share) ? `${Math.round(100 * share)}%` : "–");
const decimal = (value) => (isSet(value) ? value.toFixed(3).replace(/^-(?=[0.]*$)/, "").replace("-", "−") : "–");
const signed = (value) => (value >= 0.0005 ? "+" : "") + decimal(value);

function mean(values) {
  const known = values.filter(isSet);
  return known.length ? known.reduce((a, b) => a + b) / known.length : null;
}

/** Buttons that save files, each given as [label, ending, a function that returns its text or its data address]. */
function downloads(what, name, formats) {
  const save = async (ending, content) => {
    const made = await content();
    const href = ending === "png" ? made : URL.createObjectURL(new Blob([made]));
    make("a", { href, download: `${name}.${ending}` }).click();
  };
  const buttons = formats.map(([label, ending, content]) =>
    make("button", { "aria-label": `Download the ${what} as ${label}`, click: () => save(ending, content) }, label));
  return make("div.downloads", `Download the ${what}:`, buttons);
}
