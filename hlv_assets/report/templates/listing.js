// A catalogue's list, with search, filters, sorting and pages, and the way from there to one case.

const PAGE_LENGTH = 25;

/**
 * Each study's script adds its own, as `{ noun, keys, own, list, show, prose }`.
 *
 * keys:  the parameters that name a case, each with the function that gives a row's value of it.
 * own:   the parameters that choose a part of one case, and so do not carry over to the next.
 * list:  from the list's document to `{ rows, columns, controls, intro, sort }`. A row has its `place`, its `id`, the `text`
 *        that is searched, and `listed`: false if the study's controls leave it out. A column has a `heading` and `show`,
 *        and if it can be sorted a `name` and `value`. One with `scale` has a filter, in the value times that.
 * show:  from a row, its details and the list's document to the nodes of its page.
 * prose: from a case's details and the list's document to the reasoning in it, which is searched too.
 */
const catalogues = {};

async function catalogueView(view) {
  const catalogue = catalogues[view];
  const { found, controls } = narrow(contents.lists.filter((each) => each.view === view));
  const listed = await load(found.document);
  const list = { ...catalogue.list(listed), searchProse: () => searchProse(catalogue, found.document, listed) };
  await list.searchProse();
  const keys = Object.entries(catalogue.keys);
  const link = (row) => address(Object.fromEntries([...keys.map(([name, value]) => [name, row && value(row)]), ...catalogue.own.map((name) => [name, null])]));
  if (!isSet(asked(keys[0][0]))) return { nodes: listing(catalogue, list, controls, link) };

  const row = list.rows.find((each) => keys.every(([name, value]) => asked(name) === value(each)));
  const order = arranged(list);
  const at = order.indexOf(row);
  const ways = [["back", "← The list", null], ["previous", "Previous", at > 0 && order[at - 1]], ["next", "Next", at >= 0 && order[at + 1]]];
  const links = ways.map(([id, text, to]) => (to || id === "back") && make("a", { id, href: link(to) }, text));
  const absent = `There is no such ${catalogue.noun} here.${contents.stamp ? "" : " hlv explore has every one."}`;
  const body = row ? catalogue.show(row, await load(`${found.document}-${row.place}`), listed) : make("p.notice", absent);
  return { isCase: true, nodes: [make("nav.pages", { "aria-label": "Cases" }, links), make("div.controls", controls), body] };
}

const searched = () => (asked("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);

/** For the list on show, by a word of the search, the places of the cases whose reasoning holds it. */
let inProse = new Map();
const proseOf = new Map();

/** The server looks through its tables, and a file through the cases that it holds. */
async function searchProse(catalogue, name, listed) {
  const words = searched();
  const holding = async (word) => {
    if (contents.stamp) return load(`${name}?word=${encodeURIComponent(word)}`);
    const read = async ({ place }) => [place, catalogue.prose(await unpack(`${name}-${place}`), listed).join("\n").toLowerCase()];
    if (!proseOf.has(name)) proseOf.set(name, Promise.all(listed.entries.map(read)));
    return (await proseOf.get(name)).filter(([, text]) => text.includes(word)).map(([place]) => place);
  };
  const found = await Promise.all(words.map(async (word) => [word, new Set(await holding(word))]));
  if (words.join() === searched().join()) inProse = new Map(found);
}

/** The rows that the address asks for. An exact id comes first, and a match that takes the reasoning last. */
function arranged(list) {
  const words = searched();
  const closeness = (row) => (words.every((word) => row.text.includes(word)) ? 1 + words.includes(row.id.toLowerCase()) : 0);
  const matches = (row) => words.every((word) => row.text.includes(word) || inProse.get(word)?.has(row.place));
  const rows = filteredAndSorted(list.rows.filter((row) => row.listed && matches(row)), list);
  return words.length ? rows.sort((a, b) => closeness(b) - closeness(a)) : rows;
}

/** Rows without a value come last. */
function filteredAndSorted(kept, { columns, sort }) {
  for (const { name, value, scale } of columns.filter((column) => column.scale)) {
    const [least, most] = ["least", "most"].map((end) => parseFloat(asked(`${name}.${end}`)));
    const within = (shown) => !(shown < least - 1e-6) && !(shown > most + 1e-6);
    if (!(isNaN(least) && isNaN(most))) kept = kept.filter((row) => isSet(value(row)) && within(scale * value(row)));
  }
  const [name, direction] = (asked("sort") ?? sort ?? "").split(".");
  const value = columns.find((column) => column.name === name)?.value;
  if (!value) return kept;
  const sign = direction === "up" ? 1 : -1;
  return kept.sort((a, b) => isSet(value(b)) - isSet(value(a)) || sign * ((value(a) > value(b)) - (value(a) < value(b))));
}

function listing({ noun }, list, controls, link) {
  const results = make("div.explained");
  const status = make("p", { id: "found", role: "status" });
  const update = () => {
    const rows = arranged(list);
    status.textContent = `${count(rows.length, noun)}${rows.length ? "" : ". Loosen the search or the filters."}`;
    results.replaceChildren(...page(rows, list.columns, link));
  };
  // Typing replaces the address, so that Back does not undo it letter by letter.
  const typed = (name, attributes) => make("input", {
    id: `choose-${name}`,
    value: asked(name),
    ...attributes,
    input: async (event) => {
      history.replaceState(history.state, "", address({ [name]: event.target.value || null, page: null }));
      const typedTo = location.hash;
      update();
      await new Promise((resolve) => setTimeout(resolve, 200)); // More letters may follow.
      if (location.hash === typedTo) await list.searchProse();
      if (location.hash !== typedTo) return;
      update();
      explain();
      byId("view").dataset.shows = typedTo;
    },
  });
  const ranges = list.columns.filter((column) => column.scale).map(({ name, heading, scale }) => {
    const ends = [["least", "from"], ["most", "to"]].map(([end, word]) =>
      typed(`${name}.${end}`, { type: "number", step: "any", placeholder: word, "aria-label": `${heading} ${word}` }));
    return make("fieldset", make("legend", heading + (scale === 100 ? " (%)" : "")), ends[0], " ", ends[1]);
  });
  const orders = list.columns.filter((column) => column.value).flatMap(({ name, heading }) =>
    [[`${name}.down`, `${heading}, highest first`], [`${name}.up`, `${heading}, lowest first`]]);
  const sort = choice("sort", "Sort by", list.sort ? orders : [["", "The most telling first"], ...orders], { fallback: list.sort });
  update();
  return [
    make("p", list.intro),
    make("div.controls", field("Search", typed("search", { type: "search" })), sort.control, controls, list.controls),
    make("div.controls", ranges),
    status,
    results,
    list.note && make("p.note", list.note),
  ];
}

function page(rows, columns, link) {
  const last = Math.max(1, Math.ceil(rows.length / PAGE_LENGTH));
  const number = Math.min(Math.max(parseInt(asked("page")) || 1, 1), last);
  const cell = (row, { heading, show, scale }, place) => make(
    scale ? "td.n" : "td",
    { "data-heading": heading },
    place ? show(row) : make("a", { href: link(row) }, show(row)),
  );
  const shown = rows.slice((number - 1) * PAGE_LENGTH, number * PAGE_LENGTH);
  const body = shown.map((row) => make("tr", columns.map((column, place) => cell(row, column, place))));
  const head = make("tr", columns.map(({ heading, scale }) => make(scale ? "th.n" : "th", { scope: "col" }, heading)));
  const turn = (text, to) => to >= 1 && to <= last && make("a", { href: address({ page: to }) }, text);
  const pages = last > 1 && [turn("Previous page", number - 1), `Page ${number} of ${last}`, turn("Next page", number + 1)];
  return [make("table.listing", make("thead", head), make("tbody", body)), make("nav.pages", { "aria-label": "Pages" }, pages)];
}

/** A long text's start and end, where items differ more often than in their shared instructions. */
function abridged(text, most = 220) {
  const letters = [...text.replace(/\s+/g, " ")];
  return letters.length <= most ? letters.join("") : `${letters.slice(0, most / 2).join("")} … ${letters.slice(-most / 2).join("")}`;
}
