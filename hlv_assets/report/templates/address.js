// The address holds the whole view, as parameters after the #.

const SHARED = ["variant", "dataset", "probability_mode", "metric", "question_set", "budget_mode", "model", "source"];

const parameters = () => new URLSearchParams(location.hash.slice(1));
const asked = (name) => parameters().get(name);

/** This address with some changes. A list gives a parameter several values, and null removes it. */
function address(changes, start = parameters()) {
  for (const [name, values] of Object.entries(changes)) {
    start.delete(name);
    for (const value of [values].flat().filter(isSet)) start.append(name, value);
  }
  return `#${start}`;
}

/** The address of another view, which keeps only the choices that views share. */
function elsewhere(changes) {
  const shared = [...parameters()].filter(([name]) => SHARED.includes(name));
  return address({}, new URLSearchParams([...Object.entries(changes), ...shared.filter(([name]) => !(name in changes))]));
}

/** Whether the page itself has made the latest address. Such a one may carry choices that only other views have. */
let isOwnAddress = false;
addEventListener("click", (event) => (isOwnAddress ||= Boolean(event.target.closest("a[href^='#']"))));

function go(changes) {
  isOwnAddress = true;
  location.hash = address({ page: null, ...changes });
}
