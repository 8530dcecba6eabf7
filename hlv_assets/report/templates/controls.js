// The choosers. Each writes to the address, and the view follows from there.

const capitalised = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
const field = (label, input) => make("div.field", make("label", { for: input.id }, label), input);

/** What the address names in vain, as sentences. The choosers add to it while a view is made. */
const unknown = new Set();

function noteUnknown(label, names, instead) {
  for (const name of names) unknown.add(`${label} “${name}” is not here, so this shows ${instead}.`);
}

/** The chosen one of some options, each a value or [value, text], and its chooser if there is a choice. */
function choice(name, label, options, { fallback, always = false, clears = [] } = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const find = (value) => pairs.find((pair) => pair[0] === value);
  const [value, text] = find(asked(name)) ?? find(fallback) ?? pairs[0] ?? [];
  if (pairs.length && asked(name) && !find(asked(name))) noteUnknown(label, [asked(name)], text);
  const cleared = Object.fromEntries(clears.map((other) => [other, null]));
  const change = (event) => go({ [name]: pairs[event.target.selectedIndex][0], ...cleared });
  const entries = pairs.map((pair) => new Option(pair[1], pair[0], false, pair[0] === value));
  const select = make("select", { id: `choose-${name}`, change }, entries);
  return { value, text, control: (always || pairs.length > 1) && field(label, select) };
}

/** Check boxes for some names. With none checked, all are shown. A tick also writes the `pinned` choices. */
function subset(name, label, options, pinned = {}) {
  const listed = options.filter((option) => parameters().getAll(name).includes(option));
  const shown = new Set(listed.length ? listed : options);
  const absent = options.length ? parameters().getAll(name).filter((each) => !options.includes(each)) : [];
  noteUnknown(capitalised(name), absent, listed.length ? listed.join(", ") : "all");
  const boxes = options.map((option, place) => {
    const change = () => go({ ...pinned, [name]: options.filter((each) => listed.includes(each) !== (each === option)) });
    const box = make("input", { type: "checkbox", id: `choose-${name}-${place}`, checked: listed.includes(option) && "", change });
    return make("label", box, " ", option);
  });
  const legend = make("legend", listed.length ? `${label}: ${listed.length} of ${options.length}` : `${label}: all, or only`);
  return { has: (value) => !isSet(value) || shown.has(value), control: options.length > 1 && make("fieldset", legend, boxes) };
}

/**
 * The one of some candidates whose `when` the address asks for, with a chooser for each of its keys.
 * A chooser is shown wherever `among` has several values, so that a fallback is never silent.
 */
function narrow(candidates, among = candidates, prefix = "") {
  const [controls, chosen] = [[], []];
  for (const key of distinct(["variant", ...Object.keys(candidates[0].when)])) {
    const options = distinct(candidates.map((each) => each.when[key]));
    const lacksVariant = key === "variant" && variants.includes(asked(key)) && !options.includes(asked(key));
    const always = lacksVariant || distinct(among.map((each) => each.when[key])).length > 1;
    const fallback = [asked(key), contents.defaults[key]].find((value) => options.includes(value));
    const { value, control } = choice(prefix + key, capitalised(key), options, { fallback, always });
    candidates = candidates.filter((each) => each.when[key] === value);
    controls.push(control);
    if (always) chosen.push(value);
  }
  return { found: candidates[0], controls, chosen };
}

const variants = distinct([...document.querySelectorAll("section[data-variant]")].map((each) => each.dataset.variant));
